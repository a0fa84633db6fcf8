//! `clone-loops`: tests before a counted loop that its indices will all be in range, and drops their checks.
//! A cold copy, which keeps them, runs if the test fails.
//!
//! ```text
//! body(%i: i32):                      ; if 0 and %n - 1 are below %length:
//!   check.bounds.i32 %i, %length    body(%i: i32):
//!   %next = add.i32 %i, 1       =>    %next = add.i32 %i, 1
//!   %more = lt.i32 %next, %n          %more = lt.i32 %next, %n
//! ```
//!
//! Sound: the tests show that the counter cannot wrap, so it stays between its first value and its limit. An index
//! is linear in the counter, so it is in range if it is at both ends. The ends are computed in 64 bits, where they
//! cannot wrap either, and a result in range is the same in 32.

use serde::{Deserialize, Serialize};

use super::small_loops::SmallLoop;
use crate::analysis::{Loop, Loops};
use crate::ir::{
    BinaryOp, Block, Builder, Check, Cond, Conversion, Edge, Exit, Function, Inst, Op, Terminator, Type,
    Value,
};
use crate::pipeline::{Context, FunctionPass, Pass};

/// With these limits on an index's nesting and factors, its value fits 64 bits.
const MAX_DEPTH: u32 = 3;
const MAX_FACTOR: u64 = 1 << 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct CloneLoops {
    /// The most instructions that are copied for one loop.
    max_size: usize,
}

impl Default for CloneLoops {
    fn default() -> Self {
        Self { max_size: 80 }
    }
}

impl Pass for CloneLoops {
    const NAME: &'static str = "clone-loops";
    const SUMMARY: &'static str = "replaces a counted loop's bounds checks by tests before it";
}

impl FunctionPass for CloneLoops {
    fn run(&self, func: &mut Function, cx: &mut Context) -> bool {
        let (loops, small) = (Loops::of(func), SmallLoop::all(func, self.max_size));
        let plans: Vec<Plan> =
            small.iter().filter_map(|small| Plan::of(func, small, &loops[small.id])).collect();
        if plans.is_empty() {
            return false;
        }
        let (mut all_copies, mut moves) = (Vec::new(), Vec::new());
        for plan in &plans {
            let (current, preheader) = (&loops[plan.small.id], plan.small.preheader(func, &mut moves));
            let copies = func.duplicate(&current.blocks);
            let (fast, slow) = (func.terminator(preheader).edges[0].clone(), func.add_block());
            *func.terminator_mut(slow) =
                Terminator::jump(Edge::new(copies.block(current.header), &fast.args));
            let mut guard =
                Guard { builder: Builder::new(func, cx.decls, preheader), slow, moves: &mut moves };
            guard.test(plan, fast.args[plan.position]);
            guard.builder.finish(Terminator::jump(fast));
            current
                .blocks
                .iter()
                .for_each(|&block| func.insts_mut(block).retain(|inst| !plan.checks.contains(inst)));
            cx.count("checks", plan.checks.len());
            all_copies.push(copies);
        }
        func.place_after(&moves);
        func.merge_copies(&all_copies);
        cx.count("loops", plans.len());
        true
    }
}

struct Plan<'a> {
    small: &'a SmallLoop,
    /// A parameter of the header, and its index among them.
    counter: Value,
    position: usize,
    step: i64,
    /// In every turn after the first, the counter has not passed `limit + slack`.
    limit: Value,
    slack: i64,
    checks: Vec<Inst>,
}

impl<'a> Plan<'a> {
    fn of(func: &Function, small: &'a SmallLoop, current: &Loop) -> Option<Self> {
        let [latch] = current.latches[..] else { return None };
        let end = Some(func.terminator(latch))
            .filter(|end| end.exit == Exit::Branch && end.edges[0].block != end.edges[1].block)?;
        let back = end.successors().position(|next| next == current.header)?;
        let (Op::Compare(cond, Type::I32), &[a, b]) = func.expr(end.args[0])? else { return None };
        let cond = if back == 0 { cond } else { cond.negated(Type::I32) };
        let (cond, next, limit) = if small.is_invariant(b) { (cond, a, b) } else { (cond.swapped(), b, a) };
        let (Op::Binary(BinaryOp::Add, _), &[counter, step]) = func.expr(next)? else { return None };
        let position = func.params(current.header).iter().position(|&param| param == counter)?;
        let step = func
            .as_int(step)
            .filter(|_| end.edges[back].args[position] == next && small.is_invariant(limit))?;
        let slack = match (cond, step.signum()) {
            (Cond::Lt, 1) | (Cond::Gt, -1) => -step.signum(),
            (Cond::Le, 1) | (Cond::Ge, -1) => 0,
            _ => return None,
        };
        let plan = Self { small, counter, position, step, limit, slack, checks: Vec::new() };
        let can_go = |&inst: &Inst| match (func[inst].op, &func[inst].args[..]) {
            (Op::Check(Check::Bounds(Type::I32)), &[index, length]) => {
                small.is_invariant(length) && plan.is_linear(func, index, MAX_DEPTH)
            }
            _ => false,
        };
        let checks: Vec<Inst> =
            current.blocks.iter().flat_map(|&block| func.insts(block)).copied().filter(can_go).collect();
        (!checks.is_empty()).then_some(Self { checks, ..plan })
    }

    fn is_linear(&self, func: &Function, value: Value, depth: u32) -> bool {
        let is_linear = |operand| depth > 0 && self.is_linear(func, operand, depth - 1);
        match func.expr(value) {
            _ if value == self.counter || self.small.is_invariant(value) => true,
            Some((Op::Binary(BinaryOp::Add | BinaryOp::Sub, _), &[a, b])) => is_linear(a) && is_linear(b),
            Some((Op::Binary(BinaryOp::Mul, _), &[a, b])) => {
                is_linear(a) && func.as_bits(b).is_some_and(|factor| factor <= MAX_FACTOR)
            }
            Some((Op::Binary(BinaryOp::Shl, _), &[a, b])) => {
                is_linear(a) && func.as_bits(b).is_some_and(|count| count <= MAX_FACTOR.ilog2().into())
            }
            _ => false,
        }
    }
}

/// Builds the tests before a loop.
struct Guard<'a> {
    builder: Builder<'a>,
    slow: Block,
    moves: &'a mut Vec<(Block, Block)>,
}

impl Guard<'_> {
    fn test(&mut self, plan: &Plan, start: Value) {
        let [first, limit] =
            [start, plan.limit].map(|value| self.builder.convert(Conversion::Conv, value, Type::I64));
        let last = self.builder.binary_int(BinaryOp::Add, limit, plan.slack);
        let (cond, edge) = if plan.step > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
        let room = self.builder.int(Type::I64, i64::from(edge) - plan.step);
        self.require(cond, first, last);
        if plan.step != -plan.slack {
            self.require(cond, last, room);
        }
        for &check in &plan.checks {
            let args = self.builder.func[check].args.clone();
            let length = self.builder.convert(Conversion::UConv, args[1], Type::I64);
            for end in [first, last] {
                let index = self.evaluate(plan, args[0], end);
                self.require(Cond::ULt, index, length);
            }
        }
    }

    /// A linear `value` in 64 bits, where the counter is `at`.
    fn evaluate(&mut self, plan: &Plan, value: Value, at: Value) -> Value {
        match self.builder.func.expr(value) {
            _ if value == plan.counter => at,
            Some((Op::Binary(op, _), &[a, b])) if !plan.small.is_invariant(value) => {
                let (a, b) =
                    (self.evaluate(plan, a, at), if op.is_shift() { b } else { self.evaluate(plan, b, at) });
                self.builder.binary(op, a, b)
            }
            _ => self.builder.convert(Conversion::Conv, value, Type::I64),
        }
    }

    fn require(&mut self, cond: Cond, a: Value, b: Value) {
        let (holds, next) = (self.builder.compare(cond, a, b), self.builder.func.add_block());
        self.builder.finish(Terminator::branch(holds, next, self.slow).with_counts(&[1, 0]));
        self.moves.push((self.builder.block, next));
        self.builder.block = next;
    }
}

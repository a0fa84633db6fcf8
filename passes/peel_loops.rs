//! `peel-loops`: runs a small loop's first turn before it, if that has checks or loads that are the same in every
//! turn but that `licm` may not move. `gvn` and `forward` then remove them from the loop.
//!
//! ```text
//! body(%i: i32):                      check.bounds.i32 0, %n
//!   check.bounds.i32 %i, %n           check.null.ref %b
//!   check.null.ref %b         =>      ...
//!   ...                             body(%i: i32):
//! ```
//!
//! Sound: the way in leads to a copy of the loop whose back edges lead to the loop itself, so every path runs the
//! same instructions.

use serde::{Deserialize, Serialize};

use super::small_loops::SmallLoop;
use crate::analysis::{Dominators, Effects, Location, Loops, Writes};
use crate::ir::{Declarations, Function, Inst, Module, Op};
use crate::pipeline::{ModuleContext, ModulePass, Pass};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct PeelLoops {
    /// The most instructions that are copied for one loop.
    max_size: usize,
}

impl Default for PeelLoops {
    fn default() -> Self {
        Self { max_size: 80 }
    }
}

impl Pass for PeelLoops {
    const NAME: &'static str = "peel-loops";
    const SUMMARY: &'static str =
        "takes a loop's first turn out, so that its invariant checks and loads can go";
}

impl ModulePass for PeelLoops {
    fn run(&self, module: &mut Module, cx: &mut ModuleContext) -> bool {
        let effects = Effects::of(module);
        cx.each_function(module, |func, cx| {
            let (loops, mut chosen) = (Loops::of(func), SmallLoop::all(func, self.max_size));
            if !chosen.is_empty() {
                let writes = effects.of_loops(func, cx.decls);
                chosen.retain(|small| gains(func, cx.decls, small, &writes[small.id]));
            }
            if chosen.is_empty() {
                return false;
            }
            let (mut all_copies, mut moves) = (Vec::new(), Vec::new());
            for small in &chosen {
                let (current, preheader) = (&loops[small.id], small.preheader(func, &mut moves));
                let copies = func.duplicate(&current.blocks);
                let first = copies.block(current.header);
                for &latch in &current.latches {
                    let edges = func.terminator_mut(copies.block(latch)).edges.iter_mut();
                    edges.filter(|edge| edge.block == first).for_each(|edge| edge.block = current.header);
                }
                func.terminator_mut(preheader).edges[0].block = first;
                moves.extend(current.blocks.iter().map(|&block| (preheader, copies.block(block))));
                all_copies.push(copies);
            }
            func.place_after(&moves);
            func.merge_copies(&all_copies);
            cx.count("loops", chosen.len());
            true
        })
    }
}

fn gains(func: &Function, decls: &Declarations, small: &SmallLoop, writes: &Writes) -> bool {
    let (dominators, current) = (Dominators::of(func), &Loops::of(func)[small.id]);
    let can_go = |&inst: &Inst| match func[inst].op {
        _ if !func[inst].args.iter().all(|&arg| small.is_invariant(arg)) => false,
        Op::Load(scalar) => !writes.may_change(Location::of(func, decls, func[inst].args[0]).region, scalar),
        op => matches!(op, Op::Check(_) | Op::Init(..) | Op::Length | Op::TypeOf | Op::IsInstance(_)),
    };
    let in_every_turn =
        |block: &&_| current.latches.iter().all(|&latch| dominators.dominates(**block, latch));
    current.blocks.iter().filter(in_every_turn).flat_map(|&block| func.insts(block)).any(can_go)
}

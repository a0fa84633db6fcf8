//! `unroll-recursion`: inlines a small function into itself. Half of a binary recursion's calls are leaves, which
//! then cost a test and no frame.
//!
//! ```text
//! %a = call @fib(%m)          =>    %small = lt.i32 %m, 2
//!                                   branch %small, after(%m), recurse
//! ```
//!
//! Sound: as `inline`. A function with memory in its frame stays, so that the recursion needs little more stack.
//! Ends: each round makes the function larger, up to `max-size`.

use serde::{Deserialize, Serialize};

use super::inline::inline_calls;
use crate::analysis::{Weights, uses_frame};
use crate::ir::{Callee, Exit, Function, Inlining, Inst, Module, Op};
use crate::pipeline::{Context, ModuleContext, ModulePass, Pass};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct UnrollRecursion {
    /// The instructions and blocks that a function may grow to.
    max_size: usize,
    /// The most copies that lie inside each other.
    max_depth: u8,
}

impl Default for UnrollRecursion {
    fn default() -> Self {
        Self { max_size: 160, max_depth: 2 }
    }
}

impl Pass for UnrollRecursion {
    const NAME: &'static str = "unroll-recursion";
    const SUMMARY: &'static str = "inlines small recursive functions into themselves";
}

impl ModulePass for UnrollRecursion {
    fn run(&self, module: &mut Module, cx: &mut ModuleContext) -> bool {
        let all = module.functions().map(|func| (func.id(), func)).collect();
        let unrolled = cx.map(module.decls(), all, |func, cx| self.unroll(func, module, cx));
        unrolled.into_iter().flatten().map(|func| module.define(func)).count() > 0
    }
}

impl UnrollRecursion {
    fn unroll(&self, original: &Function, module: &Module, cx: &mut Context) -> Option<Function> {
        let (decl, mut unrolled) = (&cx.decls.functions[original.id()], None);
        let returns = original.blocks().iter().any(|&block| original.terminator(block).exit == Exit::Return);
        if decl.is_fixed || matches!(decl.inlining, Inlining::Never | Inlining::Factory) || !returns {
            return None;
        }
        for _ in 0..self.max_depth {
            let func = unrolled.as_ref().unwrap_or(original);
            let calls = own_calls(func);
            if calls.is_empty()
                || func.size() + calls.len() * original.size() > self.max_size
                || uses_frame(func)
            {
                break;
            }
            cx.count("calls", calls.len());
            unrolled = Some(inline_calls(func, module, &calls));
        }
        unrolled
    }
}

fn own_calls(func: &Function) -> Vec<Inst> {
    let calls = func.all_insts().filter(|&(_, inst)| func[inst].op == Op::Call(Callee::Direct(func.id())));
    calls.filter(|&(block, _)| !Weights::of(func).is_cold(block)).map(|(_, inst)| inst).collect()
}

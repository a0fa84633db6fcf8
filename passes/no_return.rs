//! `no-return`: ends a block after a call of a function that cannot return, which also makes the block cold.
//!
//! ```text
//! call @throw_error()         =>    call @throw_error()
//! jump rest                         unreachable
//! ```
//!
//! Sound: a function counts only if it has no `return` at all. Ends: rounds are bounded.

use serde::{Deserialize, Serialize};

use crate::ir::{Callee, Exit, FuncId, Function, Module, Op, Table, Terminator};
use crate::pipeline::{ModuleContext, ModulePass, Pass};

/// How deep a chain of functions that only call one that throws is followed.
const MAX_ROUNDS: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct NoReturn {}

impl Pass for NoReturn {
    const NAME: &'static str = "no-return";
    const SUMMARY: &'static str = "cuts off the code after calls that never return";
}

impl ModulePass for NoReturn {
    fn run(&self, module: &mut Module, cx: &mut ModuleContext) -> bool {
        let mut round = || {
            let mut returns = Table::filled(module.decls().functions.len(), false);
            for func in module.functions() {
                returns[func.id()] =
                    func.blocks().iter().any(|&block| func.terminator(block).exit == Exit::Return);
            }
            cx.each_function(module, |func, cx| {
                let calls = cut(func, &returns);
                cx.count("calls", calls);
                calls > 0
            })
        };
        (0..MAX_ROUNDS).take_while(|_| round()).count() > 0
    }
}

fn cut(func: &mut Function, returns: &Table<FuncId, bool>) -> usize {
    let mut calls = 0;
    for block in func.blocks().to_vec() {
        let is_final =
            |&inst: &_| matches!(func[inst].op, Op::Call(Callee::Direct(callee)) if !returns[callee]);
        let Some(index) = func.insts(block).iter().position(is_final) else { continue };
        let (last, length) = match func.guarded(block) {
            Some(_) => (func.terminator(block).edges[0].block, 0),
            None => (block, index + 1),
        };
        if func.insts(last).len() > length || func.terminator(last).exit != Exit::Unreachable {
            func.insts_mut(last).truncate(length);
            *func.terminator_mut(last) = Terminator::unreachable();
            calls += 1;
        }
    }
    if calls > 0 {
        func.remove_unreachable_blocks();
    }
    calls
}

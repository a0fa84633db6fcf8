//! `factory`: turns a reflective instantiation of a known type into a plain allocation and a constructor call,
//! which `sroa` can then remove.
//!
//! ```text
//! %o = call.meta #Create(type Point)    =>    %o = new Point
//!                                             call @Point.ctor(%o)
//! ```
//!
//! The front end compiles `Activator.CreateInstance`, `new T()` and `GetUninitializedObject` into a `factory`
//! function for each type, with that type's checks already decided, and keeps it in the type object. So where the
//! type is not known, the factory is cached: one load finds it. This pass then merges it into the method that
//! the type object holds, which leaves a single call. `inline` leaves factories to this pass.
//!
//! Sound: this is inlining, so exceptions are still wrapped, and static constructors still run.

use serde::{Deserialize, Serialize};

use super::inline::inline_calls;
use crate::ir::{Callee, Exit, FuncId, Function, Inlining, Inst, Module, Op};
use crate::pipeline::{Context, ModuleContext, ModulePass, Pass};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Factory {}

impl Pass for Factory {
    const NAME: &'static str = "factory";
    const SUMMARY: &'static str = "turns reflective instantiation into plain allocation";
}

impl ModulePass for Factory {
    fn run(&self, module: &mut Module, cx: &mut ModuleContext) -> bool {
        let is_factory = |func: &&Function| module.decls().functions[func.id()].inlining == Inlining::Factory;
        let returns =
            |func: &&Function| func.blocks().iter().any(|&block| func.terminator(block).exit == Exit::Return);
        let factories: Vec<FuncId> =
            module.functions().filter(is_factory).filter(returns).map(Function::id).collect();
        if factories.is_empty() {
            return false;
        }
        let expand = |func: &Function, cx: &mut Context| {
            let is_site = |&inst: &Inst| matches!(func[inst].op, Op::Call(Callee::Direct(callee)) if factories.binary_search(&callee).is_ok());
            // A constructor may instantiate its own type, so a factory is not expanded in another.
            let sites: Vec<Inst> = func
                .all_insts()
                .map(|(_, inst)| inst)
                .filter(is_site)
                .filter(|_| !is_factory(&func))
                .collect();
            sites.iter().for_each(|&site| {
                cx.remark(func[site].position, "direct", || {
                    "the type is known, so it is allocated directly".into()
                })
            });
            cx.count("sites", sites.len());
            (!sites.is_empty()).then(|| inline_calls(func, module, &sites))
        };
        let expanded =
            cx.map(module.decls(), module.functions().map(|func| (func.id(), func)).collect(), expand);
        expanded.into_iter().flatten().map(|func| module.define(func)).count() > 0
    }
}

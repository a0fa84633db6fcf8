//! A workload, read once for all variants.

use itertools::Itertools;

use super::file::{Study, WorkloadSpec};
use super::folder::key;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::ir::{Builder, Callee, Clause, FuncId, Function, Helper, Inlining, Module, Op, Terminator, Type};
use crate::listings::Listing;
use crate::machine::Target;
use crate::report::MethodFilter;
use crate::runtime::Settings;
use crate::source::Source;

pub(super) struct Workload<'a> {
    pub spec: &'a WorkloadSpec,
    pub input: Input,
    /// It as IR, or a listing as it was.
    pub text: String,
    pub entry: Option<FuncId>,
    pub settings: Settings,
    /// It covers the input, and all that the input takes from the framework.
    pub key: String,
}

impl<'a> Workload<'a> {
    pub fn load(spec: &'a WorkloadSpec, study: &Study) -> Result<Self> {
        let mut input = Input::load(&spec.path, &Default::default(), &Target::default().model)?;
        let text = match &mut input {
            Input::Ir(module) => module.to_string(),
            Input::Machine(listing) => {
                listing.undo_layout();
                Source::read(&spec.path)?.text.to_string()
            }
        };
        let (Input::Ir(module) | Input::Machine(Listing { module, .. })) = &mut input;
        let entry = spec.entry.as_ref().map(|name| measure_calls(module, name)).transpose();
        let entry = entry.map_err(|reason| Error::new(format!("the workload `{}` {reason}", spec.name)))?;
        let settings = Settings { time_limit: Some(study.timeout), ..Settings::repeatable(&spec.args) };
        Ok(Self {
            key: key((&text, &spec.args, &spec.entry, study.timeout)),
            spec,
            input,
            text,
            entry,
            settings,
        })
    }

    pub fn can_run(&self) -> bool {
        self.input.module().decls().entry.is_some()
    }
}

/// Moves a method's body into a function that is not inlined, and has the method call that as a measured region.
fn measure_calls(module: &mut Module, name: &String) -> Result<FuncId, String> {
    let (filter, all) = (MethodFilter::new([name]), || module.functions().map(Function::id));
    let found: Vec<FuncId> = all().filter(|&id| filter.shows(module.name(id))).collect();
    let [outer] = found[..] else {
        let hint =
            crate::suggest::did_you_mean(name, all().filter_map(|id| module.name(id).split('(').next()));
        return Err(match found.iter().map(|&id| module.name(id)).join("`, `") {
            names if names.is_empty() => format!("reaches no method `{name}`{hint}"),
            names => format!("has more than one `{name}`: `{names}`"),
        });
    };
    let inner = module.decls_mut().declare_variant(outer, "$measured");
    let decl = &mut module.decls_mut().functions[inner];
    (decl.inlining, decl.is_exported) = (Inlining::Never, true);
    let mut body = module.function(outer).expect("it was found by its body").copy_for(inner);
    for inst in body.all_insts().map(|(_, inst)| inst).collect_vec() {
        if body[inst].op == Op::Call(Callee::Direct(outer)) {
            body[inst].call_directly(inner);
        }
    }
    module.define(body);
    let mut wrapper = Function::new(outer, &module.decls().functions[outer].signature.params);
    let (entry, done, unwinding) = (wrapper.entry(), wrapper.add_block(), wrapper.add_block());
    let (args, mut builder) =
        (wrapper.params(entry).to_vec(), Builder::new(&mut wrapper, module.decls(), entry));
    let measure = |builder: &mut Builder, step| {
        let step = builder.int(Type::I32, step);
        builder.emit(Op::Call(Callee::Helper(Helper::Measure)), &[step]);
    };
    measure(&mut builder, 1);
    let results = builder.emit(Op::Call(Callee::Direct(inner)), &args);
    builder.finish(Terminator::guard(done, [(Clause::Cleanup, unwinding.into())]));
    builder.block = done;
    measure(&mut builder, -1);
    builder.finish(Terminator::ret(&results));
    builder.block = unwinding;
    let caught = builder.emit(Op::Caught, &[]);
    measure(&mut builder, -1);
    builder.emit(Op::Resume, &caught);
    module.define(wrapper);
    Ok(inner)
}

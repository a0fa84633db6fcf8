//! Runs a pipeline. Every pass is timed, counted, verified and dumped here, so that none has to care.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::config::Step;
use super::context::Setting;
use super::registry::Action;
use super::{Log, ModuleContext, Pipeline};
use crate::error::{Error, Result};
use crate::ir::{self, Module};
use crate::machine::{self, Descriptors};

/// One run of one pass.
#[derive(Clone)]
pub(crate) struct Timing {
    pub pass: &'static str,
    pub time: Duration,
    pub changed: bool,
}

/// Is shown a pass's name, and the module before and after the pass changed it.
pub(crate) type Dump<'a> = &'a mut dyn FnMut(&str, &Module, &Module);

/// Runs a module with some arguments, through a pipeline's code generator, and returns its counters.
pub(crate) type Executor = fn(Module, &Pipeline, &[String]) -> Result<Vec<u64>>;

/// The machine code of a module.
pub(crate) struct Compiled {
    pub functions: Vec<machine::Function>,
    pub descriptors: Descriptors,
}

pub(crate) struct Driver<'a> {
    pub pipeline: &'a Pipeline,
    pub verifies: bool,
    pub wants_remarks: bool,
    /// For a pass that runs the program.
    pub args: &'a [String],
    executor: Executor,
    /// Ends [`Driver::optimize`] after the first run of this pass.
    pub stop_after: Option<&'a str>,
    pub dump: Option<Dump<'a>>,
    /// Is told of each pass that starts, and how far through the pipeline it is.
    pub progress: Option<Box<dyn Fn(&'static str, u64) + 'a>>,
    pub log: Log,
    pub timings: Vec<Timing>,
    earlier: BTreeSet<&'static str>,
    /// The runs of passes that are over, with those that a `repeat` did not need.
    steps_done: u64,
}

impl<'a> Driver<'a> {
    pub fn new(pipeline: &'a Pipeline, executor: Executor) -> Self {
        let (log, timings, earlier) = Default::default();
        Self {
            pipeline,
            verifies: false,
            wants_remarks: false,
            args: &[],
            executor,
            stop_after: None,
            dump: None,
            progress: None,
            steps_done: 0,
            log,
            timings,
            earlier,
        }
    }

    /// Runs the passes over the IR.
    pub fn optimize(&mut self, module: &mut Module) -> Result<()> {
        self.verify("the front end", module)?;
        self.run_steps(&self.pipeline.steps, module).map(drop)
    }

    /// Goes on from where another driver has left its log and its timings.
    pub fn resuming(self, log: Log, timings: Vec<Timing>) -> Self {
        Self { earlier: log.passes.clone(), log, timings, ..self }
    }

    /// Runs one of the pipeline's steps over the IR.
    pub fn step(&mut self, index: usize, module: &mut Module) -> Result<()> {
        self.run_steps(&self.pipeline.steps[index..=index], module).map(drop)
    }

    fn has_stopped(&self) -> bool {
        self.stop_after.is_some_and(|pass| self.earlier.contains(pass))
    }

    fn run_steps(&mut self, steps: &[Step], module: &mut Module) -> Result<bool> {
        let mut any_changed = false;
        for step in steps {
            any_changed |= match step {
                _ if self.has_stopped() => break,
                Step::Repeat(inner, max) => self.repeat(inner, *max, module)?,
                Step::Pass(name, Action::Ir(action)) => {
                    let before = self.dump.is_some().then(|| module.clone());
                    let changed = self.timed(name, |cx| (action(module, cx), ())).0;
                    if let (Some(dump), Some(before), true) = (&mut self.dump, before, changed) {
                        dump(name, &before, module);
                    }
                    self.verify(&format!("the pass `{name}`"), module)?;
                    changed
                }
                Step::Pass(..) => false,
            };
        }
        Ok(any_changed)
    }

    fn repeat(&mut self, steps: &[Step], max: u32, module: &mut Module) -> Result<bool> {
        for round in 0..max {
            if !self.run_steps(steps, module)? {
                self.steps_done +=
                    u64::from(max - round - 1) * steps.iter().map(Step::most_runs).sum::<u64>();
                return Ok(round > 0);
            }
        }
        if self.wants_remarks {
            self.log
                .notes
                .insert(format!("a `repeat` was still changing the code when it reached `max = {max}`"));
        }
        Ok(true)
    }

    fn timed<T>(
        &mut self,
        pass: &'static str,
        work: impl FnOnce(&mut ModuleContext) -> (bool, T),
    ) -> (bool, T) {
        let (executor, pipeline, given) = (self.executor, self.pipeline, self.args);
        let execute = &|module, args: &[String]| {
            executor(module, pipeline, if args.is_empty() { given } else { args })
                .map_err(|error| error.message().to_owned())
        };
        let setting = Setting {
            execute,
            pass,
            earlier: &self.earlier,
            target: &self.pipeline.target,
            wants_remarks: self.wants_remarks,
            verifies: self.verifies,
        };
        self.progress.iter().for_each(|progress| progress(pass, self.steps_done));
        self.steps_done += 1;
        let start = Instant::now();
        let (changed, result) = work(&mut ModuleContext { setting, log: &mut self.log });
        self.timings.push(Timing { pass, time: start.elapsed(), changed });
        self.earlier.insert(pass);
        self.log.passes.insert(pass);
        (changed, result)
    }

    fn verify(&self, author: &str, module: &Module) -> Result<()> {
        let Some(Err(error)) = self.verifies.then(|| ir::verify(module)) else { return Ok(()) };
        let body = error.function.and_then(|id| module.function(id));
        let place = match (body, error.place) {
            (Some(func), Some((_, Some(inst)))) => {
                format!("`{}` in `{}`", func[inst].op, module.name(func.id()))
            }
            (Some(func), _) => format!("`{}`", module.name(func.id())),
            (None, _) => "the declarations".to_owned(),
        };
        let text = body.map(|func| ir::print_function(func, module.decls())).unwrap_or_default();
        Err(Error::new(format!("{author} broke the IR, at {place}: {error}\n{text}")))
    }

    /// Runs the passes from instruction selection on. In an open world, a function that cannot be compiled becomes
    /// an external one, with the reason.
    pub fn generate(&mut self, module: &mut Module) -> Result<Compiled> {
        let (decls, descriptors) = (module.decls(), Descriptors::of(module));
        let (mut selected, mut functions, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for step in &self.pipeline.steps {
            match step {
                Step::Pass(name, Action::Selection(action)) => {
                    let own = module.functions().filter(|func| !decls.functions[func.id()].is_external);
                    let items = own.map(|func| (func.id(), func)).collect();
                    selected = self
                        .timed(name, |cx| {
                            (true, cx.map(decls, items, |func, cx| action(func, &descriptors, cx)))
                        })
                        .1;
                }
                Step::Pass(name, Action::Allocation(action)) => {
                    let items = selected.drain(..).map(|func| (func.id, func)).collect();
                    for (id, result) in self
                        .timed(name, |cx| {
                            (true, cx.map(decls, items, |func, cx| (func.id, action(&func, cx))))
                        })
                        .1
                    {
                        result.map_or_else(|reason| failures.push((id, reason)), |func| functions.push(func));
                    }
                }
                _ => {}
            }
        }
        for (id, reason) in failures {
            if module.decls().entry.is_some() {
                return Err(Error::new(format!("cannot compile `{}`: {reason}", module.name(id))));
            }
            let decl = &mut module.decls_mut().functions[id];
            (decl.is_external, decl.refusal) = (true, Some(reason));
        }
        self.lay_out(module, &mut functions)?;
        Ok(Compiled { functions, descriptors })
    }

    /// Runs the passes over machine code.
    pub fn lay_out(&mut self, module: &Module, functions: &mut [machine::Function]) -> Result<()> {
        for step in &self.pipeline.steps {
            let Step::Pass(name, Action::Machine(action)) = step else { continue };
            let items = functions.iter_mut().map(|func| (func.id(), func)).collect();
            self.timed(name, |cx| (cx.map(module.decls(), items, action).contains(&true), ()));
            for func in functions.iter().filter(|_| self.verifies) {
                let broke = |reason| {
                    Error::new(format!("the pass `{name}` broke `{}`: {reason}", module.name(func.id())))
                };
                func.verify().map_err(broke)?;
            }
        }
        Ok(())
    }
}

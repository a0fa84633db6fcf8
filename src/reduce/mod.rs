//! Shrinks a module and a pipeline for as long as they still fail.
//!
//! Each edit is tried on many places at once, and then on ever fewer. It is kept if the module still verifies, has
//! become smaller, and fails as before. So no edit has to be sound, and the passes themselves can serve as edits.

mod edits;

use toml::Value;

use self::edits::EDITS;
use crate::build::Build;
use crate::input;
use crate::ir::{self, Function, Module};
use crate::pipeline::{Config, Registry};
use crate::source::Source;

/// Each is tried as an edit, after a step that lets it inline anything.
const CLEAN_UPS: [&[&str]; 9] = [
    &["dead-functions"],
    &["simplify-cfg"],
    &["dce"],
    &["promote", "dce"],
    &["fold", "dce"],
    &["gvn", "forward", "dce"],
    &["devirtualize", "dead-functions"],
    &["inline", "simplify-cfg", "dead-functions"],
    &["escape", "sroa", "promote", "dce"],
];
const REQUIRED: [&str; 2] = ["lower", "regalloc"];

pub(crate) struct Reducer<'a> {
    pub registry: &'a Registry,
    pub module: Module,
    pub config: Config,
    pub still_fails: &'a dyn Fn(&Module, &Config) -> bool,
    pub progress: &'a dyn Fn(&Module),
}

/// Offers `attempt` ranges of `0..count`, large ones first and from the end on. `count` is read again for each size.
fn sweep<S>(
    state: &mut S,
    count: impl Fn(&S) -> usize,
    mut attempt: impl FnMut(&mut S, std::ops::Range<usize>) -> bool,
) -> bool {
    let (mut size, mut any) = (count(state), false);
    while size > 0 {
        let mut end = count(state);
        while end > 0 {
            any |= attempt(state, end.saturating_sub(size)..end);
            end = end.saturating_sub(size).min(count(state));
        }
        size /= 2;
    }
    any
}

/// Falls with every edit that is kept, so reducing ends.
fn size_of(module: &Module) -> (usize, usize, usize) {
    let (decls, functions) = (module.decls(), || module.functions());
    let members: usize = decls.types.iter().map(|(_, def)| 1 + def.fields().len() + def.methods.len()).sum();
    let declared = members + decls.globals.len() + decls.selectors.len() + decls.fault_handlers.len();
    let edges = functions()
        .flat_map(|func| func.blocks().iter().map(|&block| func.terminator(block).edges.len()))
        .sum::<usize>();
    let variables =
        functions().map(|func| func.all_uses().filter(|&value| func.as_bits(value).is_none()).count()).sum();
    (
        functions().map(|func| func.size() + func.blocks().len() + 1).sum::<usize>() + edges,
        declared,
        variables,
    )
}

impl Reducer<'_> {
    pub fn reduce(&mut self) {
        self.try_passes(self.config.unrolled());
        loop {
            let mut shrank = self.drop_passes();
            shrank |= self.run_first_passes();
            for passes in CLEAN_UPS {
                shrank |= self.clean_up(passes);
            }
            for edit in EDITS {
                shrank |= sweep(
                    self,
                    |this| edit.count(&this.module),
                    |this, range| this.try_module(edit.apply(&this.module, range)),
                );
            }
            if !shrank && !self.drop_declarations() {
                break;
            }
        }
    }

    fn try_module(&mut self, module: Module) -> bool {
        let is_kept = size_of(&module) < size_of(&self.module)
            && ir::verify(&module).is_ok()
            && (self.still_fails)(&module, &self.config);
        if is_kept {
            self.module = module;
            (self.progress)(&self.module);
        }
        is_kept
    }

    fn try_passes(&mut self, passes: Vec<Value>) -> bool {
        let config = self.config.with_passes(self.registry, &passes).ok();
        let config = config
            .filter(|config| config.build(self.registry).is_ok() && (self.still_fails)(&self.module, config));
        config.map(|config| self.config = config).is_some()
    }

    fn drop_passes(&mut self) -> bool {
        let shorter = sweep(
            self,
            |this| this.config.unrolled().len(),
            |this, range| {
                let mut passes = this.config.unrolled();
                let optional = passes
                    .extract_if(range, |pass| pass.as_str().is_none_or(|name| !REQUIRED.contains(&name)))
                    .count();
                optional > 0 && this.try_passes(passes)
            },
        );
        let plainer = sweep(
            self,
            |this| this.config.unrolled().len(),
            |this, range| {
                let mut passes = this.config.unrolled();
                passes[range].iter_mut().for_each(|pass| *pass = pass.get("pass").unwrap_or(pass).clone());
                passes != this.config.unrolled() && this.try_passes(passes)
            },
        );
        shorter || plainer
    }

    fn after(&self, passes: &[Value], mut module: Module) -> Option<Module> {
        let config =
            self.config.with_passes(self.registry, &[passes, &REQUIRED.map(Value::from)].concat()).ok()?;
        let pipeline = config.build(self.registry).ok()?;
        let mut driver = Build::driver(&pipeline);
        driver.verifies = true;
        driver.optimize(&mut module).ok().map(|()| module)
    }

    /// Makes the input what the first passes make of it, and takes one of them out of the pipeline.
    fn run_first_passes(&mut self) -> bool {
        let mut passes = self.config.unrolled();
        let before = passes.len();
        for index in 0..before {
            let index = index - (before - passes.len());
            let Some(module) = self.after(&passes[..=index], self.module.clone()) else { break };
            let (old, mut rest) = (std::mem::replace(&mut self.module, module), passes.clone());
            rest.remove(index);
            if self.try_passes(rest.clone()) { passes = rest } else { self.module = old }
        }
        passes.len() < before
    }

    fn clean_up(&mut self, passes: &[&str]) -> bool {
        let (passes, mut module) =
            (passes.iter().map(|&name| name.into()).collect::<Vec<Value>>(), self.module.clone());
        if passes[0].as_str() == Some("inline") {
            module
                .decls_mut()
                .functions
                .values_mut()
                .iter_mut()
                .for_each(|decl| decl.inlining = ir::Inlining::Eager);
        }
        let Some(mut clean) = self.after(&passes, module) else { return false };
        clean.decls_mut().functions = self.module.decls().functions.clone();
        let bodies: Vec<&Function> = clean.functions().collect();
        self.try_module(clean.clone())
            || sweep(
                self,
                |_| bodies.len(),
                |this, range| {
                    let mut mixed = this.module.clone();
                    bodies[range].iter().for_each(|&body| mixed.define(body.clone()));
                    this.try_module(mixed)
                },
            )
    }

    /// Declarations have no handles to spare, so they are taken out of the text.
    fn drop_declarations(&mut self) -> bool {
        let text = self.module.to_string();
        let (declarations, functions) = text.split_at(text.find("\nfunc ").unwrap_or(text.len()));
        // One member to a line. A name in quotes that has a comma is cut too, which at worst fails to parse.
        let exploded = |line: &str| match line.strip_suffix(" }").and_then(|line| line.split_once(" { ")) {
            Some((head, members)) => format!("{head} {{\n{}\n}}", members.replace(", ", "\n")),
            None => line.to_owned(),
        };
        let mut lines: Vec<String> = declarations
            .lines()
            .map(exploded)
            .flat_map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>())
            .collect();
        sweep(&mut lines, Vec::len, |lines, range| {
            let fewer = [&lines[..range.start], &lines[range.end..]].concat();
            let parsed = input::parse(&Source::new("", &(fewer.join("\n") + "\n" + functions)));
            parsed.is_ok_and(|module| self.try_module(module)).then(|| *lines = fewer).is_some()
        })
    }
}

//! The scores of a build. The names of the fields are those of `score --format json`.

use std::collections::BTreeMap;
use std::fmt;

use iced_x86::Instruction;
use rayon::prelude::*;
use serde::Serialize;

use super::{MethodFilter, table};
use crate::analysis::{CallGraph, Instances};
use crate::build::Build;
use crate::error::{Error, Result};
use crate::machine::Symbol;
use crate::score::{Code, Scored, execution_cost, score, size_cost};

#[derive(Serialize)]
pub(crate) struct Scores {
    pub world: &'static str,
    pub cpu: &'static str,
    pub program_score: f64,
    pub methods: Vec<MethodScore>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub(crate) struct MethodScore {
    pub name: String,
    pub perf_score: f64,
    pub execution_cost: f64,
    pub hot_bytes: u32,
    pub cold_bytes: u32,
    pub padding_bytes: u32,
    pub reserved_bytes: u32,
    pub jcc_hits: usize,
    pub entries: f64,
    pub counters: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub(crate) struct Skipped {
    pub name: String,
    pub reason: String,
}

/// The instructions of the hot and of the cold part of the `index`th method.
pub(super) fn scored_parts(build: &Build, index: usize) -> Result<[Vec<Scored>; 2]> {
    let (image, code) = (&build.emitted.image, &build.emitted.methods[index]);
    let method = &image.methods[index];
    let helper = |inst: &Instruction| match code.references.range(inst.ip32()..inst.next_ip32()).next() {
        Some((_, (Symbol::Service(service), _))) => Some(service.name()),
        _ => None,
    };
    let [hot, cold] = [&method.hot, &method.cold].map(|range| {
        let bytes = &image.code[range.start as usize..range.end as usize];
        score(&Code { bytes, start: range.start, weights: &code.weights, helper: &helper }, &build.cpu)
            .map_err(|reason| Error::new(format!("cannot score `{}`: {reason}", method.name)))
    });
    Ok([hot?, cold?])
}

impl MethodScore {
    pub(super) fn new(build: &Build, index: usize, [hot, cold]: &[Vec<Scored>; 2], entries: f64) -> Self {
        let (method, code) = (&build.emitted.image.methods[index], &build.emitted.methods[index]);
        let (hot_bytes, cold_bytes) = (method.hot.len() as u32, method.cold.len() as u32);
        let execution_cost = execution_cost(hot) + execution_cost(cold);
        Self {
            name: method.name.clone(),
            perf_score: execution_cost + size_cost(hot_bytes, cold_bytes),
            execution_cost,
            hot_bytes,
            cold_bytes,
            padding_bytes: code.padding_bytes,
            reserved_bytes: code.reserved_bytes,
            jcc_hits: hot.iter().filter(|scored| scored.is_hit).count(),
            entries,
            counters: build.log.counters_of(code.id),
        }
    }

    fn share_of_program(&self) -> f64 {
        self.entries * self.execution_cost + size_cost(self.hot_bytes, self.cold_bytes)
    }
}

impl Scores {
    pub fn of(build: &Build) -> Result<Self> {
        let (module, decls) = (&build.module, build.module.decls());
        let entries =
            decls.entry.map(|_| CallGraph::of(module, &Instances::of(module)).entries(module.roots()));
        let refusal = |id| {
            decls.functions[id]
                .refusal
                .clone()
                .map(|reason| Skipped { name: module.name(id).to_owned(), reason })
        };
        let compiled = build
            .emitted
            .methods
            .par_iter()
            .enumerate()
            .filter(|(_, code)| decls.functions[code.id].refusal.is_none());
        let methods = compiled.map(|(index, code)| {
            Ok(MethodScore::new(
                build,
                index,
                &scored_parts(build, index)?,
                entries.as_ref().map_or(1.0, |entries| entries[code.id]),
            ))
        });
        let methods: Vec<MethodScore> = methods.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
        Ok(Self {
            world: if entries.is_some() { "closed" } else { "open" },
            cpu: build.cpu.name,
            program_score: methods.iter().map(MethodScore::share_of_program).sum(),
            methods,
            skipped: build.emitted.methods.iter().filter_map(|code| refusal(code.id)).collect(),
        })
    }

    pub fn code_bytes(&self) -> u32 {
        self.methods.iter().map(|method| method.hot_bytes + method.cold_bytes).sum()
    }

    /// Drops the methods that `filter` hides. The program's score stays that of the whole.
    pub fn filtered(mut self, filter: &MethodFilter) -> Self {
        self.methods.retain(|method| filter.shows(&method.name));
        self.skipped.retain(|method| filter.shows(&method.name));
        self
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut ranked: Vec<&MethodScore> = self.methods.iter().collect();
        ranked.sort_by(|a, b| b.share_of_program().total_cmp(&a.share_of_program()));
        let heading = ["score", "cost", "entries", "hot", "cold", "padding", "reserved", "hits", "method"];
        let mut rows = vec![heading.map(str::to_owned).to_vec()];
        rows.extend(ranked.iter().map(|method| {
            let figures = [method.perf_score, method.execution_cost, method.entries]
                .map(|figure| format!("{figure:.2}"));
            let counts = [
                method.hot_bytes,
                method.cold_bytes,
                method.padding_bytes,
                method.reserved_bytes,
                method.jcc_hits as u32,
            ];
            figures
                .into_iter()
                .chain(counts.map(|count| count.to_string()))
                .chain([method.name.clone()])
                .collect()
        }));
        f.write_str(&table(&rows, heading.len() - 1))?;
        self.skipped
            .iter()
            .try_for_each(|skipped| writeln!(f, "skipped {}: {}", skipped.name, skipped.reason))?;
        writeln!(f, "program score {:.2} ({} world, {})", self.program_score, self.world, self.cpu)
    }
}

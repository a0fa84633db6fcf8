//! Takes one workload through every variant: compiles it, checks its behaviour, and has it timed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Session;
use super::compile::{Compiler, Job};
use super::design::Recipe;
use super::file::WorkloadSpec;
use super::folder::key;
use super::machine::Machine;
use super::metric::{ALLOCATED_BYTES, COMPILE_TIME, PERF_SCORE, Rescoring, TIME};
use super::timing::{self, Contender};
use super::workload::Workload;
use crate::build::Build;
use crate::dotnet::{Stock, Tiering};
use crate::error::Result;
use crate::ir::Module;
use crate::pipeline::{Config, Pipeline};
use crate::report::{Scores, field_metrics};
use crate::runtime::{Ending, Outcome};
use crate::source::{Source, extension};

/// A method is hot if it has this share of the program's score.
const HOT_SHARE: f64 = 0.01;

/// What one variant came to on one workload.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cell {
    /// By metric: one value, or one for each round.
    pub values: BTreeMap<String, Vec<f64>>,
    /// Why it is kept out of the averages.
    pub flag: Option<String>,
    /// Hashes of all its code and data, and of its hot methods.
    pub code: String,
    pub hot_code: String,
    pub mitigates_erratum: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Measured {
    pub workload: String,
    pub machine: Machine,
    variants: Vec<String>,
    /// One for each variant, and then the control's.
    pub cells: Vec<Cell>,
    pub warnings: Vec<String>,
}

impl Cell {
    fn set(&mut self, metric: &str, value: f64) {
        self.values.insert(metric.to_owned(), vec![value]);
    }
}

impl Measured {
    pub fn of(session: &Session, workload: &Workload) -> Result<Self> {
        let (variants, name) = (&session.plan.variants, &workload.spec.name);
        let pipelines: Vec<Option<Pipeline>> =
            variants.iter().map(|variant| variant.pipeline(session.registry)).try_collect()?;
        let mut warnings = Vec::new();
        let meter = Meter { session, workload, expected: expected_outcome(session, workload)? };
        let mut cells = meter.compile_all(&pipelines)?;
        let wants_stock = variants.iter().any(|variant| matches!(variant.recipe, Recipe::Stock(_)));
        let has_stock =
            workload.can_run() && workload.entry.is_none() && extension(&workload.spec.path) != "ir";
        let stock = (wants_stock && has_stock).then(|| Stock::new(&workload.spec.path)).transpose()?;
        warnings.extend(
            (wants_stock && !has_stock).then(|| {
                format!("`{name}` is not run on .NET, which needs an assembly or C#, and no `entry`")
            }),
        );
        let wants_run =
            session.study.metrics.iter().any(|metric| [TIME, ALLOCATED_BYTES].contains(&&*metric.name));
        warnings.extend(
            (wants_run && !workload.can_run())
                .then(|| format!("`{name}` has no entry point, so it has only static metrics")),
        );
        let mut contenders = Vec::new();
        for ((variant, cell), pipeline) in variants.iter().zip(&mut cells).zip(&pipelines) {
            contenders.push(match (&variant.recipe, &stock) {
                (&Recipe::Stock(tiering), Some(stock)) => {
                    *cell = meter.stock_cell(stock, tiering)?;
                    Some(Contender::Stock(stock, tiering))
                }
                _ => pipeline.as_ref().map(Contender::Passes),
            });
        }
        cells.push(Cell::default());
        if let Some(expected) = meter.expected.as_ref().filter(|_| session.study.rounds() > 0) {
            timing::time(session, workload, expected, &contenders, &mut cells)?;
        }
        let variants = variants.iter().map(|variant| variant.name.clone()).collect();
        Ok(Self { workload: name.clone(), machine: session.machine.clone(), variants, cells, warnings })
    }

    pub fn fits(&self, session: &Session, spec: &WorkloadSpec) -> bool {
        self.workload == spec.name
            && self.variants.iter().eq(session.plan.variants.iter().map(|variant| &variant.name))
            && self.cells.len() == self.variants.len() + 1
    }

    /// Nothing for a variant that is flagged.
    pub fn values(&self, variant: usize, metric: &str) -> Option<&[f64]> {
        self.cells[variant]
            .values
            .get(metric)
            .filter(|_| self.cells[variant].flag.is_none())
            .map(Vec::as_slice)
    }
}

fn expected_outcome(session: &Session, workload: &Workload) -> Result<Option<Outcome>> {
    let run = || {
        let pipeline = Config::load(session.registry, "baseline", Path::new(""))?.build(session.registry)?;
        Build::of_input(workload.input.clone(), &mut Build::driver(&pipeline))?.run(&workload.settings)
    };
    workload
        .can_run()
        .then(|| session.folder.cached(&key(("expected", &session.machine.executable, &workload.key)), run))
        .transpose()
}

/// Why a run cannot be counted, if it cannot.
pub(super) fn fault_of(outcome: &Outcome, expected: &Outcome) -> Option<String> {
    match (&outcome.ending, &expected.ending) {
        (Ending::TimedOut, _) => Some("it ran past its time limit".into()),
        (Ending::Failed(message), _) => Some(format!("it failed: {message}")),
        (_, Ending::TimedOut | Ending::Failed(_)) => {
            Some(format!("it cannot be checked, since under `baseline` {}", expected.ending.message()))
        }
        _ => {
            outcome.difference(expected).map(|difference| format!("it differs from `baseline`: {difference}"))
        }
    }
}

struct Meter<'a> {
    session: &'a Session<'a>,
    workload: &'a Workload<'a>,
    expected: Option<Outcome>,
}

impl Meter<'_> {
    fn compile_all(&self, pipelines: &[Option<Pipeline>]) -> Result<Vec<Cell>> {
        let Session { study, plan, folder, machine, progress, registry } = self.session;
        let times_compiler = study.metrics.iter().any(|metric| metric.name == COMPILE_TIME);
        let content = |path: &Path| key(std::fs::read(path).ok());
        let rescorings = study
            .metrics
            .iter()
            .filter_map(|metric| {
                Some((
                    &metric.name,
                    metric.rescoring.as_ref()?.model.as_ref().map(|model| content(model.origin.as_ref())),
                ))
            })
            .collect_vec();
        let key_of = |index: usize| match &plan.variants[index].recipe {
            Recipe::Passes(config) => {
                let host = (times_compiler || config.target.cpu.origin == "native").then_some(machine);
                key((
                    &machine.executable,
                    &self.workload.key,
                    config.to_toml(registry, &content),
                    &rescorings,
                    host,
                ))
            }
            Recipe::Stock(_) => String::new(),
        };
        let (mut cells, mut jobs) = (vec![Cell::default(); pipelines.len()], Vec::new());
        for (index, pipeline) in
            pipelines.iter().enumerate().filter_map(|(index, pipeline)| Some((index, pipeline.as_ref()?)))
        {
            folder
                .recall(&key_of(index))
                .map_or_else(|| jobs.push((index, pipeline)), |cell| cells[index] = cell);
        }
        progress.inc((cells.len() - jobs.len()) as u64);
        let finish = &|job: Job, built: Result<(Build, _)>| {
            let cell = match built {
                Ok((build, _)) => self.cell(job, build)?,
                Err(error) => Cell {
                    flag: Some(format!("it does not compile: {}", error.message())),
                    ..Cell::default()
                },
            };
            progress.inc(1);
            folder.remember(&key_of(job.0), cell).map(|cell| (job.0, cell))
        };
        let compiler = Compiler { settings: &self.workload.settings, is_parallel: !times_compiler, finish };
        for result in compiler.compile(&self.workload.input, jobs) {
            result.map(|(index, cell)| cells[index] = cell)?;
        }
        for (cell, metric) in
            (0..cells.len()).filter(|&index| pipelines[index].is_some()).cartesian_product(&study.metrics)
        {
            // A pass that has not run, or has found nothing, has counted 0.
            if metric.name.contains('.') && metric.rescoring.is_none() {
                cells[cell].values.entry(metric.name.clone()).or_insert(vec![0.0]);
            }
        }
        Ok(cells)
    }

    fn cell(&self, (index, _): Job, build: Build) -> Result<Cell> {
        let (session, scores) = (self.session, Scores::from_root(&build, self.workload.entry));
        let mut cell = static_cell(&build, &scores);
        if let Some(expected) = &self.expected {
            let run = || {
                build.run(&self.workload.settings).map(|outcome| {
                    (
                        fault_of(&outcome, expected),
                        outcome.measured.map_or(outcome.allocated_bytes, |(_, bytes)| bytes),
                    )
                })
            };
            let (flag, bytes): (Option<String>, u64) = session
                .folder
                .cached(&key(("run", &session.machine.executable, &self.workload.key, &cell.code)), run)?;
            cell.flag = flag;
            cell.set(ALLOCATED_BYTES, bytes as f64);
        }
        let Recipe::Passes(config) = &session.plan.variants[index].recipe else { return Ok(cell) };
        let profiled = std::cell::LazyCell::new(|| self.profiled(build.module.clone()));
        for (metric, rescoring) in
            session.study.metrics.iter().filter_map(|metric| Some((metric, metric.rescoring.as_ref()?)))
        {
            if cell.flag.is_none() && !build.is_listing && (self.expected.is_some() || !rescoring.is_profiled)
            {
                let module = if rescoring.is_profiled { (*profiled).clone()? } else { build.module.clone() };
                let scores = self.rescore(module, config, rescoring)?;
                cell.set(&metric.name, scores.program_score);
                if rescoring.is_profiled {
                    cell.hot_code = hot_code(&Scores::of(&build), &scores);
                }
            }
        }
        Ok(cell)
    }

    fn profiled(&self, mut module: Module) -> Result<Module> {
        let (registry, source) =
            (self.session.registry, Source::new("a profile", r#"passes = ["profile", "lower", "regalloc"]"#));
        let pipeline = Config::parse(registry, &source, Path::new(""))?.build(registry)?;
        let mut driver = Build::driver(&pipeline);
        driver.args = &self.workload.spec.args;
        driver.optimize(&mut module).map(|()| module)
    }

    fn rescore(&self, module: Module, config: &Config, rescoring: &Rescoring) -> Result<Scores> {
        let (registry, mut config) = (self.session.registry, config.clone());
        config.target.model = rescoring.model.clone().unwrap_or(config.target.model);
        Ok(Scores::from_root(
            &Build::of_optimized(module, &mut Build::driver(&config.build(registry)?))?,
            self.workload.entry,
        ))
    }

    fn stock_cell(&self, stock: &Stock, tiering: Tiering) -> Result<Cell> {
        let code = key((&self.workload.key, &self.session.machine.framework, tiering.to_string()));
        self.session.folder.cached(&code, || {
            let outcome = stock.run(&self.workload.settings, tiering, timing::WARMING)?;
            let flag = self.expected.as_ref().and_then(|expected| fault_of(&outcome, expected));
            let flag = flag.or(outcome
                .measured
                .is_none()
                .then(|| "its `Main` does not return, so it cannot be warmed".into()));
            let mut cell = Cell { code: code.clone(), hot_code: code.clone(), flag, ..Cell::default() };
            cell.set(ALLOCATED_BYTES, outcome.measured.unwrap_or_default().1 as f64);
            Ok(cell)
        })
    }
}

/// The hash of the methods in `code` that are hot by `weights`.
fn hot_code(code: &Scores, weights: &Scores) -> String {
    let hot = weights
        .methods
        .iter()
        .filter(|method| method.share_of_program() >= HOT_SHARE * weights.program_score)
        .map(|method| &method.name)
        .collect_vec();
    key(code
        .methods
        .iter()
        .filter(|method| hot.contains(&&method.name))
        .map(|method| &method.fingerprint)
        .collect_vec())
}

fn static_cell(build: &Build, scores: &Scores) -> Cell {
    let (code, hot_code) = (key(&build.emitted.image), hot_code(scores, scores));
    let mut cell = Cell {
        code,
        hot_code,
        mitigates_erratum: build.log.counters.keys().any(|&(_, pass, _)| pass == "jcc-align"),
        ..Cell::default()
    };
    field_metrics().for_each(|(name, measure)| {
        cell.set(name, scores.methods.iter().map(measure).fold(0.0, |sum, value| sum + value))
    });
    for (&(_, pass, counter), &count) in &build.log.counters {
        cell.values.entry(format!("{pass}.{counter}")).or_insert(vec![0.0])[0] += count as f64;
    }
    let whole = [
        (PERF_SCORE, scores.program_score),
        (COMPILE_TIME, build.timings.iter().map(|timing| timing.time).sum::<Duration>().as_secs_f64()),
        ("entries", scores.methods.iter().map(|method| method.entries).sum()),
        ("compiled", scores.compiled as f64),
        ("skipped", scores.skipped.len() as f64),
        ("unreached", scores.unreached as f64),
        ("bytes_between_methods", scores.bytes_between_methods.into()),
    ];
    whole.into_iter().for_each(|(name, value)| cell.set(name, value));
    cell
}

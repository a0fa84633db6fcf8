//! Times a workload's variants. Each round runs every one, in a new process, at a new placement and in a new order.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::Session;
use super::compile::{Compiler, Job};
use super::folder::key;
use super::measure::{Cell, fault_of};
use super::metric::TIME;
use super::workload::Workload;
use crate::build::Build;
use crate::dotnet::{Stock, Tiering};
use crate::emit::{emit, image::PAGE};
use crate::error::Result;
use crate::ir::Module;
use crate::pipeline::{Compiled, Pipeline};
use crate::runtime::{Outcome, Settings, run_in_child};

/// How long .NET runs a program before the run that counts.
pub(super) const WARMING: Duration = Duration::from_millis(1000);

#[derive(Clone, Copy)]
pub(super) enum Contender<'a> {
    Passes(&'a Pipeline),
    Stock(&'a Stock, Tiering),
}

/// Seconds, or why the run does not count.
type Sample = Result<f64, String>;

struct Race<'a> {
    session: &'a Session<'a>,
    workload: &'a Workload<'a>,
    expected: &'a Outcome,
    /// A variant for each distinct code, and last the reference again as the control.
    runners: Vec<(usize, Contender<'a>)>,
    /// By variant. It is made when the first round has to be run.
    code: BTreeMap<usize, (Module, Compiled)>,
}

/// Gives `cells`, whose last is the control's, their times.
pub(super) fn time(
    session: &Session,
    workload: &Workload,
    expected: &Outcome,
    contenders: &[Option<Contender>],
    cells: &mut [Cell],
) -> Result<()> {
    let fit = contenders
        .iter()
        .enumerate()
        .filter_map(|(index, &contender)| Some((index, contender?)))
        .filter(|&(index, _)| cells[index].flag.is_none());
    let mut runners = fit.unique_by(|&(index, _)| &cells[index].code).collect_vec();
    let control =
        runners.iter().find(|&&(index, _)| cells[index].code == cells[session.plan.reference].code).copied();
    let mut codes = runners.iter().map(|&(index, _)| cells[index].code.clone()).collect_vec();
    if let (Some(runner), Some(cell)) = (control, cells.last_mut()) {
        cell.code = "control".into();
        codes.push(cell.code.clone());
        runners.push(runner);
    }
    let (study, mut race) =
        (&session.study, Race { session, workload, expected, runners, code: BTreeMap::new() });
    for round in 0..study.rounds() {
        // Times are comparable only within a round, so a round is kept or measured as a whole.
        let name = key((
            &session.machine,
            &workload.key,
            &codes,
            control.map(|(index, _)| index),
            study.file.seed,
            study.best_of,
            round,
        ));
        let seed = key((&workload.spec.name, study.file.seed, round));
        let mut random =
            fastrand::Rng::with_seed(u64::from_str_radix(&seed[..16], 16).expect("a key is in hex"));
        let samples: BTreeMap<&String, Sample> =
            codes.iter().zip(session.folder.cached(&name, || race.round(&mut random))?).collect();
        for cell in cells.iter_mut() {
            match samples.get(&cell.code) {
                Some(Ok(seconds)) => cell.values.entry(TIME.into()).or_default().push(*seconds),
                Some(Err(fault)) => cell.flag = Some(fault.clone()),
                None => {}
            }
        }
        session.progress.inc(1);
    }
    Ok(())
}

impl Race<'_> {
    fn round(&mut self, random: &mut fastrand::Rng) -> Result<Vec<Sample>> {
        self.compile()?;
        let placements = self.runners.iter().map(|_| random.u64(..)).collect_vec();
        let (mut best, mut order) =
            (vec![Ok(f64::INFINITY); placements.len()], Vec::from_iter(0..placements.len()));
        for _ in 0..self.session.study.best_of {
            random.shuffle(&mut order);
            for &runner in &order {
                if let Ok(least) = best[runner] {
                    best[runner] = self
                        .sample(self.runners[runner], placements[runner])?
                        .map(|seconds| seconds.min(least));
                }
            }
        }
        Ok(best)
    }

    fn compile(&mut self) -> Result<()> {
        let missing = self
            .runners
            .iter()
            .filter(|(index, _)| !self.code.contains_key(index))
            .unique_by(|(index, _)| index);
        let jobs = missing.filter_map(|&(index, contender)| {
            if let Contender::Passes(pipeline) = contender { Some((index, pipeline)) } else { None }
        });
        let finish = &|(index, _): Job, built: Result<(Build, Compiled)>| {
            built.map(|(build, compiled)| (index, (build.module, compiled)))
        };
        let compiler = Compiler { settings: &self.workload.settings, is_parallel: true, finish };
        let compiled: Vec<_> =
            compiler.compile(&self.workload.input, jobs.collect()).into_iter().try_collect()?;
        self.code.extend(compiled);
        Ok(())
    }

    fn sample(&mut self, (variant, contender): (usize, Contender), placement: u64) -> Result<Sample> {
        let settings = Settings { is_timed: true, ..self.workload.settings.clone() };
        let outcome = match (contender, self.code.get_mut(&variant)) {
            (Contender::Stock(stock, tiering), _) => stock.run(&settings, tiering, WARMING)?,
            (_, code) => {
                // Each method keeps the alignment that its passes have assumed.
                let ((module, compiled), mut random) =
                    (code.expect("it has been compiled"), fastrand::Rng::with_seed(placement));
                compiled.functions.sort_by_key(|func| func.id());
                random.shuffle(&mut compiled.functions);
                run_in_child(
                    &emit(module, &compiled.functions, &compiled.descriptors, random.u32(..PAGE)).image,
                    &settings,
                )?
            }
        };
        Ok(match (fault_of(&outcome, self.expected), outcome.measured) {
            (Some(fault), _) => Err(fault),
            (_, Some((time, _))) => Ok(time.as_secs_f64()),
            _ if self.workload.entry.is_some() => Err("it never calls its `entry`".into()),
            _ => Ok(outcome.time.as_secs_f64()),
        })
    }
}

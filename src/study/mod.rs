//! Ablation studies: many variants of a pipeline on many workloads, and the credit that each pass deserves.
//!
//! `file` reads a study, and `design` makes its variants. `measure` takes one workload through them, with `compile` and
//! `timing`. `summary` draws the conclusions, and `output` writes them. `docs/studies.md` is the manual.

mod agreement;
mod compile;
mod design;
mod figures;
mod file;
mod folder;
mod machine;
mod measure;
mod metric;
mod output;
mod page;
mod rerun;
mod statistics;
mod summary;
mod timing;
mod workload;

use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::design::Plan;
use self::file::Study;
use self::folder::Folder;
use self::machine::Machine;
use self::measure::Measured;
use self::summary::Summary;
use self::workload::Workload;
use crate::error::{Error, Result};
use crate::pipeline::Registry;
use crate::report::{json, read_json};
use crate::source::Source;

/// Which part of a study to do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    Whole,
    /// Saves the study, with its workloads as IR, and measures nothing.
    Prepare,
    /// Measures the workloads whose index leaves the first number when divided by the second.
    Shard(usize, usize),
    /// Reports on what shards have measured.
    Merge,
}

/// What every part of a running study shares.
struct Session<'a> {
    study: Study,
    plan: Plan,
    registry: &'a Registry,
    folder: Folder,
    machine: Machine,
    progress: ProgressBar,
}

/// A report for the terminal, and whether any variant was flagged.
pub(crate) struct Conclusion {
    pub text: String,
    pub json: String,
    pub has_findings: bool,
}

/// `name` is a file or a bundled study. `tell` is given the progress.
pub(crate) fn run(
    registry: &Registry,
    name: &Path,
    output: &Path,
    task: Task,
    is_fresh: bool,
    tell: &dyn Fn(&str),
) -> Result<Option<Conclusion>> {
    let study = Study::read(name, registry)?;
    let (plan, machine) = (Plan::of(&study, registry)?, Machine::of_this_process()?);
    let (variants, count) = (plan.variants.len(), study.workloads.len());
    let runs = (variants + 1) * (1 + study.rounds() * study.best_of);
    tell(&format!(
        "{variants} variant(s) on {count} workload(s): {} compilation(s), and at most {} run(s)\n",
        variants * count,
        runs * count
    ));
    let style =
        ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed} {msg}").expect("the template is valid");
    let progress = ProgressBar::new((variants + study.rounds()) as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let session =
        Session { folder: Folder::open(output, is_fresh)?, study, plan, registry, machine, progress };
    let (study, folder) = (&session.study, &session.folder);
    let (mut all, is_own) =
        (Vec::new(), |index: &usize| !matches!(task, Task::Shard(own, shards) if index % shards != own));
    if matches!(task, Task::Whole | Task::Prepare) && !folder.holds(name) {
        folder.clear()?;
        rerun::save_study(&session)?;
    }
    for index in (0..count).filter(is_own) {
        let (spec, shard) = (&study.workloads[index], format!("shards/{index}.json"));
        if task == Task::Merge {
            let measured: Measured = read_json(&Source::read(&output.join(&shard))?)?;
            if !measured.fits(&session, spec) {
                return Err(Error::new(format!("{} is from another study", output.join(shard).display())));
            }
            all.push(measured);
            continue;
        }
        session.progress.suspend(|| tell(&format!("[{}/{count}] {}\n", index + 1, spec.name)));
        session.progress.reset();
        let workload = Workload::load(spec, study)?;
        if !matches!(task, Task::Shard(..)) && !folder.holds(name) {
            folder.write(&rerun::workload_file(study, index), &workload.text)?;
        }
        match task {
            Task::Whole => all.push(Measured::of(&session, &workload)?),
            Task::Shard(..) => folder.write(&shard, json(Measured::of(&session, &workload)?))?,
            _ => {}
        }
    }
    session.progress.finish_and_clear();
    if !matches!(task, Task::Whole | Task::Merge) {
        return Ok(None);
    }
    tell(&format!("{}\n", folder.cache_report()));
    let summary = Summary::of(&session, &all);
    output::write(&session, &all, &summary)?;
    Ok(Some(Conclusion {
        text: output::text(&summary),
        has_findings: !summary.flagged.is_empty(),
        json: json(summary),
    }))
}

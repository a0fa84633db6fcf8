//! `opt`.

use std::time::Duration;

use clap::Args;
use indexmap::IndexMap;
use serde::Serialize;

use super::common::{Common, Format};
use super::{print, tell};
use crate::error::{Error, Result};
use crate::ir::{Module, print_function};
use crate::pipeline::{Registry, Timing};
use crate::report::{MethodFilter, RemarkRecord, diff, ir_text, json, table};

#[derive(Args)]
pub(super) struct Opt {
    #[command(flatten)]
    common: Common,
    /// Stop after the first run of this pass
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    /// Show what each pass changed, as diffs on stderr
    #[arg(long)]
    print_changed: bool,
    /// Say on stderr what passes did or declined to do, and why
    #[arg(long)]
    remarks: bool,
    /// Show on stderr the time that each pass took
    #[arg(long)]
    time_passes: bool,
}

#[derive(Serialize)]
struct Report {
    ir: String,
    remarks: Vec<RemarkRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    timings: Vec<PassTime>,
}

#[derive(Default, Serialize)]
struct PassTime {
    pass: &'static str,
    seconds: f64,
    runs: u32,
    /// The runs that changed the code.
    changes: u32,
}

impl Opt {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let (pipeline, filter) = (self.common.pipeline(registry)?, self.common.filter());
        if let Some(pass) = self.stop_after.as_deref().filter(|pass| !pipeline.ir_passes.contains(pass)) {
            registry.find(pass).map_err(Error::new)?;
            return Err(Error::new(format!(
                "`{pass}` is not among the passes that this config runs before `lower`"
            )));
        }
        let mut module = self.common.load()?;
        let mut dump =
            |pass: &str, before: &Module, after: &Module| tell(&changes(pass, before, after, &filter));
        let mut driver = self.common.driver(&pipeline);
        (driver.stop_after, driver.wants_remarks) = (self.stop_after.as_deref(), self.remarks);
        if self.print_changed {
            driver.dump = Some(&mut dump);
        }
        driver.optimize(&mut module)?;
        if self.time_passes && self.stop_after.is_none() {
            driver.generate(&module)?;
        }
        self.common.finish(&module, &driver.log);
        let remarks = RemarkRecord::shown(&driver.log.remarks, &module, &filter);
        let timings = if self.time_passes { by_pass(&driver.timings) } else { Vec::new() };
        let report = Report { ir: ir_text(&module, &filter), remarks, timings };
        if self.common.format == Format::Json {
            return print(&json(report));
        }
        report.remarks.iter().for_each(|remark| tell(&format!("{remark}\n")));
        if self.time_passes {
            tell(&time_table(&report.timings));
        }
        print(&report.ir)
    }
}

fn changes(pass: &str, before: &Module, after: &Module, filter: &MethodFilter) -> String {
    let shown = after.decls().functions.iter().filter(|(_, decl)| filter.shows(&decl.name));
    let change = shown.map(|(id, decl)| {
        let [old, new] = [before, after].map(|module| {
            module.function(id).map(|func| print_function(func, module.decls())).unwrap_or_default()
        });
        diff(&old, &new, [&format!("{} before {pass}", decl.name), &format!("{} after {pass}", decl.name)])
    });
    change.collect()
}

fn by_pass(timings: &[Timing]) -> Vec<PassTime> {
    let mut totals: IndexMap<&str, PassTime> = IndexMap::new();
    for timing in timings {
        let total = totals
            .entry(timing.pass)
            .or_insert_with(|| PassTime { pass: timing.pass, ..PassTime::default() });
        total.seconds += timing.time.as_secs_f64();
        total.runs += 1;
        total.changes += u32::from(timing.changed);
    }
    totals.into_values().collect()
}

fn time_table(times: &[PassTime]) -> String {
    let time = |seconds| format!("{:.2?}", Duration::from_secs_f64(seconds));
    let mut rows = vec![["pass", "time", "runs", "changes"].map(str::to_owned).to_vec()];
    rows.extend(times.iter().map(|row| {
        vec![row.pass.to_owned(), time(row.seconds), row.runs.to_string(), row.changes.to_string()]
    }));
    rows.push(vec!["total".to_owned(), time(times.iter().map(|row| row.seconds).sum())]);
    table(&rows, 0)
}

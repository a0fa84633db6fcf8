//! The flags that every compiling command has.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::tell;
use crate::build::Build;
use crate::error::{Error, Result};
use crate::input::{self, Input, World};
use crate::ir::Module;
use crate::machine::{Cpu, Model};
use crate::pipeline::{Config, Driver, Log, Pipeline, Registry, Timing};
use crate::report::MethodFilter;
use crate::suggest::did_you_mean;

/// A module with fewer functions than this is compiled before a progress bar could be read.
const LARGE_MODULE: usize = 3000;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

/// The arguments of a command that takes one input.
#[derive(Args)]
pub(super) struct Common {
    /// An `.ir`, `.cs` or `.dll` file; for `asm` and `score` also a RyuJIT listing or an `.x64` file
    pub input: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    #[command(flatten)]
    pub flags: Flags,
}

impl Common {
    pub fn module(&self) -> Result<Module> {
        input::load(&self.input, &self.flags.input_options())
    }

    pub fn build(&self, registry: &Registry) -> Result<Build> {
        let (flags, pipeline) = (&self.flags, self.flags.pipeline(registry)?);
        let (start, input) = (Instant::now(), flags.load(&self.input, &pipeline)?);
        let reading = Timing { pass: "(read)", time: start.elapsed(), changed: true };
        let mut build = flags.build(input, &pipeline, flags.config.is_some() || flags.changes_passes())?;
        build.timings.insert(0, reading);
        Ok(build)
    }
}

#[derive(Args)]
pub(super) struct Flags {
    /// `baseline`, `default`, `jcc`, or the path of a config [default: `default`; a RyuJIT listing stays as it is]
    #[arg(short, long)]
    pub config: Option<String>,
    /// Set an option of every occurrence of a pass
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Vec<String>,
    /// Turn a pass on
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    enable: Vec<String>,
    /// Turn a pass off
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable: Vec<String>,
    /// `skylake`, `zen4`, `native`, or the path of a table of costs
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// The formula of Perf Score: `default`, `ryujit`, or the path of one
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Show only the methods whose names match; `*` and `?` are wildcards
    #[arg(long, value_name = "GLOB")]
    method: Vec<String>,
    /// Whether all the code that can run is known [default: closed, if there is an entry point]
    #[arg(long, value_enum)]
    world: Option<World>,
    /// A folder with assemblies that the input needs
    #[arg(long, value_name = "DIR")]
    reference: Vec<PathBuf>,
    /// Inline, and change types, only in these assemblies, as a CIL rewriter would
    #[arg(long, value_name = "ASSEMBLY", value_delimiter = ',')]
    rewrite_only: Vec<String>,
    /// A TOML table of your own substitutes for .NET methods
    #[arg(long, value_name = "FILE")]
    substitutes: Vec<PathBuf>,
    /// Verify the code after every pass
    #[arg(long)]
    verify: bool,
}

impl Flags {
    pub fn config_name(&self) -> &str {
        self.config.as_deref().unwrap_or("default")
    }

    pub fn changes_passes(&self) -> bool {
        [&self.set, &self.enable, &self.disable].iter().any(|list| !list.is_empty())
    }

    pub fn pipeline(&self, registry: &Registry) -> Result<Pipeline> {
        self.pipeline_of(registry, self.config_name(), true)
    }

    /// A config's pipeline for the chosen CPU and model. If it `is_adjusted`, the flags that change passes apply.
    pub fn pipeline_of(&self, registry: &Registry, name: &str, is_adjusted: bool) -> Result<Pipeline> {
        if let Some(pass) = self.enable.iter().find(|pass| self.disable.contains(pass)) {
            return Err(Error::new(format!("`{pass}` is both enabled and disabled")));
        }
        let (mut config, here) = (Config::load(registry, name, Path::new(""))?, Path::new(""));
        if let Some(cpu) = &self.cpu {
            config.target.cpu = Cpu::load(cpu, here)?;
        }
        if let Some(model) = &self.model {
            config.target.model = Model::load(model, here)?;
        }
        if is_adjusted {
            self.set.iter().try_for_each(|assignment| config.set(registry, assignment))?;
            self.enable.iter().try_for_each(|pass| config.set_enabled(registry, pass, true))?;
            self.disable.iter().try_for_each(|pass| config.set_enabled(registry, pass, false))?;
        }
        config.build(registry)
    }

    /// Shows its progress on a terminal, if there is much to do.
    pub fn driver<'a>(&self, pipeline: &'a Pipeline, module: &Module) -> Driver<'a> {
        let mut driver = Build::driver(pipeline);
        driver.verifies = self.verify;
        if module.functions().count() >= LARGE_MODULE {
            let style = ProgressStyle::with_template("{bar:40} {percent}% {elapsed} {msg}")
                .expect("the template is valid");
            let bar = ProgressBar::new(pipeline.most_steps())
                .with_style(style)
                .with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(250));
            driver.progress = Some(Box::new(move |pass, done| {
                bar.set_message(pass);
                bar.set_position(done);
            }));
        }
        driver
    }

    fn input_options(&self) -> input::Options {
        input::Options {
            substitutes: self.substitutes.clone(),
            world: self.world,
            references: self.reference.clone(),
            rewrite_only: self.rewrite_only.clone(),
        }
    }

    pub fn load(&self, path: &Path, pipeline: &Pipeline) -> Result<Input> {
        let input = Input::load(path, &self.input_options(), &pipeline.target.model)?;
        if let Input::Machine(listing) = &input {
            listing.notes.iter().for_each(|note| tell(&format!("note: {note}\n")));
        }
        Ok(input)
    }

    /// A listing that comes with a layout keeps it, unless it is to be laid out again.
    pub fn build(&self, mut input: Input, pipeline: &Pipeline, lays_out_again: bool) -> Result<Build> {
        if let (Input::Machine(listing), true) = (&mut input, lays_out_again) {
            listing.undo_layout();
        }
        let mut driver = self.driver(pipeline, input.module());
        let build = Build::of_input(input, &mut driver)?;
        drop(driver);
        self.finish(&build.module, &build.log);
        Ok(build)
    }

    pub fn filter(&self) -> MethodFilter {
        MethodFilter::new(&self.method)
    }

    /// Passes on the pipeline's notes, and explains each `--method` that will show nothing.
    pub fn finish(&self, module: &Module, log: &Log) {
        log.notes.iter().for_each(|note| tell(&format!("note: {note}\n")));
        for pattern in &self.method {
            let filter = MethodFilter::new([pattern]);
            if module.functions().any(|func| filter.shows(module.name(func.id()))) {
                continue;
            }
            let names = || module.decls().functions.values().iter().map(|decl| decl.name.as_str());
            tell(&match names().find(|name| filter.shows(name)) {
                Some(name) => format!(
                    "note: `{name}` is gone, since nothing calls it any more; `--disable dead-functions` keeps it\n"
                ),
                None => format!(
                    "note: no method matches `{pattern}`{}\n",
                    did_you_mean(pattern, names().filter_map(|name| name.split('(').next()))
                ),
            });
        }
    }
}

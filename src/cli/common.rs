//! The flags that every compiling command has.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::tell;
use crate::build::Build;
use crate::error::{Error, Result};
use crate::input;
use crate::ir::Module;
use crate::machine::Cpu;
use crate::pipeline::{Config, Driver, Log, Pipeline, Registry};
use crate::report::MethodFilter;
use crate::suggest::did_you_mean;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
pub(super) struct Common {
    /// An `.ir`, `.cs` or `.dll` file
    pub input: PathBuf,
    /// `baseline`, `default`, `jcc`, or the path of a config
    #[arg(short, long, default_value = "default")]
    pub config: String,
    /// Set an option of every occurrence of a pass
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Vec<String>,
    /// Turn a pass on
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    enable: Vec<String>,
    /// Turn a pass off
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable: Vec<String>,
    /// The CPU whose costs are used
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Show only the methods whose names match; `*` and `?` are wildcards
    #[arg(long, value_name = "GLOB")]
    method: Vec<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Verify the code after every pass
    #[arg(long)]
    verify: bool,
    /// A TOML table of your own substitutes for .NET methods
    #[arg(long, value_name = "FILE")]
    substitutes: Vec<PathBuf>,
}

impl Common {
    pub fn pipeline(&self, registry: &Registry) -> Result<Pipeline> {
        if let Some(pass) = self.enable.iter().find(|pass| self.disable.contains(pass)) {
            return Err(Error::new(format!("`{pass}` is both enabled and disabled")));
        }
        let mut config = self.config_named(registry, &self.config)?;
        self.set.iter().try_for_each(|assignment| config.set(registry, assignment))?;
        self.enable.iter().try_for_each(|pass| config.set_enabled(registry, pass, true))?;
        self.disable.iter().try_for_each(|pass| config.set_enabled(registry, pass, false))?;
        config.build(registry)
    }

    /// A config for the chosen CPU, without the flags that change passes.
    pub fn config_named(&self, registry: &Registry, name: &str) -> Result<Config> {
        let mut config = Config::load(registry, name)?;
        if let Some(cpu) = &self.cpu {
            config.set_cpu(Cpu::named(cpu).map_err(Error::new)?);
        }
        Ok(config)
    }

    pub fn driver<'a>(&self, pipeline: &'a Pipeline) -> Driver<'a> {
        let mut driver = Driver::new(pipeline);
        driver.verifies = self.verify;
        driver
    }

    pub fn load(&self) -> Result<Module> {
        input::load(&self.input, &input::Options { substitutes: self.substitutes.clone() })
    }

    pub fn build(&self, registry: &Registry) -> Result<Build> {
        let pipeline = self.pipeline(registry)?;
        let build = Build::new(self.load()?, &mut self.driver(&pipeline))?;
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

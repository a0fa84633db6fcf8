//! A module taken through a whole pipeline.

use crate::emit::{Emitted, emit};
use crate::error::{Error, Result};
use crate::ir::Module;
use crate::machine::Cpu;
use crate::pipeline::{Driver, Log};
use crate::runtime::{Outcome, Settings, run_in_child};

pub(crate) struct Build {
    /// As it stood before `lower`.
    pub module: Module,
    pub emitted: Emitted,
    pub log: Log,
    pub cpu: Cpu,
}

impl Build {
    /// Runs every pass.
    pub fn new(mut module: Module, driver: &mut Driver) -> Result<Self> {
        driver.optimize(&mut module)?;
        Self::of_optimized(module, driver)
    }

    /// Runs the passes from `lower` on.
    pub fn of_optimized(module: Module, driver: &mut Driver) -> Result<Self> {
        let compiled = driver.generate(&module)?;
        let emitted = emit(&module, &compiled.functions, &compiled.descriptors);
        Ok(Self { module, emitted, log: std::mem::take(&mut driver.log), cpu: driver.pipeline.cpu.clone() })
    }

    pub fn run(&self, settings: &Settings) -> Result<Outcome> {
        run_in_child(&self.emitted.image, settings)
            .map_err(|error| Error::new(format!("cannot start the program: {error}")))
    }
}

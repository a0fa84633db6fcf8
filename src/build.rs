//! An input taken through a whole pipeline.

use crate::emit::{Emitted, emit};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::ir::Module;
use crate::machine::{Descriptors, Target};
use crate::pipeline::{Compiled, Driver, Log, Pipeline, Timing};
use crate::runtime::{Outcome, Settings, run_in_child};

pub(crate) struct Build {
    /// As it stood before `lower`.
    pub module: Module,
    pub emitted: Emitted,
    pub log: Log,
    pub timings: Vec<Timing>,
    pub target: Target,
    /// Whether the code was read from a listing, and whether it has kept that listing's layout.
    pub is_listing: bool,
    pub is_as_found: bool,
}

impl Build {
    pub fn driver(pipeline: &Pipeline) -> Driver<'_> {
        Driver::new(pipeline, |module, pipeline, args| {
            let outcome =
                Self::of_optimized(module, &mut Self::driver(pipeline))?.run(&Settings::repeatable(args))?;
            if outcome.counters.is_empty() {
                Err(Error::new(outcome.ending.message()))
            } else {
                Ok(outcome.counters)
            }
        })
    }

    /// Runs every pass that applies.
    pub fn of_input(input: Input, driver: &mut Driver) -> Result<Self> {
        match input {
            Input::Ir(mut module) => {
                driver.optimize(&mut module)?;
                Self::of_optimized(module, driver)
            }
            Input::Machine(mut listing) => {
                if !listing.is_laid_out {
                    driver.lay_out(&listing.module, &mut listing.functions)?;
                }
                let compiled =
                    Compiled { functions: listing.functions, descriptors: Descriptors::of(&listing.module) };
                Ok(Self {
                    is_listing: true,
                    is_as_found: listing.is_laid_out,
                    ..Self::emit(listing.module, &compiled, driver)
                })
            }
        }
    }

    /// Runs the passes from `lower` on.
    pub fn of_optimized(mut module: Module, driver: &mut Driver) -> Result<Self> {
        let compiled = driver.generate(&mut module)?;
        Ok(Self::emit(module, &compiled, driver))
    }

    pub fn emit(module: Module, compiled: &Compiled, driver: &mut Driver) -> Self {
        let start = std::time::Instant::now();
        let emitted = emit(&module, &compiled.functions, &compiled.descriptors, 0);
        driver.timings.push(Timing { pass: "(emit)", time: start.elapsed(), changed: true });
        let (log, timings) = (std::mem::take(&mut driver.log), std::mem::take(&mut driver.timings));
        Self {
            module,
            emitted,
            log,
            timings,
            target: driver.pipeline.target.clone(),
            is_listing: false,
            is_as_found: false,
        }
    }

    pub fn run(&self, settings: &Settings) -> Result<Outcome> {
        if !self.emitted.image.externals.is_empty() {
            return Err(Error::new(format!(
                "cannot run code that calls the external `{}`",
                self.emitted.image.externals[0]
            )));
        }
        run_in_child(&self.emitted.image, settings)
            .map_err(|error| Error::new(format!("cannot start the program: {error}")))
    }
}

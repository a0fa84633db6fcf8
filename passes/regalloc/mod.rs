//! `regalloc`: allocates registers with regalloc2, then lays out the frame and encodes the instructions. Required.
//!
//! ```text
//! lea  v2, [v0 + 1]          push rbx
//! call f (v2 in rdi)    =>   mov  ebx, edi  ...
//! ```
//!
//! Blocks that weigh 0, and the stubs that checks and detours jump to, go out of line. Every jump is left long.
//!
//! Sound: when results are being verified, regalloc2's symbolic checker proves each allocation.

mod expand;
mod frame;
mod problem;

use regalloc2::RegallocOptions;
use regalloc2::checker::Checker;
use serde::{Deserialize, Serialize};

use crate::machine::{self, vcode};
use crate::pipeline::{AllocationPass, Context, Pass};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Regalloc {}

impl Pass for Regalloc {
    const NAME: &'static str = "regalloc";
    const SUMMARY: &'static str = "allocates registers and encodes instructions";
}

impl AllocationPass for Regalloc {
    fn run(&self, func: &vcode::Function, cx: &mut Context) -> Result<machine::Function, String> {
        let (problem, registers) = (problem::Problem::new(func), problem::registers(func));
        let options = RegallocOptions { validate_ssa: cx.verifies(), ..RegallocOptions::default() };
        let solution = regalloc2::run(&problem, &registers, &options)
            .map_err(|error| format!("regalloc2 failed: {error:?}"))?;
        if cx.verifies() {
            let mut checker = Checker::new(&problem, &registers);
            checker.prepare(&solution);
            checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))?;
        }
        cx.count("moves", solution.edits.len());
        cx.count("spill_slots", solution.num_spillslots);
        Ok(expand::expand(&problem, &solution, frame::FrameLayout::new(func, &solution)?))
    }
}

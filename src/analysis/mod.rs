//! Facts about the IR that passes share. Nothing here edits it.
//!
//! Those that depend on the control-flow graph alone are cached in the function until the graph changes.

mod alias;
mod calls;
mod loops;
mod ranges;
mod uses;
mod values;
mod weights;

pub use alias::{Effects, Location, Region, Writes};
pub use calls::{CallGraph, Instances};
pub use loops::{Loop, LoopId, Loops};
pub use ranges::{Point, Ranges};
pub use uses::{User, Uses, use_counts};
pub use values::{exact_type, is_never_null};
pub use weights::Weights;

pub use crate::ir::{Cfg, Dominators};

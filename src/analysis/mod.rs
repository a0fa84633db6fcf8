//! Facts about the IR that passes share. Nothing here edits it.
//!
//! Those that depend on the control-flow graph alone are cached in the function until the graph changes.

mod calls;
mod loops;
mod uses;
mod weights;

pub use calls::{CallGraph, Instances};
pub use loops::{Loop, LoopId, Loops};
pub use uses::{User, Uses, use_counts};
pub use weights::Weights;

pub use crate::ir::{Cfg, Dominators};

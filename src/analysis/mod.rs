//! Facts about the IR that passes share. Nothing here edits it.
//!
//! Those that depend on the control-flow graph alone are cached in the function until the graph changes.

mod alias;
mod calls;
mod escape;
mod liveness;
mod loops;
mod objects;
mod points_to;
mod ranges;
mod uses;
mod values;
mod weights;

pub(crate) use alias::blocks_that_return;
pub use alias::{Effects, Location, Region, Writes};
pub use calls::{CallGraph, Instances};
pub use escape::{EscapeGraph, Escapes, Verdict};
pub use liveness::LiveRange;
pub use loops::{Loop, LoopId, Loops};
pub use objects::{Cause, Leak, ObjectId, Pointer};
pub use points_to::{Object, PointsTo};
pub use ranges::{Point, Ranges};
pub use uses::{User, Uses, use_counts};
pub use values::{exact_type, is_never_null, root_of, uses_frame};
pub use weights::Weights;

pub use crate::ir::{Cfg, Dominators};

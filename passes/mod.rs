//! The built-in passes. Each is named as in the configs, and registered below.

mod jcc_align;
mod loop_align;
mod lower;
mod regalloc;
mod settle_padding;
mod tighten;

use crate::pipeline::Registry;

/// The built-in passes, to which a program can add its own.
pub fn built_in_passes() -> Registry {
    Registry::default()
        .selection::<lower::Lower>()
        .allocation::<regalloc::Regalloc>()
        .machine::<loop_align::LoopAlign>()
        .machine::<jcc_align::JccAlign>()
        .machine::<tighten::Tighten>()
        .machine::<settle_padding::SettlePadding>()
}

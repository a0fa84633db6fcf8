//! The command line, as a user sees it.

mod basics;
mod libraries;
mod listings;
mod support;

//! The EyeLink tracker: its link library and its `.asc` files.

pub mod asc;
mod library;
mod link;
mod summary;

pub use link::{Field, Link, LinkSettings, Role};
pub use summary::{AscSummary, PerEye, inspect};

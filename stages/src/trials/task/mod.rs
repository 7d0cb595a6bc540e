//! What the task said: its clock's restarts, its trials, fixation and blocks.

mod arming;
mod blocks;
mod era;
mod intake;
mod script;

pub use arming::arm_where_missing;
use blocks::{Blocks, Outcomes, Showing};
use era::{Era, Fixation, Rules, Standing};
pub(super) use intake::Intake;
use intake::is_usable;
pub(super) use script::{Announced, Script};

//! What the task said: its clock's restarts, its trials, fixation and blocks.

mod blocks;
mod era;
mod intake;
mod script;

use blocks::{Blocks, Outcomes, Showing};
use era::{Era, Fixation, Rules, Standing};
pub(super) use intake::Intake;
use intake::is_usable;
pub(super) use script::{Announced, Script};

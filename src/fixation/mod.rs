//! The fixation guard and gaze calibration.

mod breaks;

pub use breaks::{Break, BreakReason};

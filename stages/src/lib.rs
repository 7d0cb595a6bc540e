//! The pure stages of spikeloop. Each takes input and returns output, with no I/O, thread or clock
//! inside, so that the live engine and a replay drive the very same code.

pub mod analysis;
pub mod fixation;
pub mod signal;
pub mod stimuli;
pub mod trials;

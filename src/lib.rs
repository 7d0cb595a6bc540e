//! Real-time acquisition and online position decoding for primate electrophysiology.
//!
//! [`signal`], [`trials`], [`fixation`] and [`analysis`] are pure stages: no I/O, threads or
//! clocks. The other modules feed them and carry their results away.

pub mod analysis;
pub mod arrays;
pub mod fixation;
pub mod gaze_file;
pub mod signal;
pub mod stimuli;
pub mod tables;
pub mod trials;

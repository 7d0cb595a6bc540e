//! Real-time acquisition and online position decoding for primate electrophysiology.
//!
//! [`signal`], [`trials`], [`fixation`] and [`analysis`] are pure stages: no I/O, threads or
//! clocks. The other modules feed them and carry their results away.

pub mod arrays;
pub mod behaviour;
pub mod cli;
pub mod conclude;
pub mod config;
pub mod detection;
pub mod engine;
pub mod export;
pub mod flags;
pub mod gaze_file;
pub mod heard;
pub mod output;
pub mod preflight;
pub mod publish;
pub mod record;
pub mod recorded_gaze;
pub mod replay;
pub mod retrace;
pub mod store;
pub mod tables;
pub mod task_files;
pub mod web;

pub use spikeloop_stages::{analysis, fixation, signal, stimuli, trials};

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../docs/architecture.md")]
struct Manual;

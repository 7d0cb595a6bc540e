//! From voltage to spikes, sync pulses and photodiode rises.
//!
//! An [`Extractor`] allocates once, when it is made. It works in blocks of 128 samples counted
//! from the start of the recording or the last gap, and reports each as soon as the look-ahead
//! has arrived. Its output depends on the samples alone: not on how they were cut, nor on the CPU.

mod bank;
mod clipping;
mod condition;
mod crossings;
mod detector;
mod extractor;
mod filter;
mod kernel;
mod lanes;
mod lines;
mod noise;
mod output;
mod photodiode;
mod quality;
mod reference;
mod settings;
mod snapshot;

pub use extractor::Extractor;
pub use filter::{band_pass_sos, zero_phase};
pub use lanes::SimdLevel;
pub use output::{Signal, Span, Spike, Thresholds};
pub use quality::{Quality, channel_quality};
pub use settings::{DetectorSettings, NoiseRule, OnsetSettings, Wiring};

/// Frames in one step of the fixed grid: one of RHX's data blocks.
const BLOCK: usize = 128;

/// An amplifier word this far from zero is at the limit of the converter.
const RAIL: i16 = 32_700;

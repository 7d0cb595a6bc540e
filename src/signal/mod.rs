//! From voltage to spikes, sync pulses and photodiode rises.

mod output;

pub use output::{Signal, Span, Spike, Thresholds};

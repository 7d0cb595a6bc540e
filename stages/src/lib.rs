//! The pure stages of spikeloop. Each takes input and returns output, with no I/O, thread or clock
//! inside, so that the live engine and a replay drive the very same code.

pub mod analysis;
pub mod fixation;
pub mod signal;
pub mod stimuli;
pub mod trials;

/// Refuses a setting that is out of range, or NaN.
fn within(key: &str, value: f64, low: f64, high: f64) -> anyhow::Result<()> {
    anyhow::ensure!((low..=high).contains(&value), "{key} is {value}; give a value from {low} to {high}");
    Ok(())
}

//! Counting spikes after an onset.

use super::evidence::SpikeSource;
use crate::signal::{Span, Spike};
use anyhow::{Result, ensure};
use ndarray::Array2;

/// The most cells that [`count_bins`] returns.
const MOST_CELLS: usize = 1 << 26;

/// The first sample that is at least `ms` after `onset`.
pub(super) fn sample_after(onset: i64, ms: f64, rate_hz: f64) -> i64 {
    // The allowance keeps a product that should be whole from rounding up.
    onset.saturating_add((ms * rate_hz / 1e3 - 1e-6).ceil() as i64)
}

/// The samples from `window_ms[0]` after `onset` up to but without `window_ms[1]`.
pub fn window_span(onset: i64, window_ms: [f64; 2], rate_hz: f64) -> Span {
    let [start, end] = window_ms.map(|ms| sample_after(onset, ms, rate_hz));
    Span { start, end }
}

pub(super) fn tally(spikes: &[Spike], counts: &mut [u16]) {
    for spike in spikes {
        if let Some(count) = counts.get_mut(usize::from(spike.channel)) {
            *count = count.saturating_add(1);
        }
    }
}

/// Counts as `[bin, channel]`. Bins that tile the counting window add up to a presentation's counts.
/// The caller must know that the bins lie clear of gaps and inside the recording.
#[expect(clippy::too_many_arguments)]
pub fn count_bins(
    onset_sample: i64,
    recording: u16,
    sample_rate_hz: f64,
    channels: usize,
    start_ms: f64,
    bin_ms: f64,
    bins: usize,
    spikes: &mut dyn SpikeSource,
) -> Result<Array2<u16>> {
    ensure!(
        start_ms.is_finite() && bin_ms.is_finite() && bin_ms > 0.0,
        "bins need a start and a positive width"
    );
    ensure!(bins.saturating_mul(channels.max(1)) <= MOST_CELLS, "{bins} bins are too many; use wider ones");
    let edge = |bin: usize| sample_after(onset_sample, start_ms + bin as f64 * bin_ms, sample_rate_hz);
    let mut found = Vec::new();
    spikes.spikes(recording, Span { start: edge(0), end: edge(bins) }, &mut found)?;
    let mut counts = vec![0; bins * channels];
    for (bin, row) in counts.chunks_mut(channels.max(1)).enumerate() {
        tally(super::evidence::within(&found, Span { start: edge(bin), end: edge(bin + 1) }), row);
    }
    Ok(Array2::from_shape_vec((bins, channels), counts)?)
}

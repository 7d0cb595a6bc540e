//! Telling a click or a chew from a response.
//!
//! A response raises the population's rate for milliseconds at least. An artefact drives many
//! channels over threshold within a fraction of one, with little on either side.

use super::evidence::within;
use super::settings::TrialSettings;
use crate::signal::{Span, Spike};
use std::cell::LazyCell;

/// Fewer channels than this coincide by chance, or record the same neuron.
const LEAST_CHANNELS: usize = 6;
/// The local rate is the median of this many widths, on whichever side is busier.
const SIDE_WIDTHS: usize = 9;
const TIMES_LOCAL_RATE: f64 = 3.0;
/// The burst must be as unlikely as e to the minus this, for independent channels at the local rate.
const IMPROBABILITY: f64 = 21.0;

/// The number of channels in the first burst among the spikes of `span`.
pub(super) fn burst(
    spikes: &[Spike],
    span: Span,
    channels: usize,
    rate_hz: f64,
    settings: &TrialSettings,
) -> Option<usize> {
    let width = ((settings.artefact_width_ms * rate_hz / 1e3).round() as i64).max(1);
    let least = ((settings.artefact_channel_share * channels as f64).ceil() as usize).max(LEAST_CHANNELS);
    let mean = LazyCell::new(|| background(spikes, span, width));
    let count = |start: i64| within(spikes, Span { start, end: start + width });

    // Any `least` spikes in a row include two that are `stride` apart on this grid.
    let stride = least / 2;
    let mut checked = i64::MIN;
    for index in (stride..spikes.len()).step_by(stride) {
        let (first, last) = (spikes[index - stride].sample, spikes[index].sample);
        for start in (last - width + 1).max(checked)..=first {
            checked = start + 1;
            let together = count(start);
            if together.len() < least || (together.len() as f64) < TIMES_LOCAL_RATE * *mean {
                continue;
            }
            let side = |direction: i64| {
                let mut counts: [usize; SIDE_WIDTHS] =
                    std::array::from_fn(|step| count(start + direction * width * (step as i64 + 1)).len());
                *counts.select_nth_unstable(SIDE_WIDTHS / 2).1 as f64
            };
            let local = mean.max(side(-1)).max(side(1));
            let mut crossing: Vec<u16> = together.iter().map(|spike| spike.channel).collect();
            crossing.sort_unstable();
            crossing.dedup();
            let seen = crossing.len() as f64;
            // Chernoff's bound on the Poisson tail.
            let improbability = seen * (seen / local).ln() - seen + local;
            if crossing.len() >= least && seen >= TIMES_LOCAL_RATE * local && improbability >= IMPROBABILITY {
                return Some(crossing.len());
            }
        }
    }
    None
}

/// The mean number of spikes in a width, or less if the share of empty widths says that bursts have inflated it.
fn background(spikes: &[Spike], span: Span, width: i64) -> f64 {
    let widths = ((span.end - span.start) as f64 / width as f64).ceil();
    let (mut occupied, mut end) = (0.0, span.start);
    for spike in spikes {
        if spike.sample >= end {
            occupied += 1.0;
            end = spike.sample + width - (spike.sample - span.start) % width;
        }
    }
    (spikes.len() as f64 / widths).min(-(1.0 - occupied / widths).ln())
}

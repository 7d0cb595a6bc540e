//! What is wrong with each channel, from a short stretch of raw voltage.

use super::RAIL;
use super::filter::Band;
use super::noise::MEDIAN_PER_SD;
use super::settings::{DetectorSettings, arrays};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::{Block, MICROVOLTS_PER_STEP};
use std::f64::consts::{PI, TAU};

/// Less than the amplifier's own noise.
const DEAD_UV: f32 = 1.0;
/// A channel this many times quieter than its array's median is dead; this many louder, noisy.
const OUTLIER: f32 = 4.0;
const SATURATED_SHARE: f32 = 0.01;
const HUM_UV: f32 = 100.0;
/// Filtered frames kept for the noise and for comparing channels, spread over the block.
const KEPT: usize = 1024;
/// Bridged channels differ in sign this rarely: a correlation of 0.95.
const BRIDGED_SHARE: f32 = 0.1;
/// A smaller array's mean is too much each channel's own signal to be taken from it.
const LEAST_FOR_MEAN: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// median(|x|) / 0.6745 in the default band, filtered forwards.
    pub noise_uv: f32,
    /// The amplitude at 50 or 60 Hz, whichever is larger.
    pub hum_uv: f32,
    pub dead: bool,
    pub saturated: bool,
    pub noisy: bool,
    pub humming: bool,
    /// A channel of the same array that carries the same signal.
    pub bridged_with: Option<usize>,
}

impl Quality {
    /// The worst thing wrong with the channel, in a word.
    pub fn fault(&self) -> Option<&'static str> {
        let faults = [
            (self.saturated, "saturated"),
            (self.dead, "dead"),
            (self.bridged_with.is_some(), "bridged"),
            (self.humming, "humming"),
            (self.noisy, "noisy"),
        ];
        faults.into_iter().find_map(|(present, word)| present.then_some(word))
    }
}

/// Judges each channel of a block of 0.25 to 1 s, beside the others of its group. No groups at all
/// means a single array.
pub fn channel_quality(block: &Block, rate_hz: f64, groups: &[Vec<usize>]) -> Vec<Quality> {
    let Some(channels @ 1..) = block.amplifier.len().checked_div(block.frames()) else { return Vec::new() };
    let traces = filtered_traces(block, channels, rate_hz);
    let mains = [50.0, 60.0].map(|hz| amplitudes_uv(block, channels, hz / rate_hz));
    let mut railed = vec![0u32; channels];
    for frame in block.amplifier.chunks_exact(channels) {
        for (count, word) in railed.iter_mut().zip(frame) {
            *count = count.wrapping_add(u32::from(word.unsigned_abs() >= RAIL as u16));
        }
    }
    let mut qualities: Vec<Quality> = (0..channels)
        .map(|channel| {
            let noise_uv = median(traces[channel].iter().map(|y| y.abs()).collect()) / MEDIAN_PER_SD;
            let hum_uv = mains[0][channel].max(mains[1][channel]);
            let saturated = railed[channel] as f32 > SATURATED_SHARE * block.frames() as f32;
            let dead = !saturated && noise_uv < DEAD_UV;
            Quality { noise_uv, hum_uv, dead, saturated, humming: hum_uv > HUM_UV, ..Quality::default() }
        })
        .collect();
    for mut array in arrays(groups, channels) {
        array.retain(|&channel| {
            qualities.get(channel).is_some_and(|quality| !quality.dead && !quality.saturated)
        });
        let usual = median(array.iter().map(|&channel| qualities[channel].noise_uv).collect());
        array.retain(|&channel| {
            let quality = &mut qualities[channel];
            quality.dead = quality.noise_uv * OUTLIER < usual;
            quality.noisy = quality.noise_uv > usual * OUTLIER && !quality.humming;
            quality.fault().is_none()
        });
        find_bridges(&array, &traces, &mut qualities);
    }
    qualities
}

fn median(mut values: Vec<f32>) -> f32 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f32::total_cmp).1 }
}

/// Up to [`KEPT`] band-passed samples of each channel, in microvolts and less their median.
fn filtered_traces(block: &Block, channels: usize, rate_hz: f64) -> Vec<Vec<f32>> {
    let band = Band::new(DetectorSettings::default().band_hz, rate_hz);
    let unit_uv = (MICROVOLTS_PER_STEP * band.gain) as f32;
    // Lifting every channel off zero keeps a flat one's state from decaying into subnormals.
    let input = |word: i16| f32::from(word) + 0.5;
    let primed: Vec<_> =
        block.amplifier[..channels].iter().map(|&word| band.primed(0, |_| input(word))).collect();
    let mut delays =
        [0, 1].map(|section| [0, 1].map(|at| primed.iter().map(|z| z[section][at]).collect::<Vec<_>>()));
    let mut row = vec![0.0; channels];
    let mut traces: Vec<Vec<f32>> = (0..channels).map(|_| Vec::with_capacity(KEPT)).collect();
    let every = block.frames().div_ceil(KEPT);
    for (index, frame) in block.amplifier.chunks_exact(channels).enumerate() {
        row.iter_mut().zip(frame).for_each(|(value, &word)| *value = input(word));
        for (section, [first, second]) in band.sections.iter().zip(&mut delays) {
            section.step_row(&mut row, first, second);
        }
        if index % every == 0 {
            traces.iter_mut().zip(&row).for_each(|(trace, y)| trace.push(y * unit_uv));
        }
    }
    for trace in &mut traces {
        let centre = median(trace.clone());
        trace.iter_mut().for_each(|y| *y -= centre);
    }
    traces
}

/// Each channel's amplitude at one frequency, under a Hann window that keeps field potentials out.
fn amplitudes_uv(block: &Block, channels: usize, cycles_per_frame: f64) -> Vec<f32> {
    let frames = block.frames() as f64;
    let (mut real, mut imaginary) = (vec![0f32; channels], vec![0f32; channels]);
    for (index, frame) in block.amplifier.chunks_exact(channels).enumerate() {
        let weight = (PI * index as f64 / frames).sin().powi(2) * 4.0 / frames * MICROVOLTS_PER_STEP;
        let (sine, cosine) = (TAU * cycles_per_frame * index as f64).sin_cos();
        let (sine, cosine) = ((sine * weight) as f32, (cosine * weight) as f32);
        for ((real, imaginary), &word) in real.iter_mut().zip(&mut imaginary).zip(frame) {
            *real += cosine * f32::from(word);
            *imaginary += sine * f32::from(word);
        }
    }
    real.iter().zip(imaginary).map(|(real, imaginary)| real.hypot(imaginary)).collect()
}

/// Compares every pair of an array's channels by sign, 64 samples at a time. What the whole array
/// shares is taken out first: that comes from the reference, not from a bridge.
fn find_bridges(array: &[usize], traces: &[Vec<f32>], qualities: &mut [Quality]) {
    let kept = traces[0].len();
    if kept < KEPT / 4 {
        return;
    }
    let mut shared = vec![0.0; kept];
    if array.len() >= LEAST_FOR_MEAN {
        for &channel in array {
            shared.iter_mut().zip(&traces[channel]).for_each(|(mean, y)| *mean += y / array.len() as f32);
        }
    }
    let signs = |&channel: &usize| {
        let mut bits = [0u64; KEPT / 64];
        for (at, (y, mean)) in traces[channel].iter().zip(&shared).enumerate() {
            bits[at / 64] |= u64::from(y < mean) << (at % 64);
        }
        bits
    };
    let signs: Vec<_> = array.iter().map(signs).collect();
    let most_differences = (BRIDGED_SHARE * kept as f32) as u32;
    for (index, (&channel, ours)) in array.iter().zip(&signs).enumerate() {
        for (&other, theirs) in array.iter().zip(&signs).take(index) {
            let mut differences = 0;
            if ours.iter().zip(theirs).all(|(a, b)| {
                differences += (a ^ b).count_ones();
                differences <= most_differences
            }) {
                qualities[channel].bridged_with.get_or_insert(other);
                qualities[other].bridged_with.get_or_insert(channel);
            }
        }
    }
}

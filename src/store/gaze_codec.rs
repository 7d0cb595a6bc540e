//! Gaze without loss, in 11 to 15 bytes a sample. At 1 kHz it would otherwise outweigh the spikes.
//!
//! A time is kept as the second difference of its bits, which a steady clock keeps small.

use anyhow::Result;
use spikeloop_devices::events::{Eye, GazeSample};

pub fn encode(samples: &[GazeSample]) -> Result<Vec<u8>> {
    let (mut bits, mut step) = (0_i64, 0_i64);
    let row = |sample: &GazeSample| {
        let change = (sample.time_s.to_bits() as i64).wrapping_sub(bits).wrapping_sub(step);
        step = step.wrapping_add(change);
        bits = bits.wrapping_add(step);
        (change, sample.eyes)
    };
    Ok(postcard::to_allocvec(&Vec::from_iter(samples.iter().map(row)))?)
}

pub fn decode(data: &[u8]) -> Result<Vec<GazeSample>> {
    let (mut bits, mut step) = (0_i64, 0_i64);
    let sample = |(change, eyes): (i64, [Eye; 2])| {
        step = step.wrapping_add(change);
        bits = bits.wrapping_add(step);
        GazeSample { time_s: f64::from_bits(bits as u64), eyes }
    };
    Ok(postcard::from_bytes::<Vec<_>>(data)?.into_iter().map(sample).collect())
}

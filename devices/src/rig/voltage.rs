//! What the electrodes pick up: noise, field potential, hum, artefacts and spikes.

use super::neurons::Neurons;
use super::random::{Random, Stream, normal};
use super::settings::Settings;
use crate::amplifier::MICROVOLTS_PER_STEP;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;
use std::ops::Range;

/// Voltage is always made in RHX's blocks, so it cannot depend on how much is asked for at once.
pub const BLOCK_FRAMES: usize = 128;
/// Each frame is a stretch of one table of independent normal values, from a fresh random offset.
/// That has no period, and two channels correlate by about 1/√(this).
const NOISE_OFFSETS: usize = 1 << 16;
const NOISE_TABLE_SD: f64 = 4096.0;
/// The slow signals are computed once in this many frames, and joined by straight lines.
const KNOT_FRAMES: usize = 16;
const FIELD_UV: f64 = 60.0;
const FIELD_HZ: f64 = 6.0;
const HUM_UV: f64 = 15.0;
const HUM_HZ: f64 = 60.0;
const SPIKE_MS: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    Dead,
    Noisy,
    Saturated,
    /// Shorted to the channel before it.
    Bridged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Artefact {
    /// The reward valve rings on all channels.
    Click,
    /// Bursts of muscle noise on all channels.
    Chewing,
}

pub struct Voltage {
    rate_hz: f64,
    defects: Vec<(usize, Defect)>,
    noise: Vec<i16>,
    /// Per channel, in 65536ths.
    noise_scale: Vec<i16>,
    common_scale: Vec<i16>,
    /// `[channel][frame]`.
    waveforms: Vec<i16>,
    waveform_frames: usize,
    /// Channel and first frame of the spikes that have not been drawn to their end.
    spikes: Vec<(usize, i64)>,
    artefacts: Vec<(Artefact, Range<i64>)>,
    /// Two low-passes in a row, which leave next to nothing in the spike band.
    field: [f64; 2],
    knot_uv: f64,
    offsets: Random,
    random: Random,
}

impl Voltage {
    pub fn new(settings: &Settings) -> Self {
        let rate_hz = f64::from(settings.sample_rate_hz);
        let mut electrodes = Stream::Electrodes.of_animal(settings.animal);
        let defects =
            if settings.bad_channels { draw_defects(settings.channels, &mut electrodes) } else { vec![] };
        let waveform_frames = settings.frame_at(SPIKE_MS) as usize;
        let (mut noise_scale, mut common_scale, mut waveforms) = (Vec::new(), Vec::new(), Vec::new());
        for channel in 0..settings.channels {
            let noise_uv = electrodes.random_range(7.0..11.0);
            let common = electrodes.random_range(0.6..0.99);
            let spike_uv = noise_uv * electrodes.random_range(6.0..10.0);
            let (noise_uv, common, spike_uv) = match defects.iter().find(|(at, _)| *at == channel) {
                Some((_, Defect::Dead)) => (0.2, 0.0, 0.0),
                Some((_, Defect::Noisy)) => (120.0, common, 0.0),
                _ => (noise_uv, common, spike_uv),
            };
            noise_scale.push((noise_uv / MICROVOLTS_PER_STEP / NOISE_TABLE_SD * 65536.0) as i16);
            common_scale.push((common * 32768.0) as i16);
            let shape = (0..waveform_frames).map(|frame| spike_shape(frame as f64 * 1000.0 / rate_hz));
            waveforms.extend(shape.map(|height| (height * spike_uv / MICROVOLTS_PER_STEP) as i16));
        }
        let mut offsets = Stream::Noise.of_day(settings.animal, settings.day);
        let noise =
            (0..NOISE_OFFSETS + settings.channels).map(|_| (normal(&mut offsets) * NOISE_TABLE_SD) as i16);
        Self {
            rate_hz,
            defects,
            noise: noise.collect(),
            noise_scale,
            common_scale,
            waveforms,
            waveform_frames,
            spikes: Vec::new(),
            artefacts: Vec::new(),
            field: [0.0; 2],
            knot_uv: 0.0,
            offsets,
            random: Stream::Field.of_day(settings.animal, settings.day),
        }
    }

    pub fn defects(&self) -> &[(usize, Defect)] {
        &self.defects
    }

    pub fn disturb(&mut self, artefact: Artefact, frames: Range<i64>) {
        self.artefacts.push((artefact, frames));
    }

    /// Fills one block, `[frame][channel]`.
    pub fn render(&mut self, first_frame: i64, neurons: &mut Neurons, words: &mut [i16]) {
        let channels = self.noise_scale.len();
        for (row, common) in words.chunks_exact_mut(channels).zip(self.common(first_frame)) {
            let noise = &self.noise[usize::from(self.offsets.random::<u16>())..][..channels];
            let scales = self.noise_scale.iter().zip(&self.common_scale);
            for ((word, &noise), (&noise_scale, &common_scale)) in row.iter_mut().zip(noise).zip(scales) {
                *word = scaled(noise, noise_scale).wrapping_add(scaled(common, common_scale));
            }
        }
        neurons.fire(first_frame as f64 * 1000.0 / self.rate_hz, |channel, part| {
            self.spikes.push((channel, first_frame + (part * BLOCK_FRAMES as f32) as i64));
        });
        self.spikes.retain(|&(channel, start)| {
            let waveform = &self.waveforms[channel * self.waveform_frames..][..self.waveform_frames];
            let rest = &waveform[(first_frame - start).max(0) as usize..];
            let row = (start - first_frame).max(0) as usize;
            for (frame, &height) in (row..BLOCK_FRAMES).zip(rest) {
                let word = &mut words[frame * channels + channel];
                *word = word.saturating_add(height);
            }
            row + rest.len() > BLOCK_FRAMES
        });
        for &(channel, defect) in &self.defects {
            let rows = words.chunks_exact_mut(channels);
            match defect {
                Defect::Saturated => rows.for_each(|row| row[channel] = i16::MAX),
                Defect::Bridged => rows.for_each(|row| row[channel] = row[channel - 1]),
                Defect::Dead | Defect::Noisy => {}
            }
        }
    }

    /// What all electrodes share, in half steps.
    fn common(&mut self, first_frame: i64) -> [i16; BLOCK_FRAMES] {
        let mut microvolts = [0.0; BLOCK_FRAMES];
        let leak = TAU * FIELD_HZ * KNOT_FRAMES as f64 / self.rate_hz;
        for (knot, stretch) in microvolts.chunks_exact_mut(KNOT_FRAMES).enumerate() {
            self.field[0] += 2.0 * FIELD_UV * leak.sqrt() * normal(&mut self.random) - leak * self.field[0];
            self.field[1] += leak * (self.field[0] - self.field[1]);
            let time_s = (first_frame + (knot * KNOT_FRAMES) as i64) as f64 / self.rate_hz;
            let next_uv = self.field[1] + HUM_UV * (TAU * (HUM_HZ * time_s).fract()).sin();
            let slope = (next_uv - self.knot_uv) / KNOT_FRAMES as f64;
            for (frame, value) in stretch.iter_mut().enumerate() {
                *value = self.knot_uv + slope * frame as f64;
            }
            self.knot_uv = next_uv;
        }
        self.artefacts.retain(|(_, frames)| frames.end > first_frame);
        for (artefact, frames) in &self.artefacts {
            for frame in frames.start.max(first_frame)..frames.end.min(first_frame + BLOCK_FRAMES as i64) {
                let age_ms = (frame - frames.start) as f64 * 1000.0 / self.rate_hz;
                microvolts[(frame - first_frame) as usize] += match artefact {
                    Artefact::Click => -600.0 * (TAU * 1.5 * age_ms).sin() * (-age_ms / 0.8).exp(),
                    Artefact::Chewing => {
                        let bite = (TAU * age_ms / 240.0).sin().powi(8);
                        150.0 * bite * normal(&mut self.random)
                    }
                };
            }
        }
        microvolts.map(|value| (value * (2.0 / MICROVOLTS_PER_STEP)) as i16)
    }
}

/// The high half of the product, which every processor has a vector instruction for.
fn scaled(value: i16, scale: i16) -> i16 {
    (i32::from(value).wrapping_mul(i32::from(scale)) >> 16) as i16
}

/// A trough of depth 1, then a slower and lower hump.
fn spike_shape(ms: f64) -> f64 {
    let bump = |centre: f64, width: f64| (-0.5 * ((ms - centre) / width).powi(2)).exp();
    0.4 * bump(0.7, 0.18) - bump(0.3, 0.1)
}

fn draw_defects(channels: usize, random: &mut Random) -> Vec<(usize, Defect)> {
    // Odd channels only, so that a bridge always leads to a sound one.
    let mut odd: Vec<usize> = (1..channels).step_by(2).collect();
    odd.shuffle(random);
    let kinds = [Defect::Dead, Defect::Noisy, Defect::Saturated, Defect::Bridged];
    let mut defects: Vec<_> = odd.into_iter().zip(kinds.into_iter().cycle()).take(channels / 16).collect();
    defects.sort_by_key(|&(channel, _)| channel);
    defects
}

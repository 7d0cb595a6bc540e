//! The spike detector, one whole block at a time: filters, thresholds and crossings.

use super::BLOCK;
use super::bank::{Bank, Job};
use super::condition::Conditioner;
use super::crossings::Crossings;
use super::filter::{Band, REFLECTION, notch};
use super::lanes::{SimdLevel, TILE, channels_in};
use super::noise::{MEDIAN_PER_SD, Noise};
use super::output::{Spike, Thresholds};
use super::reference::Reference;
use super::settings::{DetectorSettings, NoiseRule, check_multiplier, samples};
use super::snapshot::FARTHEST;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::MICROVOLTS_PER_STEP;
use std::ops::Range;

/// Thresholds are renewed this often.
const EPOCH_MS: f64 = 500.0;
/// The time constant of the mean of the input.
const OFFSET_EPOCHS: usize = 10;
/// The first thresholds come from filtering the first epoch over again, each pass refining the
/// median. Stopping once all had settled would let one channel change another's last bits.
const MEDIAN_PASSES: usize = 6;

#[derive(Serialize, Deserialize)]
pub(super) struct DetectorState {
    /// The sample at which this run of consecutive samples began.
    origin: i64,
    /// Positions in the run: how far it has been filtered forwards, and how far it is final.
    pub fed: u64,
    done: u64,
    /// Blocks in the running mean of the input.
    averaged: usize,
    /// Whether the thresholds rest on a whole epoch.
    pub calibrated: bool,
    /// Whether this epoch is the one that they rest on.
    in_first_epoch: bool,
    noise: Noise,
    pub thresholds: Thresholds,
    /// Multipliers to come, by the sample before which they must not.
    changes: Vec<(i64, f32)>,
}

impl DetectorState {
    /// The samples that have been filtered forwards, and whose spikes are still to come.
    pub fn unreported(&self) -> Range<i64> {
        self.origin + self.done as i64..self.origin + self.fed as i64
    }
}

pub(super) struct Detector {
    channels: usize,
    /// Samples by which the output lags: zero for the causal filter.
    pub look_ahead: usize,
    /// Samples of reflection at the ends of a run.
    pub reach: usize,
    /// Samples that the filter needs to recover from a gap.
    pub settling: usize,
    epoch: usize,
    /// One unit of the filter's output.
    unit_uv: f32,
    /// None if the thresholds are fixed.
    rule: Option<NoiseRule>,
    fixed_uv: Vec<f32>,
    pub conditioner: Conditioner,
    pub bank: Bank,
    pub crossings: Crossings,
    pub state: DetectorState,
}

impl Detector {
    pub fn new(
        simd: SimdLevel,
        settings: &DetectorSettings,
        arrays: &[Vec<usize>],
        channels: usize,
        rate_hz: f64,
    ) -> Self {
        let band = Band::new(settings.band_hz, rate_hz);
        let notch = settings.notch_hz.map(|hz| notch(hz, rate_hz));
        let (look_ahead, reach, gain) = if settings.causal {
            (0, 0, band.gain)
        } else {
            let look_ahead = settings.look_ahead_ms.map_or(band.settling(), |ms| samples(ms, rate_hz));
            (look_ahead, REFLECTION, band.gain * band.gain)
        };
        let rule = settings.fixed_thresholds_uv.is_empty().then_some(settings.noise);
        let reference = settings.common_reference.then(|| Reference::new(arrays, channels));
        Self {
            channels,
            look_ahead,
            reach,
            settling: band.settling(),
            epoch: samples(EPOCH_MS, rate_hz) / BLOCK * BLOCK,
            unit_uv: (MICROVOLTS_PER_STEP * gain * notch.map_or(1.0, |(_, gain)| gain)) as f32,
            rule,
            fixed_uv: settings.fixed_thresholds_uv.iter().copied().cycle().take(channels).collect(),
            conditioner: Conditioner::new(simd, channels, reference, notch.map(|(section, _)| section)),
            bank: Bank::new(simd, band, channels, look_ahead, rule),
            crossings: Crossings::new(simd, channels, samples(settings.dead_time_ms, rate_hz)),
            state: DetectorState {
                origin: 0,
                fed: 0,
                done: 0,
                averaged: 0,
                calibrated: rule.is_none(),
                in_first_epoch: false,
                noise: Noise::new(settings.noise, channels),
                thresholds: Thresholds {
                    from_sample: i64::MIN,
                    multiplier: settings.multiplier,
                    microvolts: Vec::new(),
                },
                changes: Vec::new(),
            },
        }
    }

    /// How many frames it wants at once.
    pub fn appetite(&self) -> usize {
        self.appetite_when(self.state.calibrated)
    }

    fn appetite_when(&self, calibrated: bool) -> usize {
        if calibrated { BLOCK } else { (self.epoch + self.look_ahead).next_multiple_of(BLOCK) }
    }

    /// Whether it can carry on from saved state, in a run with so many frames waiting before a sample.
    pub fn can_take(&self, saved: &DetectorState, run: Option<(usize, i64)>) -> bool {
        let DetectorState { origin, fed, done, calibrated, .. } = *saved;
        let is_in_step = |(waiting, consumed): (usize, i64)| {
            waiting < self.appetite_when(calibrated)
                && (calibrated || fed == 0)
                && done == fed.saturating_sub(self.look_ahead as u64)
                && origin + fed as i64 + waiting as i64 == consumed
        };
        (-FARTHEST..FARTHEST).contains(&origin)
            && (done..FARTHEST as u64).contains(&fed)
            && fed.is_multiple_of(BLOCK as u64)
            && run.is_none_or(is_in_step)
            && (calibrated || self.rule.is_some())
            && saved.averaged <= OFFSET_EPOCHS * self.epoch / BLOCK
            && saved.noise.fits(&self.state.noise, self.epoch + 2 * self.appetite_when(false))
            && [0, self.channels].contains(&saved.thresholds.microvolts.len())
    }

    /// The first sample of the next block.
    pub fn next_input(&self) -> i64 {
        self.state.unreported().end
    }

    /// The first sample whose spikes are still to come.
    pub fn next_output(&self) -> i64 {
        self.state.unreported().start
    }

    pub fn start_run(&mut self, origin: i64) {
        (self.state.origin, self.state.fed, self.state.done) = (origin, 0, 0);
        self.crossings.restart();
        if self.rule.is_none() && self.state.thresholds.microvolts.is_empty() {
            self.publish();
        }
    }

    pub fn change_multiplier(&mut self, not_before: i64, multiplier: f32) -> Result<()> {
        check_multiplier(multiplier)?;
        ensure!(
            self.rule.is_some(),
            "the multiplier has no effect while detector.fixed_thresholds_uv is set"
        );
        let changes = &mut self.state.changes;
        changes
            .insert(changes.partition_point(|&(sample, _)| sample <= not_before), (not_before, multiplier));
        Ok(())
    }

    /// Finds the first thresholds from the blocks that open a run, which are then to be detected.
    pub fn calibrate(&mut self, blocks: &[i16], run_length: Option<u64>) {
        // Sheds what a run too short to calibrate on has left in the tallies.
        self.measure_noise();
        for _ in 0..if self.rule == Some(NoiseRule::Median) { MEDIAN_PASSES } else { 1 } {
            self.state.noise.forget();
            for block in blocks.chunks_exact(BLOCK * self.channels) {
                self.filter(block, run_length);
            }
            self.start_run(self.state.origin);
            self.measure_noise();
        }
        self.state.noise.forget();
        self.state.calibrated = run_length.is_none();
        self.state.in_first_epoch = true;
        self.publish();
    }

    /// Takes the next block. Once the run's length is known, what lies beyond it is padding.
    pub fn detect(&mut self, block: &[i16], run_length: Option<u64>, spikes: &mut Vec<Spike>) {
        let first_sample = self.next_output();
        let rows = self.filter(block, run_length);
        self.crossings.collect(first_sample, rows, spikes);
    }

    /// Comes between any two blocks, and renews the thresholds if an epoch has ended.
    pub fn renew(&mut self) {
        if self.rule.is_some() && self.state.noise.samples as usize >= self.epoch {
            self.measure_noise();
            if !std::mem::take(&mut self.state.in_first_epoch) {
                self.publish();
            }
        }
    }

    /// Returns how many rows of bits became final.
    fn filter(&mut self, raw: &[i16], run_length: Option<u64>) -> usize {
        let state = &mut self.state;
        let (position, end) = (state.fed, run_length.unwrap_or(u64::MAX));
        state.fed += BLOCK as u64;
        let output = state.done..state.fed.saturating_sub(self.look_ahead as u64).min(end);
        let rows = (output.end - output.start) as usize;
        state.done = output.end;

        let conditioned = self.conditioner.apply(raw, position == 0);
        state.averaged = (state.averaged + 1).min(OFFSET_EPOCHS * self.epoch / BLOCK);
        let job = Job {
            offset_weight: 1.0 / state.averaged as f32,
            raw,
            conditioned,
            position,
            hold_from: end.saturating_add(self.reach as u64),
            output,
        };
        if position == 0 {
            self.bank.prime(&job, self.reach);
        }
        self.bank.run(&job, self.crossings.rows_mut());
        if self.rule.is_some() {
            state.noise.samples += rows as u32;
            let real_frames = end.saturating_sub(position).min(BLOCK as u64) as u32;
            channels_in(&self.bank.flat).for_each(|channel| state.noise.flat[channel] += real_frames);
        }
        rows
    }

    /// Ends an epoch.
    fn measure_noise(&mut self) {
        let noise = &mut self.state.noise;
        noise.update(self.bank.tiles.iter().flat_map(|tile| tile.tally.0), self.unit_uv);
        for (tile, noises) in self.bank.tiles.iter_mut().zip(noise.microvolts.chunks(TILE)) {
            tile.tally.0.fill(0.0);
            for (level, noise) in tile.level.0.iter_mut().zip(noises) {
                *level = MEDIAN_PER_SD * noise / self.unit_uv;
            }
        }
    }

    /// Puts new thresholds in force from the next output on.
    fn publish(&mut self) {
        let from_sample = self.next_output();
        let DetectorState { thresholds, changes, noise, .. } = &mut self.state;
        let due = changes.partition_point(|&(not_before, _)| not_before <= from_sample);
        if let Some((_, multiplier)) = changes.drain(..due).next_back() {
            thresholds.multiplier = multiplier;
        }
        thresholds.from_sample = from_sample;
        thresholds.microvolts.clone_from(&self.fixed_uv);
        if self.rule.is_some() {
            thresholds.microvolts.extend(noise.microvolts.iter().map(|noise| -thresholds.multiplier * noise));
        }
        for (tile, microvolts) in self.bank.tiles.iter_mut().zip(thresholds.microvolts.chunks(TILE)) {
            for (threshold, microvolts) in tile.threshold.0.iter_mut().zip(microvolts) {
                *threshold = microvolts / self.unit_uv;
            }
        }
    }
}

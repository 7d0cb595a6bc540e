//! Each channel's noise over the last 10 s, from one number for every half second.
//!
//! For the median, the kernel counts the samples whose size is below the current estimate. Were it
//! exact, that would be half of them, whatever their distribution. A curve that is right for
//! Gaussian noise turns the surplus into a correction, so its shape hardly matters.

use super::settings::NoiseRule;
use serde::{Deserialize, Serialize};

/// Epochs in the window.
const EPOCHS: usize = 20;
/// The median size of Gaussian noise, in standard deviations.
pub(super) const MEDIAN_PER_SD: f32 = 0.6745;
/// Stands in until a channel has shown anything but a flat line.
const TYPICAL_UV: f32 = 10.0;
/// The rounding noise of the amplifier's words. A threshold under it would fire on arithmetic.
const FLOOR_UV: f32 = 0.05;

/// The odds that Gaussian noise is smaller than `ratio` times its median size.
fn odds_within(ratio: f32) -> f32 {
    ratio * (0.64 + 0.36 * ratio * ratio)
}

/// The inverse of [`odds_within`], by Newton's method since `cbrt` differs between platforms.
fn ratio_at(odds: f32) -> f32 {
    (0..8).fold(odds.sqrt(), |ratio, _| ratio - (odds_within(ratio) - odds) / (0.64 + 1.08 * ratio * ratio))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Noise {
    rule: NoiseRule,
    /// The estimate of each channel, as a standard deviation.
    pub microvolts: Vec<f32>,
    /// `[epoch][channel]`: one over the noise for the median, the variance for the SD, and zero
    /// where nothing was measured.
    window: Vec<f32>,
    next_epoch: usize,
    /// Samples in this epoch, and how many of them each channel spent flat.
    pub samples: u32,
    pub flat: Vec<u32>,
}

impl Noise {
    pub fn new(rule: NoiseRule, channels: usize) -> Self {
        Self {
            rule,
            microvolts: vec![TYPICAL_UV; channels],
            window: vec![0.0; EPOCHS * channels],
            next_epoch: 0,
            samples: 0,
            flat: vec![0; channels],
        }
    }

    /// Whether saved state can take the place of `own`, if an epoch never has over `most_samples`.
    pub fn fits(&self, own: &Self, most_samples: usize) -> bool {
        let shape = |noise: &Self| (noise.rule, noise.microvolts.len(), noise.window.len(), noise.flat.len());
        shape(self) == shape(own)
            && self.next_epoch < EPOCHS
            && self.flat.iter().chain([&self.samples]).all(|&samples| samples as usize <= most_samples)
    }

    /// Empties the window, keeping the estimate.
    pub fn forget(&mut self) {
        self.window.fill(0.0);
    }

    /// Ends an epoch with each channel's tally, of a signal in units of `unit_uv`.
    pub fn update(&mut self, tallies: impl Iterator<Item = f32>, unit_uv: f32) {
        let channels = self.microvolts.len();
        let epoch = &mut self.window[self.next_epoch * channels..][..channels];
        for (((entry, tally), &flat), noise) in
            epoch.iter_mut().zip(tallies).zip(&self.flat).zip(&self.microvolts)
        {
            // Time spent flat says nothing of the noise to which a channel will return.
            let (flat, live) = (flat as f32, self.samples as f32 - flat as f32);
            *entry = match self.rule {
                _ if live <= flat => 0.0,
                NoiseRule::Median => {
                    let within = (tally - flat).clamp(0.0, live);
                    ratio_at((within + 0.5) / (live - within + 0.5)) / noise
                }
                NoiseRule::Sd => tally / live * unit_uv * unit_uv,
            };
        }
        self.next_epoch = (self.next_epoch + 1) % EPOCHS;
        self.samples = 0;
        self.flat.fill(0);

        for (channel, noise) in self.microvolts.iter_mut().enumerate() {
            let entries: [f32; EPOCHS] = std::array::from_fn(|epoch| self.window[epoch * channels + channel]);
            let measured = entries.iter().filter(|&&entry| entry > 0.0).count() as f32;
            if measured > 0.0 {
                let pooled = match self.rule {
                    NoiseRule::Median => pooled_median(&entries, measured, *noise),
                    NoiseRule::Sd => (sum(&entries) / measured).sqrt(),
                };
                *noise = pooled.max(FLOOR_UV);
            }
        }
    }
}

/// The noise whose median size has half of all the window's samples below it.
fn pooled_median(inverses: &[f32; EPOCHS], measured: f32, mut noise: f32) -> f32 {
    for _ in 0..16 {
        let shares = inverses.map(|inverse| {
            let odds = odds_within(noise * inverse);
            odds / (1.0 + odds)
        });
        let factor = 0.5 * measured / sum(&shares);
        noise *= factor;
        if (factor - 1.0).abs() < 5e-4 {
            break;
        }
    }
    noise
}

/// Adds in four columns, an order that the compiler can vectorise without changing it.
fn sum(values: &[f32; EPOCHS]) -> f32 {
    let (rows, _) = values.as_chunks::<4>();
    rows.iter().fold([0.0; 4], |sums, row| std::array::from_fn(|at| sums[at] + row[at])).iter().sum()
}

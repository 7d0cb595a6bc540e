//! The `[detector]` and `[onsets]` tables of the rig file.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// How the size of a channel's noise is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseRule {
    /// median(|x|) / 0.6745, which spikes and artefacts hardly move.
    #[default]
    Median,
    /// The standard deviation.
    Sd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorSettings {
    /// The 0.1 dB points of the elliptic band-pass.
    pub band_hz: [f64; 2],
    /// Filter forwards only. That finds other events than the lab's offline pipeline.
    pub causal: bool,
    /// How far ahead the backward pass starts. By default it suits the band: 8 ms at 300 Hz.
    pub look_ahead_ms: Option<f64>,
    /// 50 or 60.
    pub notch_hz: Option<f64>,
    pub noise: NoiseRule,
    /// The threshold lies this many times the noise below zero.
    pub multiplier: f32,
    /// The least time between two spikes of a channel.
    pub dead_time_ms: f64,
    /// Negative thresholds to use instead of measured ones: one for all channels, or one each.
    pub fixed_thresholds_uv: Vec<f32>,
    /// Subtract from each channel the mean of the sound channels of its array.
    pub common_reference: bool,
}

impl Default for DetectorSettings {
    fn default() -> Self {
        Self {
            band_hz: [300.0, 6000.0],
            causal: false,
            look_ahead_ms: None,
            notch_hz: None,
            noise: NoiseRule::Median,
            multiplier: 3.0,
            dead_time_ms: 0.0,
            fixed_thresholds_uv: Vec::new(),
            common_reference: false,
        }
    }
}

impl DetectorSettings {
    pub fn validate(&self) -> Result<()> {
        let [low, high] = self.band_hz;
        ensure!(
            (50.0..=3000.0).contains(&low) && (1.5 * low..=50_000.0).contains(&high),
            "detector.band_hz is [{low}, {high}]: give a lower edge from 50 to 3000 Hz, \
             and an upper edge from 1.5 times that to 50000 Hz"
        );
        if let Some(ms) = self.look_ahead_ms {
            ensure!((1.0..=100.0).contains(&ms), "detector.look_ahead_ms is {ms}: give 1 to 100");
            ensure!(!self.causal, "detector.look_ahead_ms has no use with detector.causal: remove one");
        }
        if let Some(hz) = self.notch_hz {
            ensure!(hz == 50.0 || hz == 60.0, "detector.notch_hz is {hz}: give 50 or 60, or leave it out");
        }
        check_multiplier(self.multiplier)?;
        let dead = self.dead_time_ms;
        ensure!((0.0..=100.0).contains(&dead), "detector.dead_time_ms is {dead}: give 0 to 100");
        for threshold in &self.fixed_thresholds_uv {
            ensure!(
                (-6400.0..0.0).contains(threshold),
                "detector.fixed_thresholds_uv holds {threshold}: give negative microvolts, down to -6400"
            );
        }
        Ok(())
    }
}

pub(super) fn check_multiplier(multiplier: f32) -> Result<()> {
    ensure!(
        (0.5..=50.0).contains(&multiplier),
        "detector.multiplier is {multiplier}: give 0.5 to 50 (the threshold lies that far below zero)"
    );
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OnsetSettings {
    /// The digital input that rises once for each stimulus.
    pub digital_line: String,
    /// The analog input of the photodiode. Without one, onsets are the digital edges.
    pub photodiode: Option<String>,
}

impl Default for OnsetSettings {
    fn default() -> Self {
        Self { digital_line: "DIGITAL-IN-02".to_owned(), photodiode: None }
    }
}

impl OnsetSettings {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            !self.digital_line.is_empty(),
            "onsets.digital_line is empty: name one, such as DIGITAL-IN-02"
        );
        ensure!(
            self.photodiode.as_deref() != Some(""),
            "onsets.photodiode is empty: name an input, such as ANALOG-IN-1, or leave it out"
        );
        Ok(())
    }
}

/// What other tables of the rig file say about the amplifier's inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Wiring {
    /// The channels of each array, for the common reference. None at all means a single array.
    pub groups: Vec<Vec<usize>>,
    /// The analog inputs that carry the tracker's x and y.
    pub eye_inputs: Option<[String; 2]>,
}

pub(super) fn arrays(groups: &[Vec<usize>], channels: usize) -> Vec<Vec<usize>> {
    if groups.is_empty() { vec![(0..channels).collect()] } else { groups.to_vec() }
}

/// The nearest whole number of samples.
pub(super) fn samples(ms: f64, rate_hz: f64) -> usize {
    (ms * rate_hz / 1000.0).round() as usize
}

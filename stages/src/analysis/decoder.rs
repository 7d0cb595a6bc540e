//! The position decoder, as it is stored, shown and applied.

use super::correction::Correction;
use super::math::{Normalisation, Readout, Scaler};
use super::sites::SiteSummary;
use super::text::number;
use crate::stimuli::name_key;
use crate::trials::Presentation;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// One value for each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Axes<T> {
    pub x: T,
    pub y: T,
}

pub(super) const AXIS_NAMES: [&str; 2] = ["x", "y"];

impl<T> Axes<T> {
    pub(super) fn from_fn(mut value: impl FnMut(usize) -> T) -> Self {
        Self { x: value(0), y: value(1) }
    }
}

impl<T> std::ops::Index<usize> for Axes<T> {
    type Output = T;

    fn index(&self, axis: usize) -> &T {
        [&self.x, &self.y][axis]
    }
}

/// How well held-out images are predicted. All is undefined for a target that does not vary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    pub r: Option<f64>,
    /// Divided by the root of the predictions' reliability.
    pub r_corrected: Option<f64>,
    /// From a permutation test.
    pub p: Option<f64>,
    pub has_signal: bool,
}

/// Which baseline trained a decoder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub days: Vec<String>,
    pub images: usize,
    pub presentations: usize,
    /// Of the median image.
    pub repetitions: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    pub stimulus: String,
    pub true_deg: [f64; 2],
    pub decoded_deg: [f64; 2],
}

/// All about a decoder but its weights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecoderSummary {
    pub seed: u64,
    pub normalisation: Normalisation,
    pub trained_on: Training,
    /// Later baseline blocks check for drift instead of training it.
    pub frozen: bool,
    pub sites_kept: usize,
    pub accuracy: Axes<Accuracy>,
    /// A real displacement decodes as about this fraction of itself.
    pub gain: Axes<Option<f64>>,
    /// On at least one axis.
    pub has_signal: bool,
    /// Every channel, in today's order.
    pub sites: Vec<SiteSummary>,
    pub images: Vec<HeldOut>,
}

impl DecoderSummary {
    /// The axis that conclusions are drawn on: x, unless the images differ in y alone.
    pub(super) fn main_axis(&self) -> usize {
        usize::from(self.gain.x.is_none() && self.gain.y.is_some())
    }
}

impl fmt::Display for DecoderSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Training { days, images, repetitions, .. } = &self.trained_on;
        write!(
            f,
            "Decoder{}: {} of {} sites, trained on {images} images × {repetitions} repetitions of {}; {}",
            if self.frozen { " (frozen)" } else { "" },
            self.sites_kept,
            self.sites.len(),
            days.join(", "),
            describe_accuracy(&self.accuracy, &self.gain)
        )
    }
}

pub(super) fn describe_accuracy(accuracy: &Axes<Accuracy>, gain: &Axes<Option<f64>>) -> String {
    let axes = (0..2).filter(|&axis| gain[axis].is_some()).map(|axis| {
        let verdict = if accuracy[axis].has_signal { "" } else { " (no signal)" };
        let (r, gain) = (number(accuracy[axis].r), number(gain[axis]));
        format!("{}: r {r}, gain {gain}{verdict}", AXIS_NAMES[axis])
    });
    axes.collect::<Vec<_>>().join("; ")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decoder {
    pub summary: DecoderSummary,
    pub(super) weights: Weights,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Weights {
    /// The row of the readouts for each of today's stimuli that has a position.
    pub rows: BTreeMap<String, usize>,
    pub kept: Vec<usize>,
    pub correction: Option<Correction>,
    pub scaler: Scaler,
    pub readouts: [Readout; 2],
}

impl Decoder {
    /// The position in degrees, from the decoders that were not trained on its image. `None` if it
    /// was rejected, if its image has no position, or if no site was kept.
    pub fn decode(&self, presentation: &Presentation) -> Option<[f64; 2]> {
        let Weights { rows, kept, correction, scaler, readouts } = &self.weights;
        if !presentation.is_valid()
            || presentation.counts.len() != self.summary.sites.len()
            || kept.is_empty()
        {
            return None;
        }
        let row = *rows.get(&name_key(&presentation.stimulus))?;
        let mut features: Vec<f64> = kept.iter().map(|&site| f64::from(presentation.counts[site])).collect();
        if let Some(correction) = correction {
            correction.apply(kept, &mut features);
        }
        scaler.apply(&mut features);
        Some(readouts.each_ref().map(|readout| readout.predict(row, &features)))
    }
}

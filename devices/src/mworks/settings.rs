//! The `[task.mworks]` table of a rig file.

use crate::events::{BASELINE, condition_key};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Directions this close are the same one.
const DIRECTION_TOLERANCE_DEG: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StimulusFrom {
    /// A presentation is an image appearing on the screen.
    Display,
    /// A presentation is an assignment to `stimulus_variable`.
    Variable,
}

/// A variable whose name is empty, or that the experiment lacks, is done without.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MworksSettings {
    pub stimulus_from: StimulusFrom,
    pub stimulus_variable: String,
    /// Names or file names of stimuli that are neither test images, adapters nor the fixation point.
    pub ignore: Vec<String>,
    pub verdict_variable: String,
    pub trial_start_variable: String,
    pub trial_number_variable: String,
    pub block_variable: String,
    /// Condition, and the direction in which its grating drifts on the screen.
    pub adapter_directions_deg: BTreeMap<String, f64>,
    /// A movie's file name or stimulus name, and its condition.
    pub adapter_movies: BTreeMap<String, String>,
    pub adapter_variable: String,
    /// A value of `adapter_variable`, and its condition. When empty, text values are conditions.
    pub adapter_values: BTreeMap<String, String>,
    pub adapter_min_ms: f64,
    /// The longest blank after an adapter, or between the images that follow it.
    pub adapter_gap_max_ms: f64,
    pub in_window_variable: String,
    pub saccade_variable: String,
    /// A protocol whose name holds this text, in any case, is a calibration.
    pub calibration_protocol: String,
    pub calibration_variable: String,
    pub eye_h_variable: String,
    pub eye_v_variable: String,
    /// One of the tracker's own coordinates, which is -32768 when the eye is lost.
    pub eye_raw_variable: String,
    pub eye_time_variable: String,
    /// The width of the filter between the raw and the final coordinates.
    pub eye_filter_samples: u32,
    /// A coordinate beyond this, in the variables' own units, is a lost eye.
    pub eye_limit: f64,
    /// Asking adds a repeat of every variable to the lab's open data file.
    pub request_codec: bool,
}

impl Default for MworksSettings {
    fn default() -> Self {
        Self {
            stimulus_from: StimulusFrom::Display,
            stimulus_variable: "stimulus_presented".into(),
            ignore: Vec::new(),
            verdict_variable: "correct_fixation".into(),
            trial_start_variable: "trial_start_line".into(),
            trial_number_variable: "trial_number".into(),
            block_variable: String::new(),
            adapter_directions_deg: [("right".into(), 0.0), ("left".into(), 180.0)].into(),
            adapter_movies: BTreeMap::new(),
            adapter_variable: String::new(),
            adapter_values: BTreeMap::new(),
            adapter_min_ms: 2900.0,
            adapter_gap_max_ms: 1000.0,
            in_window_variable: "eye_in_window".into(),
            saccade_variable: "saccade".into(),
            calibration_protocol: "calibration".into(),
            calibration_variable: String::new(),
            eye_h_variable: "eye_h".into(),
            eye_v_variable: "eye_v".into(),
            eye_raw_variable: "eye_h_raw".into(),
            eye_time_variable: "eye_time".into(),
            eye_filter_samples: 5,
            eye_limit: 90.0,
            request_codec: false,
        }
    }
}

impl MworksSettings {
    pub fn validate(&self) -> Result<()> {
        for (key, value, most) in [
            ("adapter_min_ms", self.adapter_min_ms, 3.6e6),
            ("adapter_gap_max_ms", self.adapter_gap_max_ms, 3.6e6),
            ("eye_limit", self.eye_limit, 32767.0),
            ("eye_filter_samples", self.eye_filter_samples.into(), 1000.0),
        ] {
            ensure!(
                value > 0.0 && value <= most,
                "task.mworks.{key} is {value}: give more than 0, up to {most}"
            );
        }
        ensure!(
            self.stimulus_from == StimulusFrom::Display || !self.stimulus_variable.is_empty(),
            "task.mworks.stimulus_from is \"variable\": name it in stimulus_variable"
        );
        ensure!(
            self.adapter_values.is_empty() || !self.adapter_variable.is_empty(),
            "task.mworks.adapter_values needs adapter_variable"
        );
        ensure!(
            self.eye_h_variable != self.eye_v_variable,
            "task.mworks.eye_h_variable and eye_v_variable must differ"
        );
        for (condition, &direction) in &self.adapter_directions_deg {
            ensure!(
                direction.abs() <= 360.0 && self.condition_of_direction(direction) == Some(condition),
                "task.mworks.adapter_directions_deg.{condition} is {direction}: give each its own, within ±360"
            );
        }
        for condition in self.adapter_directions_deg.keys().chain(self.adapter_movies.values()) {
            ensure!(
                !["", BASELINE].contains(&&*condition_key(condition)),
                "task.mworks: an adapter's condition cannot be {condition:?}; list what is no adapter in `ignore`"
            );
        }
        ensure!(
            !self.adapter_values.values().any(String::is_empty),
            "task.mworks.adapter_values has an empty condition"
        );
        Ok(())
    }

    pub(super) fn condition_of_direction(&self, direction_deg: f64) -> Option<&String> {
        let apart = |other: f64| ((direction_deg - other + 180.0).rem_euclid(360.0) - 180.0).abs();
        let mut directions = self.adapter_directions_deg.iter();
        directions
            .find(|&(_, &other)| apart(other) <= DIRECTION_TOLERANCE_DEG)
            .map(|(condition, _)| condition)
    }

    /// Whether presentations can be labelled before the variables' names are known.
    pub(super) fn display_is_enough(&self) -> bool {
        self.stimulus_from == StimulusFrom::Display && self.adapter_variable.is_empty()
    }
}

/// Which of its two kinds of news a source is to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub task: bool,
    pub gaze: bool,
}

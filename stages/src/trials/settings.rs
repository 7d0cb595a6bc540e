//! The `[trials]` table of the rig file.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Which measured edge is a presentation's onset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alignment {
    /// The photodiode if one is configured, else the pulse.
    #[default]
    Auto,
    Pulse,
    Photodiode,
}

/// The user's word that a presentation made a certain pulse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    /// Counts the session's presentations from 1.
    pub presentation: u32,
    /// Counts the recording's pulses from 1.
    pub pulse: usize,
    /// Counts from 0, as in an export.
    #[serde(default)]
    pub recording: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrialSettings {
    /// Spikes are counted from the first time after onset, up to but without the second.
    pub window_ms: [f64; 2],
    pub alignment: Alignment,
    /// How long after its pulse the light may rise.
    pub light_search_ms: f64,
    /// How far a pulse may lie from where the clock fit expects it.
    pub match_tolerance_ms: f64,
    /// How long a live presentation waits for a lock, or for its voltage.
    pub longest_wait_s: f64,
    pub anchors: Vec<Anchor>,
    /// An artefact is this share of all channels crossing within `artefact_width_ms`.
    pub artefact_channel_share: f64,
    pub artefact_width_ms: f64,
    pub reject_artefacts: bool,
    pub image_ms: f64,
    pub discard_broken_trials: bool,
    pub first_image_only: bool,
    /// If the task announces no trials, a longer time between two onsets begins one.
    pub trial_pause_ms: f64,
    /// A longer time without a presentation closes the open blocks.
    pub block_pause_s: f64,
}

impl Default for TrialSettings {
    fn default() -> Self {
        Self {
            window_ms: [70.0, 170.0],
            alignment: Alignment::Auto,
            light_search_ms: 80.0,
            match_tolerance_ms: 25.0,
            longest_wait_s: 60.0,
            anchors: Vec::new(),
            artefact_channel_share: 0.2,
            artefact_width_ms: 0.25,
            reject_artefacts: true,
            image_ms: 100.0,
            discard_broken_trials: false,
            first_image_only: false,
            trial_pause_ms: 600.0,
            block_pause_s: 120.0,
        }
    }
}

impl TrialSettings {
    pub fn validate(&self) -> Result<()> {
        let [start, end] = self.window_ms;
        for (key, value, low, high) in [
            ("window_ms", start, -5_000.0, 10_000.0),
            ("window_ms", end, -5_000.0, 10_000.0),
            ("light_search_ms", self.light_search_ms, 1.0, 1_000.0),
            ("match_tolerance_ms", self.match_tolerance_ms, 0.5, 500.0),
            ("longest_wait_s", self.longest_wait_s, 1.0, 3_600.0),
            ("artefact_channel_share", self.artefact_channel_share, 0.01, 1.0),
            ("artefact_width_ms", self.artefact_width_ms, 0.05, 2.0),
            ("image_ms", self.image_ms, 1.0, 60_000.0),
            ("trial_pause_ms", self.trial_pause_ms, 1.0, 600_000.0),
            ("block_pause_s", self.block_pause_s, 1.0, 86_400.0),
        ] {
            crate::within(&format!("trials.{key}"), value, low, high)?;
        }
        ensure!(
            end - start >= 1.0,
            "trials.window_ms is [{start}, {end}]; end it at least 1 ms after its start"
        );
        ensure!(
            self.anchors.iter().all(|anchor| anchor.presentation > 0 && anchor.pulse > 0),
            "trials.anchors has a 0; count presentations and pulses from 1"
        );
        Ok(())
    }

    pub fn validate_in(&self, context: Context) -> Result<()> {
        ensure!(
            context.photodiode || self.alignment != Alignment::Photodiode,
            "trials.alignment is \"photodiode\", but the session has none; set onsets.photodiode, or align to \"pulse\""
        );
        self.validate()
    }
}

/// What the rest of the rig file means for this stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    /// A photodiode is configured.
    pub photodiode: bool,
    /// No abort output is configured, so the task's verdict on fixation overrules the guard's.
    pub task_verdict_decides: bool,
    /// A source of gaze is configured.
    pub gaze: bool,
}

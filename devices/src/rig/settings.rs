//! What a simulated day is like.

use super::faults::Faults;
use crate::amplifier::MAX_CHANNELS;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Left,
    Right,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

/// How the adapter's directions follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Design {
    /// A left and a right block, in an order that a coin chooses.
    Pairs,
    Only(Direction),
    /// Left and right take turns, trial by trial.
    Alternating,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Seeds what stays from day to day: the images, the neurons and the electrodes.
    pub animal: u64,
    /// Seeds everything else.
    pub day: u64,
    pub channels: usize,
    pub sample_rate_hz: u32,
    /// Whether about one channel in sixteen is dead, noisy, saturated or bridged.
    pub bad_channels: bool,
    pub images: usize,
    pub objects: usize,
    /// Images without a position, shown in every baseline block.
    pub normalizers: usize,
    pub calibration_targets: usize,
    pub baseline_blocks: u32,
    /// Per direction.
    pub adapter_blocks: u32,
    pub design: Design,
    /// Whether the task tells its own block numbers.
    pub named_blocks: bool,
    /// The day ends with the first trial that passes this, even if blocks remain.
    pub duration_s: Option<f64>,
    pub images_per_trial: usize,
    pub image_ms: u32,
    pub between_images_ms: u32,
    pub adapter_ms: u32,
    pub blank_ms: u32,
    /// The mean gap between trials. Each is 0.7 to 1.3 times this.
    pub between_trials_ms: u32,
    pub adapter_pulses: bool,
    /// How far to the right objects seem to be after a leftward adapter.
    pub shift_left_deg: f64,
    pub shift_right_deg: f64,
    /// The share of the response to an image that either adapter takes away.
    pub suppression: f64,
    /// The SD of each site's log gain from day to day.
    pub gain_drift: f64,
    /// The share of trials in which the animal looks away or blinks.
    pub break_rate: f64,
    /// Whether the task ends a broken trial by itself. If not, only an abort ends it early.
    pub task_aborts: bool,
    pub gaze_rate_hz: u32,
    /// The task's clock at the start.
    pub clock_offset_s: f64,
    pub clock_drift_ppm: f64,
    pub faults: Faults,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            animal: 1,
            day: 1,
            channels: 192,
            sample_rate_hz: 20_000,
            bad_channels: true,
            images: 40,
            objects: 8,
            normalizers: 0,
            calibration_targets: 9,
            baseline_blocks: 10,
            adapter_blocks: 6,
            design: Design::Pairs,
            named_blocks: true,
            duration_s: None,
            images_per_trial: 8,
            image_ms: 100,
            between_images_ms: 100,
            adapter_ms: 3000,
            blank_ms: 300,
            between_trials_ms: 1000,
            adapter_pulses: false,
            shift_left_deg: 0.14,
            shift_right_deg: -0.71,
            suppression: 0.1,
            gain_drift: 0.05,
            break_rate: 0.08,
            task_aborts: false,
            gaze_rate_hz: 1000,
            clock_offset_s: 4321.0,
            clock_drift_ppm: 35.0,
            faults: Faults::default(),
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let limits = [
            ("channels", self.channels as f64, 1.0, MAX_CHANNELS as f64),
            ("sample rate (Hz)", self.sample_rate_hz.into(), 10_000.0, 30_000.0),
            ("images", self.images as f64, 1.0, 100_000.0),
            ("objects", self.objects as f64, 1.0, 1000.0),
            ("normalizers", self.normalizers as f64, 0.0, 1000.0),
            ("calibration targets", self.calibration_targets as f64, 0.0, 100.0),
            ("baseline blocks", self.baseline_blocks.into(), 0.0, 1e6),
            ("adapter blocks", self.adapter_blocks.into(), 0.0, 1e6),
            ("duration (s)", self.duration_s.unwrap_or(0.0), 0.0, 1e6),
            ("images per trial", self.images_per_trial as f64, 1.0, 1000.0),
            ("image time (ms)", self.image_ms.into(), 10.0, 10_000.0),
            ("time between images (ms)", self.between_images_ms.into(), 50.0, 10_000.0),
            ("adapter time (ms)", self.adapter_ms.into(), 100.0, 600_000.0),
            ("blank time (ms)", self.blank_ms.into(), 20.0, 10_000.0),
            ("time between trials (ms)", self.between_trials_ms.into(), 200.0, 600_000.0),
            ("left shift (degrees)", self.shift_left_deg, -5.0, 5.0),
            ("right shift (degrees)", self.shift_right_deg, -5.0, 5.0),
            ("suppression", self.suppression, 0.0, 1.0),
            ("gain drift", self.gain_drift, 0.0, 0.5),
            ("break rate", self.break_rate, 0.0, 0.9),
            ("clock offset (s)", self.clock_offset_s, 0.0, 1e9),
            ("clock drift (ppm)", self.clock_drift_ppm, -1000.0, 1000.0),
        ];
        for (name, value, least, most) in limits {
            ensure!(
                (least..=most).contains(&value),
                "the virtual rig's {name} must be from {least} to {most}, not {value}"
            );
        }
        ensure!(
            [250, 500, 1000].contains(&self.gaze_rate_hz),
            "the virtual rig's gaze rate must be 250, 500 or 1000 Hz, not {}",
            self.gaze_rate_hz
        );
        self.faults.validate()
    }

    /// About how long the day lasts, repeats included.
    pub fn expected_duration_s(&self) -> f64 {
        let overhead_ms = f64::from(self.between_trials_ms) + 620.0;
        let image_ms = f64::from(self.image_ms + self.between_images_ms);
        let baseline_images = self.images + self.normalizers;
        let baseline_ms = baseline_images as f64 * image_ms
            + baseline_images.div_ceil(self.images_per_trial) as f64 * overhead_ms;
        let adapter_ms =
            self.images as f64 * (f64::from(self.adapter_ms + self.blank_ms) + image_ms + overhead_ms);
        let blocks_ms = f64::from(self.baseline_blocks) * baseline_ms
            + f64::from(self.adapter_block_count()) * adapter_ms;
        let day_s = (self.calibration_targets + 2) as f64 + blocks_ms / 1e3 * (1.0 + self.break_rate);
        day_s.min(self.duration_s.unwrap_or(f64::INFINITY))
    }

    pub(super) fn adapter_block_count(&self) -> u32 {
        self.adapter_blocks * if matches!(self.design, Design::Only(_)) { 1 } else { 2 }
    }

    /// The amplifier's frame at a time of the rig, counted as if it had never stopped.
    pub(super) fn frame_at(&self, ms: f64) -> i64 {
        (ms * f64::from(self.sample_rate_hz) / 1000.0).round() as i64
    }
}

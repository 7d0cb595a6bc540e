//! What live detection and replay share: setting a recording up, and packing its output for storage.

use crate::arrays::{self, Arrays};
use crate::config::Config;
use crate::fixation::GazeSource;
use crate::record::{Record, RecordingStart};
use crate::signal::{Extractor, Signal, SimdLevel, Thresholds, Wiring};
use crate::store::Stretch;
use anyhow::{Context, Result};
use spikeloop_devices::amplifier::RecordingInfo;
use spikeloop_devices::notice::Notice;

/// Thresholds are renewed far more often, but change slowly.
const THRESHOLDS_KEPT_EVERY_S: f64 = 5.0;

/// The detector for a recording, and the records that introduce it.
pub fn begin(
    config: &Config,
    arrays: &Arrays,
    recording: u16,
    info: RecordingInfo,
) -> Result<(Extractor, RecordingStart, Vec<Record>)> {
    let electrodes = arrays.electrodes(&info);
    let extractor = extractor(config, &electrodes, &info)?;
    let absent = arrays.absent(&electrodes).map(|name| {
        let message = format!(
            "No channel of array `{name}` is in the recording; check its `channels` and what RHX saves."
        );
        Notice::warning(&format!("array.{name}"), message)
    });
    let notices: Vec<Notice> = extractor.notices().into_iter().chain(absent).collect();
    let start = RecordingStart { recording, info, electrodes };
    let started = Record::RecordingStarted(start.clone());
    Ok((extractor, start, std::iter::once(started).chain(notices.into_iter().map(Record::Notice)).collect()))
}

pub fn extractor(
    config: &Config,
    electrodes: &[arrays::Electrode],
    info: &RecordingInfo,
) -> Result<Extractor> {
    let eye_inputs = config.gaze.analog_inputs.clone().filter(|_| config.gaze.source == GazeSource::Analog);
    let wiring = Wiring { groups: arrays::groups(electrodes), eye_inputs };
    let simd = std::env::var("SPIKELOOP_SIMD").map_or(Ok(SimdLevel::best()), |name| SimdLevel::named(&name));
    Extractor::with_simd(simd.context("SPIKELOOP_SIMD")?, &config.detector, &config.onsets, wiring, info)
}

/// Gathers one recording's output into stretches.
pub struct Gatherer {
    pub recording: u16,
    pub sample_rate_hz: f64,
    channels: usize,
    /// What has not yet gone into a stretch.
    pub signal: Signal,
    last_kept: Option<(i64, f32)>,
}

impl Gatherer {
    pub fn new(recording: u16, info: &RecordingInfo) -> Self {
        let (sample_rate_hz, channels) = (info.sample_rate_hz, info.channels.len());
        Self { recording, sample_rate_hz, channels, signal: Signal::default(), last_kept: None }
    }

    pub fn seconds(&self) -> f64 {
        (self.signal.span.end - self.signal.span.start) as f64 / self.sample_rate_hz
    }

    pub fn take(&mut self, tail: bool) -> Option<Stretch> {
        let mut next = Signal { span: self.signal.span, ..Signal::default() };
        next.clear();
        let signal = std::mem::replace(&mut self.signal, next);
        let (recording, channels) = (self.recording, self.channels);
        (signal.span.start < signal.span.end).then_some(Stretch { recording, channels, signal, tail })
    }

    /// A record of these thresholds, if one is due.
    pub fn thresholds(&mut self, thresholds: &Thresholds) -> Option<Record> {
        let due = self.last_kept.is_none_or(|(sample, multiplier)| {
            (thresholds.from_sample - sample) as f64 >= THRESHOLDS_KEPT_EVERY_S * self.sample_rate_hz
                || multiplier != thresholds.multiplier
        });
        (due && !thresholds.microvolts.is_empty()).then(|| {
            self.last_kept = Some((thresholds.from_sample, thresholds.multiplier));
            Record::Thresholds { recording: self.recording, thresholds: thresholds.clone() }
        })
    }
}

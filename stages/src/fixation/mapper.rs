//! Turns a source's samples into degrees on the task's clock.

use super::alignment::Alignment;
use super::drift::Drift;
use super::recorded::{GazeSink, Moment, RecordedGaze, interleave};
use super::targets::Targets;
use super::{Calibration, GazeSettings, GazeSource, GazeUnits};
use anyhow::Result;
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};
use spikeloop_devices::notice::{Level, Notice};

const KEY: &str = "gaze.calibration";
/// Noise, and the error of the card's and the amplifier's converters.
const LOST_MARGIN_VOLTS: f64 = 0.2;
/// How long the voltage takes to come back from a blink, through the amplifier's filter.
const STEP_S: f64 = 0.003;

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there are a few in a day")]
pub enum GazeNews {
    /// It was learnt from the task's targets, and is in force from now on.
    Calibration(Calibration),
    Notice(Notice),
}

/// The link gives the tracker's units on the tracker's clock, and the analog card gives volts on
/// the task's clock: both are calibrated whenever the task shows targets. MWorks and ZeroMQ give
/// degrees, which pass through unless a calibration is loaded.
///
/// Without a calibration no sample comes out, so the guard finds the tracker silent and vouches
/// for nothing.
#[derive(Debug)]
pub struct GazeMapper {
    settings: GazeSettings,
    units: GazeUnits,
    calibration: Option<Calibration>,
    alignment: Alignment,
    targets: Option<Targets>,
    /// Why the targets since the last image gave no calibration.
    failure: Option<String>,
    lost_s: f64,
    drift: Drift,
    news: Vec<GazeNews>,
}

impl GazeMapper {
    /// `calibration` is the content of `gaze.calibration`, or the one in force when resuming.
    pub fn new(settings: &GazeSettings, calibration: Option<Calibration>) -> Result<Self> {
        Self::for_units(settings, settings.units(), calibration)
    }

    /// For a file's gaze, which is on the task's clock whatever the live source is.
    pub fn for_file(
        settings: &GazeSettings,
        units: GazeUnits,
        calibration: Option<Calibration>,
    ) -> Result<Self> {
        Self::for_units(&GazeSettings { source: GazeSource::None, ..settings.clone() }, units, calibration)
    }

    fn for_units(
        settings: &GazeSettings,
        units: GazeUnits,
        calibration: Option<Calibration>,
    ) -> Result<Self> {
        if let Some(calibration) = &calibration {
            calibration.check(units)?;
        }
        let learns = units != GazeUnits::Degrees;
        let mut mapper = Self {
            settings: settings.clone(),
            units,
            calibration,
            alignment: Alignment::default(),
            targets: learns.then(|| Targets::new(settings)),
            failure: None,
            lost_s: f64::NEG_INFINITY,
            drift: Drift::new(settings.drift_warning_deg),
            news: Vec::new(),
        };
        if !mapper.is_calibrated() {
            mapper.complain("gaze is not calibrated");
        }
        Ok(mapper)
    }

    pub fn is_calibrated(&self) -> bool {
        self.degrees(GazeSample { time_s: 0.0, eyes: [Eye::Lost; 2] }).is_some()
    }

    /// `now_s` is when it arrived, on the host's clock.
    pub fn task(&mut self, event: &TaskEvent, now_s: f64) {
        self.alignment.task(event, now_s);
        self.drift.task(event);
        if self.targets.as_mut().is_some_and(|targets| targets.task(event)) {
            self.learn();
        }
        if matches!(event.kind, TaskEventKind::Presentation(_))
            && let Some(failure) = self.failure.take()
        {
            self.complain(&format!("the calibration failed: {failure}"));
        }
    }

    pub fn map(&mut self, mut sample: GazeSample, now_s: f64) -> Option<GazeSample> {
        if self.settings.has_own_clock() {
            sample.time_s = self.alignment.task_time(sample.time_s, now_s)?;
        }
        if self.units == GazeUnits::Volts {
            self.mark_blink(&mut sample);
        }
        if self.targets.as_mut().is_some_and(|targets| targets.gaze(sample)) {
            self.learn();
        }
        let sample = self.degrees(sample)?;
        self.news.extend(self.drift.gaze(sample).map(GazeNews::Notice));
        Some(sample)
    }

    /// Maps recorded gaze as it would have been mapped live.
    pub fn map_recorded<'a>(
        &mut self,
        events: impl IntoIterator<Item = &'a TaskEvent>,
        gaze: &dyn RecordedGaze,
        sink: &mut GazeSink,
    ) -> Result<()> {
        let mut mapped = Vec::new();
        interleave(events, gaze, |moment| match moment {
            Moment::Task(event) => {
                self.task(event, event.time_s);
                Ok(())
            }
            Moment::Gaze(samples) | Moment::Stray(samples) => {
                mapped.clear();
                mapped.extend(samples.iter().filter_map(|&sample| self.map(sample, sample.time_s)));
                sink(&mapped)
            }
        })
    }

    /// What has happened since the last call.
    pub fn drain(&mut self) -> std::vec::Drain<'_, GazeNews> {
        self.news.drain(..)
    }

    fn degrees(&self, sample: GazeSample) -> Option<GazeSample> {
        match (&self.calibration, self.units, &self.settings.screen) {
            (Some(calibration), ..) => Some(calibration.apply(sample)),
            (None, GazeUnits::Degrees, _) => Some(sample),
            (None, GazeUnits::Pixels, Some(screen)) => {
                Some(sample.map_positions(|pixels| screen.degrees(pixels)))
            }
            _ => None,
        }
    }

    fn mark_blink(&mut self, sample: &mut GazeSample) {
        let floor_volts = (self.settings.analog_lost_volts + LOST_MARGIN_VOLTS) as f32;
        if matches!(sample.eyes[0], Eye::At([x, y]) if x < floor_volts && y < floor_volts) {
            self.lost_s = sample.time_s;
        }
        if (0.0..STEP_S).contains(&(sample.time_s - self.lost_s)) {
            sample.eyes[0] = Eye::Lost;
        }
    }

    fn learn(&mut self) {
        let Some(targets) = &self.targets else { return };
        match Calibration::fit(&self.settings, self.units, &targets.fixations) {
            Ok(calibration) => {
                let count = calibration.eyes.iter().flatten().map(|eye| eye.targets.len()).max().unwrap_or(0);
                let message = format!(
                    "calibrated on {count} targets; the largest error is {:.2}°",
                    calibration.worst_error_deg()
                );
                self.news.push(GazeNews::Calibration(calibration.clone()));
                self.news.push(GazeNews::Notice(Notice::info(KEY, message)));
                self.calibration = Some(calibration);
                self.failure = None;
            }
            Err(error) => {
                if !self.is_calibrated() {
                    self.complain(&format!("gaze is not calibrated yet: {error:#}"));
                }
                self.failure = Some(format!("{error:#}"));
            }
        }
    }

    fn complain(&mut self, what: &str) {
        let (level, outcome) = if self.is_calibrated() {
            (Level::Warning, "The previous calibration stays in force.")
        } else {
            (
                Level::Alarm,
                "Every trial counts as broken until the task has shown targets or gaze.calibration is set.",
            )
        };
        self.news.push(GazeNews::Notice(Notice::new(level, KEY, format!("{what}. {outcome}"))));
    }
}

/// Changes the units of the eyes that are seen.
pub trait MapPositions {
    fn map_positions(self, map: impl Fn([f32; 2]) -> [f32; 2]) -> Self;
}

impl MapPositions for GazeSample {
    fn map_positions(self, map: impl Fn([f32; 2]) -> [f32; 2]) -> Self {
        let eyes =
            self.eyes.map(|eye| if let Eye::At(position) = eye { Eye::At(map(position)) } else { eye });
        Self { eyes, ..self }
    }
}

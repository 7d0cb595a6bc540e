//! Where the eye is, where it went when fixation broke, and how it drifts.

use super::{push_bounded, round};
use crate::fixation::{Break, Calibration, GazeByCondition, GazeSettings};
use crate::store::Session;
use crate::trials::{Input, Presentation};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use spikeloop_devices::events::{Eye, GazeSample, TaskEventKind};
use spikeloop_devices::notice::Notice;
use std::collections::VecDeque;

const TRAIL_STEP_S: f64 = 0.01;
const TRAIL_POINTS: usize = 100;
const ABORTS: usize = 20;
/// The day's presentations are averaged in at most so many runs, of at least so many each.
const DRIFT_POINTS: usize = 150;
const DRIFT_RUN: usize = 24;

#[derive(Serialize)]
struct Abort {
    #[serde(flatten)]
    broken: Break,
    unix_s: f64,
    /// Where the eye was, if it was seen.
    at_deg: Option<[f64; 2]>,
}

pub struct EyeState {
    pub by_condition: GazeByCondition,
    pub calibration: Option<Calibration>,
    trail: VecDeque<GazeSample>,
    centre_deg: [f64; 2],
    is_armed: bool,
    aborts: VecDeque<Abort>,
    has_warned: bool,
}

impl EyeState {
    pub fn new(settings: &GazeSettings) -> Self {
        Self {
            by_condition: GazeByCondition::new(settings),
            calibration: None,
            trail: VecDeque::new(),
            centre_deg: [0.0; 2],
            is_armed: false,
            aborts: VecDeque::new(),
            has_warned: false,
        }
    }

    /// Takes a session's gaze, after its records.
    pub fn load(&mut self, session: &Session, settings: &GazeSettings) -> Result<()> {
        let mut by_condition = GazeByCondition::new(settings);
        crate::recorded_gaze::feed(session, &mut by_condition, |samples| self.place_aborts(samples))?;
        (self.by_condition, self.is_armed) = (by_condition, false);
        Ok(())
    }

    pub fn hear(&mut self, unix_s: f64, input: &Input) {
        match input {
            Input::Task(event) => match event.kind {
                TaskEventKind::Arm { centre_deg, .. } => {
                    (self.centre_deg, self.is_armed) = (centre_deg, true)
                }
                TaskEventKind::Disarm | TaskEventKind::TrialEnd { .. } => self.is_armed = false,
                _ => {}
            },
            Input::Break(broken) => {
                self.is_armed = false;
                push_bounded(&mut self.aborts, Abort { broken: *broken, unix_s, at_deg: None }, ABORTS);
            }
            Input::CloseBlock => {}
        }
    }

    pub fn gaze(&mut self, samples: &[GazeSample]) {
        self.place_aborts(samples);
        for sample in samples {
            if self.trail.back().is_none_or(|last| (sample.time_s - last.time_s).abs() >= TRAIL_STEP_S) {
                push_bounded(&mut self.trail, *sample, TRAIL_POINTS);
            }
        }
    }

    /// A break is announced before the sample that decided it.
    fn place_aborts(&mut self, samples: &[GazeSample]) {
        let Some((first, last)) = samples.first().zip(samples.last()) else { return };
        for abort in &mut self.aborts {
            let decided_s = abort.broken.decided_s;
            if (first.time_s..=last.time_s).contains(&decided_s) {
                let sample = samples.iter().find(|sample| sample.time_s >= decided_s);
                abort.at_deg = sample.and_then(|sample| sample.eyes.into_iter().find_map(position));
            }
        }
    }

    /// A notice, if the conditions have begun or ceased to differ in gaze.
    pub fn news<'a>(&mut self, presentations: impl Iterator<Item = &'a Presentation>) -> Option<Notice> {
        let summary = self.by_condition.summary(presentations);
        let warns = summary.warning.is_some();
        (std::mem::replace(&mut self.has_warned, warns) != warns).then(|| summary.notice())
    }

    pub fn show_gaze(&self) -> Value {
        let trails = [0, 1].map(|eye| self.trail.iter().map(move |sample| sample.eyes[eye]));
        let tracked = trails.into_iter().filter(|trail| trail.clone().any(|eye| eye != Eye::Untracked));
        let trails: Vec<Vec<_>> = tracked.map(|trail| trail.map(position).collect()).collect();
        json!({ "trails_deg": trails, "centre_deg": self.centre_deg, "armed": self.is_armed })
    }

    pub fn show_aborts(&self) -> Value {
        json!(self.aborts)
    }

    pub fn show_fixation(&self, presentations: &[&Presentation]) -> Value {
        let runs = presentations.chunks(presentations.len().div_ceil(DRIFT_POINTS).max(DRIFT_RUN));
        let drift = runs.filter_map(|run| {
            let conditions = self.by_condition.summary(run.iter().copied()).conditions;
            let trials: usize = conditions.iter().map(|gaze| gaze.trials).sum();
            let sum = |axis: usize| {
                conditions.iter().map(|gaze| gaze.mean_deg[axis] * gaze.trials as f64).sum::<f64>()
            };
            (trials > 0).then(|| {
                [f64::from(run[0].id + 1), round(sum(0) / trials as f64, 3), round(sum(1) / trials as f64, 3)]
            })
        });
        let eyes = self.calibration.iter().flat_map(|calibration| calibration.eyes.iter().flatten());
        json!({
            "drift": drift.collect::<Vec<_>>(),
            "summary": self.by_condition.summary(presentations.iter().copied()),
            "targets": eyes.flat_map(|eye| &eye.targets).collect::<Vec<_>>(),
        })
    }
}

fn position(eye: Eye) -> Option<[f64; 2]> {
    let Eye::At(position) = eye else { return None };
    position.iter().all(|deg| deg.is_finite()).then(|| position.map(|deg| round(deg, 2)))
}

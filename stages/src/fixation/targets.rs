//! Finds where the eye rested on each calibration target.

use super::recorded::{Moment, RecordedGaze, interleave};
use super::windows::{Windows, distance, median_point};
use super::{GazeSettings, TargetFixation};
use anyhow::Result;
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};

/// The time that the eye takes to get to a new target.
const REACTION_S: f64 = 0.2;
/// The share of a hold in which the eye must be seen, and be steady.
const STEADY_SHARE: f64 = 0.8;
const MIN_SAMPLES: usize = 5;
const MAX_FIXATIONS: usize = 1024;

/// Collects the fixations of the latest calibration: the targets since images were last shown.
#[derive(Debug)]
pub struct Targets {
    hold_s: f64,
    /// Tagged with the target and the number of its calibration.
    windows: Windows<([f64; 2], u64)>,
    shown: Option<(f64, [f64; 2])>,
    images_shown: u64,
    collecting: u64,
    pub fixations: Vec<TargetFixation>,
}

impl Targets {
    pub fn new(settings: &GazeSettings) -> Self {
        Self {
            hold_s: settings.target_hold_ms / 1e3,
            windows: Windows::new(),
            shown: None,
            images_shown: 0,
            collecting: 0,
            fixations: Vec::new(),
        }
    }

    /// Returns whether there is a new fixation.
    pub fn task(&mut self, event: &TaskEvent) -> bool {
        match event.kind {
            TaskEventKind::Target { position_deg } => {
                if let Some((shown_s, target_deg)) = self.shown
                    && event.time_s - shown_s >= 0.95 * self.hold_s
                {
                    let reached_s = shown_s + REACTION_S.min(self.hold_s / 2.0);
                    let start_s = reached_s.max(event.time_s - self.hold_s);
                    self.windows.request(start_s, event.time_s, (target_deg, self.images_shown));
                }
                self.shown = position_deg.map(|target_deg| (event.time_s, target_deg));
            }
            TaskEventKind::Presentation(_) => {
                self.shown = None;
                self.images_shown += 1;
            }
            TaskEventKind::ClockRestart => {
                self.windows.cut_short();
                let found = self.collect();
                self.windows.clear();
                self.shown = None;
                return found;
            }
            _ => {}
        }
        self.collect()
    }

    /// Takes the tracker's units on the task's clock. Returns whether there is a new fixation.
    pub fn gaze(&mut self, sample: GazeSample) -> bool {
        self.windows.push(sample);
        self.collect()
    }

    fn collect(&mut self) -> bool {
        let mut found = false;
        while let Some(((target_deg, calibration), samples)) = self.windows.ready() {
            if std::mem::replace(&mut self.collecting, calibration) != calibration {
                self.fixations.clear();
            }
            let rests = [0, 1].map(|eye| rest(samples.clone().map(|sample| sample.eyes[eye])));
            for (eye, rest) in rests.into_iter().enumerate() {
                let Some((raw, spread)) = rest else { continue };
                if self.fixations.len() == MAX_FIXATIONS {
                    self.fixations.remove(0);
                }
                self.fixations.push(TargetFixation { eye, target_deg, raw, spread });
                found = true;
            }
        }
        found
    }
}

/// Where the eye was, and how far from there along each axis it mostly stayed.
fn rest(eyes: impl Iterator<Item = Eye> + Clone) -> Option<([f64; 2], [f64; 2])> {
    let seen = eyes.clone().filter_map(|eye| match eye {
        Eye::At([x, y]) if x.is_finite() && y.is_finite() => Some([x.into(), y.into()]),
        _ => None,
    });
    let mut points: Vec<[f64; 2]> = seen.collect();
    if points.len() < MIN_SAMPLES || (points.len() as f64) < STEADY_SHARE * eyes.count() as f64 {
        return None;
    }
    let centre = median_point(points.iter().copied());
    points.sort_by(|&a, &b| distance(a, centre).total_cmp(&distance(b, centre)));
    let edge = points[(points.len() as f64 * STEADY_SHARE) as usize];
    Some((centre, [edge[0] - centre[0], edge[1] - centre[1]]))
}

/// The fixations of each calibration in a recording, in order. Gaze is in the tracker's units, on
/// the task's clock.
pub fn target_fixations(
    settings: &GazeSettings,
    events: &[TaskEvent],
    gaze: &dyn RecordedGaze,
) -> Result<Vec<Vec<TargetFixation>>> {
    let mut targets = Targets::new(settings);
    let mut calibrations = std::collections::BTreeMap::new();
    let mut keep = |found: bool, targets: &Targets| {
        if found {
            calibrations.insert(targets.collecting, targets.fixations.clone());
        }
    };
    interleave(events, gaze, |moment| {
        match moment {
            Moment::Task(event) => keep(targets.task(event), &targets),
            Moment::Gaze(samples) => samples.iter().for_each(|&sample| keep(targets.gaze(sample), &targets)),
            Moment::Stray(_) => {}
        }
        Ok(())
    })?;
    Ok(calibrations.into_values().collect())
}

//! Warns when fixations no longer centre on the fixation point.

use super::windows::{PRESENTATION_S, Windows, distance, mean_gaze, median_point};
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};
use spikeloop_devices::notice::Notice;
use std::collections::VecDeque;

const KEY: &str = "gaze.drift";
const RECENT_TRIALS: usize = 15;

#[derive(Debug)]
pub struct Drift {
    limit_deg: f64,
    /// Tagged with the fixation point.
    windows: Windows<[f64; 2]>,
    /// The fixation point of a trial that has not yet shown a stimulus.
    centre_deg: Option<[f64; 2]>,
    offsets_deg: VecDeque<[f64; 2]>,
    warned: bool,
}

impl Drift {
    pub fn new(limit_deg: f64) -> Self {
        Self {
            limit_deg,
            windows: Windows::new(),
            centre_deg: None,
            offsets_deg: VecDeque::new(),
            warned: false,
        }
    }

    pub fn task(&mut self, event: &TaskEvent) {
        match event.kind {
            TaskEventKind::Arm { centre_deg, .. } => self.centre_deg = Some(centre_deg),
            // At a trial's first stimulus the eye has settled, and no adapter has moved it yet.
            TaskEventKind::Adapter { .. } | TaskEventKind::Presentation(_) => {
                if let Some(centre_deg) = self.centre_deg.take() {
                    self.windows.request(event.time_s, event.time_s + PRESENTATION_S, centre_deg);
                }
            }
            // Offsets from before a calibration say nothing about the new one.
            TaskEventKind::Target { .. } => self.offsets_deg.clear(),
            TaskEventKind::ClockRestart => self.windows.clear(),
            _ => {}
        }
    }

    pub fn gaze(&mut self, sample: GazeSample) -> Option<Notice> {
        self.windows.push(sample);
        let (centre_deg, samples) = self.windows.ready()?;
        let [x, y] = mean_gaze(samples)?;
        self.offsets_deg.push_back([x - centre_deg[0], y - centre_deg[1]]);
        if self.offsets_deg.len() < RECENT_TRIALS {
            return None;
        }
        let [x, y] = median_point(self.offsets_deg.iter().copied());
        self.offsets_deg.pop_front();
        // The lower bar for ending the warning keeps it from flickering.
        let drifted = distance([x, y], [0.0; 2]) > self.limit_deg * if self.warned { 0.7 } else { 1.0 };
        (std::mem::replace(&mut self.warned, drifted) != drifted).then(|| {
            if drifted {
                let message = format!(
                    "the last {RECENT_TRIALS} fixations were off the fixation point by ({x:+.2}°, {y:+.2}°); \
                     repeat the calibration"
                );
                Notice::warning(KEY, message)
            } else {
                Notice::info(KEY, "fixations centre on the fixation point again")
            }
        })
    }
}

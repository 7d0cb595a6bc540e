//! Fixation from the tracker's analog outputs, which come with the voltage and so only mark validity.

use crate::fixation::{Break, GazeMapper, Guard};
use crate::recorded_gaze::analog_sample;
use crate::trials::Trials;
use spikeloop_devices::events::{GazeSample, TaskEvent};
use std::collections::VecDeque;

/// Ten minutes of samples: they wait here until the clocks are locked, calibration included.
const MAX_WAITING: usize = 600_000;

pub struct AnalogGaze {
    pub mapper: GazeMapper,
    guard: Guard,
    events: VecDeque<TaskEvent>,
    volts: VecDeque<(u16, i64, [f32; 2])>,
}

impl AnalogGaze {
    pub fn new(mapper: GazeMapper, guard: Guard) -> Self {
        Self { mapper, guard, events: VecDeque::new(), volts: VecDeque::new() }
    }

    pub fn task(&mut self, event: &TaskEvent) {
        if self.events.len() == MAX_WAITING {
            self.events.pop_front();
        }
        self.events.push_back(event.clone());
    }

    /// Judges all that can be put on the task's clock by now.
    pub fn volts(
        &mut self,
        recording: u16,
        volts: &[(i64, [f32; 2])],
        trials: &Trials,
    ) -> (Vec<GazeSample>, Vec<Break>) {
        self.volts.extend(volts.iter().map(|&(sample, volts)| (recording, sample, volts)));
        let (mut gaze, mut breaks) = (Vec::new(), Vec::new());
        while let Some(&(from, sample, volts)) = self.volts.front() {
            if let Some(time_s) = trials.task_time(from, sample) {
                // Events from before a clock restart are all due once the newest is behind them.
                let newest_s = self.events.back().map_or(time_s, |event| event.time_s);
                while let Some(event) =
                    self.events.pop_front_if(|event| event.time_s <= time_s || event.time_s > newest_s + 1.0)
                {
                    self.mapper.task(&event, event.time_s);
                    breaks.extend(self.guard.task(&event));
                }
                let mapped = self.mapper.map(analog_sample(time_s, volts), time_s);
                breaks.extend(match &mapped {
                    Some(sample) => self.guard.gaze(sample),
                    None => self.guard.complete(time_s),
                });
                gaze.extend(mapped);
            } else if from == recording && self.volts.len() <= MAX_WAITING {
                break;
            }
            self.volts.pop_front();
        }
        (gaze, breaks)
    }
}

//! Sorting what is heard into eras: runs of the task's clock with one origin.

use crate::trials::evidence::{Heard, Input};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use std::collections::VecDeque;

/// An event this far behind the latest is either very late or the first after a restart.
const STRAY_S: f64 = 3.0;
/// This many such events in a row mean a restart; at the end of the data, the smaller number does.
const RESTART_EVENTS: usize = 16;
const LAST_RESTART_EVENTS: usize = 4;
const MOST_HELD: usize = 1_024;
/// A duplicate is recognised among this many of the latest events.
const REMEMBERED: usize = 256;

pub(in crate::trials) fn is_usable(time_s: f64) -> bool {
    time_s.abs() < 1e12
}

#[derive(Debug, Default)]
pub(in crate::trials) struct Intake {
    era: usize,
    latest_s: Option<f64>,
    /// The era's highest trial number, and when that trial started.
    highest_trial: Option<(i64, f64)>,
    /// Everything since the first stray event, until later ones show what it meant.
    held: Vec<Heard>,
    strays: usize,
    recent: VecDeque<TaskEvent>,
    pub duplicates: u32,
    /// With their eras, in order of arrival.
    pub ready: VecDeque<(usize, Heard)>,
}

impl Intake {
    pub fn hear(&mut self, heard: Heard) {
        if matches!(heard.input, Input::Task(TaskEvent { kind: TaskEventKind::ClockRestart, .. })) {
            self.flush();
            self.recent.clear();
            return self.restart();
        }
        let mut proves_restart = false;
        if let Some(event) = paced(&heard) {
            // Events of one time are reconsidered together, which a clock that stands still would make endless.
            let is_stuck = self.recent.len() == REMEMBERED
                && self.recent.iter().all(|other| other.time_s == event.time_s);
            if is_stuck || self.recent.contains(event) {
                self.duplicates += u32::from(matches!(event.kind, TaskEventKind::Presentation(_)));
                return;
            }
            if self.recent.len() == REMEMBERED {
                self.recent.pop_front();
            }
            self.recent.push_back(event.clone());
            let is_stray = self.latest_s.is_some_and(|latest_s| event.time_s < latest_s - STRAY_S);
            self.strays = if is_stray { self.strays + 1 } else { 0 };
            proves_restart = self.starts_later_trial_earlier(event);
        }
        self.held.push(heard);
        if proves_restart || self.strays >= RESTART_EVENTS {
            self.restart();
        }
        if self.strays == 0 || self.held.len() >= MOST_HELD {
            self.release();
        }
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Decides on what is held without waiting for more.
    pub fn flush(&mut self) {
        if self.strays >= LAST_RESTART_EVENTS {
            self.restart();
        }
        self.release();
    }

    /// Lateness cannot explain that.
    fn starts_later_trial_earlier(&self, event: &TaskEvent) -> bool {
        let TaskEventKind::TrialStart { trial } = event.kind else { return false };
        self.strays > 0
            && self.highest_trial.is_some_and(|(highest, start_s)| trial > highest && event.time_s < start_s)
    }

    fn restart(&mut self) {
        self.highest_trial = None;
        self.era += usize::from(self.latest_s.take().is_some());
        self.strays = 0;
    }

    fn release(&mut self) {
        self.strays = 0;
        for heard in self.held.drain(..) {
            if let Some(event) = paced(&heard) {
                self.latest_s =
                    Some(self.latest_s.map_or(event.time_s, |latest_s| latest_s.max(event.time_s)));
                if let TaskEventKind::TrialStart { trial } = event.kind
                    && self.highest_trial.is_none_or(|(highest, _)| trial > highest)
                {
                    self.highest_trial = Some((trial, event.time_s));
                }
            }
            self.ready.push_back((self.era, heard));
        }
    }
}

/// The events that the task sends as they happen, so that their times follow its clock.
fn paced(heard: &Heard) -> Option<&TaskEvent> {
    use TaskEventKind::{Adapter, Presentation, TrialStart};
    match &heard.input {
        Input::Task(event @ TaskEvent { kind: Presentation(_) | Adapter { .. } | TrialStart { .. }, .. }) => {
            is_usable(event.time_s).then_some(event)
        }
        _ => None,
    }
}

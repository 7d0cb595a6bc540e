//! Puts the tracker's times on the task's clock while both run.

use super::CLOCK_JUMP_S;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

/// More than two quartz clocks drift apart.
const MAX_DRIFT: f64 = 2e-4;
/// How far ahead MWorks may date an event that it takes from a frame yet to be shown.
const MAX_DISPLAY_LEAD_S: f64 = 0.05;
/// A delay that lasts this long is a clock that was set.
const JUMP_LASTS_S: f64 = 2.0;

/// The offset between two clocks, from readings that are each late by some unknown delay: the
/// least reading is the best, and it is allowed to rise as fast as clocks drift.
#[derive(Clone, Copy, Debug)]
struct Offset {
    least_s: f64,
    read_s: f64,
    confirmed_s: f64,
}

fn update(offset: &mut Option<Offset>, reading_s: f64, now_s: f64) {
    if !reading_s.is_finite() {
        return;
    }
    let fresh = Offset { least_s: reading_s, read_s: now_s, confirmed_s: now_s };
    let old = offset.unwrap_or(fresh);
    let least_s = reading_s.min(old.least_s + MAX_DRIFT * (now_s - old.read_s));
    *offset = Some(if reading_s - least_s < CLOCK_JUMP_S {
        Offset { least_s, ..fresh }
    } else if now_s - old.confirmed_s > JUMP_LASTS_S {
        fresh
    } else {
        old
    });
}

#[derive(Debug, Default)]
pub struct Alignment {
    task_minus_tracker: Option<Offset>,
    host_minus_task: Option<Offset>,
    /// From verdicts alone, which never carry a display's predicted time.
    host_minus_verdict: Option<Offset>,
    host_minus_tracker: Option<Offset>,
}

impl Alignment {
    pub fn task(&mut self, event: &TaskEvent, now_s: f64) {
        use TaskEventKind as Kind;
        match event.kind {
            Kind::ClockRestart => {
                *self = Self { host_minus_tracker: self.host_minus_tracker, ..Self::default() }
            }
            Kind::Verdict { .. } if self.host_minus_task.is_some() => {
                update(&mut self.host_minus_verdict, now_s - event.time_s, now_s)
            }
            Kind::TrackerTime { tracker_s } => {
                update(&mut self.task_minus_tracker, event.time_s - tracker_s, now_s);
            }
            Kind::TrialStart { .. } | Kind::TrialEnd { .. } | Kind::Arm { .. } | Kind::Target { .. } => {
                update(&mut self.host_minus_task, now_s - event.time_s, now_s);
            }
            // Images are announced ahead of their time, so they serve only as a start.
            _ if self.host_minus_task.is_none() => {
                update(&mut self.host_minus_task, now_s - event.time_s, now_s)
            }
            _ => {}
        }
    }

    /// `None` until the task has been heard from.
    pub fn task_time(&mut self, tracker_s: f64, now_s: f64) -> Option<f64> {
        update(&mut self.host_minus_tracker, now_s - tracker_s, now_s);
        let by_arrival = || {
            let any_s = self.host_minus_task?.least_s;
            let verdict_s = self.host_minus_verdict.map(|offset| offset.least_s);
            let unled_s =
                verdict_s.filter(|verdict_s| (0.0..MAX_DISPLAY_LEAD_S).contains(&(verdict_s - any_s)));
            Some(self.host_minus_tracker?.least_s - unled_s.unwrap_or(any_s))
        };
        let stated = self.task_minus_tracker.map(|offset| offset.least_s);
        // What the task said is out of date once the tracker has restarted.
        let offset_s = match (stated, by_arrival()) {
            (Some(stated_s), Some(arrival_s)) if (stated_s - arrival_s).abs() > CLOCK_JUMP_S => arrival_s,
            (stated, arrival) => stated.or(arrival)?,
        };
        Some(tracker_s + offset_s)
    }
}

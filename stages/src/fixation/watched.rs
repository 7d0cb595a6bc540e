//! Which trials of another record of the day a session's guard has watched.

use super::runs::{self, Run};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

/// A guard may be armed this long after a trial's only image is announced. Two trials lie further apart.
const MARGIN_S: f64 = 0.05;

/// Arms each trial of `new` from when the guard of `old` was armed in it, if it was. Elsewhere the
/// lack of a break vouches for nothing.
pub fn arm_as_watched<'a>(old: impl IntoIterator<Item = &'a TaskEvent>, new: &[TaskEvent]) -> Vec<TaskEvent> {
    use TaskEventKind::{Arm, Disarm, Presentation, TrialStart};
    let (old, runs) = (runs::split(old), runs::split(new));
    let mut guarded_s = vec![Vec::new(); runs.len()];
    for (own, run) in old.iter().enumerate() {
        let likenesses = runs::likenesses(&old, own, &runs);
        let best = likenesses.iter().max();
        let twins = guarded_s.iter_mut().zip(&likenesses).filter(|&(_, likeness)| Some(likeness) == best);
        twins.for_each(|(times_s, _)| times_s.extend(guarded_moments(run)));
    }
    guarded_s.iter_mut().for_each(|times_s| times_s.sort_by(f64::total_cmp));

    let (mut armed, mut index) = (Vec::with_capacity(new.len()), 0);
    for events in new.chunk_by(|_, next| !matches!(next.kind, TrialStart { .. })) {
        let (start, times_s) = (&events[0], &guarded_s[runs::run_of(&runs, index)]);
        index += events.len();
        let shown = events.iter().filter(|event| matches!(event.kind, Presentation(_) | Arm { .. }));
        let last_s = shown.fold(start.time_s, |last_s, event| last_s.max(event.time_s));
        let next = times_s.partition_point(|&time_s| time_s < start.time_s - MARGIN_S);
        let watched_s = times_s.get(next).filter(|&&time_s| time_s <= last_s + MARGIN_S);
        let from_s = watched_s.map_or(f64::INFINITY, |time_s| time_s.max(start.time_s));
        let is_repeated = |event: &TaskEvent| matches!(event.kind, Arm { .. }) && event.time_s == from_s;
        let before =
            1 + events[1..].iter().take_while(|event| event.time_s < from_s || is_repeated(event)).count();
        armed.extend(
            events[..before].iter().filter(|event| !matches!(event.kind, Arm { .. } | Disarm)).cloned(),
        );
        if let (Some(_), &TrialStart { trial }) = (watched_s, &start.kind) {
            armed.push(TaskEvent {
                time_s: from_s,
                kind: Arm { trial, centre_deg: [0.0; 2], acquired: true },
            });
        }
        armed.extend_from_slice(&events[before..]);
    }
    armed
}

/// When the guard was armed, and when an image appeared while it was.
fn guarded_moments(run: &Run) -> impl Iterator<Item = f64> {
    use TaskEventKind::{Arm, ClockRestart, Disarm, Presentation, TrialEnd, TrialStart};
    let mut armed_in = None;
    run.events.iter().filter_map(move |event| {
        match event.kind {
            Arm { trial, .. } => armed_in = Some(trial),
            TrialStart { trial } if armed_in != Some(trial) => armed_in = None,
            Disarm | TrialEnd { .. } | ClockRestart => armed_in = None,
            _ => {}
        }
        (armed_in.is_some() && matches!(event.kind, Arm { .. } | Presentation(_))).then_some(event.time_s)
    })
}

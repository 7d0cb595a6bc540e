//! Recorded task events and gaze, put back in the order in which they happened.

use super::{Break, CLOCK_JUMP_S, FixationSettings, Guard};
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};

/// The breaks that the live [`Guard`] finds in the same data. Both lists are in order of arrival.
pub fn judge(settings: &FixationSettings, events: &[TaskEvent], gaze: &[GazeSample]) -> Vec<Break> {
    let mut guard = Guard::new(settings);
    let mut breaks = Vec::new();
    interleave(events, gaze, |item| match item {
        Item::Gaze(sample) => breaks.extend(guard.gaze(sample)),
        Item::Task(event) => {
            breaks.extend(guard.task(event));
            breaks.extend(std::iter::from_fn(|| guard.complete(event.time_s)));
        }
    });
    breaks
}

pub enum Item<'a> {
    Task(&'a TaskEvent),
    Gaze(&'a GazeSample),
}

/// Visits everything in time order, one run of the task's clock after another.
pub fn interleave(events: &[TaskEvent], gaze: &[GazeSample], mut visit: impl FnMut(Item)) {
    let epochs = epochs(events);
    let runs = if epochs.len() > 1 { runs(gaze) } else { vec![gaze] };
    let mut next_run = 0;
    for (index, epoch) in epochs.iter().enumerate() {
        let chosen = if runs.len() == epochs.len() { Some(index) } else { best_run(epoch, &runs, next_run) };
        next_run = chosen.map_or(next_run, |run| run + 1);
        let mut samples = chosen.map_or(&[][..], |run| runs[run]);
        for event in epoch {
            // Looking two ahead keeps one sample with a wild time from holding back the rest.
            while samples.iter().take(2).any(|sample| sample.time_s < event.time_s) {
                visit(Item::Gaze(&samples[0]));
                samples = &samples[1..];
            }
            visit(Item::Task(event));
        }
        samples.iter().for_each(|sample| visit(Item::Gaze(sample)));
        visit(Item::Task(&TaskEvent { time_s: f64::NEG_INFINITY, kind: TaskEventKind::ClockRestart }));
    }
}

/// Splits the events where the clock went back, and sorts each part. A restart after which time
/// goes on, as when a cable was pulled, stays within its part.
fn epochs(events: &[TaskEvent]) -> Vec<Vec<&TaskEvent>> {
    let mut epochs = Vec::new();
    let mut epoch: Vec<&TaskEvent> = Vec::new();
    let mut latest_s = f64::NEG_INFINITY;
    let mut restart = None;
    for event in events.iter().filter(|event| event.time_s.is_finite()) {
        if event.kind == TaskEventKind::ClockRestart {
            restart = Some(event);
            continue;
        }
        let new_trial = matches!(event.kind, TaskEventKind::TrialStart { .. });
        if (restart.is_some() || new_trial) && event.time_s < latest_s - CLOCK_JUMP_S {
            epochs.push(std::mem::take(&mut epoch));
            latest_s = event.time_s;
        } else {
            epoch.extend(restart.filter(|restart| (latest_s..=event.time_s).contains(&restart.time_s)));
        }
        restart = None;
        latest_s = latest_s.max(event.time_s);
        epoch.push(event);
    }
    epochs.push(epoch);
    epochs.iter_mut().for_each(|epoch| epoch.sort_by(|a, b| a.time_s.total_cmp(&b.time_s)));
    epochs
}

/// Splits gaze where its clock went back and stayed there.
fn runs(gaze: &[GazeSample]) -> Vec<&[GazeSample]> {
    let went_back = |four: &[GazeSample]| {
        four[2].time_s.max(four[3].time_s) < four[0].time_s.min(four[1].time_s) - CLOCK_JUMP_S
    };
    let jumps = gaze.windows(4).enumerate().filter(|(_, four)| went_back(four)).map(|(index, _)| index + 2);
    let bounds: Vec<usize> = [0].into_iter().chain(jumps).chain([gaze.len()]).collect();
    bounds.windows(2).map(|pair| &gaze[pair[0]..pair[1]]).collect()
}

/// Of the runs from `first` on, the one whose span is most like the epoch's.
fn best_run(epoch: &[&TaskEvent], runs: &[&[GazeSample]], first: usize) -> Option<usize> {
    let (start_s, end_s) = (epoch.first()?.time_s, epoch.last()?.time_s);
    let likeness = |run: &[GazeSample]| {
        let (from_s, to_s) = (run.first()?.time_s, run.last()?.time_s);
        Some((end_s.min(to_s) - start_s.max(from_s)) / (end_s.max(to_s) - start_s.min(from_s)))
    };
    (first..runs.len())
        .filter_map(|run| Some((run, likeness(runs[run]).filter(|&share| share > 0.5)?)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(run, _)| run)
}

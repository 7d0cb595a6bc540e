//! Runs of the task's clock. After a restart the same time means another moment, so events, gaze
//! and breaks are only ever compared within one run.

use super::{Break, CLOCK_JUMP_S, RecordedGaze};
use anyhow::Result;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use std::ops::Range;

/// No event of a trial is further than this from the one before, late ones included.
const LONGEST_TRIAL_S: f64 = 10.0;
/// Two records of one event may differ by their rounding.
const SAME_EVENT_S: f64 = 1e-3;
/// Gaze that goes back more often than this is split no further.
const MAX_GAZE_RUNS: usize = 100_000;

/// A break, and its place among the task's events in their order of arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedBreak {
    /// The index of the event that it follows.
    pub after: usize,
    pub broken: Break,
}

#[derive(Default)]
pub(super) struct Run<'a> {
    /// In time order.
    pub events: Vec<&'a TaskEvent>,
    /// In order of arrival: each event's index, and the latest time heard of by then.
    arrivals: Vec<(usize, f64)>,
}

impl Run<'_> {
    /// Where it would have arrived. `None` if that is long after the run's last trial.
    pub fn place(&self, broken: Break) -> Option<PlacedBreak> {
        let next = self.arrivals.partition_point(|&(_, latest_s)| latest_s <= broken.time_s);
        let &(after, _) = self.arrivals.get(next.saturating_sub(1))?;
        (broken.time_s - self.latest_s() <= LONGEST_TRIAL_S).then_some(PlacedBreak { after, broken })
    }

    fn latest_s(&self) -> f64 {
        self.arrivals.last().map_or(f64::NEG_INFINITY, |&(_, latest_s)| latest_s)
    }

    fn span_s(&self) -> Option<[f64; 2]> {
        Some([self.events.first()?.time_s, self.events.last()?.time_s])
    }

    fn events_shared_with(&self, other: &Self) -> usize {
        let is_shared = |event: &&&TaskEvent| {
            let next = other.events.partition_point(|other| other.time_s < event.time_s - SAME_EVENT_S);
            other.events.get(next).is_some_and(|other| other.time_s <= event.time_s + SAME_EVENT_S)
        };
        self.events.iter().filter(is_shared).count()
    }
}

/// Splits the events where the clock went back; there is always one run at least. A restart after
/// which time goes on, as when a cable was pulled, stays within its run.
pub(super) fn split<'a>(events: impl IntoIterator<Item = &'a TaskEvent>) -> Vec<Run<'a>> {
    let events = Vec::from_iter(events);
    let is_image = |event: &TaskEvent| matches!(event.kind, TaskEventKind::Presentation(_));
    let (mut runs, mut run, mut restart) = (Vec::new(), Run::default(), None);
    for (index, &event) in events.iter().enumerate().filter(|(_, event)| event.time_s.is_finite()) {
        if event.kind == TaskEventKind::ClockRestart {
            restart = Some(event);
            continue;
        }
        let latest_s = run.latest_s();
        let went_back = if restart.is_some() || matches!(event.kind, TaskEventKind::TrialStart { .. }) {
            event.time_s < latest_s - CLOCK_JUMP_S
        } else {
            // Without trials only the images show it, and one alone may be late.
            let is_far_back = |event: &TaskEvent| event.time_s < latest_s - LONGEST_TRIAL_S;
            let next_image = || events[index + 1..].iter().copied().find(|event| is_image(event));
            is_image(event) && is_far_back(event) && next_image().is_some_and(is_far_back)
        };
        if went_back {
            runs.push(std::mem::take(&mut run));
        } else {
            run.events.extend(restart.filter(|restart| (latest_s..=event.time_s).contains(&restart.time_s)));
        }
        restart = None;
        run.events.push(event);
        run.arrivals.push((index, run.latest_s().max(event.time_s)));
    }
    runs.push(run);
    runs.iter_mut().for_each(|run| run.events.sort_by(|a, b| a.time_s.total_cmp(&b.time_s)));
    runs
}

/// Which samples, counted from the first, belong to each run. The ranges that are not empty rise.
pub(super) fn shares_of_gaze(runs: &[Run], gaze: &dyn RecordedGaze) -> Result<Vec<Range<u64>>> {
    if let [_] = runs {
        return Ok(Vec::from_iter(std::iter::once(0..u64::MAX)));
    }
    let parts = split_gaze(gaze)?;
    if parts.len() == runs.len() {
        return Ok(parts.into_iter().map(|part| part.samples).collect());
    }
    let mut rest = &parts[..];
    let share = |run: &Run| {
        let [start_s, end_s] = run.span_s()?;
        let likeness = |&GazeRun { span_s: [from_s, to_s], .. }: &GazeRun| {
            (end_s.min(to_s) - start_s.max(from_s)) / (end_s.max(to_s) - start_s.min(from_s))
        };
        let alike = rest.iter().map(likeness).enumerate().filter(|&(_, likeness)| likeness > 0.5);
        let (best, _) = alike.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(rest.split_off(..=best)?[best].samples.clone())
    };
    Ok(runs.iter().map(share).map(Option::unwrap_or_default).collect())
}

struct GazeRun {
    samples: Range<u64>,
    span_s: [f64; 2],
}

/// Splits gaze where its clock went back and stayed there.
fn split_gaze(gaze: &dyn RecordedGaze) -> Result<Vec<GazeRun>> {
    let mut runs = Vec::new();
    let (mut start, mut start_s, mut count, mut last_s) = (0, f64::NAN, 0, [f64::NAN; 4]);
    gaze.for_each(&mut |samples| {
        for sample in samples {
            let [_, a, b, c] = last_s;
            last_s = [a, b, c, sample.time_s];
            count += 1;
            if count == 1 {
                start_s = sample.time_s;
            } else if count >= 4
                && c.max(sample.time_s) < a.min(b) - CLOCK_JUMP_S
                && runs.len() < MAX_GAZE_RUNS
            {
                runs.push(GazeRun { samples: start..count - 2, span_s: [start_s, b] });
                (start, start_s) = (count - 2, c);
            }
        }
        Ok(())
    })?;
    runs.extend((count > 0).then_some(GazeRun { samples: start..count, span_s: [start_s, last_s[3]] }));
    Ok(runs)
}

/// The run that holds the event with this index.
pub(super) fn run_of(runs: &[Run], index: usize) -> usize {
    runs[1..].partition_point(|run| run.arrivals.first().is_some_and(|first| first.0 <= index))
}

/// How like `old[own]` each new run is: by the events that they share, and then by its number.
pub(super) fn likenesses(old: &[Run], own: usize, new: &[Run]) -> Vec<(usize, bool)> {
    let likeness =
        |(number, run)| (old[own].events_shared_with(run), old.len() == new.len() && number == own);
    new.iter().enumerate().map(likeness).collect()
}

/// Moves `breaks` from their places among `old` events into `new`, another record of the same day.
///
/// Of the new runs that were under way at its time, a break goes to the one that shares most events
/// with its own, or else has the same number. If that leaves several, it rejects in all of them.
pub fn carry_over<'a>(
    breaks: &[PlacedBreak],
    old: impl IntoIterator<Item = &'a TaskEvent>,
    new: impl IntoIterator<Item = &'a TaskEvent>,
) -> Vec<PlacedBreak> {
    let (old, new) = (split(old), split(new));
    let mut carried = Vec::new();
    for breaks in breaks.chunk_by(|a, b| run_of(&old, a.after) == run_of(&old, b.after)) {
        let likenesses = likenesses(&old, run_of(&old, breaks[0].after), &new);
        for &PlacedBreak { broken, .. } in breaks {
            let places = new.iter().zip(&likenesses).filter_map(|(run, likeness)| {
                Some((run.place(broken).filter(|_| run.events[0].time_s <= broken.time_s)?, likeness))
            });
            let best = places.clone().map(|(_, likeness)| likeness).max();
            carried.extend(places.filter(|&(_, likeness)| Some(likeness) == best).map(|(place, _)| place));
        }
    }
    carried
}

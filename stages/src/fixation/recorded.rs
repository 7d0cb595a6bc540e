//! Recorded task events and gaze, put back in the order in which they happened.

use super::runs::{self, PlacedBreak, Run};
use super::{FixationSettings, Guard};
use anyhow::Result;
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};

/// Takes gaze a piece at a time.
pub type GazeSink<'a> = dyn FnMut(&[GazeSample]) -> Result<()> + 'a;

/// Gaze on the task's clock, of any length, that can be read again and again.
pub trait RecordedGaze {
    /// All of it, in order of arrival, in pieces of any size.
    fn for_each(&self, sink: &mut GazeSink) -> Result<()>;
}

pub enum Moment<'a> {
    Task(&'a TaskEvent),
    /// Samples with no event between them.
    Gaze(&'a [GazeSample]),
    /// Samples that fit no run of the events, and so say nothing of any trial.
    Stray(&'a [GazeSample]),
}

/// The breaks that the live [`Guard`] finds in the same data, each in its own run of the clock.
pub fn judge<'a>(
    settings: &FixationSettings,
    events: impl IntoIterator<Item = &'a TaskEvent>,
    gaze: &dyn RecordedGaze,
) -> Result<Vec<PlacedBreak>> {
    let mut guard = Guard::new(settings);
    let mut breaks = Vec::new();
    merge(&runs::split(events), gaze, &mut |run, moment| {
        let mut keep = |broken| breaks.extend(run.place(broken));
        match moment {
            Moment::Gaze(samples) => samples.iter().filter_map(|sample| guard.gaze(sample)).for_each(keep),
            Moment::Task(event) => {
                guard.task(event).into_iter().for_each(&mut keep);
                std::iter::from_fn(|| guard.complete(event.time_s)).for_each(keep);
            }
            Moment::Stray(_) => {}
        }
        Ok(())
    })?;
    Ok(breaks)
}

/// Visits everything in time order, one run of the task's clock after another, and ends each run
/// with a restart. `events` are in order of arrival.
pub fn interleave<'a>(
    events: impl IntoIterator<Item = &'a TaskEvent>,
    gaze: &dyn RecordedGaze,
    mut visit: impl FnMut(Moment) -> Result<()>,
) -> Result<()> {
    merge(&runs::split(events), gaze, &mut |_, moment| visit(moment))
}

type Visit<'a> = dyn FnMut(&Run, Moment) -> Result<()> + 'a;

fn merge(runs: &[Run], gaze: &dyn RecordedGaze, visit: &mut Visit) -> Result<()> {
    let mut ahead = runs.iter().map(Playing::new).zip(runs::shares_of_gaze(runs, gaze)?).peekable();
    let mut read = 0;
    gaze.for_each(&mut |mut samples| {
        while !samples.is_empty()
            && let Some((playing, share)) = ahead.peek_mut()
        {
            let [start, end] = [share.start, share.end]
                .map(|bound| bound.saturating_sub(read).min(samples.len() as u64) as usize);
            if start > 0 {
                visit(playing.run, Moment::Stray(&samples[..start]))?;
            }
            playing.gaze(&samples[start..end], visit)?;
            (samples, read) = (&samples[end..], read + end as u64);
            if let Some((playing, _)) = ahead.next_if(|(_, share)| share.end <= read) {
                playing.finish(visit)?;
            }
        }
        if samples.is_empty() { Ok(()) } else { visit(&Run::default(), Moment::Stray(samples)) }
    })?;
    ahead.try_for_each(|(playing, _)| playing.finish(visit))
}

/// A run as far as it has been visited.
struct Playing<'a> {
    run: &'a Run<'a>,
    events: &'a [&'a TaskEvent],
    waiting: Vec<GazeSample>,
}

impl<'a> Playing<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        Self { run, events: &run.events, waiting: Vec::new() }
    }

    fn gaze(&mut self, samples: &[GazeSample], visit: &mut Visit) -> Result<()> {
        self.waiting.extend_from_slice(samples);
        // The last sample's place depends on the one after it.
        self.release(self.waiting.len().saturating_sub(1), visit)
    }

    fn finish(mut self, visit: &mut Visit) -> Result<()> {
        self.release(self.waiting.len(), visit)?;
        let restart = TaskEvent { time_s: f64::NEG_INFINITY, kind: TaskEventKind::ClockRestart };
        let mut rest = self.events.iter().copied().chain([&restart]);
        rest.try_for_each(|event| visit(self.run, Moment::Task(event)))
    }

    /// Visits the first `count` samples that wait, and the events before them.
    fn release(&mut self, count: usize, visit: &mut Visit) -> Result<()> {
        let mut start = 0;
        while start < count {
            // Looking two ahead keeps one sample with a wild time from holding back the rest.
            let follows = |event: &TaskEvent, index: usize| {
                !self.waiting[index..].iter().take(2).any(|sample| sample.time_s < event.time_s)
            };
            let due = self.events.first().and_then(|&event| {
                (start..count).find(|&index| follows(event, index)).map(|index| (index, event))
            });
            let end = due.map_or(count, |(index, _)| index);
            if start < end {
                visit(self.run, Moment::Gaze(&self.waiting[start..end]))?;
            }
            if let Some((_, event)) = due {
                visit(self.run, Moment::Task(event))?;
                self.events = &self.events[1..];
            }
            start = end;
        }
        self.waiting.drain(..count);
        Ok(())
    }
}

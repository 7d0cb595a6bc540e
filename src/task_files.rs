//! Task events from saved files: tables and MWorks' `.mwk2`.

use crate::fixation::Break;
use crate::tables::read_events;
use crate::trials::{Heard, Input};
use anyhow::Result;
use spikeloop_devices::events::{GazeSample, Incoming, TaskEvent, TaskEventKind};
use spikeloop_devices::mworks::{self, MworksSettings, Wanted};
use spikeloop_devices::notice::Notice;
use std::path::{Path, PathBuf};

/// No event of a trial is further than this from the one before, late ones included.
const LONGEST_TRIAL_S: f64 = 10.0;

#[derive(Default)]
pub struct TaskFiles {
    pub events: Vec<TaskEvent>,
    pub gaze: Vec<GazeSample>,
    pub notices: Vec<Notice>,
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The files one after the other. Each may have its own clock.
pub fn read(paths: &[PathBuf], settings: &MworksSettings, with_gaze: bool) -> Result<TaskFiles> {
    let mut all = TaskFiles::default();
    for path in paths {
        if let Some(last) = all.events.last() {
            all.events.push(TaskEvent { time_s: last.time_s, kind: TaskEventKind::ClockRestart });
        }
        if !has_extension(path, "mwk2") {
            all.events.extend(read_events(path)?);
            continue;
        }
        let mut skipped = Vec::new();
        mworks::read_file(path, settings, Wanted { task: true, gaze: with_gaze }, &mut |incoming| {
            match incoming {
                Incoming::Task(event) => all.events.push(event),
                Incoming::Gaze(sample) => all.gaze.push(sample),
                Incoming::Notice(notice) => all.notices.push(notice),
                Incoming::Malformed(why) => skipped.push(why),
                Incoming::Raw(_) => {}
            }
        })?;
        if let Some(first) = skipped.first() {
            let message = format!(
                "{}: skipped {} unreadable events. The first: {first}",
                path.display(),
                skipped.len()
            );
            all.notices.push(Notice::warning("task.malformed", message));
        }
    }
    Ok(all)
}

/// As they would have arrived, each break within its own trial.
///
/// Where the task's clock has restarted, several trials may have run at a break's time. It then goes
/// to those with its trial number or, failing that, to all. One outside every run of the clock is
/// left out.
pub fn in_order(events: Vec<TaskEvent>, breaks: Vec<Break>) -> Vec<Heard> {
    let runs = runs_of_the_clock(&events);
    let mut placed: Vec<(usize, Break)> = Vec::new();
    for broken in breaks {
        let places = runs.iter().filter_map(|run| {
            let next = run.partition_point(|step| step.latest_s <= broken.time_s);
            let step = run.get(next.checked_sub(1)?)?;
            (next < run.len() || broken.time_s - step.latest_s <= LONGEST_TRIAL_S).then_some(step)
        });
        let is_named = places.clone().any(|step| step.trial == Some(broken.trial));
        let places = places.filter(|step| !is_named || step.trial == Some(broken.trial));
        placed.extend(places.map(|step| (step.index, broken)));
    }
    placed.sort_by_key(|&(index, _)| index);
    let mut placed = placed.into_iter().peekable();
    let mut inputs = Vec::new();
    for (index, event) in events.into_iter().enumerate() {
        inputs.push(Input::Task(event));
        inputs.extend(
            std::iter::from_fn(|| placed.next_if(|(at, _)| *at == index)).map(|(_, b)| Input::Break(b)),
        );
    }
    inputs.into_iter().map(|input| Heard { input, at: None }).collect()
}

/// The state after one event.
struct Step {
    index: usize,
    latest_s: f64,
    trial: Option<i64>,
}

fn runs_of_the_clock(events: &[TaskEvent]) -> Vec<Vec<Step>> {
    let (mut runs, mut run) = (Vec::new(), Vec::<Step>::new());
    for (index, event) in events.iter().enumerate() {
        let is_restart = event.kind == TaskEventKind::ClockRestart;
        if is_restart || run.last().is_some_and(|last| event.time_s < last.latest_s - LONGEST_TRIAL_S) {
            runs.push(std::mem::take(&mut run));
        }
        let trial = match event.kind {
            TaskEventKind::ClockRestart => continue,
            TaskEventKind::TrialStart { trial } | TaskEventKind::Arm { trial, .. } => Some(trial),
            _ => run.last().and_then(|last| last.trial),
        };
        run.push(Step {
            index,
            latest_s: run.last().map_or(event.time_s, |last| last.latest_s.max(event.time_s)),
            trial,
        });
    }
    runs.push(run);
    runs
}

//! Task events from saved files: tables and MWorks' `.mwk2`.

use crate::fixation::Break;
use crate::tables::read_events;
use crate::trials::{Heard, Input};
use anyhow::Result;
use spikeloop_devices::events::{GazeSample, Incoming, TaskEvent, TaskEventKind};
use spikeloop_devices::mworks::{self, MworksSettings, Wanted};
use spikeloop_devices::notice::Notice;
use std::path::{Path, PathBuf};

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

/// As they would have arrived: each break within its own trial.
pub fn in_order(events: Vec<TaskEvent>, breaks: Vec<Break>) -> Vec<Heard> {
    let mut heard = Vec::with_capacity(events.len() + breaks.len());
    let mut breaks = breaks.into_iter().peekable();
    let mut latest_s = f64::NEG_INFINITY;
    for event in events {
        // A break from before the latest event's time belongs to a clock that has yet to restart.
        let due = |broken: &Break| match event.kind {
            TaskEventKind::ClockRestart => broken.decided_s >= latest_s,
            _ => (latest_s..event.time_s).contains(&broken.decided_s),
        };
        heard.extend(std::iter::from_fn(|| breaks.next_if(due)).map(Input::Break));
        latest_s = if event.kind == TaskEventKind::ClockRestart {
            f64::NEG_INFINITY
        } else {
            latest_s.max(event.time_s)
        };
        heard.push(Input::Task(event));
    }
    heard.extend(breaks.map(Input::Break));
    heard.into_iter().map(|input| Heard { input, at: None }).collect()
}

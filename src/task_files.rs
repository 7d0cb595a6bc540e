//! Task events from saved files: tables and MWorks' `.mwk2`.

use crate::gaze_file::Spool;
use crate::tables::read_events;
use anyhow::Result;
use spikeloop_devices::events::{Incoming, TaskEvent, TaskEventKind};
use spikeloop_devices::mworks::{self, MworksSettings, Wanted};
use spikeloop_devices::notice::Notice;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct TaskFiles {
    pub events: Vec<TaskEvent>,
    pub notices: Vec<Notice>,
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The files one after the other. Each may have its own clock. MWorks' gaze is read only if there is
/// a place for it.
pub fn read(paths: &[PathBuf], settings: &MworksSettings, mut gaze: Option<&mut Spool>) -> Result<TaskFiles> {
    let mut all = TaskFiles::default();
    for path in paths {
        if let Some(last) = all.events.last() {
            all.events.push(TaskEvent { time_s: last.time_s, kind: TaskEventKind::ClockRestart });
        }
        if !has_extension(path, "mwk2") {
            let events = read_events(path)?;
            if all.events.is_empty() {
                all.events = events
            } else {
                all.events.extend(events)
            }
            continue;
        }
        let (mut skipped, mut first_skipped, mut kept) = (0_u64, None, Ok(()));
        let wanted = Wanted { task: true, gaze: gaze.is_some() };
        mworks::read_file(path, settings, wanted, &mut |incoming| match (incoming, &mut gaze) {
            (Incoming::Task(event), _) => all.events.push(event),
            (Incoming::Gaze(sample), Some(gaze)) if kept.is_ok() => kept = gaze.push(sample),
            (Incoming::Notice(notice), _) => all.notices.push(notice),
            (Incoming::Malformed(why), _) => {
                skipped += 1;
                first_skipped.get_or_insert(why);
            }
            (Incoming::Gaze(_) | Incoming::Raw(_), _) => {}
        })?;
        kept?;
        if let Some(first) = first_skipped {
            let message =
                format!("{}: skipped {skipped} unreadable events. The first: {first}", path.display());
            all.notices.push(Notice::warning("task.malformed", message));
        }
    }
    Ok(all)
}

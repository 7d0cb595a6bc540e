//! A session that was meant to check fixation, and never did.

use super::{Session, day_name};
use crate::fixation::GazeSource;
use anyhow::Result;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

impl Session {
    /// A warning if the rig file names a source of gaze, but neither the guard nor the task judged
    /// anything. `events` are those that replace the session's own.
    pub fn unjudged_fixation(&self, events: Option<&[TaskEvent]>) -> Result<Option<String>> {
        let is_verdict = |event: &TaskEvent| matches!(event.kind, TaskEventKind::Verdict { .. });
        let is_sound = self.config()?.gaze.source == GazeSource::None
            || (self.last_gaze_s()?.is_some() && self.has_heard("arm")?)
            || events
                .map_or_else(|| self.has_heard("verdict"), |events| Ok(events.iter().any(is_verdict)))?;
        Ok((!is_sound).then(|| {
            format!(
                "fixation was never checked in {}, so broken fixations count; name a .mwk2 that has verdicts \
                 with --events, or `replay` the day with its gaze",
                day_name(self.path())
            )
        }))
    }

    /// Types are named as in their JSON.
    fn has_heard(&self, event_type: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM records WHERE kind = 'heard' AND json ->> '$.body.input.task.type' = ? LIMIT 1";
        Ok(!self.rows(sql, [event_type], |_| Ok(()))?.is_empty())
    }
}

//! A session that was meant to check fixation, and never did.

use super::Session;
use crate::fixation::GazeSource;
use anyhow::Result;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

impl Session {
    /// A warning if the rig file names a source of gaze, but neither the guard nor the task judged
    /// anything. `events` are those that replace the session's own.
    pub fn unjudged_fixation(&self, name: &str, events: Option<&[TaskEvent]>) -> Result<Option<String>> {
        let is_verdict = |event: &TaskEvent| matches!(event.kind, TaskEventKind::Verdict { .. });
        let is_sound = self.config()?.gaze.source == GazeSource::None
            || (self.last_gaze_s()?.is_some() && self.has_heard("arm")?)
            || events
                .map_or_else(|| self.has_heard("verdict"), |events| Ok(events.iter().any(is_verdict)))?
            || self.has_heard("break")?;
        Ok((!is_sound).then(|| {
            format!(
                "fixation was never checked in {name}, so a broken one counts unless the task marked it invalid; \
                 name a .mwk2 that has verdicts with --events, or `replay` the day with its gaze"
            )
        }))
    }

    /// `what` is the type of a task's event as in its JSON, or `break`.
    fn has_heard(&self, what: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM records, json_each(records.json, '$.body.input') AS input \
                   WHERE kind = 'heard' AND ? = iif(input.key = 'task', input.value ->> 'type', input.key) LIMIT 1";
        Ok(!self.rows(sql, [what], |_| Ok(()))?.is_empty())
    }
}

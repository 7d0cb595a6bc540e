//! What a session holds, without reading its bulk.

use super::{FORMAT_VERSION, Session};
use crate::analysis::ShiftReport;
use crate::record::Action;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub session: String,
    pub format_version: i32,
    pub software: String,
    pub started: String,
    pub finished: bool,
    pub subject: Option<String>,
    pub recordings: Vec<RecordingSummary>,
    pub spikes: i64,
    /// By condition.
    pub presentations: BTreeMap<String, Tally>,
    /// By reason.
    pub rejections: BTreeMap<String, i64>,
    /// The first message of each alarm.
    pub alarms: Vec<String>,
    pub notes: Vec<String>,
    pub last_report: Option<ShiftReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RecordingSummary {
    pub origin: String,
    pub sample_rate_hz: f64,
    pub channels: usize,
    pub seconds: f64,
    pub spikes: i64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tally {
    pub announced: i64,
    pub valid: i64,
}

impl Session {
    pub fn summary(&self) -> Result<Summary> {
        let sql = "SELECT recording, sum(end - start), sum(spikes) FROM stretches GROUP BY recording";
        let totals = self.rows(sql, [], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?;
        let totals: BTreeMap<u16, (i64, i64)> = totals.into_iter().collect();
        let recordings = self.recordings()?.into_iter().map(|start| {
            let (samples, spikes) = totals.get(&start.recording).copied().unwrap_or_default();
            RecordingSummary {
                origin: start.info.origin,
                sample_rate_hz: start.info.sample_rate_hz,
                channels: start.info.channels.len(),
                seconds: samples as f64 / start.info.sample_rate_hz,
                spikes,
            }
        });
        let sql = "SELECT condition, count(*), sum(valid) FROM presentations GROUP BY condition";
        let tallies = self
            .rows(sql, [], |row| Ok((row.get(0)?, Tally { announced: row.get(1)?, valid: row.get(2)? })))?;
        let sql =
            "SELECT json ->> '$.rejection.kind', count(*) FROM presentations WHERE NOT valid GROUP BY 1";
        let rejections = self.rows(sql, [], |row| Ok(<(String, i64)>::try_from(row)?))?;
        let sql = "SELECT json ->> '$.body.message', min(id) FROM records
                   WHERE kind = 'notice' AND json ->> '$.body.level' = 'alarm' GROUP BY json ->> '$.body.key' ORDER BY 2";
        let notes = self.actions()?.into_iter();
        Ok(Summary {
            session: self.path().display().to_string(),
            format_version: FORMAT_VERSION,
            software: self.last_body("opened")?.unwrap_or_default(),
            started: jiff::Timestamp::from_second(self.started_unix_s()? as i64)?.to_string(),
            finished: self.is_finished()?,
            subject: self.config()?.subject,
            recordings: recordings.collect(),
            spikes: totals.values().map(|(_, spikes)| spikes).sum(),
            presentations: tallies.into_iter().collect(),
            rejections: rejections.into_iter().collect(),
            alarms: self.rows(sql, [], |row| Ok(row.get(0)?))?,
            notes: notes
                .filter_map(|timed| if let Action::Note { text } = timed.action { Some(text) } else { None })
                .collect(),
            last_report: self.last_body("shift")?,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.finished {
            "finished"
        } else {
            "still running, or interrupted (`run --resume` continues it)"
        };
        write!(f, "{}: session of {}, {state}", self.session, self.started)?;
        if let Some(subject) = &self.subject {
            write!(f, "\n  subject: {subject}")?;
        }
        for (index, RecordingSummary { origin, sample_rate_hz, channels, seconds, spikes }) in
            self.recordings.iter().enumerate()
        {
            write!(
                f,
                "\n  recording {index}: {seconds:.1} s, {channels} channels at {sample_rate_hz} Hz, {spikes} spikes ({origin})"
            )?;
        }
        for (condition, Tally { announced, valid }) in &self.presentations {
            write!(f, "\n  {condition}: {valid} of {announced} presentations valid")?;
        }
        if !self.rejections.is_empty() {
            let reasons: Vec<String> =
                self.rejections.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
            write!(f, "\n  rejected: {}", reasons.join(", "))?;
        }
        self.alarms.iter().try_for_each(|alarm| write!(f, "\n  alarm: {alarm}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))?;
        self.last_report.iter().try_for_each(|report| write!(f, "\n\nLast report\n{report}"))
    }
}

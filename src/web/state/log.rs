//! The log, and the alarms that stand.

use super::push_bounded;
use crate::engine::Alarm;
use crate::record::{Action, Record};
use serde::Serialize;
use serde_json::{Value, json};
use spikeloop_devices::notice::{Level, Notice};
use std::collections::{BTreeMap, VecDeque};

/// Of news, of trouble and of the operator's actions each, so that a flood of one spares the others.
const KEPT: usize = 300;
/// The key of the engine's last word, if it fails.
const FAILURE: &str = "engine";

#[derive(Serialize)]
struct Entry {
    unix_s: f64,
    /// A notice's level, `note` or `action`.
    kind: Value,
    text: String,
}

#[derive(Default)]
pub struct Log {
    pub alarms_raised: u64,
    news: VecDeque<Entry>,
    trouble: VecDeque<Entry>,
    actions: VecDeque<Entry>,
    /// The engine's, and the page's own.
    standing: Vec<Alarm>,
    own: BTreeMap<String, Alarm>,
}

impl Log {
    /// Returns whether the record belongs in the log.
    pub fn record(&mut self, unix_s: f64, record: &Record) -> bool {
        let (kind, text) = match record {
            Record::Opened(software) => {
                self.end_alarms();
                (Level::Info, format!("Session opened by {software}."))
            }
            Record::RecordingStarted(start) => {
                let (channels, rate_hz) = (start.info.channels.len(), start.info.sample_rate_hz);
                let text = format!(
                    "Recording {} began: {channels} channels at {rate_hz} Hz, from {}.",
                    start.recording, start.info.origin
                );
                (Level::Info, text)
            }
            Record::RecordingEnded { recording } => (Level::Info, format!("Recording {recording} ended.")),
            Record::BlockEnd(end) => (Level::Info, format!("Block {} ({}) ended.", end.block, end.condition)),
            Record::Finished => (Level::Info, "Session finished.".to_owned()),
            Record::Notice(notice) => {
                self.notice(notice);
                (notice.level, notice.message.clone())
            }
            Record::Action(timed) => {
                let (kind, text) = self.act(&timed.action);
                push_bounded(&mut self.actions, Entry { unix_s, kind: kind.into(), text }, KEPT);
                return true;
            }
            _ => return false,
        };
        if !text.is_empty() {
            let entries = if kind == Level::Info { &mut self.news } else { &mut self.trouble };
            push_bounded(entries, Entry { unix_s, kind: json!(kind), text }, KEPT);
        }
        true
    }

    /// Shows it at once, without waiting for the engine's next list.
    fn notice(&mut self, notice: &Notice) {
        let index = self.standing.iter().position(|alarm| alarm.notice.key == notice.key);
        let same =
            index.map(|index| self.standing.remove(index)).filter(|old| old.notice.level == notice.level);
        self.alarms_raised += u64::from(notice.level == Level::Alarm && same.is_none());
        if notice.level != Level::Info {
            self.standing.push(Alarm {
                notice: notice.clone(),
                acknowledged: same.is_some_and(|old| old.acknowledged),
            });
        }
    }

    fn act(&mut self, action: &Action) -> (&'static str, String) {
        let text = match action {
            Action::Note { text } => return ("note", text.clone()),
            Action::Exclude { channel, excluded: true } => format!("Excluded {channel}."),
            Action::Exclude { channel, excluded: false } => format!("Included {channel} again."),
            Action::Threshold { multiplier } => format!("Set the threshold to {multiplier} × noise."),
            Action::CloseBlock => "Closed the block.".to_owned(),
            Action::Acknowledge { key } => {
                let alarm = self
                    .standing
                    .iter_mut()
                    .chain(self.own.values_mut())
                    .find(|alarm| alarm.notice.key == *key);
                let what = alarm.map_or(key, |alarm| {
                    alarm.acknowledged = true;
                    &alarm.notice.message
                });
                format!("Acknowledged: {what}")
            }
        };
        ("action", text)
    }

    /// Takes the engine's list. Returns whether it differs.
    pub fn stand(&mut self, alarms: &[Alarm]) -> bool {
        std::mem::replace(&mut self.standing, alarms.to_vec()) != alarms
    }

    /// Returns whether it is news.
    pub fn own(&mut self, notice: Notice) -> bool {
        match notice.level {
            Level::Info => self.own.remove(&notice.key).is_some(),
            _ if self.own.contains_key(&notice.key) => false,
            _ => self.own.insert(notice.key.clone(), Alarm { notice, acknowledged: false }).is_none(),
        }
    }

    pub fn end_alarms(&mut self) {
        self.standing.clear();
    }

    /// With the engine gone, only the reason for that still stands.
    pub fn stop(&mut self) {
        self.standing.retain(|alarm| alarm.notice.key == FAILURE);
        self.own.retain(|_, alarm| alarm.notice.level != Level::Alarm);
    }

    pub fn show_alarms(&self) -> Value {
        let mut alarms: Vec<&Alarm> = self.standing.iter().chain(self.own.values()).collect();
        alarms
            .sort_by_key(|alarm| (alarm.acknowledged, alarm.notice.level != Level::Alarm, &alarm.notice.key));
        json!(alarms)
    }

    /// Newest first.
    pub fn show_entries(&self) -> Value {
        let mut entries: Vec<&Entry> =
            self.news.iter().chain(&self.trouble).chain(&self.actions).rev().collect();
        entries.sort_by(|a, b| b.unix_s.total_cmp(&a.unix_s));
        json!(entries)
    }
}

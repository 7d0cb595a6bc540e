//! Which warnings and alarms stand.

use serde::Serialize;
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;

/// A notice whose level has not changed is logged again no sooner than this.
const REPEAT_S: f64 = 60.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alarm {
    #[serde(flatten)]
    pub notice: Notice,
    pub acknowledged: bool,
}

/// The latest notice on each subject, and when that subject was last logged.
#[derive(Default)]
pub struct Alarms(BTreeMap<String, (Alarm, f64)>);

impl Alarms {
    /// Returns it if it is news for the log. An `Info` without a message only ends trouble.
    pub fn update(&mut self, mut notice: Notice, now_s: f64) -> Option<Notice> {
        let Some((standing, logged_s)) = self.0.get_mut(&notice.key) else {
            self.0.insert(notice.key.clone(), (Alarm { notice: notice.clone(), acknowledged: false }, now_s));
            return Some(notice).filter(|notice| !notice.message.is_empty());
        };
        let changed = standing.notice.level != notice.level;
        if notice.message.is_empty() {
            notice.message = if changed {
                format!("Over: {}", standing.notice.message.split(". ").next().unwrap_or(""))
            } else {
                return None;
            };
        }
        let reworded = standing.notice.message != notice.message;
        let is_news = changed || reworded && (notice.level == Level::Info || now_s - *logged_s >= REPEAT_S);
        standing.acknowledged &= !changed;
        standing.notice = notice.clone();
        is_news.then(|| {
            *logged_s = now_s;
            notice
        })
    }

    pub fn acknowledge(&mut self, key: &str) {
        if let Some((alarm, _)) = self.0.get_mut(key) {
            alarm.acknowledged = true;
        }
    }

    pub fn standing(&self) -> Vec<Alarm> {
        self.0
            .values()
            .map(|(alarm, _)| alarm)
            .filter(|alarm| alarm.notice.level != Level::Info)
            .cloned()
            .collect()
    }
}

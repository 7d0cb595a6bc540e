//! How the rig is doing, and what of that is worth an alarm.

use super::Alarm;
use crate::config::{Config, TaskSource};
use crate::fixation::GazeSource;
use crate::store::Room;
use hdrhistogram::Histogram;
use serde::Serialize;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use spikeloop_devices::notice::{Level, Notice};
use std::time::Duration;

/// Longer than RHX takes to fill the buffer of its slowest file.
const VOLTAGE_SILENCE_S: f64 = 10.0;
const TASK_SILENCE_S: f64 = 60.0;
const GAZE_SILENCE_S: f64 = 5.0;
/// Gaze and task times that arrive together and differ by more than this are on different clocks.
pub const CLOCK_SKEW_S: f64 = 5.0;
pub const SKEW_REMEDY: &str = "Gaze and task events are on different clocks, so every trial will be aborted. Stamp both with the same one.";
/// How many events in a row make a fault a pattern.
const PATTERN: u32 = 5;
const LAG_WARNING_S: f64 = 10.0;
/// How long a passing fault stays on display.
const RECENT_S: f64 = 30.0;
/// So many skipped messages within a second are a flood.
const FLOOD: u32 = 50;
const DISK_ALARM_MINUTES: f64 = 10.0;
const DISK_WARNING_MINUTES: f64 = 60.0;
const DISK_ALARM_BYTES: u64 = 200 << 20;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Health {
    pub uptime_s: f64,
    pub recording: Option<u16>,
    pub sample: Option<i64>,
    /// How much voltage is known to be waiting.
    pub lag_s: f64,
    pub amplifier: SourceHealth,
    pub task: SourceHealth,
    pub gaze: SourceHealth,
    pub gaps: u64,
    pub gap_s: f64,
    /// Messages that could not be read and were skipped.
    pub malformed: u64,
    pub trials: u64,
    pub aborts: u64,
    pub disk: Option<Room>,
    /// From a block's arrival to its presentations being published.
    pub voltage_latency: Option<Latency>,
    /// From a gaze sample's arrival to the abort being sent.
    pub abort_latency: Option<Latency>,
    pub alarms: Vec<Alarm>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct SourceHealth {
    pub state: SourceState,
    /// Since it last delivered.
    pub silent_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceState {
    #[default]
    Off,
    Waiting,
    Live,
    Paused,
    Silent,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    pub p50_us: u64,
    pub p99_us: u64,
}

/// Why messages were skipped, and when. A flood has its own word, so that stray ones cannot hide it.
#[derive(Default)]
struct Skipped {
    last: Option<(f64, String)>,
    flood: Option<(f64, String)>,
    /// When the present second began, and how many it has had.
    second: (f64, u32),
    /// The cause of most of them, if there is one, and its lead over all others.
    majority: (String, u32),
}

impl Skipped {
    fn add(&mut self, now_s: f64, why: String) {
        if now_s - self.second.0 >= 1.0 {
            (self.second, self.majority.1) = ((now_s, 0), 0);
        }
        self.second.1 += 1;
        match &mut self.majority {
            (_, 0) => self.majority = (why.clone(), 1),
            (cause, lead) if *cause == why => *lead += 1,
            (_, lead) => *lead -= 1,
        }
        if self.second.1 == FLOOD {
            self.flood = Some((now_s, self.majority.0.clone()));
        }
        self.last = Some((now_s, why));
    }
}

/// Collects what [`Health`] is made from. Times are the engine's clock.
pub struct Monitor {
    pub health: Health,
    pub has_task: bool,
    has_gaze: bool,
    paused: bool,
    first_voltage_s: Option<f64>,
    voltage_s: Option<f64>,
    task_s: Option<f64>,
    /// The first presentation since gaze, or voltage, last came.
    unwatched_s: Option<f64>,
    unrecorded_s: Option<f64>,
    gaze_s: Option<f64>,
    /// The task's clock minus the engine's, as gaze that comes in time for aborts has it.
    gaze_offset_s: Option<f64>,
    gaze_is_prompt: bool,
    armed: bool,
    /// Presentations in a row outside the guard's watch, and events in a row far from the gaze's time.
    unguarded: u32,
    skewed: u32,
    gap_s: Option<f64>,
    skipped: Skipped,
    voltage_us: Histogram<u64>,
    abort_us: Histogram<u64>,
}

impl Monitor {
    pub fn new(config: &Config) -> Self {
        let histogram = || Histogram::new_with_max(60_000_000, 2).expect("the bounds are valid");
        Self {
            health: Health::default(),
            has_task: config.task.source != TaskSource::None,
            has_gaze: config.gaze.source != GazeSource::None,
            paused: false,
            first_voltage_s: None,
            voltage_s: None,
            task_s: None,
            unwatched_s: None,
            unrecorded_s: None,
            gaze_s: None,
            gaze_offset_s: None,
            gaze_is_prompt: config.gaze.can_abort(),
            armed: false,
            unguarded: 0,
            skewed: 0,
            gap_s: None,
            skipped: Skipped::default(),
            voltage_us: histogram(),
            abort_us: histogram(),
        }
    }

    pub fn voltage(&mut self, now_s: f64, latency: Duration) {
        self.first_voltage_s.get_or_insert(now_s);
        (self.voltage_s, self.unrecorded_s) = (Some(now_s), None);
        self.voltage_us.saturating_record(latency.as_micros() as u64);
    }

    pub fn gap(&mut self, now_s: f64, seconds: f64) {
        self.gap_s = Some(now_s);
        self.health.gaps += 1;
        self.health.gap_s += seconds;
    }

    pub fn task(&mut self, now_s: f64, event: &TaskEvent) {
        match event.kind {
            TaskEventKind::Arm { .. } => self.armed = true,
            TaskEventKind::Disarm | TaskEventKind::TrialEnd { .. } => self.armed = false,
            TaskEventKind::TrackerTime { .. } => return,
            TaskEventKind::Paused => self.paused = true,
            TaskEventKind::Resumed => self.paused = false,
            TaskEventKind::TrialStart { .. } => self.health.trials += 1,
            TaskEventKind::Presentation(_) => {
                self.paused = false;
                self.unguarded = if self.armed { 0 } else { self.unguarded + 1 };
                self.unwatched_s.get_or_insert(now_s);
                self.unrecorded_s.get_or_insert(now_s);
            }
            _ => {}
        }
        self.task_s = Some(now_s);
        let flowing = self.gaze_s.is_some_and(|then_s| now_s - then_s < 1.0);
        if let Some(offset_s) = self.gaze_offset_s.filter(|_| flowing) {
            let is_skewed = (event.time_s - now_s - offset_s).abs() > CLOCK_SKEW_S;
            self.skewed = if is_skewed { self.skewed + 1 } else { 0 };
        }
    }

    pub fn gaze(&mut self, now_s: f64, time_s: f64) {
        self.gaze_offset_s = self.gaze_is_prompt.then_some(time_s - now_s);
        (self.gaze_s, self.unwatched_s) = (Some(now_s), None);
    }

    pub fn abort(&mut self, latency: Duration) {
        self.health.aborts += 1;
        self.abort_us.saturating_record(latency.as_micros() as u64);
    }

    pub fn malformed(&mut self, now_s: f64, why: String) {
        self.health.malformed += 1;
        self.skipped.add(now_s, why);
    }

    /// Brings `health` up to date, and gives the word on each subject that it watches.
    pub fn assess(&mut self, now_s: f64, storage_trouble: Option<(String, f64)>) -> Vec<Notice> {
        let source = |is_on: bool, last_s: Option<f64>, limit_s: f64, paused: bool| {
            let silent_s = last_s.map(|last_s| now_s - last_s);
            let state = match silent_s {
                _ if !is_on => SourceState::Off,
                _ if paused => SourceState::Paused,
                None => SourceState::Waiting,
                Some(silent_s) if silent_s > limit_s => SourceState::Silent,
                Some(_) => SourceState::Live,
            };
            SourceHealth { state, silent_s }
        };
        let latency = |us: &Histogram<u64>| {
            (!us.is_empty())
                .then(|| Latency { p50_us: us.value_at_quantile(0.5), p99_us: us.value_at_quantile(0.99) })
        };
        let health = &mut self.health;
        health.uptime_s = now_s;
        health.amplifier = source(true, self.voltage_s, VOLTAGE_SILENCE_S, false);
        health.task = source(self.has_task, self.task_s, TASK_SILENCE_S, self.paused);
        health.gaze = source(self.has_gaze, self.gaze_s, GAZE_SILENCE_S, self.paused);
        health.voltage_latency = latency(&self.voltage_us);
        health.abort_latency = latency(&self.abort_us);

        let older = |then_s: Option<f64>, limit_s| then_s.is_some_and(|then_s| now_s - then_s > limit_s);
        let recent = |then_s: Option<f64>| then_s.is_some() && !older(then_s, RECENT_S);
        let notice = |key, level, message: Option<String>| {
            message.map_or_else(|| Notice::info(key, ""), |message| Notice::new(level, key, message))
        };
        let no_voltage = older(self.unrecorded_s, VOLTAGE_SILENCE_S).then(|| {
            "Images are being shown, but no voltage arrives. Check that RHX is recording.".to_owned()
        });
        let no_task = (self.has_task
            && !self.paused
            && older(self.task_s.or(self.first_voltage_s), TASK_SILENCE_S))
        .then(|| "The task has been silent for a minute. Check that it runs, and `task.address`.".to_owned());
        // At the end of a day the task's last word and the tracker's come together.
        let task_went_on = self.task_s > self.gaze_s.map(|gaze_s| gaze_s + 1.0);
        let gaze_stopped = health.gaze.state == SourceState::Silent && task_went_on && recent(self.task_s);
        let no_gaze = (self.has_gaze
            && !self.paused
            && (gaze_stopped || older(self.unwatched_s, VOLTAGE_SILENCE_S)))
        .then(|| {
            "No gaze arrives while the task runs. Check the tracker, its calibration and [gaze].".to_owned()
        });
        let unguarded = (self.has_gaze && self.unguarded >= PATTERN).then(|| {
            "Fixation is not being checked: images are shown outside any trial. A ZeroMQ task must send \
             `trial_start`; with MWorks, see that its variables are known."
                .to_owned()
        });
        let skewed = (self.skewed >= PATTERN).then(|| SKEW_REMEDY.to_owned());
        let lag = (health.lag_s > LAG_WARNING_S)
            .then(|| format!("Results are {:.0} s behind the recording, and catching up.", health.lag_s));
        let gaps = recent(self.gap_s).then(|| {
            format!(
                "Voltage is missing: {} gaps, {:.2} s in all. Presentations that touch one are rejected.",
                health.gaps, health.gap_s
            )
        });
        let [malformed, flood] = [&self.skipped.last, &self.skipped.flood]
            .map(|cause| cause.as_ref().filter(|(then_s, _)| recent(Some(*then_s))));
        let malformed =
            malformed.map(|(_, why)| format!("Messages skipped: {}. The last: {why}", health.malformed));
        let flood = flood.map(|(_, why)| format!("A flood of messages is being skipped. The cause: {why}"));
        let storage = storage_trouble.map(|(why, used)| {
            format!(
                "Nothing is being stored: {why}. Make room now. Detection and aborts go on, and data wait in memory, \
                 which is {:.0} % full.",
                100.0 * used
            )
        });
        vec![
            notice("silence.amplifier", Level::Alarm, no_voltage),
            notice("silence.task", Level::Alarm, no_task),
            notice("silence.gaze", Level::Alarm, no_gaze),
            notice("gaze.unguarded", Level::Alarm, unguarded),
            notice("gaze.skew", Level::Alarm, skewed),
            notice("voltage.lag", Level::Warning, lag),
            notice("voltage.gaps", Level::Warning, gaps),
            notice("messages.malformed", Level::Warning, malformed),
            notice("messages.flood", Level::Alarm, flood),
            notice("disk.write", Level::Alarm, storage),
            room_notice(health.disk),
        ]
    }
}

fn room_notice(room: Option<Room>) -> Notice {
    const KEY: &str = "disk.room";
    let Some(Room { free_bytes, minutes_left }) = room else { return Notice::info(KEY, "") };
    let minutes = minutes_left.unwrap_or(f64::INFINITY);
    let lasting =
        minutes_left.map(|minutes| format!(", enough for about {minutes:.0} minutes")).unwrap_or_default();
    let message =
        format!("The session's disk has {:.1} GB free{lasting}. Make room.", free_bytes as f64 / 1e9);
    if minutes < DISK_ALARM_MINUTES || free_bytes < DISK_ALARM_BYTES {
        Notice::alarm(KEY, message)
    } else if minutes < DISK_WARNING_MINUTES {
        Notice::warning(KEY, message)
    } else {
        Notice::info(KEY, "")
    }
}

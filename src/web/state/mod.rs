//! What the page shows, folded from a session's records, be they live or stored.

mod channels;
mod decoding;
mod eye;
mod histogram;
mod log;
mod responses;
mod spikes;
mod stored;
mod tally;
mod topics;

pub use spikes::{RecentSpikes, SpikeBatch};
pub use topics::Topic;

use crate::config::Config;
use crate::engine::Health;
use crate::record::{Action, Decoded, Record};
use crate::signal::Quality;
use crate::stimuli::Stimuli;
use crate::trials::{ClockFit, Input};
use serde::Serialize;
use spikeloop_devices::events::GazeSample;
use spikeloop_devices::notice::Notice;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The engine reports every second.
const ENGINE_SILENCE: Duration = Duration::from_secs(15);

pub enum Update {
    Record(Box<Record>),
    Presentation(Box<Decoded>),
    Spikes(Box<SpikeBatch>),
    Gaze(Vec<GazeSample>),
    Health(Box<Health>),
    /// The queue was full, and results were dropped.
    Missed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Live,
    /// The engine has gone, and the numbers are still the provisional ones.
    Stopped,
    Finished,
    /// A stored session that was killed, or is still being written.
    Unfinished,
}

pub struct State {
    pub config: Config,
    pub channels: channels::Channels,
    pub spikes: RecentSpikes,
    pub responses: responses::Responses,
    /// What the dashboard has found out, for the engine to store and announce.
    pub findings: Vec<Record>,
    mode: Mode,
    /// The file's name, which a new session does not have yet.
    name: Option<String>,
    stimuli: Arc<Stimuli>,
    started_unix_s: Option<f64>,
    health: Option<Health>,
    health_at: Instant,
    clock: Option<ClockFit>,
    recorded_s: f64,
    gaps: usize,
    tally: tally::Tally,
    eye: eye::EyeState,
    decoding: decoding::Decoding,
    log: log::Log,
    versions: [u64; Topic::ALL.len()],
}

impl State {
    fn new(config: Config, stimuli: Arc<Stimuli>, mode: Mode) -> Self {
        Self {
            channels: channels::Channels::new(config.detector.multiplier),
            spikes: RecentSpikes::default(),
            responses: responses::Responses::new(config.trials.window_ms),
            findings: Vec::new(),
            mode,
            name: None,
            stimuli,
            started_unix_s: None,
            health: None,
            health_at: Instant::now(),
            clock: None,
            recorded_s: 0.0,
            gaps: 0,
            tally: tally::Tally::default(),
            eye: eye::EyeState::new(&config.gaze),
            decoding: decoding::Decoding::default(),
            log: log::Log::default(),
            versions: Default::default(),
            config,
        }
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Record(record) => {
                if let Record::BlockEnd(_) = *record {
                    self.findings.extend(self.eye.news(self.tally.presentations()).map(Record::Notice));
                }
                if let Record::Heard(heard) = &*record
                    && let Input::Task(event) = &heard.input
                {
                    self.eye.by_condition.task(event);
                }
                self.record(jiff::Timestamp::now().as_millisecond() as f64 / 1e3, *record);
            }
            Update::Presentation(decoded) => {
                self.presentation(*decoded);
                self.cut();
            }
            Update::Spikes(batch) => self.spikes(&batch),
            Update::Gaze(samples) => {
                samples.iter().for_each(|sample| self.eye.by_condition.gaze(sample));
                self.eye.gaze(&samples);
                self.touch(&[Topic::Gaze]);
            }
            Update::Health(health) => {
                if self.log.stand(&health.alarms) {
                    self.touch(&[Topic::Alarms]);
                }
                (self.health, self.health_at) = (Some(*health), Instant::now());
                self.touch(&[Topic::Status]);
            }
            Update::Missed => self.warn(
                "This page fell behind, so its counts are too low. The session file is complete.".into(),
            ),
        }
    }

    fn record(&mut self, unix_s: f64, record: Record) {
        use Topic::*;
        self.started_unix_s.get_or_insert(unix_s);
        if self.log.record(unix_s, &record) {
            self.touch(&[Log, Alarms]);
        }
        let changed: &[Topic] = match record {
            Record::Opened(_) => &[Session],
            Record::RecordingStarted(start) => {
                self.clock = None;
                self.responses.begin(&start);
                self.channels.begin(start);
                &[Session, Sites, Rates, Population, Status]
            }
            Record::Thresholds { recording, thresholds } => {
                self.channels.thresholds(recording, thresholds);
                &[Sites]
            }
            Record::ChannelFaults(faults) => {
                self.channels.flags.faults = faults;
                &[Sites, Population]
            }
            Record::Heard(heard) => {
                self.tally.hear(&heard.input);
                self.eye.hear(unix_s, &heard.input);
                &[Status, Aborts]
            }
            Record::Clock(fit) => {
                self.clock = Some(fit);
                &[Status]
            }
            Record::Decoder(decoder) => {
                self.decoding.decoder(decoder);
                &[Decoder]
            }
            Record::Shift(report) => {
                self.decoding.shift(report);
                &[Shifts]
            }
            Record::Advice(advice) => {
                self.decoding.advice = Some(advice);
                &[Advice]
            }
            Record::Calibration(calibration) => {
                self.eye.calibration = Some(calibration);
                &[Fixation]
            }
            Record::Action(timed) => {
                match timed.action {
                    Action::Exclude { channel, excluded } => self.channels.exclude(channel, excluded),
                    Action::Threshold { multiplier } => self.channels.multiplier = multiplier,
                    _ => {}
                }
                &[Sites, Population]
            }
            _ => &[],
        };
        self.touch(changed);
    }

    fn presentation(&mut self, mut decoded: Decoded) {
        let shown = &mut decoded.presentation;
        shown.counts = Vec::new();
        let threshold_uv =
            shown.recording.zip(shown.onset_sample).and_then(|onset| self.channels.mean_threshold_uv(onset));
        self.responses.announce(shown);
        self.tally.add(decoded, threshold_uv);
        self.touch(&[Topic::Status, Topic::Population, Topic::Fixation]);
    }

    fn spikes(&mut self, batch: &SpikeBatch) {
        let Some(start) = self.channels.current().filter(|start| start.recording == batch.recording) else {
            return;
        };
        let (rate_hz, channels) = (start.info.sample_rate_hz, start.info.channels.len());
        let seconds = (batch.span.end - batch.span.start) as f64 / rate_hz;
        self.recorded_s += seconds;
        self.gaps += batch.gaps.len();
        self.channels.count(seconds, batch.channels());
        self.spikes.append(batch);
        self.cut();
        let kept_s = self.config.trials.longest_wait_s + responses::ADAPTER_LEAD_S;
        self.spikes.keep_last((kept_s * rate_hz) as i64, channels);
        self.touch(&[Topic::Rates]);
    }

    fn cut(&mut self) {
        // Reading from memory cannot fail.
        if self.responses.cut(&mut self.spikes).unwrap_or(false) {
            self.touch(&[Topic::Population]);
        }
    }

    pub fn judged(&mut self, qualities: Vec<Quality>) {
        self.findings.extend(self.channels.judged(qualities));
        self.touch(&[Topic::Sites]);
    }

    /// Trouble with the page itself, which is no part of the session.
    pub fn warn(&mut self, message: String) {
        self.log.own(Notice::warning("dashboard.page", message));
        self.touch(&[Topic::Alarms]);
    }

    /// A server that still answers must not pass off a stuck engine's last numbers as current.
    pub fn watch_engine(&mut self) {
        const KEY: &str = "dashboard.engine";
        let notice = match self.health_at.elapsed() > ENGINE_SILENCE {
            true => Notice::alarm(
                KEY,
                "The engine has stopped reporting, so these numbers are old. Unless the session is being ended, look at its terminal.",
            ),
            false => Notice::info(KEY, ""),
        };
        if self.log.own(notice) {
            self.touch(&[Topic::Alarms]);
        }
    }

    /// The engine has gone.
    pub fn stop(&mut self) {
        self.mode = Mode::Stopped;
        self.log.stop();
        self.touch(&Topic::ALL);
    }

    /// Keeps what only the live session knew.
    pub fn inherit(&mut self, live: &Self) {
        self.health.clone_from(&live.health);
        self.channels.inherit(&live.channels);
    }
}

/// Keeps numbers short in JSON.
pub fn round(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value.into() * scale).round() / scale
}

fn push_bounded<T>(recent: &mut VecDeque<T>, item: T, most: usize) {
    if recent.len() >= most {
        recent.pop_front();
    }
    recent.push_back(item);
}

//! The thread where spikes meet task events, and from which all results go out.

use super::Observer;
use super::alarms::Alarms;
use super::analog_gaze::AnalogGaze;
use super::analyst::{Job, Outcome};
use super::detector::{Detected, Step};
use super::health::Monitor;
use super::operator::Request;
use super::ring::{Bell, Consumer};
use super::shared::Shared;
use crate::detection::Gatherer;
use crate::fixation::Break;
use crate::record::{Action, Decoded, Record, RecordingStart, Timed};
use crate::retrace::Reader;
use crate::signal::Signal;
use crate::store::{Batch, Checkpoint, StoreHandle};
use crate::trials::{Heard, Input, Output, Trials};
use crossbeam_channel::{Receiver, Sender, TryRecvError};
use spikeloop_devices::events::{GazeSample, Incoming};
use spikeloop_devices::notice::Notice;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
const HEALTH_EVERY: Duration = Duration::from_secs(1);
/// A task may send this many messages at once, and this many a second for good.
const MESSAGE_BURST: f64 = 500_000.0;
const MESSAGES_PER_S: f64 = 5_000.0;

pub enum News {
    Incoming(Incoming),
    /// This many task messages have been passed on whole.
    Handled(u64),
    Gaze(Vec<GazeSample>),
    /// With the time that its abort took, if one was sent.
    Break(Break, Option<Duration>),
    Record(Box<Record>),
}

pub struct Wires {
    pub bell: Bell,
    pub detected: Consumer<Detected>,
    pub news: Receiver<News>,
    pub actions: Receiver<Request>,
    pub outcomes: Receiver<Outcome>,
}

pub struct Hub {
    pub shared: Arc<Shared>,
    pub trials: Trials,
    pub analog_gaze: Option<AnalogGaze>,
    pub monitor: Monitor,
    pub observers: Vec<Box<dyn Observer>>,
    pub store: StoreHandle,
    pub jobs: Option<Sender<Job>>,
    pub multipliers: Sender<f32>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    reader: Reader,
    gatherer: Option<Gatherer>,
    /// The recording and sample that the voltage has reached.
    at: Option<(u16, i64)>,
    batch: Batch,
    alarms: Alarms,
    /// Messages heard beyond the steady allowance, and when that was reckoned.
    flood: (f64, f64),
}

impl Hub {
    pub fn run(mut self, mut wires: Wires) -> Vec<Box<dyn Observer>> {
        let mut assessed = Instant::now();
        loop {
            let mut idle = true;
            // Task events go first: they are older than the voltage that arrives with them.
            for news in wires.news.try_iter().take(256) {
                idle = false;
                self.news(news);
            }
            if let Some(mut slot) = wires.detected.receive() {
                idle = false;
                self.detected(&mut slot);
                wires.detected.give_back(slot);
            }
            wires.outcomes.try_iter().for_each(|outcome| self.outcome(outcome));
            wires.actions.try_iter().for_each(|request| match request {
                Request::Act(action) => self.act(action),
                Request::Report(record) => self.record(*record),
            });
            self.trials.tick(self.shared.clock.now_s());
            self.deliver();
            if assessed.elapsed() >= HEALTH_EVERY {
                assessed = Instant::now();
                self.assess();
            }
            self.store();
            if idle && wires.detected.is_finished() {
                match wires.news.try_recv() {
                    Ok(news) => self.news(news),
                    Err(TryRecvError::Disconnected) => break,
                    Err(TryRecvError::Empty) => wires.bell.wait(TICK / 10),
                }
            } else if idle {
                wires.bell.wait(TICK);
            }
        }
        self.trials.finish();
        self.deliver();
        self.store();
        self.jobs = None;
        wires.outcomes.iter().for_each(|outcome| self.outcome(outcome));
        self.store();
        self.observers
    }

    fn news(&mut self, news: News) {
        let now_s = self.shared.clock.now_s();
        match news {
            News::Incoming(Incoming::Task(_) | Incoming::Raw(_)) if self.is_flooded(now_s) => {
                let why = format!("the task sends more than the limit of {MESSAGES_PER_S} events a second");
                self.monitor.malformed(now_s, why);
            }
            News::Incoming(Incoming::Task(event)) => {
                let time_s = event.time_s;
                self.monitor.task(now_s, &event);
                self.analog_gaze.iter_mut().for_each(|gaze| gaze.task(&event));
                self.hear(Input::Task(event));
                self.shared.progress().task_s = Some(time_s);
            }
            News::Incoming(Incoming::Raw(message)) => self.state.batch.task_messages.push(message),
            News::Incoming(Incoming::Malformed(why)) => self.monitor.malformed(now_s, why),
            News::Incoming(Incoming::Gaze(_)) => {
                self.monitor.malformed(now_s, "gaze came to the task's socket".into())
            }
            News::Incoming(Incoming::Notice(notice)) => self.record(Record::Notice(notice)),
            News::Handled(messages) => self.shared.progress().task_messages += messages,
            News::Gaze(samples) => self.gaze(samples),
            News::Break(broken, latency) => {
                latency.into_iter().for_each(|latency| self.monitor.abort(latency));
                self.hear(Input::Break(broken));
            }
            News::Record(record) => self.record(*record),
        }
    }

    fn is_flooded(&mut self, now_s: f64) -> bool {
        let (excess, then_s) = self.state.flood;
        let excess = (excess - (now_s - then_s) * MESSAGES_PER_S).max(0.0);
        self.state.flood = ((excess + 1.0).min(MESSAGE_BURST + 1.0), now_s);
        excess > MESSAGE_BURST
    }

    fn gaze(&mut self, samples: Vec<GazeSample>) {
        if let Some(last) = samples.last() {
            self.monitor.gaze(self.shared.clock.now_s(), last.time_s);
            self.observers.iter_mut().for_each(|observer| observer.gaze(&samples));
            self.state.batch.gaze.extend(samples);
        }
    }

    fn hear(&mut self, input: Input) {
        let heard = Heard { input, at: self.state.at };
        self.trials.hear(heard.clone());
        self.record(Record::Heard(heard));
    }

    fn detected(&mut self, slot: &mut Detected) {
        match std::mem::take(&mut slot.step) {
            Step::Records(records) => {
                for record in records {
                    if let Record::RecordingStarted(start) = &record {
                        self.begin(start);
                    }
                    self.record(record);
                }
            }
            Step::Continues(start) => self.begin(&start),
            Step::Found { consumed, arrived } => {
                let latency = self.signal(&slot.signal, arrived);
                self.monitor.voltage(self.shared.clock.now_s(), latency);
                let Some(gatherer) = &mut self.state.gatherer else { return };
                self.state.at = Some((gatherer.recording, consumed));
                if let Some(record) = gatherer.thresholds(&slot.thresholds) {
                    self.record(record);
                }
                self.shared.progress().voltage = self.state.at;
            }
            Step::Checkpoint => {
                let Some(gatherer) = &mut self.state.gatherer else { return };
                self.state.batch.stretches.extend(gatherer.take(false));
                let (recording, state) = (gatherer.recording, slot.state.clone());
                self.state.batch.checkpoint = Some(Checkpoint { recording, state });
            }
            Step::Ended => {
                self.signal(&slot.signal, Instant::now());
                self.trials.recording_ended();
                let Some(mut gatherer) = self.state.gatherer.take() else { return };
                self.state.batch.stretches.extend(gatherer.take(true));
                self.record(Record::RecordingEnded { recording: gatherer.recording });
            }
        }
    }

    fn begin(&mut self, start: &RecordingStart) {
        self.trials.recording_started(start.recording, start.info.sample_rate_hz, start.info.channels.len());
        self.state.gatherer = Some(Gatherer::new(start.recording, &start.info));
        self.job(Job::Recording(start.clone()));
    }

    /// Returns how long after `arrived` its presentations had gone out.
    fn signal(&mut self, signal: &Signal, arrived: Instant) -> Duration {
        if signal.span.start == signal.span.end {
            return arrived.elapsed();
        }
        // Without a task, pulses that match no event are no cause for alarm.
        if self.monitor.has_task {
            self.trials.signal(signal);
        }
        self.deliver();
        let latency = arrived.elapsed();
        let Some(gatherer) = &mut self.state.gatherer else { return latency };
        gatherer.signal.append(signal);
        let recording = gatherer.recording;
        for gap in &signal.gaps {
            self.monitor
                .gap(self.shared.clock.now_s(), (gap.end - gap.start) as f64 / gatherer.sample_rate_hz);
        }
        self.observers.iter_mut().for_each(|observer| observer.signal(recording, signal));
        if let Some(analog) = &mut self.analog_gaze {
            let (samples, breaks) = analog.volts(recording, &signal.eye_volts, &self.trials);
            let news: Vec<Record> = analog.mapper.drain().map(Record::from).collect();
            news.into_iter().for_each(|record| self.record(record));
            breaks.into_iter().for_each(|broken| self.hear(Input::Break(broken)));
            self.gaze(samples);
        }
        latency
    }

    fn deliver(&mut self) {
        let outputs: Vec<Output> = self.trials.drain().collect();
        for output in outputs {
            let revised = matches!(output, Output::Revision(_));
            match output {
                Output::Presentation(presentation) | Output::Revision(presentation) => {
                    let decoded =
                        Decoded { position_deg: self.state.reader.decode(&presentation), presentation };
                    self.observers.iter_mut().for_each(|observer| observer.presentation(&decoded, revised));
                    self.job(Job::Observe(decoded.presentation.clone()));
                    self.state.batch.presentations.push(decoded);
                }
                Output::BlockEnd(end) => {
                    self.record(Record::BlockEnd(end.clone()));
                    // What a report rests on is stored before the report.
                    self.store();
                    self.job(Job::BlockEnd(end));
                }
                Output::Clock(fit) => self.record(Record::Clock(fit)),
                Output::Notice(notice) => self.record(Record::Notice(notice)),
            }
        }
    }

    fn outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Reader(reader) => self.state.reader = reader,
            Outcome::Stored(record) => {
                self.observers.iter_mut().for_each(|observer| observer.record(&record))
            }
            Outcome::Record(record) => self.record(record),
        }
    }

    fn act(&mut self, action: Action) {
        match &action {
            // The detector records it, with the sample from which it applies.
            &Action::Threshold { multiplier } => {
                return self.record(Record::Notice(match self.multipliers.try_send(multiplier) {
                    Ok(()) => Notice::info("threshold", ""),
                    Err(_) => Notice::warning("threshold", "The threshold was not changed; try again."),
                }));
            }
            Action::CloseBlock => self.hear(Input::CloseBlock),
            Action::Acknowledge { key } => self.state.alarms.acknowledge(key),
            Action::Exclude { .. } | Action::Note { .. } => {}
        }
        let timed = Timed { action, at: self.state.at };
        self.job(Job::Action(timed.clone()));
        self.record(Record::Action(timed));
    }

    fn assess(&mut self) {
        let rate_hz = self.state.gatherer.as_ref().map_or(f64::INFINITY, |gatherer| gatherer.sample_rate_hz);
        let health = &mut self.monitor.health;
        (health.recording, health.sample) = self.state.at.unzip();
        health.lag_s = self.shared.backlog.load(Ordering::Relaxed) as f64 / rate_hz;
        health.disk = self.store.room();
        for notice in self.monitor.assess(self.shared.clock.now_s(), self.store.trouble()) {
            self.record(Record::Notice(notice));
        }
        self.monitor.health.alarms = self.state.alarms.standing();
        self.observers.iter_mut().for_each(|observer| observer.health(&self.monitor.health));
    }

    fn record(&mut self, mut record: Record) {
        if let Record::Notice(notice) = record {
            let Some(news) = self.state.alarms.update(notice, self.shared.clock.now_s()) else { return };
            record = Record::Notice(news);
        }
        self.observers.iter_mut().for_each(|observer| observer.record(&record));
        self.state.batch.record(record);
    }

    fn job(&self, job: Job) {
        // The worker only leaves early by failing, which stops the engine.
        self.jobs.iter().zip([job]).for_each(|(jobs, job)| drop(jobs.send(job)));
    }

    fn store(&mut self) {
        if !self.state.batch.is_empty() {
            self.store.put(std::mem::take(&mut self.state.batch));
        }
    }
}

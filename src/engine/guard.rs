//! The thread that watches fixation. It shares no queue with the voltage.

use super::hub::News;
use super::inputs::AbortLine;
use super::shared::{Mailbox, Shared};
use crate::fixation::{Break, GazeMapper, Guard};
use crate::publish::Publisher;
use anyhow::Result;
use crossbeam_channel::Receiver;
use spikeloop_devices::events::{EventSource, GazeSample, Incoming, TaskEvent, TaskEventKind};
use spikeloop_devices::notice::Notice;
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(4);
/// Waking the hub for every sample would cost more than all the rest.
const FORWARD_EVERY_S: f64 = 0.04;

pub struct Watch {
    pub guard: Guard,
    pub mapper: GazeMapper,
    pub publisher: Publisher,
    pub outputs: Vec<AbortLine>,
    pub present: Present,
    /// `None` if the task's events come in order with the gaze.
    pub task: Option<Receiver<(TaskEvent, f64)>>,
    pub hub: Mailbox<News>,
    pub shared: Arc<Shared>,
}

/// A break further than this behind the newest gaze comes from messages that had queued up.
const STALE_S: f64 = 1.0;
const PACE_OVER_S: f64 = 0.1;
/// How long a break in a burst waits for news that its trial had ended. It is late already.
const OVERTAKEN: Duration = Duration::from_millis(20);

/// How far the task and the eye are known to have got.
#[derive(Default)]
pub struct Present {
    trial: Option<i64>,
    gaze_s: Option<f64>,
    /// The gaze's time and the clock's, when their paces were last compared.
    compared: (f64, f64),
    /// Gaze comes faster than it happened, so it may have overtaken the task's events.
    in_burst: bool,
}

impl Present {
    fn hear(&mut self, event: &TaskEvent) {
        match event.kind {
            TaskEventKind::TrialStart { trial } | TaskEventKind::Arm { trial, .. } => {
                self.trial = Some(trial)
            }
            TaskEventKind::TrialEnd { trial } if self.trial == Some(trial) => self.trial = None,
            TaskEventKind::ClockRestart => self.gaze_s = None,
            _ => {}
        }
    }

    fn see(&mut self, gaze_s: f64, now_s: f64) {
        self.gaze_s = Some(gaze_s);
        let advance_s = gaze_s - self.compared.0;
        if advance_s.abs() >= PACE_OVER_S {
            self.in_burst = now_s - self.compared.1 < advance_s / 2.0;
            self.compared = (gaze_s, now_s);
        }
    }

    fn holds(&self, broken: &Break) -> bool {
        self.trial == Some(broken.trial)
            && self.gaze_s.is_none_or(|gaze_s| gaze_s - broken.decided_s < STALE_S)
    }
}

impl Watch {
    pub fn run(mut self, mut source: Box<dyn EventSource>) -> Result<()> {
        // Being refused a higher priority only costs latency under load.
        thread_priority::set_current_thread_priority(thread_priority::ThreadPriority::Max).ok();
        let mut judged = Vec::new();
        let mut forwarded_s = 0.0;
        while !self.shared.is_stopping() {
            let (mut samples, mut last_s) = (0, None);
            source.poll(POLL, &mut |incoming| match incoming {
                Incoming::Gaze(sample) => {
                    (samples, last_s) = (samples + 1, Some(sample.time_s));
                    judged.extend(self.gaze(sample));
                }
                other => {
                    if let Incoming::Task(event) = &other {
                        self.present.hear(event);
                        self.event(event, self.shared.clock.now_s(), Instant::now());
                    }
                    self.hub.post(News::Incoming(other));
                }
            })?;

            // The time is read first, so that every event sent before it has been heard by then.
            let (now_s, woke) = (self.shared.clock.now_s(), Instant::now());
            self.catch_up(woke);
            let silent = self.guard.tick(now_s);
            self.abort(silent, woke);
            self.tend(now_s);
            if now_s - forwarded_s >= FORWARD_EVERY_S && !judged.is_empty() {
                forwarded_s = now_s;
                self.hub.post(News::Gaze(std::mem::replace(&mut judged, Vec::with_capacity(128))));
            }
            let mut progress = self.shared.progress();
            progress.gaze_samples += samples;
            progress.gaze_s = last_s.or(progress.gaze_s);
            progress.guard_s = Some(now_s);
        }
        self.hub.post(News::Gaze(judged));
        Ok(())
    }

    fn gaze(&mut self, sample: GazeSample) -> Option<GazeSample> {
        let arrived = Instant::now();
        self.catch_up(arrived);
        let now_s = self.shared.clock.now_s();
        let sample = self.mapper.map(sample, now_s)?;
        self.present.see(sample.time_s, now_s);
        let mut broken = self.guard.gaze(&sample);
        if broken.is_some() && self.present.in_burst && self.task.is_some() {
            std::thread::sleep(OVERTAKEN);
            self.catch_up(arrived);
            while let Some(withdrawn) = self.guard.withdrawn() {
                broken.take_if(|broken| *broken == withdrawn);
            }
        }
        self.abort(broken, arrived);
        Some(sample)
    }

    fn catch_up(&mut self, woke: Instant) {
        let events: Vec<_> = self.task.iter().flat_map(Receiver::try_iter).collect();
        events.iter().for_each(|(event, _)| self.present.hear(event));
        events.iter().for_each(|(event, arrived_s)| self.event(event, *arrived_s, woke));
    }

    fn event(&mut self, event: &TaskEvent, arrived_s: f64, woke: Instant) {
        self.mapper.task(event, arrived_s);
        let broken = self.guard.task(event);
        self.abort(broken, woke);
    }

    fn abort(&mut self, broken: Option<Break>, since: Instant) {
        let Some(broken) = broken else { return };
        let now_s = self.shared.clock.now_s();
        // The serial port is last, since a write to it can wait for USB.
        self.publisher.abort(&broken);
        let is_running = self.present.holds(&broken);
        for line in self.outputs.iter_mut().filter(|line| line.names_trial || is_running) {
            line.output.abort(broken.trial, now_s);
        }
        self.hub.post(News::Break(broken, Some(since.elapsed())));
        self.shared.progress().aborts += 1;
    }

    fn tend(&mut self, now_s: f64) {
        let mut post = |notice| self.hub.post(News::Incoming(Incoming::Notice(notice)));
        self.outputs.iter_mut().for_each(|line| line.output.tend(now_s, &mut post));
        while let Some(Break { trial, .. }) = self.guard.withdrawn() {
            let message = format!(
                "Trial {trial} was aborted before the task's word arrived that it had already ended."
            );
            post(Notice::info("fixation.late_end", message));
        }
        self.mapper.drain().for_each(|news| self.hub.post(News::Record(Box::new(news.into()))));
    }
}

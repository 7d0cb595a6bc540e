//! The loop that steps a simulation and delivers what it makes.

use super::links::{Keep, Links, TaskLink};
use super::outlet::Outlet;
use super::pace::{Metronome, Pace, Progress};
use super::post::Post;
use super::recorder::Recorder;
use crate::amplifier::{AmplifierEvent, Block};
use crate::rig::{Cue, CueKind, Fault, Settings, Simulation, Truth};
use anyhow::Result;
use std::time::Duration;

/// RHX hands voltage over this often.
const BURST_MS: u64 = 32;
/// In lockstep, how far the voltage may be ahead of the consumer, so that both can work at once.
const LEAD_S: f64 = 0.5;
/// How long an abort that the consumer has counted may take to arrive.
const ABORT_PATIENCE: Duration = Duration::from_secs(10);
const CONNECTION_POLL: Duration = Duration::from_millis(50);

pub struct Day<'a> {
    simulation: Simulation,
    recorder: Box<dyn Recorder>,
    /// The first carries the task's messages; the post delays only those.
    outlets: Vec<Box<dyn Outlet>>,
    post: Post,
    pace: &'a Pace<'a>,
    links: &'a Links,
    block: Block,
    /// How many recordings have been started.
    recordings: usize,
    aborts: u64,
}

impl<'a> Day<'a> {
    pub fn new(
        settings: &Settings,
        links: &'a Links,
        simulation: Simulation,
        recorder: Box<dyn Recorder>,
        outlets: Vec<Box<dyn Outlet>>,
        pace: &'a Pace<'a>,
    ) -> Self {
        let post = Post::new(settings, links.task == TaskLink::Zmq && !links.offline);
        Self {
            simulation,
            recorder,
            outlets,
            post,
            pace,
            links,
            block: Block::default(),
            recordings: 0,
            aborts: 0,
        }
    }

    pub fn run(mut self, done: &mut dyn FnMut(f64)) -> Result<Truth> {
        if self.pace.wait_for_consumer {
            self.await_recorder()?;
            for outlet in &mut self.outlets {
                while !outlet.is_heard(CONNECTION_POLL)? && self.pace.goes_on()? {}
            }
        }
        let mut metronome = Metronome::start(self.pace.speed);
        let mut cues = Vec::new();
        while !self.simulation.is_over() && !self.pace.is_stopped() {
            self.tick(&mut cues)?;
            let now_ms = self.simulation.now_ms();
            let burst = now_ms.is_multiple_of(BURST_MS);
            if burst {
                self.send_voltage()?;
                self.keep_step()?;
            }
            if self.pace.lockstep.is_none() {
                self.obey_aborts(Duration::ZERO)?;
            }
            if burst || self.pace.lockstep.is_none() {
                metronome.wait_for(now_ms);
            }
            if now_ms.is_multiple_of(1000) {
                done(self.simulation.done());
            }
        }
        self.send_voltage()?;
        self.settle()?;
        self.stop_recording()?;
        self.recorder.finish()?;
        self.outlets.iter_mut().try_for_each(|outlet| outlet.finish())?;
        self.simulation.keep_faults(|fault| takes_effect(fault, self.links, self.pace));
        Ok(self.simulation.into_truth())
    }

    fn tick(&mut self, cues: &mut Vec<Cue>) -> Result<()> {
        let (now_ms, time_s) = (self.simulation.now_ms(), self.simulation.task_time_s());
        self.outlets.iter_mut().try_for_each(|outlet| outlet.tick(time_s))?;
        let gaze = self.simulation.tick(cues);
        for cue in cues.drain(..) {
            if let CueKind::Fault(fault) = cue.kind
                && takes_effect(fault, self.links, self.pace)
            {
                self.recorder.suffer(fault);
            }
            self.outlets[1..].iter_mut().try_for_each(|outlet| outlet.cue(&cue))?;
            for fault in self.post.send(now_ms, cue, &mut *self.outlets[0])? {
                self.simulation.note(fault, now_ms as f64..now_ms as f64);
            }
        }
        while let Some(cue) = self.post.pop_due(now_ms) {
            // Task messages and gaze may take different sockets, and the guard must see them in order.
            let concerns_guard =
                matches!(cue.kind, CueKind::Acquired(_) | CueKind::TrialEnd(_) | CueKind::Fault(_));
            if concerns_guard {
                self.settle()?;
            }
            self.outlets[0].cue(&cue)?;
            if concerns_guard {
                self.settle()?;
            }
        }
        gaze.map_or(Ok(()), |sample| self.outlets.iter_mut().try_for_each(|outlet| outlet.gaze(&sample)))
    }

    fn send_voltage(&mut self) -> Result<()> {
        while let Some(event) = self.simulation.voltage(&mut self.block) {
            match event {
                AmplifierEvent::Started(info) => {
                    self.recordings += 1;
                    self.recorder.start(&info, self.simulation.now_ms() as f64 / 1e3)?;
                }
                AmplifierEvent::Data => self.recorder.write(&self.block)?,
                AmplifierEvent::Ended => self.stop_recording()?,
                AmplifierEvent::Notice(_) => {}
            }
        }
        let rate_hz = self.simulation.info().sample_rate_hz;
        let read = self.await_voltage((LEAD_S * rate_hz) as i64)?.and_then(|progress| progress.voltage);
        let unwanted = match self.links.keep {
            Keep::All => None,
            Keep::Unread => {
                read.filter(|&(recording, _)| recording + 1 == self.recordings).map(|(_, end)| end - 1)
            }
            Keep::LastSeconds(seconds) => self.recorder.end().map(|end| end - (seconds * rate_hz) as i64),
        };
        unwanted.map_or(Ok(()), |sample| self.recorder.forget(sample))
    }

    fn stop_recording(&mut self) -> Result<()> {
        self.recorder.flush()?;
        self.await_voltage(0)?;
        self.recorder.stop()
    }

    fn await_recorder(&mut self) -> Result<()> {
        while !self.recorder.is_heard(CONNECTION_POLL) && self.pace.goes_on()? {}
        Ok(())
    }

    /// In lockstep, waits until the consumer is at most `lead` samples behind.
    fn await_voltage(&mut self, lead: i64) -> Result<Option<Progress>> {
        if self.pace.lockstep.is_some() {
            self.await_recorder()?;
        }
        self.pace.wait_until("voltage", |progress| {
            let due = self.recorder.end().map(|end| end - lead).filter(|&sample| sample > 0);
            progress.voltage >= due.map(|sample| (self.recordings - 1, sample))
        })
    }

    /// In lockstep, waits until every message has been handled.
    fn settle(&self) -> Result<Option<Progress>> {
        self.pace
            .wait_until("messages", |progress| self.outlets.iter().all(|outlet| outlet.is_handled(progress)))
    }

    /// In lockstep, moves the consumer's clock on and takes the guard's verdict on the time since.
    fn keep_step(&mut self) -> Result<()> {
        let (Some(lockstep), Some(mut progress)) = (&self.pace.lockstep, self.settle()?) else {
            return Ok(());
        };
        let now_s = self.simulation.now_ms() as f64 / 1e3;
        lockstep.clock.set(now_s);
        if self.links.closes_loop() && self.simulation.fixation_is_in_doubt() {
            progress = self
                .pace
                .wait_until("clock", |progress| progress.guard_s >= Some(now_s))?
                .unwrap_or(progress);
        }
        self.obey_aborts(Duration::ZERO)?;
        if self.links.closes_loop() && self.aborts < progress.aborts {
            self.obey_aborts(ABORT_PATIENCE)?;
            self.aborts = self.aborts.max(progress.aborts);
        }
        Ok(())
    }

    fn obey_aborts(&mut self, timeout: Duration) -> Result<()> {
        let mut trials = Vec::new();
        self.outlets.iter_mut().try_for_each(|outlet| outlet.aborts(timeout, &mut trials))?;
        self.aborts += trials.len() as u64;
        trials.into_iter().for_each(|trial| self.simulation.abort(trial));
        Ok(())
    }
}

fn takes_effect(fault: Fault, links: &Links, pace: &Pace) -> bool {
    match fault {
        // A consumer judges lag by the machine's clock, which means nothing in lockstep.
        Fault::RhxLag => pace.lockstep.is_none(),
        Fault::MworksRepeat => links.task == TaskLink::Mworks,
        Fault::LateEvent | Fault::MalformedEvent => !links.offline,
        _ => true,
    }
}

//! How fast the rig runs, and what it waits for.

use crate::clock::VirtualClock;
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};

/// A consumer that stands still for this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);
/// A rig that has been held up makes good at most this much, so that it does not then race.
const MAX_CATCH_UP: Duration = Duration::from_secs(2);

/// How far a consumer has got with what the rig has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The recording, from 0, and the end of the last block taken from it.
    pub voltage: Option<(usize, i64)>,
    /// ZeroMQ task messages handled, malformed ones included.
    pub task_messages: u64,
    /// The times of the last task event and the last gaze sample handled.
    pub task_s: Option<f64>,
    pub gaze_s: Option<f64>,
    pub aborts: u64,
    /// What the virtual clock read when the fixation guard last looked at it.
    pub guard_s: Option<f64>,
}

/// A consumer in the same process, which the rig can wait for.
pub trait Consumer {
    /// An error means that it has stopped.
    fn progress(&self) -> Result<Progress>;
}

/// The rig drives the consumer's clock and never runs away from it, so that no timeout depends on
/// the machine's load.
pub struct Lockstep<'a> {
    pub clock: VirtualClock,
    pub consumer: &'a dyn Consumer,
}

pub struct Pace<'a> {
    /// The most simulated seconds per real one. It may be infinite.
    pub speed: f64,
    /// Whether to begin only once the consumer has connected.
    pub wait_for_consumer: bool,
    pub lockstep: Option<Lockstep<'a>>,
    /// Says whether to end the day early.
    pub stop: &'a dyn Fn() -> bool,
}

impl Pace<'_> {
    pub(super) fn is_stopped(&self) -> bool {
        (self.stop)()
    }

    /// Whether there is still a point in waiting for the consumer.
    pub(super) fn goes_on(&self) -> Result<bool> {
        self.lockstep.as_ref().map(|lockstep| lockstep.consumer.progress()).transpose()?;
        Ok(!self.is_stopped())
    }

    /// In lockstep, waits until the consumer has got far enough with `what`, and says how far.
    pub(super) fn wait_until(
        &self,
        what: &str,
        enough: impl Fn(&Progress) -> bool,
    ) -> Result<Option<Progress>> {
        let Some(Lockstep { consumer, .. }) = &self.lockstep else { return Ok(None) };
        let start = Instant::now();
        while !self.is_stopped() {
            let progress = consumer.progress()?;
            if enough(&progress) {
                return Ok(Some(progress));
            }
            let waited = start.elapsed();
            ensure!(
                waited < PATIENCE,
                "the virtual rig's {what} went unread for {PATIENCE:?}, at {progress:?}"
            );
            std::thread::sleep((waited / 4).clamp(Duration::from_micros(20), Duration::from_millis(2)));
        }
        Ok(None)
    }
}

/// Holds simulated time to a multiple of real time.
pub struct Metronome {
    speed: f64,
    start: Instant,
}

impl Metronome {
    pub fn start(speed: f64) -> Self {
        Self { speed, start: Instant::now() }
    }

    pub fn wait_for(&mut self, now_ms: u64) {
        if self.speed.is_finite() {
            let (due, elapsed) =
                (Duration::from_secs_f64(now_ms as f64 / 1e3 / self.speed), self.start.elapsed());
            self.start += elapsed.saturating_sub(due + MAX_CATCH_UP);
            std::thread::sleep(due.saturating_sub(elapsed));
        }
    }
}

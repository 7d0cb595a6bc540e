//! What the engine's threads share: the stop signal, counters, and the hub's mailboxes.

use super::ring::Bell;
use anyhow::{Error, Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};
use spikeloop_devices::clock::Clock;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// How far the engine has got with what it was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The recording, and the end of the last block that has passed the detector and been counted.
    pub voltage: Option<(u16, i64)>,
    /// Task messages handled, malformed ones included.
    pub task_messages: u64,
    /// The time of the last task event that the guard and the trials stage have been handed.
    pub task_s: Option<f64>,
    pub gaze_samples: u64,
    /// The time of the last gaze sample judged, as it arrived. Any abort for it has been counted.
    pub gaze_s: Option<f64>,
    pub aborts: u64,
    /// The clock's time when the guard last looked for a silent tracker.
    pub guard_s: Option<f64>,
}

pub struct Shared {
    pub clock: Clock,
    /// Samples that the amplifier is ahead of its driver.
    pub backlog: AtomicU64,
    stopping: AtomicBool,
    progress: Mutex<Progress>,
    failure: Mutex<Option<Error>>,
}

impl Shared {
    pub fn new(clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            clock,
            backlog: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
            progress: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Release);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first failure of any stage.
    pub fn failure(&self) -> MutexGuard<'_, Option<Error>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a stage. Its error or panic stops the whole engine, rather than leave it half alive.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        name: &'static str,
        stage: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<JoinHandle<Option<T>>> {
        let shared = self.clone();
        let supervised = move || {
            let outcome = catch_unwind(AssertUnwindSafe(stage)).unwrap_or_else(|panic| {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(anyhow!("internal error: {}", text.unwrap_or("a panic")))
            });
            let stop = |error: Error| {
                shared.failure().get_or_insert(error.context(format!("the {name} stage stopped the run")));
                shared.stop();
            };
            outcome.map_err(stop).ok()
        };
        Ok(std::thread::Builder::new().name(name.into()).spawn(supervised)?)
    }
}

/// A bounded channel that rings its reader's bell.
pub struct Mailbox<T> {
    sender: Sender<T>,
    bell: Bell,
}

impl<T> Mailbox<T> {
    pub fn new(capacity: usize, bell: Bell) -> (Self, Receiver<T>) {
        let (sender, receiver) = bounded(capacity);
        (Self { sender, bell }, receiver)
    }

    /// Waits for room. The reader only leaves when the engine is already stopping.
    pub fn post(&self, message: T) {
        self.sender.send(message).ok();
        self.bell.ring();
    }

    pub fn try_post(&self, message: T) -> bool {
        let posted = self.sender.try_send(message).is_ok();
        self.bell.ring();
        posted
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), bell: self.bell.clone() }
    }
}

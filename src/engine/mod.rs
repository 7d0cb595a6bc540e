//! The live system: the pure stages on their threads, between the devices and the outputs.

mod alarms;
mod amplifier;
mod analog_gaze;
mod analyst;
mod detector;
mod guard;
mod health;
mod hub;
mod inputs;
mod operator;
mod ring;
mod session_start;
mod shared;
mod start;
mod task;

pub use alarms::Alarm;
pub use health::{CLOCK_SKEW_S, Health, Latency, SKEW_REMEDY, SourceHealth, SourceState};
pub use inputs::Inputs;
pub use operator::Operator;
pub use shared::Progress;

use crate::conclude::conclude;
use crate::record::{Decoded, Record, RecordingStart};
use crate::signal::Signal;
use crate::store::{Batch, StoreHandle, Writer};
use crate::web::Dashboard;
use anyhow::{Context, Result};
use shared::Shared;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::clock::Clock;
use spikeloop_devices::events::GazeSample;
use spikeloop_devices::notice::Notice;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

/// Is shown all that happens. It runs on the thread that publishes results, so it must not wait.
#[allow(unused_variables)]
pub trait Observer: Send {
    fn record(&mut self, record: &Record) {}
    fn presentation(&mut self, decoded: &Decoded, revised: bool) {}
    fn signal(&mut self, recording: u16, signal: &Signal) {}
    fn gaze(&mut self, samples: &[GazeSample]) {}
    /// Once a second.
    fn health(&mut self, health: &Health) {}
}

/// Sees the voltage after its spikes have been passed on. It runs on the detector's thread, so it
/// must neither wait nor allocate.
pub trait Tap: Send {
    fn voltage(&mut self, start: &RecordingStart, block: &Block);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    New,
    Overwrite,
    Resume,
}

pub struct Options {
    /// The session file.
    pub out: PathBuf,
    pub opening: Opening,
    pub clock: Clock,
    /// Sessions that serve as baseline or as the other direction.
    pub earlier: Vec<PathBuf>,
    /// Beside ZeroMQ and the dashboard, which the rig file sets up.
    pub observers: Vec<Box<dyn Observer>>,
}

/// Where the engine listens, with any port that the system chose filled in.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Addresses {
    pub task: Option<String>,
    pub gaze: Option<String>,
    pub publish: Option<String>,
    pub dashboard: Option<String>,
}

pub struct Engine {
    shared: Arc<Shared>,
    addresses: Addresses,
    operator: Operator,
    dashboard: Option<Dashboard>,
    stages: Vec<JoinHandle<Option<()>>>,
    hub: JoinHandle<Option<Vec<Box<dyn Observer>>>>,
    store: StoreHandle,
    storing: JoinHandle<Option<Writer>>,
}

impl Engine {
    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }

    pub fn progress(&self) -> Progress {
        *self.shared.progress()
    }

    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    /// A stage has failed, and [`stop`](Self::stop) will say why.
    pub fn has_failed(&self) -> bool {
        self.shared.is_stopping()
    }

    /// Takes in what has already arrived, computes the final results and closes the file. The
    /// dashboard, if there is one, goes on showing the session until it is dropped.
    pub fn stop(self) -> Result<Option<Dashboard>> {
        self.shared.stop();
        self.stages.into_iter().for_each(|stage| drop(stage.join()));
        let mut observers = self.hub.join().ok().flatten().unwrap_or_default();
        let mut show = |record: &Record| observers.iter_mut().for_each(|observer| observer.record(record));
        let failure = self.shared.failure().take();
        if let Some(error) = &failure {
            let alarm = Record::Notice(Notice::alarm("engine", format!("{error:#}")));
            show(&alarm);
            self.store.put(Batch::of([alarm]));
        }
        self.store.flush();
        if let Some((why, _)) = self.store.trouble() {
            let message = format!(
                "The end of the session is not stored yet: {why}. Make room, and it will be. Two more Ctrl-C give it up."
            );
            show(&Record::Notice(Notice::alarm("disk.write", message)));
        }
        self.store.close();
        let writer = self.storing.join().ok().flatten();
        if let Some(error) = failure.or_else(|| self.shared.failure().take()) {
            writer.map(Writer::close);
            return Err(
                error.context("the session is saved up to the failure, and `run --resume` continues it")
            );
        }
        let mut writer = writer.context("the session file was lost track of")?;
        let concluded = conclude(&mut writer, true);
        let path = writer.path().to_owned();
        writer.close()?;
        concluded
            .context("the session is saved, but its final results could not be computed")?
            .iter()
            .for_each(show);
        self.dashboard.iter().for_each(|dashboard| dashboard.show_final(&path));
        Ok(self.dashboard)
    }
}

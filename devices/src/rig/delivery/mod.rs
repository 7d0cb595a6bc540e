//! Hands a simulated day over as the real devices do: in files, and over loopback sockets.

mod asc;
mod background;
mod links;
mod mworks;
mod outlet;
mod pace;
mod post;
mod recorder;
mod run;
mod tables;
mod zeromq;

pub use links::{
    Addresses, AmplifierLink, GazeLink, Keep, Links, RECORDINGS_FOLDER, RIG_FILE, TRUTH_FILE, TaskLink,
};
pub use pace::{Consumer, Lockstep, Pace, Progress};

use super::{Fault, Settings, Simulation, Truth, stimulus_table};
use anyhow::{Context, Result};
use links::STIMULI_FILE;
use outlet::Outlet;
use recorder::{Folder, Recorder, Stream};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

/// A simulation and its devices.
pub struct Rig {
    settings: Settings,
    links: Links,
    simulation: Simulation,
    recorder: Box<dyn Recorder>,
    mworks: Option<mworks::Experiment>,
    rhx_address: String,
}

impl Rig {
    /// Writes the stimulus table, and starts the servers that the consumer connects to, on ports
    /// that the system chooses.
    pub fn open(settings: &Settings, links: &Links) -> Result<Self> {
        // Where nobody else can end a broken trial, the task does.
        let mut settings =
            Settings { task_aborts: settings.task_aborts || !links.closes_loop(), ..settings.clone() };
        if links.amplifier != AmplifierLink::Tcp {
            settings.faults.0.retain(|fault, _| {
                !matches!(fault, Fault::RhxDisconnect | Fault::RhxLayoutChange | Fault::RhxLag)
            });
        }
        let simulation = Simulation::new(&settings)?;
        links.validate(&settings)?;
        let recordings = links.folder.join(RECORDINGS_FOLDER);
        fs::create_dir_all(&recordings).with_context(|| format!("cannot create {}", recordings.display()))?;
        write_new(&links.folder.join(STIMULI_FILE), stimulus_table(&settings).as_bytes())?;
        let (recorder, rhx_address): (Box<dyn Recorder>, _) = match links.amplifier.format() {
            Some(format) => {
                (Box::new(Folder::new(recordings, format, links.keep != Keep::All)), String::new())
            }
            None => {
                let stream = Stream::open(simulation.info())?;
                let address = stream.address();
                (Box::new(stream), address)
            }
        };
        let mworks = (links.task == TaskLink::Mworks).then(|| mworks::Experiment::open(links)).transpose()?;
        Ok(Self { settings, links: links.clone(), simulation, recorder, mworks, rhx_address })
    }

    /// The text of a rig file that fits, to be saved in the rig's folder.
    pub fn rig_file(&self, consumer: &Addresses) -> String {
        let mworks = self.mworks.as_ref().map(mworks::Experiment::address).unwrap_or_default();
        self.links.rig_file(&self.settings, &self.rhx_address, &mworks, consumer)
    }

    /// Runs the day, telling `done` the share that has passed once per simulated second, and writes
    /// its truth.
    pub fn run(mut self, consumer: &Addresses, pace: &Pace, done: &mut dyn FnMut(f64)) -> Result<Truth> {
        let outlets = self.outlets(consumer)?;
        if pace.lockstep.is_none() && !self.links.offline && self.links.amplifier != AmplifierLink::Tcp {
            self.recorder = Box::new(background::Background::new(self.recorder));
        }
        let day = run::Day::new(&self.settings, &self.links, self.simulation, self.recorder, outlets, pace);
        let truth = day.run(done)?;
        write_new(&self.links.folder.join(TRUTH_FILE), &serde_json::to_vec(&truth)?)?;
        Ok(truth)
    }

    /// The task's comes first.
    fn outlets(&mut self, consumer: &Addresses) -> Result<Vec<Box<dyn Outlet>>> {
        let Self { settings, links, .. } = self;
        let mut outlets: Vec<Box<dyn Outlet>> = Vec::new();
        if let Some(experiment) = self.mworks.take() {
            outlets.push(Box::new(experiment));
        } else {
            if !links.offline {
                outlets.push(Box::new(zeromq::TaskSocket::connect(&consumer.task, settings)?));
                outlets.push(Box::new(zeromq::AbortSocket::connect(&consumer.publish)?));
            }
            outlets.push(Box::new(tables::EventsTable::create(
                &links.event_file(1),
                links.gaze_file().is_none(),
            )?));
        }
        match (links.gaze, links.gaze_file()) {
            (GazeLink::Zmq, _) => outlets.push(Box::new(zeromq::GazeSocket::connect(&consumer.gaze)?)),
            (GazeLink::Asc, Some(path)) => {
                outlets.push(Box::new(asc::AscFile::create(&path, settings.gaze_rate_hz)?))
            }
            (_, Some(path)) => outlets.push(Box::new(tables::GazeTable::create(&path)?)),
            (_, None) => {}
        }
        Ok(outlets)
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(bytes));
    written.with_context(|| format!("cannot write {}; choose a new or empty folder", path.display()))
}

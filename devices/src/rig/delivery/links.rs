//! Which protocols and files the rig uses, and the rig file that fits them.

use super::asc::SCREEN_TOML;
use super::recorder::SHORT_SPLIT_S;
use crate::intan::Format;
use crate::rig::{ANALOG_INPUTS, Fault, Settings};
use anyhow::{Result, ensure};
use serde::Deserialize;
use std::path::PathBuf;

pub const RIG_FILE: &str = "rig.toml";
pub(super) const STIMULI_FILE: &str = "stimuli.csv";
pub const RECORDINGS_FOLDER: &str = "recordings";
pub const TRUTH_FILE: &str = "truth.json";
pub(super) const ABORT_VARIABLE: &str = "abort_trial";
pub(super) const BLOCK_VARIABLE: &str = "block_number";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AmplifierLink {
    Traditional,
    PerSignal,
    PerChannel,
    Tcp,
}

impl AmplifierLink {
    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::Traditional => Some(Format::Traditional),
            Self::PerSignal => Some(Format::PerSignal),
            Self::PerChannel => Some(Format::PerChannel),
            Self::Tcp => None,
        }
    }
}

/// Offline, each only writes its file: `events.csv`, or `events.mwk2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskLink {
    Zmq,
    Mworks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GazeLink {
    Zmq,
    Mworks,
    /// The analog inputs always carry the eye; this has the rig file use them.
    Analog,
    Csv,
    Asc,
    None,
}

/// Which voltage stays on the disk. Only the traditional format's split files can be deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    All,
    /// What a consumer in lockstep has not read yet.
    Unread,
    LastSeconds(f64),
}

#[derive(Clone, Debug)]
pub struct Links {
    /// Where the rig's files go.
    pub folder: PathBuf,
    pub amplifier: AmplifierLink,
    pub task: TaskLink,
    pub gaze: GazeLink,
    /// No sockets, only files.
    pub offline: bool,
    pub keep: Keep,
}

/// What the consumer binds.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub task: String,
    pub gaze: String,
    pub publish: String,
}

impl Links {
    /// Whether gaze reaches the consumer in time for it to abort a trial.
    pub fn closes_loop(&self) -> bool {
        !self.offline && matches!(self.gaze, GazeLink::Zmq | GazeLink::Mworks)
    }

    pub fn can_delete(&self) -> bool {
        self.amplifier == AmplifierLink::Traditional
    }

    /// Whether the whole day's voltage ends up in files.
    pub fn keeps_all(&self) -> bool {
        self.keep == Keep::All && self.amplifier != AmplifierLink::Tcp
    }

    /// MWorks begins another file with each load of the experiment, counted from 1.
    pub(super) fn event_file(&self, load: usize) -> PathBuf {
        self.folder.join(match (self.task, load) {
            (TaskLink::Zmq, 1) => "events.csv".to_owned(),
            (TaskLink::Mworks, 1) => "events.mwk2".to_owned(),
            _ => format!("events_{load:03}.mwk2"),
        })
    }

    /// Those that have been written, in order.
    pub fn event_files(&self) -> impl Iterator<Item = PathBuf> {
        (1..).map(|load| self.event_file(load)).take_while(|path| path.exists())
    }

    pub fn gaze_file(&self) -> Option<PathBuf> {
        match self.gaze {
            GazeLink::Csv => Some(self.folder.join("gaze.csv")),
            GazeLink::Asc => Some(self.folder.join("gaze.asc")),
            _ => None,
        }
    }

    /// About the most that the voltage takes on the disk at one time.
    pub fn disk_bytes(&self, settings: &Settings) -> u64 {
        let day_s = settings.expected_duration_s();
        let kept_s = match (self.amplifier, self.keep) {
            (AmplifierLink::Tcp, _) => 0.0,
            (AmplifierLink::Traditional, Keep::Unread) => 2.0 * SHORT_SPLIT_S,
            (AmplifierLink::Traditional, Keep::LastSeconds(seconds)) => seconds + 2.0 * SHORT_SPLIT_S,
            _ => day_s,
        };
        // Beside the channels, a frame has its timestamp and the analog and digital inputs.
        let frame_bytes = 2 * (settings.channels + 7);
        (kept_s.min(day_s) * f64::from(settings.sample_rate_hz)) as u64 * frame_bytes as u64
    }

    pub(super) fn validate(&self, settings: &Settings) -> Result<()> {
        ensure!(
            self.gaze != GazeLink::Mworks || self.task == TaskLink::Mworks,
            "gaze from MWorks needs the task to be MWorks too"
        );
        ensure!(
            self.offline || !matches!(self.gaze, GazeLink::Csv | GazeLink::Asc),
            "a gaze file is written only offline; live, choose zmq, mworks, analog or none"
        );
        ensure!(
            !self.offline || (self.amplifier != AmplifierLink::Tcp && self.gaze != GazeLink::Zmq),
            "offline there are no sockets; choose a file format for the amplifier and for gaze"
        );
        ensure!(
            self.gaze != GazeLink::Asc || !settings.faults.0.contains_key(&Fault::ClockRestart),
            "the .asc file follows the task's clock and cannot restart with it; choose csv, or leave out that fault"
        );
        Ok(())
    }

    /// The text of a rig file for the folder. `rhx` and `mworks` are the rig's own addresses.
    pub(super) fn rig_file(
        &self,
        settings: &Settings,
        rhx: &str,
        mworks: &str,
        consumer: &Addresses,
    ) -> String {
        let [photodiode, eye_x, eye_y] = ANALOG_INPUTS;
        let mut tables =
            vec![format!("stimuli = {STIMULI_FILE:?}\nsubject = \"virtual-{}\"", settings.animal)];
        tables.push(match self.amplifier {
            AmplifierLink::Tcp => format!("[amplifier]\nsource = \"intan-tcp\"\naddress = {rhx:?}"),
            _ => format!("[amplifier]\nsource = \"intan-folder\"\nfolder = {RECORDINGS_FOLDER:?}"),
        });
        tables.push(format!("[onsets]\nphotodiode = {photodiode:?}"));
        tables.push(format!("[trials]\nimage_ms = {}", settings.image_ms));
        if !self.offline {
            tables.push(match self.task {
                TaskLink::Zmq => format!("[task]\nsource = \"zmq\"\naddress = {:?}", consumer.task),
                TaskLink::Mworks => format!("[task]\nsource = \"mworks\"\naddress = {mworks:?}"),
            });
        }
        if self.task == TaskLink::Mworks {
            tables.push(format!(
                "[task.mworks]\nadapter_min_ms = {}\nadapter_gap_max_ms = {}\nblock_variable = {:?}",
                settings.adapter_ms - settings.adapter_ms / 30,
                settings.blank_ms + 700,
                if settings.named_blocks { BLOCK_VARIABLE } else { "" },
            ));
            if self.closes_loop() {
                tables.push(format!("[abort]\nmworks_variable = {ABORT_VARIABLE:?}"));
            }
        }
        tables.extend(match self.gaze {
            GazeLink::Zmq => Some(format!("[gaze]\nsource = \"zmq\"\naddress = {:?}", consumer.gaze)),
            GazeLink::Mworks => Some("[gaze]\nsource = \"mworks\"".to_owned()),
            GazeLink::Analog => {
                Some(format!("[gaze]\nsource = \"analog\"\nanalog_inputs = [{eye_x:?}, {eye_y:?}]"))
            }
            GazeLink::Asc => Some(format!("[gaze]\nclock_offset_s = 0\nscreen = {SCREEN_TOML}")),
            GazeLink::Csv | GazeLink::None => None,
        });
        if !self.offline {
            tables.push(format!("[publish]\naddress = {:?}", consumer.publish));
        }
        tables.join("\n\n") + "\n"
    }
}

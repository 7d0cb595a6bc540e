//! Intan RHX: its recordings and its TCP interface.
//!
//! [`Recording`] reads saved files and [`Follower`] growing ones, through the same code, so both give
//! the same samples. [`TcpSource`] streams from RHX instead. [`Writer`] and [`rhx::Server`] stand in for RHX.

mod directory;
mod disk;
mod follower;
mod header;
mod header_writer;
mod names;
mod part;
mod preflight;
mod reader;
mod recording;
pub mod rhx;
mod settings;
pub mod tcp;
mod timestamps;
mod traditional;
mod transpose;
mod watch;
mod writer;

pub use follower::{Follower, Resume};
pub use header::Header;
pub use preflight::{FolderSurvey, survey_folder};
pub use recording::{Recording, find_recordings, find_recordings_in};
pub use settings::{AmplifierSettings, SourceKind, StartMode};
pub use tcp::{Discovery, RunMode, TcpSource};
pub use writer::{CompleteFile, Writer, WriterOptions};

use crate::amplifier::{Channel, DigitalLine, RecordingInfo};
use serde::{Deserialize, Serialize};

/// Frames in a block of RHX's files and stream.
pub const BLOCK_FRAMES: usize = 128;

/// RHX's three ways to save a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    #[serde(rename = "traditional")]
    Traditional,
    #[serde(rename = "one_file_per_signal_type")]
    PerSignal,
    #[serde(rename = "one_file_per_channel")]
    PerChannel,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Traditional, Self::PerSignal, Self::PerChannel];

    /// What RHX buffers of each file by default.
    fn buffer_bytes(self) -> usize {
        if self == Self::PerChannel { 64 << 10 } else { 256 << 10 }
    }

    /// How long the narrowest file takes to fill its buffer, plus RHX's own delay.
    fn delay_s(self, info: &RecordingInfo, frame_bytes: f64) -> f64 {
        let narrowest = if self == Self::Traditional { frame_bytes } else { 2.0 };
        0.05 + self.buffer_bytes() as f64 / narrowest / info.sample_rate_hz
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Traditional => "traditional",
            Self::PerSignal => "one file per signal type",
            Self::PerChannel => "one file per channel",
        })
    }
}

/// A Recording Controller with two analog and two digital inputs, and `channels` amplifier channels of
/// which each port from `A` on takes `per_port`.
pub fn controller_info(sample_rate_hz: f64, channels: usize, per_port: usize) -> RecordingInfo {
    let channel = |number: usize| {
        let port = char::from_u32(u32::from(b'A') + (number / per_port) as u32).unwrap_or('?');
        let name = format!("{port}-{:03}", number % per_port);
        Channel { custom_name: name.clone(), name, impedance_ohms: None }
    };
    RecordingInfo {
        origin: String::new(),
        sample_rate_hz,
        channels: (0..channels).map(channel).collect(),
        analog_inputs: (1..=2).map(|number| format!("ANALOG-IN-{number}")).collect(),
        analog_scale: header::CONTROLLER_SCALE,
        digital_inputs: (0..2)
            .map(|bit| DigitalLine { name: format!("DIGITAL-IN-{:02}", bit + 1), bit })
            .collect(),
    }
}

//! What every source of voltage delivers.

use crate::notice::Notice;
use serde::{Deserialize, Serialize};

/// One step of an amplifier word.
pub const MICROVOLTS_PER_STEP: f64 = 0.195;
pub const MAX_CHANNELS: usize = 4096;

/// What stays fixed during a recording. A change of any of it starts a new one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordingInfo {
    /// The path or address that it came from.
    pub origin: String,
    pub sample_rate_hz: f64,
    pub channels: Vec<Channel>,
    pub analog_inputs: Vec<String>,
    pub analog_scale: AnalogScale,
    pub digital_inputs: Vec<DigitalLine>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    /// The native name, such as `A-003`.
    pub name: String,
    pub custom_name: String,
    pub impedance_ohms: Option<f32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DigitalLine {
    pub name: String,
    pub bit: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnalogScale {
    pub volts_per_step: f32,
    pub zero: u16,
}

impl AnalogScale {
    pub fn volts(self, word: u16) -> f32 {
        (f32::from(word) - f32::from(self.zero)) * self.volts_per_step
    }
}

/// Consecutive frames. A source that skips samples starts a new block, so a gap is a jump from
/// one block's [`end`](Self::end) to the next one's `first_sample`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The amplifier's timestamp, unwrapped to 64 bits.
    pub first_sample: i64,
    /// `[frame][channel]`, with the unsigned offset removed.
    pub amplifier: Vec<i16>,
    /// `[frame][analog input]`, as stored.
    pub analog: Vec<u16>,
    /// One word per frame with all lines; zero where none is saved.
    pub digital: Vec<u16>,
}

impl Block {
    /// Makes room for `frames` frames. A reused block allocates only to grow.
    pub fn reshape(&mut self, info: &RecordingInfo, first_sample: i64, frames: usize) {
        self.first_sample = first_sample;
        self.amplifier.resize(frames * info.channels.len(), 0);
        self.analog.resize(frames * info.analog_inputs.len(), 0);
        self.digital.resize(frames, 0);
    }

    pub fn frames(&self) -> usize {
        self.digital.len()
    }

    pub fn end(&self) -> i64 {
        self.first_sample + self.frames() as i64
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum AmplifierEvent {
    Started(RecordingInfo),
    /// The caller's block has been filled.
    Data,
    Ended,
    Notice(Notice),
}

/// A live source of voltage.
pub trait AmplifierSource {
    /// Waits for what happens next. Dropping the future loses nothing. Trouble that may pass is a
    /// [`Notice`]; an error means that the source cannot go on.
    fn next(&mut self, block: &mut Block) -> impl Future<Output = anyhow::Result<AmplifierEvent>>;

    /// At the end of a session: what is already on this computer, without waiting for more.
    fn drain(&mut self, _block: &mut Block) -> Option<AmplifierEvent> {
        None
    }

    /// How many samples the amplifier is known to be ahead of the last block delivered.
    fn backlog(&self) -> u64;
}

//! What happens in a session, apart from its bulk: spikes, gaze and presentations.
//!
//! The session file keeps every record, and the outputs see the same ones, so a saved session can
//! be shown exactly as a live one.

use crate::analysis::{Advice, DecoderSummary, Finding, ShiftReport};
use crate::arrays::Electrode;
use crate::fixation::{Calibration, GazeSummary};
use crate::signal::Thresholds;
use crate::trials::{BlockEnd, ClockFit, Heard, Presentation};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::RecordingInfo;
use spikeloop_devices::notice::Notice;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "body", rename_all = "snake_case")]
pub enum Record {
    /// The session was begun or resumed, by this version of the software.
    Opened(String),
    RecordingStarted(RecordingStart),
    RecordingEnded {
        recording: u16,
    },
    Thresholds {
        recording: u16,
        thresholds: Thresholds,
    },
    /// A task event, a fixation break or the operator closing a block.
    Heard(Heard),
    Clock(ClockFit),
    BlockEnd(BlockEnd),
    Decoder(DecoderSummary),
    Shift(ShiftReport),
    Advice(Advice),
    Calibration(Calibration),
    GazeByCondition(GazeSummary),
    /// The channels that are flagged from now on, by name, each with its fault.
    ChannelFaults(BTreeMap<String, String>),
    /// The log, alarms included.
    Notice(Notice),
    Action(Timed),
    /// Every presentation has its final result.
    Finished,
}

impl Record {
    pub fn opened() -> Self {
        Self::Opened(concat!("spikeloop ", env!("CARGO_PKG_VERSION")).to_owned())
    }
}

impl From<Finding> for Record {
    fn from(finding: Finding) -> Self {
        match finding {
            Finding::Decoder(decoder) => Self::Decoder(decoder.summary.clone()),
            Finding::Shift(report) => Self::Shift(report),
            Finding::Advice(advice) => Self::Advice(advice),
            Finding::Notice(notice) => Self::Notice(notice),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordingStart {
    pub recording: u16,
    pub info: RecordingInfo,
    /// One per channel.
    pub electrodes: Vec<Electrode>,
}

/// What the operator can do during a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Exclude { channel: String, excluded: bool },
    Threshold { multiplier: f32 },
    CloseBlock,
    Note { text: String },
    Acknowledge { key: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timed {
    pub action: Action,
    /// The recording and sample from which it applies; `None` before the first recording.
    pub at: Option<(u16, i64)>,
}

/// A presentation with the position that the decoder in force read from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    pub presentation: Presentation,
    pub position_deg: Option<[f64; 2]>,
}

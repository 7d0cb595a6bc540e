//! One showing of one stimulus, and what became of it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Presentation {
    /// Counts announcements from 0, in order of arrival.
    pub id: u32,
    /// Its name in the stimulus table or, if it is not there, what the task called it.
    pub stimulus: String,
    pub condition: String,
    /// Counts blocks from 1 over the whole session, whatever their condition.
    pub block: u32,
    /// The task's own name for the block.
    pub block_name: Option<String>,
    pub trial: Option<i64>,
    /// Counts from 1.
    pub position_in_trial: u32,
    /// On the task's clock.
    pub time_s: f64,
    pub recording: Option<u16>,
    pub pulse_sample: Option<i64>,
    /// A measured edge: the photodiode's rise, or else the pulse.
    pub onset_sample: Option<i64>,
    /// When the adapter that it followed came on.
    pub adapter_sample: Option<i64>,
    pub rejection: Option<Rejection>,
    /// Per channel; empty if it could not be counted.
    pub counts: Vec<u16>,
}

impl Presentation {
    pub fn is_valid(&self) -> bool {
        self.rejection.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: RejectionKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RejectionKind {
    UnknownStimulus,
    /// The task marked it invalid, or its adapter was unknown or cut short.
    Task,
    Fixation,
    NoPulse,
    AmbiguousSync,
    NoLight,
    Gap,
    Artefact,
    /// A setting leaves it out.
    Excluded,
}

/// All presentations of a block have been decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockEnd {
    pub condition: String,
    pub block: u32,
}

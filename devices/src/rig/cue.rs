//! What the task does, before it is put into any protocol's words.

use super::faults::Fault;
use super::images::Image;
use super::settings::Direction;
use crate::events::BASELINE;

#[derive(Clone, Debug, PartialEq)]
pub struct Cue {
    /// On the task's clock.
    pub time_s: f64,
    pub kind: CueKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CueKind {
    Target(Option<[f64; 2]>),
    /// The fixation point appears.
    TrialStart(i64),
    /// The eye has reached it.
    Acquired(i64),
    AdapterOn(Direction),
    AdapterOff,
    ImageOn(Showing),
    ImageOff,
    /// The task's judgement of the image that came on at `presentation_s`.
    Verdict {
        presentation_s: f64,
        fixated: bool,
    },
    TrialEnd(i64),
    /// A fault that the protocol has to act out.
    Fault(Fault),
    /// The task is back after a pause, a reload or a restart.
    Resumed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Showing {
    /// The image's row in the stimulus table.
    pub number: usize,
    pub image: Image,
    pub adapter: Option<Direction>,
    pub adapter_was_short: bool,
    pub block: Option<u32>,
}

impl Showing {
    pub fn condition(&self) -> &'static str {
        self.adapter.map_or(BASELINE, Direction::name)
    }
}

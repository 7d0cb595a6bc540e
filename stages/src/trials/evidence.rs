//! What this stage is told, in the form in which a session stores it.

use crate::fixation::Break;
use crate::signal::{Signal, Span, Spike};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::TaskEvent;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Task(TaskEvent),
    Break(Break),
    /// The operator closes the open blocks.
    CloseBlock,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub input: Input,
    /// The recording and sample that the voltage had reached on arrival; `None` in a replay.
    pub at: Option<(u16, i64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordingEvidence {
    pub sample_rate_hz: f64,
    pub channels: usize,
    /// The whole recording, with `spikes` left empty.
    pub signal: Signal,
}

/// Everything but the spikes. A recording's number is its index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub recordings: Vec<RecordingEvidence>,
    /// In order of arrival.
    pub heard: Vec<Heard>,
}

pub trait SpikeSource {
    /// Appends the spikes of `span` in time order. Spans are asked for in rising order of their
    /// starts, and may overlap.
    fn spikes(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<()>;
}

/// Spikes held in memory, by recording.
impl SpikeSource for Vec<Vec<Spike>> {
    fn spikes(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<()> {
        let all = self.get(usize::from(recording)).map_or(&[][..], Vec::as_slice);
        into.extend_from_slice(within(all, span));
        Ok(())
    }
}

pub(super) fn within(spikes: &[Spike], span: Span) -> &[Spike] {
    let from = &spikes[spikes.partition_point(|spike| spike.sample < span.start)..];
    &from[..from.partition_point(|spike| spike.sample < span.end)]
}

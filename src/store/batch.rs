//! What is written in one transaction.

use crate::record::{Decoded, Record};
use crate::signal::{Signal, Span};
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::GazeSample;
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Default)]
pub struct Batch {
    /// Each with the Unix time at which it happened.
    pub records: Vec<(f64, Record)>,
    pub stretches: Vec<Stretch>,
    /// Follows the last of `stretches`.
    pub checkpoint: Option<Checkpoint>,
    pub gaze: Vec<GazeSample>,
    pub task_messages: Vec<Vec<u8>>,
    /// A later one replaces an earlier one with the same id.
    pub presentations: Vec<Decoded>,
}

pub struct Stretch {
    pub recording: u16,
    pub channels: usize,
    pub signal: Signal,
    /// Flushed from the filter at the end, after the last checkpoint.
    pub tail: bool,
}

/// Where detection can be taken up again.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub recording: u16,
    pub state: Vec<u8>,
}

/// The small part of a [`Signal`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Marks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pulses: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lights: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clipped: Vec<Span>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Span>,
}

impl Batch {
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let mut batch = Self::default();
        records.into_iter().for_each(|record| batch.record(record));
        batch
    }

    pub fn record(&mut self, record: Record) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.records.push((now.as_secs_f64(), record));
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.checkpoint.is_none()
            && self.stretches.is_empty()
            && self.gaze.is_empty()
            && self.task_messages.is_empty()
            && self.presentations.is_empty()
    }

    pub fn append(&mut self, later: Self) {
        self.records.extend(later.records);
        self.stretches.extend(later.stretches);
        self.checkpoint = later.checkpoint.or(self.checkpoint.take());
        self.gaze.extend(later.gaze);
        self.task_messages.extend(later.task_messages);
        self.presentations.extend(later.presentations);
    }

    /// The memory held by the parts that [`shed`](Self::shed) gives up.
    pub fn bulk_bytes(&self) -> usize {
        let signals = self.stretches.iter().map(|stretch| &stretch.signal);
        signals.map(|signal| size_of_val(&*signal.spikes) + size_of_val(&*signal.eye_volts)).sum::<usize>()
            + size_of_val(&*self.gaze)
            + self.task_messages.iter().map(Vec::len).sum::<usize>()
    }

    /// Gives up spikes, gaze and raw messages. The stretches become gaps, so that nothing is ever
    /// counted from them as zero spikes.
    pub fn shed(&mut self) {
        for Stretch { signal, .. } in &mut self.stretches {
            signal.spikes = Vec::new();
            signal.eye_volts = Vec::new();
            signal.gaps = vec![signal.span];
        }
        self.gaze = Vec::new();
        self.task_messages = Vec::new();
    }
}

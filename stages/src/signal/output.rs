//! What is found in the voltage.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spike {
    pub sample: i64,
    pub channel: u16,
}

/// The samples from `start` up to but without `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The thresholds in force from a sample on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub from_sample: i64,
    pub multiplier: f32,
    /// Per channel, negative.
    pub microvolts: Vec<f32>,
}

/// What has been found in one recording since the previous `Signal`. Every list is in time order,
/// spikes by channel within a sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signal {
    /// With this, everything that starts in `span` has been reported. Spans follow one another
    /// without a hole, gaps included.
    pub span: Span,
    pub spikes: Vec<Spike>,
    /// Rising edges of the sync line.
    pub pulses: Vec<i64>,
    /// Fresh rises of the photodiode, from dark to lit.
    pub lights: Vec<i64>,
    /// Where channels that are otherwise sound hit the amplifier's limit.
    pub clipped: Vec<Span>,
    /// Where samples are missing, or the filter has not yet recovered from that.
    pub gaps: Vec<Span>,
    /// The tracker's analog x and y in volts, about once a millisecond, if they are wired in.
    pub eye_volts: Vec<(i64, [f32; 2])>,
}

impl Signal {
    /// Empties it for reuse, keeping its memory.
    pub fn clear(&mut self) {
        self.span = Span { start: self.span.end, end: self.span.end };
        self.spikes.clear();
        self.pulses.clear();
        self.lights.clear();
        self.clipped.clear();
        self.gaps.clear();
        self.eye_volts.clear();
    }

    /// Extends it by the stretch that follows.
    pub fn append(&mut self, next: &Self) {
        if self.span.start == self.span.end {
            self.span.start = next.span.start;
        }
        self.span.end = next.span.end;
        self.spikes.extend_from_slice(&next.spikes);
        self.pulses.extend_from_slice(&next.pulses);
        self.lights.extend_from_slice(&next.lights);
        self.clipped.extend_from_slice(&next.clipped);
        self.gaps.extend_from_slice(&next.gaps);
        self.eye_volts.extend_from_slice(&next.eye_volts);
    }
}

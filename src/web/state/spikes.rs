//! The last minute of spikes, from which rasters are cut once their presentations are known.

use crate::signal::{Signal, Span, Spike};
use anyhow::Result;
use spikeloop_devices::amplifier::MAX_CHANNELS;
use std::collections::VecDeque;

const CHANNEL_BITS: u32 = MAX_CHANNELS.next_power_of_two().ilog2();
/// A minute at the usual rates.
const MOST_SPIKES_PER_CHANNEL: usize = 3_200;

pub trait Source {
    /// The span's end has yet to come.
    fn awaits(&self, recording: u16, span: Span) -> bool;
    /// Appends the span's spikes, unless any part of it is missing. Returns whether it did.
    fn read(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<bool>;
}

pub struct SpikeBatch {
    pub recording: u16,
    pub span: Span,
    pub gaps: Vec<Span>,
    packed: Vec<i64>,
}

impl SpikeBatch {
    pub fn new(recording: u16, signal: &Signal) -> Self {
        let packed =
            signal.spikes.iter().map(|spike| spike.sample << CHANNEL_BITS | i64::from(spike.channel));
        Self { recording, span: signal.span, gaps: signal.gaps.clone(), packed: packed.collect() }
    }

    pub fn channels(&self) -> impl Iterator<Item = u16> {
        self.packed.iter().map(|packed| unpack(packed).channel)
    }
}

fn unpack(packed: &i64) -> Spike {
    Spike { sample: packed >> CHANNEL_BITS, channel: (packed & ((1 << CHANNEL_BITS) - 1)) as u16 }
}

#[derive(Default)]
pub struct RecentSpikes {
    recording: Option<u16>,
    /// All that is not in `gaps` is complete.
    span: Span,
    gaps: Vec<Span>,
    packed: VecDeque<i64>,
}

impl RecentSpikes {
    pub fn append(&mut self, batch: &SpikeBatch) {
        if self.recording.replace(batch.recording) != Some(batch.recording)
            || batch.span.start != self.span.end
        {
            self.span.start = batch.span.start;
            self.packed.clear();
            self.gaps.clear();
        }
        self.span.end = batch.span.end;
        self.gaps.extend(&batch.gaps);
        self.packed.extend(&batch.packed);
    }

    pub fn keep_last(&mut self, samples: i64, channels: usize) {
        let surplus = self
            .packed
            .len()
            .checked_sub(channels * MOST_SPIKES_PER_CHANNEL)
            .map(|index| unpack(&self.packed[index]).sample);
        let start = self.span.start.max(self.span.end - samples).max(surplus.unwrap_or(i64::MIN));
        self.span.start = start;
        self.gaps.retain(|gap| gap.end > start);
        self.packed.drain(..self.before(start));
    }

    pub fn of_channel(&self, recording: u16, channel: u16, span: Span) -> Vec<i64> {
        let own = |spike: &Spike| spike.channel == channel && self.recording == Some(recording);
        self.within(span).filter(own).map(|spike| spike.sample).collect()
    }

    fn before(&self, sample: i64) -> usize {
        self.packed.partition_point(|packed| unpack(packed).sample < sample)
    }

    fn within(&self, span: Span) -> impl Iterator<Item = Spike> {
        self.packed.range(self.before(span.start)..self.before(span.end.max(span.start))).map(unpack)
    }
}

impl Source for RecentSpikes {
    fn awaits(&self, recording: u16, span: Span) -> bool {
        (self.recording, self.span.end) < (Some(recording), span.end)
    }

    fn read(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<bool> {
        let is_whole = self.recording == Some(recording)
            && self.span.start <= span.start
            && span.end <= self.span.end
            && !self.gaps.iter().any(|gap| gap.overlaps(span));
        if is_whole {
            into.extend(self.within(span));
        }
        Ok(is_whole)
    }
}

//! What one recording holds apart from spikes.

use crate::signal::{Signal, Span};
use std::ops::Range;

/// A live recording keeps at least this many of its latest pulses, lights, gaps and clipped spans.
const KEPT: usize = 1 << 17;

#[derive(Debug, Default)]
pub(super) struct Track {
    pub recording: u16,
    pub rate_hz: f64,
    pub channels: usize,
    pub span: Span,
    pub ended: bool,
    pub pulses: Vec<i64>,
    /// How many pulses came before `pulses[0]`.
    pub forgotten_pulses: usize,
    pub lights: Vec<i64>,
    clipped: Vec<Span>,
    gaps: Vec<Span>,
}

impl Track {
    pub fn new(recording: u16, rate_hz: f64, channels: usize) -> Self {
        Self { recording, rate_hz, channels, ..Self::default() }
    }

    /// What it already has is skipped, and a hole becomes a gap: both can follow a resume.
    pub fn extend(&mut self, signal: &Signal) {
        if self.span.start == self.span.end {
            self.span = Span { start: signal.span.start, end: signal.span.start };
        }
        let known = self.span.end;
        if signal.span.start > known {
            merge(&mut self.gaps, &[Span { start: known, end: signal.span.start }]);
        }
        self.pulses.extend(signal.pulses.iter().filter(|&&sample| sample >= known));
        self.lights.extend(signal.lights.iter().filter(|&&sample| sample >= known));
        merge(&mut self.clipped, &signal.clipped);
        merge(&mut self.gaps, &signal.gaps);
        self.span.end = known.max(signal.span.end);
    }

    pub fn forget_oldest(&mut self) {
        fn halve<T>(list: &mut Vec<T>) -> usize {
            if list.len() > 2 * KEPT { list.drain(..list.len() - KEPT).len() } else { 0 }
        }
        self.forgotten_pulses += halve(&mut self.pulses);
        halve(&mut self.lights);
        halve(&mut self.clipped);
        halve(&mut self.gaps);
    }

    pub fn seconds(&self, sample: i64) -> f64 {
        sample as f64 / self.rate_hz
    }

    pub fn sample(&self, seconds: f64) -> i64 {
        // Rounds without a call to the maths library, which the search would spend its time in.
        (seconds * self.rate_hz + 0.5_f64.copysign(seconds)) as i64
    }

    /// The samples within `reach_s` of a time.
    pub fn around(&self, seconds: f64, reach_s: f64) -> Span {
        Span { start: self.sample(seconds - reach_s), end: self.sample(seconds + reach_s).saturating_add(1) }
    }

    pub fn pulses_in(&self, span: Span) -> Range<usize> {
        let [start, end] = [span.start, span.end].map(|edge| self.pulses.partition_point(|&p| p < edge));
        start..end.max(start)
    }

    /// The first rise of the photodiode at most `search_ms` after a pulse.
    pub fn light_after(&self, pulse: i64, search_ms: f64) -> Option<i64> {
        let light = *self.lights.get(self.lights.partition_point(|&light| light < pulse))?;
        (light - pulse <= self.sample(search_ms / 1e3)).then_some(light)
    }

    pub fn has_gap_in(&self, span: Span) -> bool {
        touches(&self.gaps, span)
    }

    pub fn is_clipped_in(&self, span: Span) -> bool {
        touches(&self.clipped, span)
    }
}

/// Keeps `spans` ordered and disjoint, so that they can be bisected.
fn merge(spans: &mut Vec<Span>, more: &[Span]) {
    for mut span in more.iter().copied() {
        let from = spans.partition_point(|known| known.end < span.start);
        let to = spans.partition_point(|known| known.start <= span.end).max(from);
        for known in spans.drain(from..to) {
            span = Span { start: span.start.min(known.start), end: span.end.max(known.end) };
        }
        spans.insert(from, span);
    }
}

fn touches(spans: &[Span], span: Span) -> bool {
    spans.get(spans.partition_point(|known| known.end <= span.start)).is_some_and(|next| next.overlaps(span))
}

/// The track of a recording, from a list in rising order of their numbers.
pub(super) fn track_of(tracks: &[Track], recording: u16) -> Option<&Track> {
    tracks.iter().rev().find(|track| track.recording == recording)
}

//! The record of one lock.

use super::line::Line;
use crate::signal::Span;
use crate::trials::clock::ClockFit;
use crate::trials::track::Track;

#[derive(Clone, Debug)]
pub(in crate::trials) struct Lock {
    pub era: usize,
    pub recording: u16,
    /// It is still being carried forward.
    pub following: bool,
    pub(super) span_s: [f64; 2],
    pub(super) lost: u32,
    pub(super) extra: u32,
    line: Line,
    rate_hz: f64,
    light_search_ms: f64,
    matched: u32,
    /// The latest pulse, whose light may not have come yet.
    unlit: Option<i64>,
    lags: u32,
    lag_samples: i64,
}

impl Lock {
    pub(super) fn new(era: usize, track: &Track, start_s: f64, light_search_ms: f64) -> Self {
        Self {
            era,
            recording: track.recording,
            following: false,
            span_s: [start_s; 2],
            lost: 0,
            extra: 0,
            line: Line::default(),
            rate_hz: track.rate_hz,
            light_search_ms,
            matched: 0,
            unlit: None,
            lags: 0,
            lag_samples: 0,
        }
    }

    pub(super) fn add(&mut self, time_s: f64, pulse: i64, track: &Track) {
        self.line.add(time_s, track.seconds(pulse));
        self.span_s = [self.span_s[0].min(time_s), self.span_s[1].max(time_s)];
        self.matched += 1;
        let is_searched = track.seconds(track.span.end - pulse) * 1e3 > self.light_search_ms;
        let (now, later) = if is_searched { (Some(pulse), None) } else { (None, Some(pulse)) };
        for pulse in [std::mem::replace(&mut self.unlit, later), now].into_iter().flatten() {
            if let Some(light) = track.light_after(pulse, self.light_search_ms) {
                self.lags += 1;
                self.lag_samples += light - pulse;
            }
        }
    }

    pub(super) fn end_at(&mut self, time_s: f64, forward: bool) {
        let [first, last] = self.span_s;
        self.span_s[usize::from(forward)] = time_s.clamp(first, last);
    }

    pub fn matched(&self) -> u32 {
        self.matched
    }

    /// Whether anything is left of it, after what was withdrawn.
    pub fn stands(&self) -> bool {
        self.span_s[0] < self.span_s[1] || (self.matched == 1 && self.lost == 0)
    }

    pub fn fit(&self) -> ClockFit {
        let [start, end] =
            self.span_s.map(|time_s| (self.line.pulse_at(time_s) * self.rate_hz).round() as i64);
        ClockFit {
            recording: self.recording,
            locked: true,
            sample_rate_hz: self.rate_hz,
            task_span_s: self.span_s,
            span: Span { start, end: end.saturating_add(1) },
            offset_s: self.line.offset_at(self.span_s[0]),
            drift_ppm: self.line.drift() * 1e6,
            residual_ms: self.line.residual_s() * 1e3,
            matched: self.matched,
            lost: self.lost,
            extra: self.extra,
            photodiode_lag_ms: (self.lags > 0)
                .then(|| self.lag_samples as f64 / f64::from(self.lags) / self.rate_hz * 1e3),
        }
    }
}

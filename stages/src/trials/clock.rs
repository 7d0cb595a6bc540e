//! The straight line from the task's clock to the amplifier's.

use crate::signal::Span;
use serde::{Deserialize, Serialize};

/// One lock between the task's clock and a recording, or the lack of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockFit {
    pub recording: u16,
    /// Without a lock, the line and its figures mean nothing.
    pub locked: bool,
    pub sample_rate_hz: f64,
    /// The task times of the first and last presentations that it matched.
    pub task_span_s: [f64; 2],
    /// The samples between those.
    pub span: Span,
    /// Amplifier seconds minus task seconds, at the start of `task_span_s`.
    pub offset_s: f64,
    /// How much faster the amplifier's clock runs.
    pub drift_ppm: f64,
    /// Root mean square distance of the matched pulses from where they were expected.
    pub residual_ms: f64,
    pub matched: u32,
    /// Presentations without a pulse.
    pub lost: u32,
    /// Pulses without an event.
    pub extra: u32,
    /// The mean time from pulse to light.
    pub photodiode_lag_ms: Option<f64>,
}

impl ClockFit {
    /// Of the locks on a recording, the one nearest to a sample.
    pub fn nearest(fits: &[Self], recording: u16, sample: i64) -> Option<&Self> {
        let locks = fits.iter().filter(|fit| fit.locked && fit.recording == recording);
        locks.min_by_key(|fit| fit.span.start.saturating_sub(sample).max(sample.saturating_sub(fit.span.end)))
    }

    pub fn sample_at(&self, time_s: f64) -> Option<i64> {
        let drift_s = (time_s - self.task_span_s[0]) * self.drift_ppm * 1e-6;
        self.locked.then(|| ((time_s + self.offset_s + drift_s) * self.sample_rate_hz).round() as i64)
    }

    pub fn task_time(&self, sample: i64) -> Option<f64> {
        let start_s = self.task_span_s[0];
        let elapsed_s = sample as f64 / self.sample_rate_hz - self.offset_s - start_s;
        self.locked.then(|| start_s + elapsed_s / (1.0 + self.drift_ppm * 1e-6))
    }

    /// How far a task time lies outside the stretch that was matched.
    pub fn distance_s(&self, time_s: f64) -> f64 {
        (self.task_span_s[0] - time_s).max(time_s - self.task_span_s[1]).max(0.0)
    }

    pub(super) fn unlocked(recording: u16, sample_rate_hz: f64) -> Self {
        Self { recording, sample_rate_hz, ..Self::default() }
    }
}

//! How far the stream is behind RHX, which neither drops data nor says so.

use std::time::{Duration, Instant};

/// After this long without a report from RHX, its position is estimated from the time.
const REPORT_LIFETIME: Duration = Duration::from_secs(2);
/// Keeps a slow amplifier clock from adding up to a lag.
const SLOWEST_CLOCK: f64 = 0.9995;

/// Follows one run over one connection, in RHX's wrapping timestamps.
#[derive(Default)]
pub(super) struct Lag {
    /// RHX's last known timestamp, and when it was learned.
    amplifier: Option<(i32, Instant)>,
    /// The end of the data received, or where RHX was when they should have begun.
    received: Option<i32>,
    /// The last two measurements. One alone may compare different runs.
    recent: [u32; 2],
    flowed: bool,
}

impl Lag {
    pub fn on_report(&mut self, timestamp: i32) {
        self.amplifier = Some((timestamp, Instant::now()));
        self.received.get_or_insert(timestamp);
        self.measure(timestamp);
    }

    pub fn on_data(&mut self, end: i32, sample_rate_hz: f64) {
        (self.received, self.flowed) = (Some(end), true);
        let (timestamp, when) = *self.amplifier.get_or_insert_with(|| (end, Instant::now()));
        let age = when.elapsed();
        if age > REPORT_LIFETIME {
            self.measure(
                timestamp.wrapping_add((age.as_secs_f64() * sample_rate_hz * SLOWEST_CLOCK) as i64 as i32),
            );
        }
    }

    fn measure(&mut self, timestamp: i32) {
        self.recent = [self.recent[1], self.behind(timestamp)];
    }

    fn behind(&self, timestamp: i32) -> u32 {
        self.received.map_or(0, |received| timestamp.wrapping_sub(received).max(0) as u32)
    }

    /// Samples behind, by two measurements in a row.
    pub fn confirmed(&self) -> u32 {
        self.recent[0].min(self.recent[1])
    }

    /// Samples known to be still on their way.
    pub fn backlog(&self) -> u32 {
        self.amplifier.map_or(0, |(timestamp, _)| self.behind(timestamp))
    }

    pub fn has_flowed(&self) -> bool {
        self.flowed
    }
}

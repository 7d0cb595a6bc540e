//! How long the disk will last.

use serde::Serialize;
use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

const MEMORY: Duration = Duration::from_secs(600);
const SHORTEST_TREND: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Room {
    pub free_bytes: u64,
    /// At the recent pace of everything that writes there, RHX included.
    pub minutes_left: Option<f64>,
}

#[derive(Default)]
pub(super) struct Gauge(VecDeque<(Instant, u64)>);

impl Gauge {
    pub fn read(&mut self, path: &Path) -> Option<Room> {
        let (now, free_bytes) = (Instant::now(), fs4::available_space(path).ok()?);
        self.0.retain(|(then, _)| now - *then < MEMORY);
        self.0.push_back((now, free_bytes));
        // One big copy must not pass for a trend, so the slower half of the time sets the pace.
        let marks = [0, self.0.len() / 2, self.0.len() - 1].map(|index| self.0[index]);
        let pace = |[(from, before), (to, after)]: [(Instant, u64); 2]| {
            before.saturating_sub(after) as f64 / (to - from).as_secs_f64()
        };
        let bytes_per_s = pace([marks[0], marks[1]]).min(pace([marks[1], marks[2]]));
        let is_trend = bytes_per_s > 0.0 && now - marks[0].0 >= SHORTEST_TREND;
        let minutes_left = is_trend.then(|| free_bytes as f64 / bytes_per_s / 60.0);
        Some(Room { free_bytes, minutes_left })
    }
}

//! How long the disk will last.

use serde::Serialize;
use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

const MEMORY: Duration = Duration::from_secs(120);
const SHORTEST_TREND: Duration = Duration::from_secs(10);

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
        let (then, free_then) = self.0[0];
        let used = free_then.saturating_sub(free_bytes);
        let minutes_left = (used > 0 && now - then >= SHORTEST_TREND)
            .then(|| free_bytes as f64 / used as f64 * (now - then).as_secs_f64() / 60.0);
        Some(Room { free_bytes, minutes_left })
    }
}

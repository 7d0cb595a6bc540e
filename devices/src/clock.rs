//! The time that drives timeouts: the machine's, or the virtual rig's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

#[derive(Clone, Debug)]
pub enum Clock {
    Real(Instant),
    Virtual(VirtualClock),
}

impl Clock {
    pub fn real() -> Self {
        Self::Real(Instant::now())
    }

    /// Seconds since the clock was made.
    pub fn now_s(&self) -> f64 {
        match self {
            Self::Real(start) => start.elapsed().as_secs_f64(),
            Self::Virtual(clock) => f64::from_bits(clock.0.load(Ordering::Acquire)),
        }
    }
}

/// A clock that stands still until it is set.
#[derive(Clone, Debug, Default)]
pub struct VirtualClock(Arc<AtomicU64>);

impl VirtualClock {
    pub fn set(&self, now_s: f64) {
        self.0.store(now_s.to_bits(), Ordering::Release);
    }
}

//! Fresh rises of a photodiode whose levels nobody has told us.
//!
//! The signal is judged against its own recent past. A flash is a rise far beyond the range that
//! the signal kept over a window a little earlier. Noise and hum set that range, so they never
//! leave it. A lit signal that dips between frames has a range as large as the flash, so its
//! return from a dip is no rise either. Drift moves the window along with the signal.

use super::settings::samples;
use serde::{Deserialize, Serialize};

/// Samples are averaged this long before their range is taken.
const AVERAGE_MS: f64 = 0.5;
/// Averages in one slot of the history: 4 ms.
const SLOT: u32 = 8;
/// The window is longer than a frame or a mains cycle...
const WINDOW_SLOTS: usize = 7;
/// ...and ends early enough to miss the foot of a slow rise.
const SLOTS: usize = WINDOW_SLOTS + 2;
/// A flash clears the window by this many times its range, and by at least this many volts.
const RANGES: f32 = 3.0;
const LEAST_VOLTS: f32 = 0.01;
/// A level must be held this long, which an electrical spike does not.
const CONFIRM_MS: f64 = 0.3;
/// A flash reaches its peak within this time.
const PEAK_MS: f64 = 40.0;
/// The usual height of a flash is the median of the last few.
const HEIGHTS: usize = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    low: f32,
    high: f32,
}

impl Extent {
    const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY };

    fn with(self, other: &Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// A level, and for how many samples the signal has been above it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Level {
    volts: f32,
    held: u32,
}

impl Level {
    const UNREACHABLE: Self = Self { volts: f32::INFINITY, held: 0 };

    fn follow(&mut self, volts: f32) -> u32 {
        self.held = if volts > self.volts { self.held.saturating_add(1) } else { 0 };
        self.held
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Flash {
    remaining: u32,
    peak: f32,
    reported: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Photodiode {
    average: u32,
    confirm: u32,
    peak_time: u32,
    sum: f32,
    summed: u32,
    slot: Extent,
    averages: u32,
    /// Oldest first.
    history: [Extent; SLOTS],
    dark: f32,
    /// Passing this begins a flash.
    gate: Level,
    /// Passing this is its onset: half the usual height, once that is known.
    half: Level,
    flash: Option<Flash>,
    /// Newest first; zero where there has been none.
    heights: [f32; HEIGHTS],
}

impl Photodiode {
    pub fn new(rate_hz: f64) -> Self {
        let [average, confirm, peak_time] =
            [AVERAGE_MS, CONFIRM_MS, PEAK_MS].map(|ms| samples(ms, rate_hz) as u32);
        Self::blind(average, confirm, peak_time, [0.0; HEIGHTS])
    }

    /// Whether saved state can take the place of `own`.
    pub fn fits(&self, own: &Self) -> bool {
        (self.average, self.confirm, self.peak_time) == (own.average, own.confirm, own.peak_time)
            && self.summed < self.average
            && self.averages < SLOT
    }

    /// Forgets the recent past, as after a gap, but not how high a flash is.
    pub fn restart(&mut self) {
        *self = Self::blind(self.average, self.confirm, self.peak_time, self.heights);
    }

    fn blind(average: u32, confirm: u32, peak_time: u32, heights: [f32; HEIGHTS]) -> Self {
        Self {
            average,
            confirm,
            peak_time,
            sum: 0.0,
            summed: 0,
            slot: Extent::EMPTY,
            averages: 0,
            history: [Extent::EMPTY; SLOTS],
            dark: 0.0,
            gate: Level::UNREACHABLE,
            half: Level::UNREACHABLE,
            flash: None,
            heights,
        }
    }

    /// Takes the next sample. If that confirms a rise, returns how many samples ago it was.
    #[inline]
    pub fn push(&mut self, volts: f32) -> Option<u32> {
        let (past_gate, past_half) = (self.gate.follow(volts), self.half.follow(volts));
        if self.flash.is_none() && past_gate == self.confirm {
            self.flash = Some(Flash { remaining: self.peak_time, peak: self.gate.volts, reported: false });
        }
        let mut rise = None;
        if let Some(flash) = &mut self.flash {
            if past_half == self.confirm && !flash.reported {
                flash.reported = true;
                rise = Some(past_half - 1);
            }
            flash.remaining = flash.remaining.saturating_sub(1);
        }
        self.sum += volts;
        self.summed += 1;
        if self.summed == self.average {
            self.close_average();
        }
        rise
    }

    fn close_average(&mut self) {
        let mean = self.sum / self.average as f32;
        (self.sum, self.summed) = (0.0, 0);
        if let Some(flash) = &mut self.flash {
            flash.peak = flash.peak.max(mean);
        }
        self.slot = self.slot.with(&Extent { low: mean, high: mean });
        self.averages += 1;
        if self.averages < SLOT {
            return;
        }
        self.history.rotate_left(1);
        self.history[SLOTS - 1] = self.slot;
        (self.slot, self.averages) = (Extent::EMPTY, 0);
        if let Some(flash) = self.flash.take_if(|flash| flash.remaining == 0) {
            // Flashes that fell short of half count too, or a dimmer screen would never be learnt.
            self.heights.rotate_right(1);
            self.heights[0] = flash.peak - self.dark;
        }
        if self.flash.is_none() && self.history[0].low.is_finite() {
            self.set_levels();
        }
    }

    fn set_levels(&mut self) {
        let [window, since] = <[_; 2]>::from(self.history.split_at(WINDOW_SLOTS))
            .map(|slots| slots.iter().fold(Extent::EMPTY, Extent::with));
        let margin = (RANGES * (window.high - window.low)).max(LEAST_VOLTS);
        // If it rose before the window was all dark, the moment has passed.
        if since.high > window.high + 2.0 * margin && self.gate.held == 0 {
            (self.gate, self.half) = (Level::UNREACHABLE, Level::UNREACHABLE);
            return;
        }
        let mut heights = self.heights;
        heights.sort_unstable_by(|a, b| b.total_cmp(a));
        let known = heights.iter().filter(|&&height| height > 0.0).count();
        self.dark = (window.low + window.high) / 2.0;
        self.gate.volts = window.high + margin;
        self.half.volts = self.gate.volts.max(self.dark + heights[known.saturating_sub(1) / 2] / 2.0);
    }
}

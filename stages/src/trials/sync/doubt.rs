//! Noticing that a lock has slipped.
//!
//! Lost and spurious pulses strike at random. A jump of the task's clock leaves most images without
//! a pulse or, if it is a whole number of images, spoils every interval between trials. A cumulative
//! sum of such misfits, less what fits, tells the two apart.

use std::collections::VecDeque;

/// From here on, matches are held back until the level has fallen to `CLEARED`.
const HOLD: f64 = 4.0;
const CLEARED: f64 = 1.0;
/// If the data end above this level, the last matches are withdrawn.
const UNSAFE: f64 = 5.0;
const SLIPPED: f64 = 16.0;
const RECENT_INTERVALS: usize = 8;
/// Where no interval stands out, this many images make a checkpoint.
const CHECKPOINT_IMAGES: u32 = 32;

#[derive(Clone, Debug)]
pub(super) struct Doubt {
    level: f64,
    pub holding: bool,
    /// Matches up to this time stand whatever follows. It trails by one checkpoint, as the first
    /// interval after a jump can fit by chance.
    pub sure_s: f64,
    checkpoint_s: f64,
    since_checkpoint: u32,
    pub checkpoints: u32,
    /// Pulses without an event, and images without a pulse: before and after the checkpoint.
    extras: [usize; 2],
    misses: [usize; 2],
    previous: Option<(f64, bool)>,
    intervals: VecDeque<f64>,
}

impl Doubt {
    pub fn new(sure_s: f64) -> Self {
        Self {
            level: 0.0,
            holding: false,
            sure_s,
            checkpoint_s: sure_s,
            since_checkpoint: 0,
            checkpoints: 0,
            extras: [0; 2],
            misses: [0; 2],
            previous: None,
            intervals: VecDeque::new(),
        }
    }

    /// An image has been looked for, with `extras` unexplained pulses since the one before.
    pub fn observe(&mut self, time_s: f64, hit: bool, extras: usize, tolerance_s: f64) {
        let previous = self.previous.replace((time_s, hit));
        let previous_hit = previous.is_none_or(|(_, hit)| hit);
        let interval = previous.map(|(previous_s, _)| (time_s - previous_s).abs());
        // Two images at one time: the clock has stepped back by a whole number of them.
        let collides = interval.is_some_and(|interval| interval <= 2.0 * tolerance_s);
        let stands_out =
            interval.is_some_and(|interval| !collides && self.stands_out(interval, 2.0 * tolerance_s));

        let own = match (hit, previous_hit) {
            (true, _) => -0.1,
            (false, true) => 0.5,
            (false, false) => 2.0,
        };
        let of_interval = match (stands_out, hit && previous_hit, extras > 0) {
            (false, ..) => 0.0,
            (true, true, false) => -3.0,
            (true, true, true) => -1.5,
            (true, false, false) => 1.5,
            (true, false, true) => 4.0,
        };
        // One extra pulse is free: it may be an adapter's that the task does not announce.
        let change = if collides { HOLD } else { own + of_interval } + extras.saturating_sub(1).min(6) as f64;
        // A silent line says nothing about the clocks.
        let ceiling = if extras == 0 && !hit { self.level.max(HOLD) } else { f64::INFINITY };
        self.level = (self.level + change).clamp(0.0, ceiling);
        self.holding = self.level >= HOLD || (self.holding && self.level > CLEARED);

        self.extras[1] += extras;
        self.misses[1] += usize::from(!hit || collides);
        self.since_checkpoint += 1;
        if self.level == 0.0 && (stands_out || self.since_checkpoint >= CHECKPOINT_IMAGES) {
            self.sure_s = std::mem::replace(&mut self.checkpoint_s, time_s);
            self.extras = [self.extras[1], 0];
            self.misses = [self.misses[1], 0];
            self.since_checkpoint = 0;
            self.checkpoints += 1;
        }
    }

    /// Whether it is a pause, unlike most of the latest intervals, among which it is then put.
    fn stands_out(&mut self, interval: f64, alike_s: f64) -> bool {
        let alike = self.intervals.iter().filter(|&other| (other - interval).abs() <= alike_s).count();
        let stands_out =
            3 * alike < self.intervals.len() && self.intervals.iter().any(|other| other + alike_s < interval);
        if self.intervals.len() == RECENT_INTERVALS {
            self.intervals.pop_front();
        }
        self.intervals.push_back(interval);
        stands_out
    }

    pub fn has_slipped(&self) -> bool {
        self.level >= SLIPPED
    }

    /// Whether the matches since `sure_s` must go if nothing more can be learnt. Next to a known
    /// jump, any misfit is reason enough.
    pub fn is_unsafe(&self, beside_jump: bool) -> bool {
        let [extras, misses] = [self.extras, self.misses].map(|[older, newer]| older + newer);
        if beside_jump { extras + misses > 0 } else { self.level >= UNSAFE && misses > 0 && extras >= 2 }
    }
}

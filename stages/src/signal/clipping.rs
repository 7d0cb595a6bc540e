//! Tells an artefact that drives the amplifier to its limit from a channel that lives there.

use super::lanes::channels_in;
use super::output::Span;
use super::settings::samples;
use super::snapshot::FARTHEST;
use super::{BLOCK, RAIL};
use serde::{Deserialize, Serialize};

/// Clipping spoils about one presentation's worth of time.
const SPOILT_MS: f64 = 200.0;
/// Spoilt time counts this many times as much as clean time, so a channel runs up a debt once it
/// spoils more than a quarter of the day. One artefact in every trial spoils far less.
const WEIGHT: i64 = 3;
/// A channel is given up after spoiling this long without a break, and its debt stops at twice that.
const PATIENCE_MS: f64 = 2000.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Record {
    last_clipped: i64,
    debt: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Clipping {
    spoilt: i64,
    limit: i64,
    /// Samples seen, gaps left out.
    clock: i64,
    records: Vec<Option<Record>>,
}

impl Clipping {
    pub fn new(channels: usize, rate_hz: f64) -> Self {
        let [spoilt, patience] = [SPOILT_MS, PATIENCE_MS].map(|ms| samples(ms, rate_hz) as i64);
        Self { spoilt, limit: WEIGHT * patience, clock: 0, records: vec![None; channels] }
    }

    /// Whether saved state can take the place of `own`.
    pub fn fits(&self, own: &Self) -> bool {
        let is_sound = |record: &Record| {
            (0..=self.clock).contains(&record.last_clipped) && (0..=2 * own.limit).contains(&record.debt)
        };
        (self.spoilt, self.limit, self.records.len()) == (own.spoilt, own.limit, own.records.len())
            && (0..FARTHEST).contains(&self.clock)
            && self.records.iter().flatten().all(is_sound)
    }

    /// The stretch of one block's `frames` in which sound channels clipped, given all that did.
    pub fn check(&mut self, first_sample: i64, frames: &[i16], railed: &[u64]) -> Option<Span> {
        let channels = self.records.len();
        // With most channels at the rail nothing is being recorded, however long that lasts.
        let most = 2 * railed.iter().map(|word| word.count_ones() as usize).sum::<usize>() > channels;
        let (mut start, mut end) = (BLOCK, 0);
        for channel in channels_in(railed) {
            if self.charge(channel) < self.limit || most {
                for (at, frame) in frames.chunks_exact(channels).enumerate() {
                    if frame[channel].unsigned_abs() >= RAIL as u16 {
                        (start, end) = (start.min(at), end.max(at + 1));
                    }
                }
            }
        }
        self.clock += BLOCK as i64;
        (start < end).then(|| Span { start: first_sample + start as i64, end: first_sample + end as i64 })
    }

    /// Notes that a channel clips now, and returns its debt.
    fn charge(&mut self, channel: usize) -> i64 {
        let debt = match self.records[channel] {
            Some(Record { last_clipped, debt }) => {
                let since = self.clock - last_clipped;
                let spoilt = since.min(self.spoilt);
                (debt + WEIGHT * spoilt - (since - spoilt)).clamp(0, 2 * self.limit)
            }
            // One that clips from the first block has never been sound.
            None if self.clock == 0 => self.limit,
            None => 0,
        };
        self.records[channel] = Some(Record { last_clipped: self.clock, debt });
        debt
    }
}

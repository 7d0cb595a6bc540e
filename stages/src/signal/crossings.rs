//! From rows of below-threshold bits to spikes in time order.

use super::BLOCK;
use super::lanes::{SimdLevel, ones};
use super::output::Spike;
use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct CrossingState {
    /// The bits of the last sample reported.
    was_below: Vec<u64>,
    /// When each channel's dead time ends.
    ready_at: Vec<i64>,
}

impl CrossingState {
    /// Whether saved state can take the place of `own`.
    pub fn fits(&self, own: &Self) -> bool {
        self.was_below.len() == own.was_below.len() && self.ready_at.len() == own.ready_at.len()
    }
}

pub(super) struct Crossings {
    simd: SimdLevel,
    dead_time: i64,
    /// The previous row, then a block of rows.
    below: Vec<u64>,
    /// The row and first channel of each word of a block, to spare a division for every spike.
    places: Vec<(u16, u16)>,
    pub state: CrossingState,
}

impl Crossings {
    pub fn new(simd: SimdLevel, channels: usize, dead_time: usize) -> Self {
        let words = channels.div_ceil(64);
        Self {
            simd,
            dead_time: dead_time as i64,
            below: vec![0; (1 + BLOCK) * words],
            places: (0..BLOCK * words).map(|at| ((at / words) as u16, (at % words * 64) as u16)).collect(),
            state: CrossingState { was_below: vec![0; words], ready_at: vec![i64::MIN; channels] },
        }
    }

    /// After this a first sample that is below counts, as it does offline.
    pub fn restart(&mut self) {
        self.state.was_below.fill(0);
    }

    pub fn rows_mut(&mut self) -> &mut [u64] {
        &mut self.below[self.state.was_below.len()..]
    }

    /// Appends the spikes of the first `rows` rows.
    pub fn collect(&mut self, first_sample: i64, rows: usize, spikes: &mut Vec<Spike>) {
        let words = self.state.was_below.len();
        self.below[..words].copy_from_slice(&self.state.was_below);
        self.state.was_below.copy_from_slice(&self.below[rows * words..][..words]);
        self.below[(1 + rows) * words..].fill(0);
        dispatch!(self.simd.level, simd => self.scan(simd, first_sample, spikes));
    }

    /// Most words hold no crossing. Finding the others 64 at a time avoids a branch for each.
    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, first_sample: i64, spikes: &mut Vec<Spike>) {
        let lanes = S::u64s::LEN;
        let (before, _) = self.below.as_chunks::<64>();
        let (now, _) = self.below[self.state.was_below.len()..].as_chunks::<64>();
        let (places, _) = self.places.as_chunks::<64>();
        for ((before, now), places) in before.iter().zip(now).zip(places) {
            let mut busy = 0;
            for at in (0..64).step_by(lanes) {
                let crossed = S::u64s::from_slice(simd, &now[at..at + lanes])
                    & !S::u64s::from_slice(simd, &before[at..at + lanes]);
                busy |= crossed.simd_ne(0).to_bitmask() << at;
            }
            for at in ones(busy) {
                let (row, first_channel) = places[at];
                let sample = first_sample + i64::from(row);
                for bit in ones(now[at] & !before[at]) {
                    let channel = first_channel + bit as u16;
                    if self.dead_time > 0 {
                        let ready_at = &mut self.state.ready_at[usize::from(channel)];
                        if sample < *ready_at {
                            continue;
                        }
                        *ready_at = sample + self.dead_time;
                    }
                    spikes.push(Spike { sample, channel });
                }
            }
        }
    }
}

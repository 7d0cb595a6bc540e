//! The inner loops, each over one strip of channels and one block of time.
//!
//! Only IEEE additions, multiplications and comparisons are used, in one fixed order and never
//! fused, so every SIMD level gives the same bits.

use super::RAIL;
use super::filter::{Band, NEGLIGIBLE};
use super::lanes::{Lanes, Strip};
use fearless_simd::prelude::*;

/// Words between a strip and the place that a later one will read: two cache lines.
const AHEAD: usize = 64;

/// A strip reads down a column, and the CPU does not guess that the next column will follow.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither reads nor faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The forward pass, which also notes the extremes of the raw words.
pub(super) struct Forward<S: Simd> {
    simd: S,
    band: Band,
    z: [[Strip<S>; 2]; 2],
    lowest: S::i16s,
    highest: S::i16s,
}

impl<S: Simd> Forward<S> {
    #[inline(always)]
    pub fn resume(simd: S, band: Band, state: &[Lanes; 4], lane: usize) -> Self {
        let mut z = [[Strip::zero(simd); 2]; 2];
        for (value, saved) in z.as_flattened_mut().iter_mut().zip(state) {
            *value = Strip::load(simd, &saved.0[lane..]);
        }
        Self {
            simd,
            band,
            z,
            lowest: S::i16s::splat(simd, i16::MAX),
            highest: S::i16s::splat(simd, i16::MIN),
        }
    }

    #[inline(always)]
    pub fn read(&mut self, words: &[i16]) -> Strip<S> {
        prefetch(words.as_ptr().wrapping_add(AHEAD));
        let words = S::i16s::from_slice(self.simd, &words[..S::i16s::LEN]);
        self.lowest = self.lowest.min(words);
        self.highest = self.highest.max(words);
        Strip::from_words(words)
    }

    #[inline(always)]
    pub fn step(&mut self, x: Strip<S>) -> Strip<S> {
        self.band.step(x, &mut self.z)
    }

    /// Returns the bits of the channels that stayed flat, and of those that touched a rail.
    #[inline(always)]
    pub fn suspend(self, state: &mut [Lanes; 4], lane: usize) -> (u64, u64) {
        for (value, saved) in self.z.as_flattened().iter().zip(state) {
            value.flushed(NEGLIGIBLE).store(&mut saved.0[lane..]);
        }
        let railed = self.lowest.simd_le(-RAIL) | self.highest.simd_ge(RAIL);
        (self.lowest.simd_eq(self.highest).to_bitmask(), railed.to_bitmask())
    }
}

/// The backward pass, which starts afresh at the far end of the look-ahead.
pub(super) struct Backward<S: Simd> {
    band: Band,
    w: [[Strip<S>; 2]; 2],
}

impl<S: Simd> Backward<S> {
    #[inline(always)]
    pub fn new(simd: S, band: Band) -> Self {
        Self { band, w: [[Strip::zero(simd); 2]; 2] }
    }

    /// Takes in a distant sample, which only the high-pass will remember: 4 operations for 14,
    /// and none waits for a multiplication.
    #[inline(always)]
    pub fn foresee(&mut self, x: Strip<S>, weights: &[f32; 2]) {
        self.w[0] = [self.w[0][0] + x * weights[0], self.w[0][1] + x * weights[1]];
    }

    #[inline(always)]
    pub fn step(&mut self, x: Strip<S>) -> Strip<S> {
        let [high_pass, low_pass] = self.band.sections;
        low_pass.step_direct(high_pass.step_direct(x, &mut self.w[0]), &mut self.w[1])
    }
}

/// A running statistic of the filtered signal, from which its noise is estimated.
pub(super) trait Tally<S: Simd> {
    fn add(&mut self, y: Strip<S>);
    fn total(self) -> Strip<S>;
}

/// Counts the samples whose size is below a level.
pub(super) struct CountWithin<S: Simd> {
    level: Strip<S>,
    counts: [S::i32s; 2],
    one: S::i32s,
}

impl<S: Simd> CountWithin<S> {
    #[inline(always)]
    pub fn new(simd: S, level: Strip<S>) -> Self {
        // Knowing that it adds one, the compiler would use two instructions instead of a masked one.
        Self {
            level,
            counts: [S::i32s::splat(simd, 0); 2],
            one: S::i32s::splat(simd, std::hint::black_box(1)),
        }
    }
}

impl<S: Simd> Tally<S> for CountWithin<S> {
    #[inline(always)]
    fn add(&mut self, y: Strip<S>) {
        let [low, high] = self.counts;
        self.counts = [
            y.0.abs().simd_lt(self.level.0).select(low + self.one, low),
            y.1.abs().simd_lt(self.level.1).select(high + self.one, high),
        ];
    }

    #[inline(always)]
    fn total(self) -> Strip<S> {
        Strip(self.counts[0].to_float(), self.counts[1].to_float())
    }
}

pub(super) struct SumSquares<S: Simd>(pub Strip<S>);

impl<S: Simd> Tally<S> for SumSquares<S> {
    #[inline(always)]
    fn add(&mut self, y: Strip<S>) {
        self.0 = self.0 + Strip(y.0 * y.0, y.1 * y.1);
    }

    #[inline(always)]
    fn total(self) -> Strip<S> {
        self.0
    }
}

/// Writes a strip's bits into a row of bits, at a byte offset.
#[inline(always)]
pub(super) fn put_bits<S: Simd>(row: &mut [u8], offset: usize, bits: u64) {
    let bytes = Strip::<S>::WIDTH / 8;
    row[offset..offset + bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
}

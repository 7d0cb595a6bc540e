//! Channels side by side: in memory, and in the CPU's vectors.

use anyhow::{Context, Result};
use fearless_simd::{Level, prelude::*};
use serde::{Deserialize, Serialize};
use std::ops::{Add, Mul, Sub};

/// Channels that are stored together. It is the same on every CPU, so saved state is too.
pub(super) const TILE: usize = 32;

/// One value for each channel of a tile, on whole cache lines.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(64))]
pub(super) struct Lanes(pub [f32; TILE]);

/// A set of vector instructions. All give the same results.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    pub name: &'static str,
    pub(super) level: Level,
}

impl SimdLevel {
    /// Those that this CPU has, fastest first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("avx512", best.as_avx512().map(Level::Avx512)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("sse2", Some(best.as_sse2().map_or(best, Level::Sse2))),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [(if best.is_fallback() { "scalar" } else { "neon" }, Some(best))];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    pub fn best() -> Self {
        Self::available()[0]
    }

    pub fn named(name: &str) -> Result<Self> {
        let levels = Self::available();
        levels.iter().copied().find(|level| level.name == name).with_context(|| {
            let names = Vec::from_iter(levels.iter().map(|level| level.name)).join(", ");
            format!("this processor has {names}, and not {name:?}; name one of those, or none")
        })
    }
}

/// The channels of one vector of amplifier words, as two vectors of floats. A recursive filter
/// waits for its own last output; with two vectors, one is worked on while the other waits.
#[derive(Clone, Copy)]
pub(super) struct Strip<S: Simd>(pub S::f32s, pub S::f32s);

impl<S: Simd> Strip<S> {
    const HALF: usize = S::f32s::LEN;
    pub const WIDTH: usize = 2 * Self::HALF;

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0))
    }

    #[inline(always)]
    pub fn from_words(words: S::i16s) -> Self {
        let (low, high) = words.widen();
        Self(low.to_float(), high.to_float())
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32]) -> Self {
        let (low, high) = values[..Self::WIDTH].split_at(Self::HALF);
        Self(S::f32s::from_slice(simd, low), S::f32s::from_slice(simd, high))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        let (low, high) = values[..Self::WIDTH].split_at_mut(Self::HALF);
        self.0.store_slice(low);
        self.1.store_slice(high);
    }

    /// Zero wherever it is smaller than `limit`.
    #[inline(always)]
    pub fn flushed(self, limit: f32) -> Self {
        let zero = Self::zero(self.0.token()).0;
        Self(
            self.0.abs().simd_lt(limit).select(zero, self.0),
            self.1.abs().simd_lt(limit).select(zero, self.1),
        )
    }

    /// One bit for each channel that is below `other`.
    #[inline(always)]
    pub fn below(self, other: Self) -> u64 {
        self.0.simd_lt(other.0).to_bitmask() | self.1.simd_lt(other.1).to_bitmask() << Self::HALF
    }
}

impl<S: Simd> Add for Strip<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<S: Simd> Sub for Strip<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<S: Simd> Mul<f32> for Strip<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}

/// The positions of the set bits, in rising order.
#[inline(always)]
pub(super) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(position)
    })
}

/// The channels named by a row of bits.
pub(super) fn channels_in(row: &[u64]) -> impl Iterator<Item = usize> {
    row.iter().enumerate().flat_map(|(index, &word)| ones(word).map(move |bit| 64 * index + bit))
}

//! The optional steps before the band-pass: the common reference, then the notch.

use super::BLOCK;
use super::filter::{NEGLIGIBLE, Section};
use super::lanes::{SimdLevel, TILE};
use super::reference::Reference;
use fearless_simd::dispatch;

pub(super) struct Conditioner {
    simd: SimdLevel,
    channels: usize,
    pub reference: Option<Reference>,
    notch: Option<Section>,
    /// Both delays of each channel's notch.
    pub notch_state: [Vec<f32>; 2],
    values: Vec<f32>,
}

impl Conditioner {
    pub fn new(
        simd: SimdLevel,
        channels: usize,
        reference: Option<Reference>,
        notch: Option<Section>,
    ) -> Self {
        let frames = if reference.is_some() || notch.is_some() { BLOCK } else { 0 };
        let notch_state = [(); 2].map(|()| vec![0.0; notch.map_or(0, |_| channels)]);
        Self {
            simd,
            channels,
            reference,
            notch,
            notch_state,
            values: vec![0.0; frames * channels.next_multiple_of(TILE)],
        }
    }

    /// The block in rows of whole tiles, unless there is nothing to do to it.
    pub fn apply(&mut self, raw: &[i16], starting: bool) -> Option<&[f32]> {
        if self.values.is_empty() {
            return None;
        }
        dispatch!(self.simd.level, _ => self.fill(raw, starting));
        Some(&self.values)
    }

    #[inline(always)]
    fn fill(&mut self, raw: &[i16], starting: bool) {
        let stride = self.values.len() / BLOCK;
        for (row, frame) in self.values.chunks_exact_mut(stride).zip(raw.chunks_exact(self.channels)) {
            for (value, &word) in row.iter_mut().zip(frame) {
                *value = f32::from(word);
            }
        }
        if let Some(reference) = &mut self.reference {
            reference.subtract(raw, starting, &mut self.values, stride);
        }
        let Some(notch) = self.notch else { return };
        let [first, second] = &mut self.notch_state;
        if starting {
            for ((first, second), &value) in first.iter_mut().zip(second.iter_mut()).zip(&self.values) {
                [*first, *second] = notch.settled(value);
            }
        }
        for row in self.values.chunks_exact_mut(stride) {
            notch.step_row(row, first, second);
        }
        for (first, second) in first.iter_mut().zip(second) {
            // Zeroing one delay alone would keep so narrow a filter ringing.
            if first.abs().max(second.abs()) < NEGLIGIBLE {
                [*first, *second] = [0.0; 2];
            }
        }
    }
}

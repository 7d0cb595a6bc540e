//! Saving an [`Extractor`]'s state, and carrying on from it on any CPU.
//!
//! The layout is: format, fingerprint, the small state in postcard, the look-ahead's rows, the
//! waiting amplifier words, and a checksum of all that.

use super::extractor::Extractor;
use super::lanes::TILE;
use anyhow::{Context, Result, ensure};

const FORMAT: &[u8] = b"spikeloop detector 1\n";

/// FNV-1a over 64-bit words: any damage to one word changes it.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    let (words, rest) = bytes.as_chunks();
    let words =
        words.iter().map(|&word| u64::from_le_bytes(word)).chain(rest.iter().map(|&byte| byte.into()));
    words
        .fold(0xcbf2_9ce4_8422_2325, |sum: u64, word| {
            (sum ^ word).wrapping_mul(0x100_0000_01b3).rotate_left(29)
        })
        .to_le_bytes()
}

impl Extractor {
    /// Replaces the contents of `bytes` with the state. It allocates only if `bytes` must grow.
    pub fn save(&self, bytes: &mut Vec<u8>) {
        let detector = &self.detector;
        bytes.clear();
        bytes.extend_from_slice(FORMAT);
        bytes.extend_from_slice(&self.fingerprint);
        let state = (
            &self.intake,
            &self.clipping,
            &self.lines.state,
            &detector.state,
            &detector.bank.tiles,
            &detector.crossings.state,
            &detector.conditioner.notch_state,
            detector.conditioner.reference.as_ref().map(|reference| &reference.state),
        );
        *bytes = postcard::to_extend(&state, std::mem::take(bytes)).expect("plain data always serialises");
        for row in detector.bank.awaiting(detector.state.fed).flat_map(|rows| &detector.bank.rings()[rows]) {
            bytes.extend_from_slice(bytemuck::cast_slice(&row.0));
        }
        bytes.extend_from_slice(bytemuck::cast_slice(&self.intake.waiting.amplifier));
        bytes.extend(checksum(bytes));
    }

    /// Carries on from saved state, with the multiplier that was in force then. The other settings
    /// and the recording's layout must be the same. After an error nothing has changed.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        const DAMAGED: &str = "the saved detector state is damaged: replay the recording instead";
        let (bytes, sum) = bytes.split_last_chunk().context(DAMAGED)?;
        ensure!(*sum == checksum(bytes), DAMAGED);
        let bytes = bytes
            .strip_prefix(FORMAT)
            .context("the detector state was saved by another version: replay the recording instead")?
            .strip_prefix(self.fingerprint.as_slice())
            .context(
                "the detector state was saved with other [detector] or [onsets] settings, or other channels: \
                 put them back, or start a new session",
            )?;
        let (state, bytes) = postcard::take_from_bytes(bytes).context(DAMAGED)?;
        let detector = &mut self.detector;
        let row_count: usize = detector.bank.awaiting(0).map(|rows| rows.len()).sum();
        let (rows, words) = bytes.split_at_checked(row_count * size_of::<[f32; TILE]>()).context(DAMAGED)?;

        let reference_state;
        (
            self.intake,
            self.clipping,
            self.lines.state,
            detector.state,
            detector.bank.tiles,
            detector.crossings.state,
            detector.conditioner.notch_state,
            reference_state,
        ) = state;
        if let (Some(reference), Some(state)) = (&mut detector.conditioner.reference, reference_state) {
            reference.state = state;
        }
        let slots = detector.bank.awaiting(detector.state.fed).flatten();
        for (slot, row) in slots.zip(rows.chunks_exact(size_of::<[f32; TILE]>())) {
            detector.bank.rings_mut()[slot].0 = bytemuck::pod_read_unaligned(row);
        }
        self.intake.waiting.amplifier =
            words.as_chunks().0.iter().map(|&word| i16::from_ne_bytes(word)).collect();
        self.reserve();
        Ok(())
    }
}

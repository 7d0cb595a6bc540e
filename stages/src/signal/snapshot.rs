//! Saving an [`Extractor`]'s state, and carrying on from it on any CPU.
//!
//! The layout is: format, fingerprint, the small state in postcard, the look-ahead's rows, the
//! waiting amplifier words, and a checksum of all that.

use super::bank::Tile;
use super::clipping::Clipping;
use super::crossings::CrossingState;
use super::detector::DetectorState;
use super::extractor::{Extractor, Intake};
use super::lanes::TILE;
use super::lines::LineState;
use super::reference::ReferenceState;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const FORMAT: &[u8] = b"spikeloop detector 1\n";
/// No recording counts this far, and a few such numbers add up without overflow.
pub(super) const FARTHEST: i64 = 1 << 60;

/// The small state, in the order in which it is saved.
#[derive(Deserialize)]
struct Saved {
    intake: Intake,
    clipping: Clipping,
    lines: LineState,
    detector: DetectorState,
    tiles: Vec<Tile>,
    crossings: CrossingState,
    notch: [Vec<f32>; 2],
    reference: Option<ReferenceState>,
}

impl Saved {
    /// The checksum only shows that the bytes are as somebody wrote them.
    fn fits(&self, own: &Extractor) -> bool {
        let detector = &own.detector;
        let references = (&self.reference, &detector.conditioner.reference);
        own.can_take(&self.intake, &self.detector)
            && self.clipping.fits(&own.clipping)
            && self.lines.fits(&own.lines.state, self.detector.unreported())
            && detector.bank.can_take(&self.tiles)
            && self.crossings.fits(&detector.crossings.state)
            && self.notch.iter().map(Vec::len).eq(detector.conditioner.notch_state.iter().map(Vec::len))
            && match references {
                (Some(saved), Some(reference)) => saved.fits(&reference.state),
                (saved, reference) => saved.is_none() && reference.is_none(),
            }
    }
}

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
        let (mut saved, bytes): (Saved, _) = postcard::take_from_bytes(bytes).context(DAMAGED)?;
        let row_count: usize = self.detector.bank.awaiting(0).map(|rows| rows.len()).sum();
        let (rows, words) = bytes.split_at_checked(row_count * size_of::<[f32; TILE]>()).context(DAMAGED)?;
        saved.intake.waiting.amplifier =
            words.as_chunks().0.iter().map(|&word| i16::from_ne_bytes(word)).collect();
        ensure!(saved.fits(self), DAMAGED);

        let detector = &mut self.detector;
        (self.intake, self.clipping, self.lines.state) = (saved.intake, saved.clipping, saved.lines);
        (detector.state, detector.bank.tiles) = (saved.detector, saved.tiles);
        (detector.crossings.state, detector.conditioner.notch_state) = (saved.crossings, saved.notch);
        if let (Some(reference), Some(state)) = (&mut detector.conditioner.reference, saved.reference) {
            reference.state = state;
        }
        let slots = detector.bank.awaiting(detector.state.fed).flatten();
        for (slot, row) in slots.zip(rows.chunks_exact(size_of::<[f32; TILE]>())) {
            detector.bank.rings_mut()[slot].0 = bytemuck::pod_read_unaligned(row);
        }
        self.reserve();
        Ok(())
    }
}

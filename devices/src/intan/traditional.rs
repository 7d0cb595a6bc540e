//! The data of one `.rhd` or `.rhs` file: blocks in which each channel's samples are contiguous.

use super::disk::DataFile;
use super::header::{AMPLIFIER_ZERO, Header};
use super::reader::{Extent, frames_per_read};
use super::timestamps::run_length;
use super::transpose::{Matrix, transpose};
use crate::amplifier::{Block, RecordingInfo};
use anyhow::Result;
use bytemuck::cast_slice_mut;
use std::ops::Range;
use std::path::Path;

/// Where each signal starts in a block, in words. The timestamps come first.
#[derive(Clone, Copy)]
struct Layout {
    frames: usize,
    amplifier: usize,
    analog: usize,
    digital: Option<usize>,
    words: usize,
}

impl Layout {
    fn of(header: &Header) -> Self {
        let (info, others) = (&header.info, header.others);
        let frames = if !header.rhs && header.version < (2, 0) { 60 } else { 128 };
        let bands = 1 + usize::from(others.dc) + usize::from(header.rhs);
        let amplifier = 2 * frames;
        let slow = others.auxiliary * frames / 4 + others.supply + others.temperature;
        let analog = amplifier + info.channels.len() * bands * frames + slow;
        let after_analog = analog + (info.analog_inputs.len() + others.analog_out) * frames;
        let digital = (!info.digital_inputs.is_empty()).then_some(after_analog);
        let digital_words = usize::from(digital.is_some()) + usize::from(others.digital_out > 0);
        Self { frames, amplifier, analog, digital, words: after_analog + digital_words * frames }
    }

    fn bytes(self) -> u64 {
        2 * self.words as u64
    }
}

pub(super) struct TraditionalFile {
    file: DataFile,
    header_bytes: u64,
    layout: Layout,
    blocks_per_read: usize,
    /// The frames in `words` and `timestamps`: whole blocks.
    loaded: Range<u64>,
    words: Vec<u16>,
    timestamps: Vec<i32>,
}

impl TraditionalFile {
    pub fn open(path: &Path, header: &Header) -> Result<Self> {
        let layout = Layout::of(header);
        Ok(Self {
            file: DataFile::open(path)?,
            header_bytes: header.bytes,
            layout,
            blocks_per_read: frames_per_read(layout.words / layout.frames) / layout.frames,
            loaded: 0..0,
            words: Vec::new(),
            timestamps: Vec::new(),
        })
    }

    /// Moves to another file of the same layout, keeping the buffers.
    pub fn switch_to(&mut self, path: &Path, header_bytes: u64) -> Result<()> {
        self.file.switch_to(path)?;
        (self.header_bytes, self.loaded) = (header_bytes, 0..0);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn frames_per_block(&self) -> u64 {
        self.layout.frames as u64
    }

    pub fn extent(&self) -> Result<Extent> {
        let bytes = self.file.bytes()?.saturating_sub(self.header_bytes);
        let frames = bytes / self.layout.bytes() * self.frames_per_block();
        Ok(Extent { frames, frame_bytes: self.layout.bytes() as f64 / self.layout.frames as f64, bytes })
    }

    pub fn timestamp(&self, index: u64) -> Result<i32> {
        let mut timestamp = [0];
        self.file.read_at(self.block_offset(index) + index % self.frames_per_block() * 4, &mut timestamp)?;
        Ok(timestamp[0])
    }

    fn block_offset(&self, index: u64) -> u64 {
        self.header_bytes + index / self.frames_per_block() * self.layout.bytes()
    }

    /// Fills `block` with consecutive frames from the start of `range`, numbered as stored.
    pub fn read(&mut self, info: &RecordingInfo, range: Range<u64>, block: &mut Block) -> Result<()> {
        if !self.loaded.contains(&range.start) {
            self.load(range.clone())?;
        }
        let layout = self.layout;
        let start = (range.start - self.loaded.start) as usize;
        let end = (range.end.min(self.loaded.end) - self.loaded.start) as usize;
        let frames = run_length(&self.timestamps[start..end]);
        block.reshape(info, self.timestamps[start].into(), frames);
        let mut done = 0;
        while done < frames {
            let (number, skipped) = ((start + done) / layout.frames, (start + done) % layout.frames);
            let words = &self.words[number * layout.words..];
            let columns = (layout.frames - skipped).min(frames - done);
            let copy = |at: usize, rows: usize, to: &mut [u16], flip| {
                let shape = Matrix { rows, columns, stride: layout.frames };
                if rows > 0 {
                    transpose(&words[at + skipped..], shape, &mut to[done * rows..], flip);
                }
            };
            copy(layout.amplifier, info.channels.len(), cast_slice_mut(&mut block.amplifier), AMPLIFIER_ZERO);
            copy(layout.analog, info.analog_inputs.len(), &mut block.analog, 0);
            let digital = &mut block.digital[done..][..columns];
            match layout.digital {
                Some(at) => digital.copy_from_slice(&words[at + skipped..][..columns]),
                None => digital.fill(0),
            }
            done += columns;
        }
        Ok(())
    }

    fn load(&mut self, range: Range<u64>) -> Result<()> {
        let layout = self.layout;
        let start = range.start - range.start % self.frames_per_block();
        let wanted = (range.end - start).div_ceil(self.frames_per_block());
        let blocks = wanted.min(self.blocks_per_read as u64) as usize;
        self.loaded = 0..0;
        self.words.resize(self.blocks_per_read * layout.words, 0);
        self.timestamps.resize(self.blocks_per_read * layout.frames, 0);
        self.file.read_at(self.block_offset(start), &mut self.words[..blocks * layout.words])?;
        let stored = self.words.chunks_exact(layout.words).take(blocks);
        for (timestamps, words) in self.timestamps.chunks_exact_mut(layout.frames).zip(stored) {
            cast_slice_mut(timestamps).copy_from_slice(&words[..layout.amplifier]);
        }
        self.loaded = start..start + (blocks * layout.frames) as u64;
        Ok(())
    }
}

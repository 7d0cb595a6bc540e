//! Turns the bytes of the waveform port into blocks. No I/O, and no allocation once it is made.

use super::MAGIC;
use crate::amplifier::Block;
use crate::intan::BLOCK_FRAMES;
use crate::intan::header::AMPLIFIER_ZERO;
use crate::intan::timestamps::run_length;
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

/// Dropped frames make a few short jumps in a block. Samples misread as timestamps make many, or long ones.
const MAX_JUMPS: usize = 32;
const MAX_JUMP: i32 = 1 << 20;

/// What a word of a frame holds. The stream does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Amplifier,
    Analog,
    Digital,
    Other,
}

/// The bytes do not fit the layout, and nothing after them can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutLost;

pub struct StreamDecoder {
    /// Neighbouring columns of one kind, as word positions in a frame.
    runs: Vec<(Column, Range<usize>)>,
    channels: usize,
    analog_inputs: usize,
    frame_words: usize,
    buffer: Vec<u16>,
    /// The bytes of `buffer` that are received and not used up. They start with a block.
    held: Range<usize>,
    /// The timestamps of that block once it is checked, and how many of its frames are delivered.
    timestamps: [i32; BLOCK_FRAMES],
    delivered: usize,
}

impl StreamDecoder {
    pub fn new(columns: &[Column]) -> Self {
        let mut frame_words = 2;
        let run = |run: &[Column]| {
            frame_words += run.len();
            (run[0], frame_words - run.len()..frame_words)
        };
        let runs = columns.chunk_by(Column::eq).map(run).collect();
        let count = |kind| columns.iter().filter(|&&column| column == kind).count();
        Self {
            runs,
            channels: count(Column::Amplifier),
            analog_inputs: count(Column::Analog),
            frame_words,
            buffer: vec![0; (2 + BLOCK_FRAMES * frame_words) * 2 + (16 << 10)],
            held: 0..0,
            timestamps: [0; BLOCK_FRAMES],
            delivered: 0,
        }
    }

    /// Room for more bytes, never empty after [`decode`](Self::decode) has returned `false`.
    pub fn space(&mut self) -> &mut [u8] {
        let bytes = cast_slice_mut::<_, u8>(&mut self.buffer);
        if self.held.start > 0 {
            bytes.copy_within(self.held.clone(), 0);
            self.held = 0..self.held.len();
        }
        &mut bytes[self.held.end..]
    }

    /// `bytes` bytes have been put into [`space`](Self::space).
    pub fn received(&mut self, bytes: usize) {
        self.held.end += bytes;
    }

    /// Fills `block` with the next consecutive frames as soon as their block of the stream is whole.
    /// Its `first_sample` is the 32-bit timestamp, signed as in RHX's files.
    pub fn decode(&mut self, block: &mut Block) -> Result<bool, LayoutLost> {
        let block_bytes = MAGIC.len() + 2 * BLOCK_FRAMES * self.frame_words;
        if self.held.len() < block_bytes {
            return Ok(false);
        }
        if self.delivered == 0 {
            self.check(block_bytes)?;
        }
        let frames = run_length(&self.timestamps[self.delivered..]);
        block.first_sample = self.timestamps[self.delivered].into();
        block.amplifier.resize(frames * self.channels, 0);
        block.analog.resize(frames * self.analog_inputs, 0);
        block.digital.resize(frames, 0);
        block.digital.fill(0);
        let words = &self.buffer[self.held.start / 2 + 2 + self.delivered * self.frame_words..];
        let (mut amplifier, mut analog) = (0, 0);
        for (frame, digital) in words.chunks_exact(self.frame_words).zip(&mut block.digital) {
            for (kind, run) in &self.runs {
                let run = &frame[run.clone()];
                match kind {
                    Column::Amplifier => {
                        for (to, word) in block.amplifier[amplifier..].iter_mut().zip(run) {
                            *to = (word ^ AMPLIFIER_ZERO) as i16;
                        }
                        amplifier += run.len();
                    }
                    Column::Analog => {
                        block.analog[analog..][..run.len()].copy_from_slice(run);
                        analog += run.len();
                    }
                    Column::Digital => *digital = run[0],
                    Column::Other => {}
                }
            }
        }
        self.delivered = (self.delivered + frames) % BLOCK_FRAMES;
        if self.delivered == 0 {
            self.held.start += block_bytes;
        }
        Ok(true)
    }

    fn check(&mut self, block_bytes: usize) -> Result<(), LayoutLost> {
        let bytes = &cast_slice::<_, u8>(&self.buffer)[self.held.clone()];
        let frames = bytes[MAGIC.len()..].chunks_exact(2 * self.frame_words);
        for (timestamp, frame) in self.timestamps.iter_mut().zip(frames) {
            *timestamp = bytemuck::pod_read_unaligned(&frame[..4]);
        }
        let steps = self.timestamps.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        let timed = steps.clone().all(|step| (1..=MAX_JUMP).contains(&step))
            && steps.filter(|&step| step > 1).count() <= MAX_JUMPS;
        // A change in the last frame spoils no timestamp, but moves whatever has come of the next block.
        let followed = bytes[block_bytes..].iter().zip(&MAGIC).all(|(byte, magic)| byte == magic);
        if bytes.starts_with(&MAGIC) && timed && followed { Ok(()) } else { Err(LayoutLost) }
    }
}

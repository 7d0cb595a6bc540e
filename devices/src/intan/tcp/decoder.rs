//! Turns the bytes of the waveform port into blocks. No I/O, and no allocation once under way.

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
    /// That block's frames, converted as they come so that little is left to do after its last byte.
    frames: Block,
    timestamps: [i32; BLOCK_FRAMES],
    converted: usize,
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
        let mut decoder = Self {
            runs,
            channels: count(Column::Amplifier),
            analog_inputs: count(Column::Analog),
            frame_words,
            buffer: vec![0; (2 + BLOCK_FRAMES * frame_words) * 2 + (16 << 10)],
            held: 0..0,
            frames: Block::default(),
            timestamps: [0; BLOCK_FRAMES],
            converted: 0,
            delivered: 0,
        };
        decoder.make_room();
        decoder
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
        self.convert();
        if self.converted < BLOCK_FRAMES {
            return Ok(false);
        }
        let block_bytes = MAGIC.len() + 2 * BLOCK_FRAMES * self.frame_words;
        if self.delivered == 0 {
            self.check(block_bytes)?;
        }
        let run = self.delivered..self.delivered + run_length(&self.timestamps[self.delivered..]);
        if run.len() == BLOCK_FRAMES {
            std::mem::swap(block, &mut self.frames);
            self.make_room();
        } else {
            let words = |width: usize| run.start * width..run.end * width;
            self.frames.amplifier[words(self.channels)].clone_into(&mut block.amplifier);
            self.frames.analog[words(self.analog_inputs)].clone_into(&mut block.analog);
            self.frames.digital[words(1)].clone_into(&mut block.digital);
        }
        block.first_sample = self.timestamps[run.start].into();
        self.delivered = run.end % BLOCK_FRAMES;
        if self.delivered == 0 {
            (self.held.start, self.converted) = (self.held.start + block_bytes, 0);
        }
        Ok(true)
    }

    fn make_room(&mut self) {
        let Block { amplifier, analog, digital, .. } = &mut self.frames;
        amplifier.resize(BLOCK_FRAMES * self.channels, 0);
        analog.resize(BLOCK_FRAMES * self.analog_inputs, 0);
        digital.resize(BLOCK_FRAMES, 0);
    }

    fn convert(&mut self) {
        let arrived =
            (self.held.len().saturating_sub(MAGIC.len()) / (2 * self.frame_words)).min(BLOCK_FRAMES);
        let Block { amplifier, analog, digital, .. } = &mut self.frames;
        let done = std::mem::replace(&mut self.converted, arrived);
        for (index, digital) in (done..).zip(&mut digital[done..arrived]) {
            let frame = &self.buffer[(self.held.start + MAGIC.len()) / 2 + index * self.frame_words..];
            self.timestamps[index] = bytemuck::pod_read_unaligned(cast_slice(&frame[..2]));
            *digital = 0;
            let (mut channel, mut input) = (index * self.channels, index * self.analog_inputs);
            for (kind, run) in &self.runs {
                let run = &frame[run.clone()];
                match kind {
                    Column::Amplifier => {
                        for (to, word) in amplifier[channel..].iter_mut().zip(run) {
                            *to = (word ^ AMPLIFIER_ZERO) as i16;
                        }
                        channel += run.len();
                    }
                    Column::Analog => {
                        analog[input..][..run.len()].copy_from_slice(run);
                        input += run.len();
                    }
                    Column::Digital => *digital = run[0],
                    Column::Other => {}
                }
            }
        }
    }

    fn check(&self, block_bytes: usize) -> Result<(), LayoutLost> {
        let bytes = &cast_slice::<_, u8>(&self.buffer)[self.held.clone()];
        let steps = self.timestamps.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        let timed = steps.clone().all(|step| (1..=MAX_JUMP).contains(&step))
            && steps.filter(|&step| step > 1).count() <= MAX_JUMPS;
        // A change in the last frame spoils no timestamp, but moves whatever has come of the next block.
        let followed = bytes[block_bytes..].iter().zip(&MAGIC).all(|(byte, magic)| byte == magic);
        if bytes.starts_with(&MAGIC) && timed && followed { Ok(()) } else { Err(LayoutLost) }
    }
}

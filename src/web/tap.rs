//! From the detector's thread to the dashboard's, without waiting or allocating.

use crate::engine::Tap;
use crate::record::RecordingStart;
use crossbeam_channel::{Receiver, Sender, bounded};
use ringbuf::traits::{Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};
use spikeloop_devices::amplifier::Block;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many channels can be traced at once.
pub const TRACES: usize = 16;
pub const UNUSED: usize = usize::MAX;
const WORDS_QUEUED: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Word {
    pub sample: i64,
    pub recording: u16,
    pub channel: u16,
    pub value: i16,
}

/// An order for consecutive frames of every channel, with the memory for them.
pub struct Snapshot {
    pub recording: u16,
    pub frames: usize,
    pub block: Block,
}

pub struct VoltageTap {
    traced: Arc<[AtomicUsize; TRACES]>,
    words: HeapProd<Word>,
    orders: Receiver<Snapshot>,
    filling: Option<Snapshot>,
    filled: Sender<Snapshot>,
}

/// The dashboard's end. It has at most one order out, so the tap can always hand it back.
pub struct Outlet {
    pub traced: Arc<[AtomicUsize; TRACES]>,
    pub words: HeapCons<Word>,
    pub orders: Sender<Snapshot>,
    pub filled: Receiver<Snapshot>,
}

pub fn pair() -> (VoltageTap, Outlet) {
    let traced = Arc::new([const { AtomicUsize::new(UNUSED) }; TRACES]);
    let (words_in, words) = HeapRb::new(WORDS_QUEUED).split();
    let ((orders, orders_out), (filled_in, filled)) = (bounded(1), bounded(1));
    let tap = VoltageTap {
        traced: traced.clone(),
        words: words_in,
        orders: orders_out,
        filling: None,
        filled: filled_in,
    };
    (tap, Outlet { traced, words, orders, filled })
}

impl Tap for VoltageTap {
    fn voltage(&mut self, start: &RecordingStart, block: &Block) {
        let (recording, channels) = (start.recording, start.info.channels.len());
        for channel in self.traced.iter().map(|slot| slot.load(Relaxed)).filter(|&channel| channel < channels)
        {
            let frames = block.amplifier.chunks_exact(channels).zip(block.first_sample..);
            let word = |(frame, sample): (&[i16], i64)| Word {
                sample,
                recording,
                channel: channel as u16,
                value: frame[channel],
            };
            self.words.push_iter(frames.map(word));
        }
        let Some(mut snapshot) = self.filling.take().or_else(|| self.orders.try_recv().ok()) else { return };
        if snapshot.recording == recording && !snapshot.fill(block, channels) {
            self.filling = Some(snapshot);
        } else {
            self.filled.try_send(snapshot).ok();
        }
    }
}

impl Snapshot {
    pub fn is_full(&self) -> bool {
        self.block.frames() == self.frames
    }

    /// Begins again after a gap. Returns whether it is full.
    fn fill(&mut self, next: &Block, channels: usize) -> bool {
        let block = &mut self.block;
        if block.end() != next.first_sample {
            block.first_sample = next.first_sample;
            block.amplifier.clear();
            block.digital.clear();
        }
        let frames = next.frames().min(self.frames - block.frames());
        block.amplifier.extend_from_slice(&next.amplifier[..frames * channels]);
        block.digital.extend_from_slice(&next.digital[..frames]);
        self.is_full()
    }
}

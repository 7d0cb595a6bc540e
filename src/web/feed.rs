//! From the thread that publishes results to the dashboard's, without waiting.

use super::state::{SpikeBatch, Update};
use crate::engine::{Health, Observer};
use crate::record::{Decoded, Record};
use crate::signal::Signal;
use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};
use spikeloop_devices::events::GazeSample;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const QUEUED: usize = 32_768;
/// Spikes and gaze are dropped first, leaving half the queue to results.
const BULK_QUEUED: usize = QUEUED / 2;
const BULK_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Load {
    bulk_bytes: AtomicUsize,
    overflowed: AtomicBool,
}

pub struct Feed {
    sender: Sender<(Update, usize)>,
    load: Arc<Load>,
}

pub struct Inbox {
    receiver: Receiver<(Update, usize)>,
    load: Arc<Load>,
}

pub fn pair() -> (Feed, Inbox) {
    let (sender, receiver) = bounded(QUEUED);
    let load = Arc::<Load>::default();
    (Feed { sender, load: load.clone() }, Inbox { receiver, load })
}

impl Feed {
    fn send(&self, update: Update) {
        if self.sender.try_send((update, 0)).is_err() {
            self.load.overflowed.store(true, Relaxed);
        }
    }

    fn send_bulk(&self, bytes: usize, update: impl FnOnce() -> Update) {
        if self.sender.len() < BULK_QUEUED && self.load.bulk_bytes.load(Relaxed) < BULK_BYTES {
            self.load.bulk_bytes.fetch_add(bytes, Relaxed);
            self.sender.try_send((update(), bytes)).ok();
        }
    }
}

impl Observer for Feed {
    fn record(&mut self, record: &Record) {
        self.send(Update::Record(Box::new(record.clone())));
    }

    fn presentation(&mut self, decoded: &Decoded, _revised: bool) {
        self.send(Update::Presentation(Box::new(decoded.clone())));
    }

    fn signal(&mut self, recording: u16, signal: &Signal) {
        let batch = || Update::Spikes(Box::new(SpikeBatch::new(recording, signal)));
        self.send_bulk(size_of::<i64>() * signal.spikes.len(), batch);
    }

    fn gaze(&mut self, samples: &[GazeSample]) {
        self.send_bulk(size_of_val(samples), || Update::Gaze(samples.to_vec()));
    }

    fn health(&mut self, health: &Health) {
        self.send(Update::Health(Box::new(health.clone())));
    }
}

impl Inbox {
    /// Hands over what is waiting. Returns whether more can come.
    pub fn drain(&self, mut take: impl FnMut(Update)) -> bool {
        if self.load.overflowed.swap(false, Relaxed) {
            take(Update::Missed);
        }
        for _ in 0..=self.receiver.len() {
            match self.receiver.try_recv() {
                Ok((update, bytes)) => {
                    self.load.bulk_bytes.fetch_sub(bytes, Relaxed);
                    take(update);
                }
                Err(error) => return error == TryRecvError::Empty,
            }
        }
        true
    }
}

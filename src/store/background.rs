//! Storing on a thread of its own, so that a slow or full disk holds nothing else up.

use super::heap::Heap;
use super::room::{Gauge, Room};
use super::{Batch, Writer};
use crate::record::Record;
use spikeloop_devices::notice::Notice;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const LONGEST_BETWEEN_WRITES: Duration = Duration::from_millis(500);
const STALL: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Outbox {
    batch: Batch,
    /// Bulk that waits here or is being written.
    bytes: usize,
    /// Counts the batches put, and those of them that are on the disk.
    put: u64,
    stored: u64,
    urgent: bool,
    closing: bool,
    shedding: bool,
    writing_since: Option<Instant>,
    failure: Option<String>,
    room: Option<Room>,
}

#[derive(Clone)]
pub struct StoreHandle {
    shared: Arc<(Mutex<Outbox>, Condvar)>,
    max_bytes: usize,
}

pub struct BackgroundStore {
    writer: Writer,
    /// Tended here, since nothing waits for this thread.
    heap: Heap,
    handle: StoreHandle,
}

impl BackgroundStore {
    /// While the disk takes nothing, up to `max_bytes` of spikes and gaze wait in memory.
    pub fn new(writer: Writer, max_bytes: usize) -> (Self, StoreHandle) {
        let handle = StoreHandle { shared: Arc::default(), max_bytes };
        (Self { writer, heap: Heap::new(), handle: handle.clone() }, handle)
    }

    /// Writes until [`StoreHandle::close`]. What the disk refuses is tried again for as long as it
    /// takes, since task events and gaze exist nowhere else.
    pub fn run(mut self) -> Writer {
        let changed = &self.handle.shared.1;
        let mut pending = Batch::default();
        let mut gauge = Gauge::default();
        loop {
            let idle = |outbox: &mut Outbox| !outbox.urgent;
            let waited = changed.wait_timeout_while(self.handle.outbox(), LONGEST_BETWEEN_WRITES, idle);
            let mut outbox = waited.unwrap_or_else(PoisonError::into_inner).0;
            pending.append(std::mem::take(&mut outbox.batch));
            let (put, bytes, closing) = (outbox.put, outbox.bytes, outbox.closing);
            outbox.urgent = false;
            outbox.writing_since = Some(Instant::now());
            drop(outbox);

            let written = if pending.is_empty() { Ok(()) } else { self.writer.write(&pending) };
            if written.is_ok() {
                pending = Batch::default();
            }

            let room = gauge.read(self.writer.path());

            let mut outbox = self.handle.outbox();
            outbox.room = room;
            outbox.writing_since = None;
            outbox.failure = written.as_ref().err().map(|error| format!("{error:#}"));
            if written.is_ok() {
                outbox.stored = put;
                outbox.bytes -= bytes;
            }
            changed.notify_all();
            drop(outbox);
            if closing && written.is_ok() {
                return self.writer;
            }
            self.heap.tend();
        }
    }
}

impl StoreHandle {
    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never waits for the disk.
    pub fn put(&self, mut batch: Batch) {
        let bytes = batch.bulk_bytes();
        let mut outbox = self.outbox();
        if bytes > 0 {
            let shedding = outbox.bytes + bytes > self.max_bytes
                || (outbox.shedding && outbox.bytes > self.max_bytes / 2);
            if shedding != outbox.shedding {
                let message = if shedding {
                    "From here on, spikes, gaze and raw task messages were not stored: the disk took nothing."
                } else {
                    "From here on, everything is stored again. What is missing counts as a gap."
                };
                batch.record(Record::Notice(Notice::warning("disk.lost", message)));
            }
            outbox.shedding = shedding;
            if shedding {
                batch.shed();
            } else {
                outbox.bytes += bytes;
            }
        }
        // Detector state is what a crash is recovered from, so it is written at once.
        let urgent = batch.checkpoint.is_some();
        outbox.batch.append(batch);
        outbox.put += 1;
        if urgent {
            outbox.urgent = true;
            self.shared.1.notify_all();
        }
    }

    /// Waits until all that was put is on the disk, or the disk has failed or stalled.
    pub fn flush(&self) {
        let mut outbox = self.outbox();
        let wanted = outbox.put;
        outbox.urgent = true;
        self.shared.1.notify_all();
        let waiting = |outbox: &mut Outbox| outbox.stored < wanted && outbox.trouble().is_none();
        drop(self.shared.1.wait_timeout_while(outbox, STALL, waiting));
    }

    /// Why nothing is being stored, and the share of the memory for that case which is used up.
    pub fn trouble(&self) -> Option<(String, f64)> {
        let outbox = self.outbox();
        let used = if outbox.shedding { 1.0 } else { outbox.bytes as f64 / self.max_bytes as f64 };
        let is_behind = outbox.shedding && outbox.bytes > self.max_bytes / 2;
        Some((outbox.trouble().or(is_behind.then(|| "the disk cannot keep up".to_owned()))?, used))
    }

    pub fn room(&self) -> Option<Room> {
        self.outbox().room
    }

    pub fn close(&self) {
        let mut outbox = self.outbox();
        (outbox.closing, outbox.urgent) = (true, true);
        self.shared.1.notify_all();
    }
}

impl Outbox {
    fn trouble(&self) -> Option<String> {
        let stalled = self.writing_since.filter(|since| since.elapsed() >= STALL);
        self.failure.clone().or(stalled.map(|_| "the disk does not answer".to_owned()))
    }
}

//! A lock-free ring of reusable slots between two threads, which park when they must wait.

use ringbuf::traits::{Consumer as _, Observer as _, Producer as _, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Duration;

/// How often a producer without a slot looks again. Only catching up gets there.
const FULL_NAP: Duration = Duration::from_micros(200);

/// Wakes one thread, once that thread has claimed it.
#[derive(Clone, Default)]
pub struct Bell(Arc<OnceLock<Thread>>);

impl Bell {
    pub fn ring(&self) {
        if let Some(thread) = self.0.get() {
            thread.unpark();
        }
    }

    /// Returns early if the bell has rung since the last wait, and may do so without reason.
    pub fn wait(&self, timeout: Duration) {
        if self.0.get().is_none() {
            // A ring before this moment was lost, so the caller must look again.
            self.0.get_or_init(std::thread::current);
        } else {
            std::thread::park_timeout(timeout);
        }
    }
}

pub struct Producer<T> {
    filled: HeapProd<Box<T>>,
    returned: HeapCons<Box<T>>,
    /// A stack, so that the same few slots stay in cache and the rest take no memory.
    spare: Vec<Box<T>>,
    bell: Bell,
    closed: Arc<AtomicBool>,
}

pub struct Consumer<T> {
    filled: HeapCons<Box<T>>,
    returned: HeapProd<Box<T>>,
    closed: Arc<AtomicBool>,
}

/// `bell` is rung for each slot sent, and when the producer is dropped.
pub fn ring<T: Default>(slots: usize, bell: Bell) -> (Producer<T>, Consumer<T>) {
    let (filled, filled_out) = HeapRb::new(slots).split();
    let (returned_in, returned) = HeapRb::new(slots).split();
    let spare = std::iter::repeat_with(Box::default).take(slots).collect();
    let closed = Arc::new(AtomicBool::new(false));
    let consumer = Consumer { filled: filled_out, returned: returned_in, closed: closed.clone() };
    (Producer { filled, returned, spare, bell, closed }, consumer)
}

impl<T> Producer<T> {
    /// A slot to fill, as its last user left it.
    pub fn try_slot(&mut self) -> Option<Box<T>> {
        self.spare.extend(self.returned.pop_iter());
        self.spare.pop()
    }

    /// Waits for a slot; `None` if the consumer has gone.
    pub fn slot(&mut self) -> Option<Box<T>> {
        while !self.is_abandoned() {
            if let Some(slot) = self.try_slot() {
                return Some(slot);
            }
            std::thread::sleep(FULL_NAP);
        }
        None
    }

    pub fn send(&mut self, slot: Box<T>) {
        assert!(self.filled.try_push(slot).is_ok(), "the ring has room for every slot");
        self.bell.ring();
    }

    pub fn is_abandoned(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }
}

impl<T> Consumer<T> {
    pub fn receive(&mut self) -> Option<Box<T>> {
        self.filled.try_pop()
    }

    pub fn give_back(&mut self, slot: Box<T>) {
        assert!(self.returned.try_push(slot).is_ok(), "the ring has room for every slot");
    }

    /// The producer has gone, and all that it sent has been received.
    pub fn is_finished(&self) -> bool {
        self.closed.load(Ordering::Acquire) && self.filled.is_empty()
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Release);
        self.bell.ring();
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Release);
    }
}

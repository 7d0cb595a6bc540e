//! Events that wait for a codec to say what they are.

use super::wire::Event;
use std::collections::{BTreeMap, VecDeque};

/// Each code has its own share, so that eye samples cannot crowd out hours of rarer events.
const MAX_EVENTS_PER_CODE: usize = 1 << 15;
const MAX_BYTES: usize = 64 << 20;
/// What holding an event costs beyond its own bytes.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Kept {
    codes: BTreeMap<u16, Queue>,
    arrivals: u64,
    bytes: usize,
}

#[derive(Default)]
struct Queue {
    /// Number in order of arrival, and second frame.
    events: VecDeque<(u64, Box<[u8]>)>,
    /// Every event of this code from that arrival on is here.
    complete_from: u64,
}

impl Kept {
    pub fn push(&mut self, event: &Event) {
        let [_, body] = event.encode();
        let queue = self.codes.entry(event.code).or_default();
        self.bytes += body.len() + OVERHEAD_BYTES;
        queue.events.push_back((self.arrivals, body.into()));
        self.arrivals += 1;
        while (queue.events.len() > MAX_EVENTS_PER_CODE || self.bytes > MAX_BYTES)
            && let Some((arrival, body)) = queue.events.pop_front()
        {
            self.bytes -= body.len() + OVERHEAD_BYTES;
            queue.complete_from = arrival + 1;
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn codes(&self) -> impl Iterator<Item = u16> {
        self.codes.keys().copied()
    }

    /// The events of the chosen codes in order of arrival, from the point since which none of
    /// them has been dropped: a history with holes could give a wrong label.
    pub fn events(&self, is_chosen: impl Fn(u16) -> bool) -> impl Iterator<Item = Event> {
        let queues: Vec<_> = self.codes.iter().filter(|&(&code, _)| is_chosen(code)).collect();
        let complete_from = queues.iter().map(|(_, queue)| queue.complete_from).max().unwrap_or(0);
        let mut events: Vec<_> = queues
            .into_iter()
            .flat_map(|(code, queue)| queue.events.iter().map(move |(arrival, body)| (*arrival, code, body)))
            .filter(|&(arrival, ..)| arrival >= complete_from)
            .collect();
        events.sort_unstable_by_key(|&(arrival, ..)| arrival);
        events.into_iter().filter_map(|(_, code, body)| Event::decode(&code.to_be_bytes(), body).ok())
    }
}

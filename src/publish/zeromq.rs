//! The ZeroMQ topics.

use crate::config::OFF;
use crate::engine::{Health, Observer};
use crate::fixation::Break;
use crate::record::{Decoded, Record};
use crate::trials::RejectionKind;
use anyhow::{Context, Result};
use serde::Serialize;
use std::sync::{Arc, Mutex, PoisonError};

const VERSION: u32 = 1;
/// Past this many unread messages a subscriber misses some, which its `sequence` shows.
const QUEUE_PER_SUBSCRIBER: i32 = 2000;
const LINGER_MS: i32 = 500;

#[derive(Clone, Copy)]
enum Topic {
    Abort,
    Presentation,
    Revision,
    Shift,
    Health,
}

const TOPIC_NAMES: [&str; 5] = ["abort", "presentation", "revision", "shift", "health"];

/// Clones share the socket. Each topic is sent by one of them only, which counts its sequence, and
/// the socket is held just for the send, so an abort never waits for a message to be composed.
#[derive(Clone)]
pub struct Publisher {
    socket: Option<Arc<Mutex<zmq::Socket>>>,
    address: Option<String>,
    sequences: [u64; TOPIC_NAMES.len()],
    buffer: Vec<u8>,
}

#[derive(Serialize)]
struct Envelope<T> {
    version: u32,
    sequence: u64,
    #[serde(flatten)]
    body: T,
}

#[derive(Serialize)]
struct PresentationMessage<'a> {
    id: u32,
    stimulus: &'a str,
    condition: &'a str,
    block: u32,
    trial: Option<i64>,
    valid: bool,
    reason: Option<RejectionKind>,
    detail: Option<&'a str>,
    recording: Option<u16>,
    onset_sample: Option<i64>,
    counts: Option<&'a [u16]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    x_deg: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    y_deg: Option<f64>,
}

impl Publisher {
    pub fn bind(address: &str) -> Result<Self> {
        let mut publisher =
            Self { socket: None, address: None, sequences: Default::default(), buffer: Vec::new() };
        if address != OFF {
            let socket = zmq::Context::new().socket(zmq::PUB)?;
            socket.set_sndhwm(QUEUE_PER_SUBSCRIBER)?;
            socket.set_linger(LINGER_MS)?;
            // Subscribers send nothing but topic names.
            socket.set_maxmsgsize(1024)?;
            socket.bind(address).with_context(|| {
                format!(
                    "cannot publish on {address}; stop the program that uses it, or set `publish.address` to \
                     another \"tcp://host:port\" or to \"{OFF}\""
                )
            })?;
            publisher.address = socket.get_last_endpoint()?.ok();
            publisher.socket = Some(Arc::new(Mutex::new(socket)));
        }
        Ok(publisher)
    }

    pub fn address(&self) -> Option<&str> {
        self.address.as_deref()
    }

    pub fn abort(&mut self, broken: &Break) {
        self.send(Topic::Abort, broken);
    }

    fn send(&mut self, topic: Topic, body: impl Serialize) {
        let Some(socket) = &self.socket else { return };
        let sequence = &mut self.sequences[topic as usize];
        self.buffer.clear();
        serde_json::to_writer(&mut self.buffer, &Envelope { version: VERSION, sequence: *sequence, body })
            .expect("every message is a plain struct");
        *sequence += 1;
        let socket = socket.lock().unwrap_or_else(PoisonError::into_inner);
        for (frame, flags) in [(TOPIC_NAMES[topic as usize].as_bytes(), zmq::SNDMORE), (&self.buffer, 0)] {
            // A PUB socket never blocks, and fails only when a signal interrupts the call.
            while socket.send(frame, flags) == Err(zmq::Error::EINTR) {}
        }
    }
}

impl Observer for Publisher {
    fn presentation(&mut self, decoded: &Decoded, revised: bool) {
        let shown = &decoded.presentation;
        let message = PresentationMessage {
            id: shown.id,
            stimulus: &shown.stimulus,
            condition: &shown.condition,
            block: shown.block,
            trial: shown.trial,
            valid: shown.is_valid(),
            reason: shown.rejection.as_ref().map(|rejection| rejection.kind),
            detail: shown.rejection.as_ref().map(|rejection| &*rejection.detail),
            recording: shown.recording,
            onset_sample: shown.onset_sample,
            counts: Some(&*shown.counts).filter(|counts| !counts.is_empty()),
            x_deg: decoded.position_deg.map(|[x, _]| x),
            y_deg: decoded.position_deg.map(|[_, y]| y),
        };
        self.send(if revised { Topic::Revision } else { Topic::Presentation }, message);
    }

    fn record(&mut self, record: &Record) {
        if let Record::Shift(report) = record {
            self.send(Topic::Shift, report);
        }
    }

    fn health(&mut self, health: &Health) {
        self.send(Topic::Health, health);
    }
}

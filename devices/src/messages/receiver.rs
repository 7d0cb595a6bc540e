//! The socket that a task or a tracker sends its messages to.

use super::format::{read_gaze, read_task};
use crate::events::{EventSource, Incoming};
use crate::notice::Notice;
use anyhow::{Context, Result, anyhow};
use std::time::Duration;

/// ZeroMQ drops a peer that sends more than this, before it has allocated the room.
const MAX_FRAME_BYTES: i64 = 1 << 20;
/// A flood must not keep `poll` from returning.
const MESSAGES_PER_POLL: usize = 1024;

/// A bound PULL socket. It takes both task messages, which have a `type`, and gaze, which has none.
pub struct Receiver {
    socket: zmq::Socket,
    address: String,
    frame: zmq::Message,
    timeout_ms: i32,
    has_warned_of_keys: bool,
}

impl Receiver {
    /// With port `0` or `*`, the system chooses one.
    pub fn bind(address: &str) -> Result<Self> {
        let socket = super::socket_for(address, zmq::PULL)?;
        socket.set_linger(0)?;
        socket.set_maxmsgsize(MAX_FRAME_BYTES)?;
        socket.bind(address).with_context(|| {
            format!(
                "cannot listen on {address}: give an address such as tcp://127.0.0.1:5550 that is not in use"
            )
        })?;
        let address = socket.get_last_endpoint()?.map_err(|_| anyhow!("{address} is not text"))?;
        Ok(Self { socket, address, frame: zmq::Message::new(), timeout_ms: -1, has_warned_of_keys: false })
    }

    /// The endpoint that was bound.
    pub fn address(&self) -> &str {
        &self.address
    }

    fn hand_over(&mut self, sink: &mut dyn FnMut(Incoming)) -> Result<()> {
        let bytes = &self.frame[..];
        if memchr::memmem::find(bytes, b"\"type\"").is_none() {
            sink(Incoming::Gaze(read_gaze(bytes).context("it has no `type`, and is not a gaze sample")?));
            return Ok(());
        }
        let (events, unknown_keys) = read_task(bytes)?;
        events.into_iter().for_each(|event| sink(Incoming::Task(event)));
        sink(Incoming::Raw(bytes.to_vec()));
        if let Some(key) = unknown_keys.first().filter(|_| !self.has_warned_of_keys) {
            self.has_warned_of_keys = true;
            let message =
                format!("task messages have the key `{key:.40}`, which is ignored: check its spelling");
            sink(Incoming::Notice(Notice::warning("task.keys", message)));
        }
        Ok(())
    }
}

impl EventSource for Receiver {
    fn poll(&mut self, timeout: Duration, sink: &mut dyn FnMut(Incoming)) -> Result<()> {
        let timeout_ms = i32::try_from(timeout.as_micros().div_ceil(1000)).unwrap_or(i32::MAX);
        if timeout_ms != self.timeout_ms {
            self.socket.set_rcvtimeo(timeout_ms)?;
            self.timeout_ms = timeout_ms;
        }
        for received in 0..MESSAGES_PER_POLL {
            match self.socket.recv(&mut self.frame, if received == 0 { 0 } else { zmq::DONTWAIT }) {
                Err(zmq::Error::EAGAIN | zmq::Error::EINTR) => break,
                result => result.with_context(|| format!("cannot receive on {}", self.address))?,
            }
            let outcome = if self.frame.get_more() {
                self.socket.recv_multipart(0)?;
                Err(anyhow!("it has several frames: send one JSON object per message"))
            } else {
                self.hand_over(sink)
            };
            if let Err(error) = outcome {
                let start = String::from_utf8_lossy(&self.frame[..self.frame.len().min(80)]);
                let reason = format!("{error:#}");
                sink(Incoming::Malformed(format!("{}: skipped {start:?}: {reason:.300}", self.address)));
            }
        }
        Ok(())
    }
}

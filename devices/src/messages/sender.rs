//! The task's and the tracker's end of the socket.

use super::format::{GazeMessage, TaskMessage, Timed};
use anyhow::{Context, Result};

const QUEUED_MESSAGES: i32 = 100_000;
const SEND_TIMEOUT_MS: i32 = 10_000;
const LINGER_MS: i32 = 2_000;

/// A connected PUSH socket. Messages queue until the receiver is there; sending waits only when the
/// queue is full, and fails if it stays so.
pub struct Sender {
    socket: zmq::Socket,
    address: String,
}

impl Sender {
    pub fn connect(address: &str) -> Result<Self> {
        let socket = super::socket_for(address, zmq::PUSH)?;
        socket.set_sndhwm(QUEUED_MESSAGES)?;
        socket.set_sndtimeo(SEND_TIMEOUT_MS)?;
        socket.set_linger(LINGER_MS)?;
        socket.connect(address).with_context(|| {
            format!("cannot connect to {address}: give an address such as tcp://127.0.0.1:5550")
        })?;
        Ok(Self { socket, address: address.to_owned() })
    }

    pub fn task(&self, time_s: f64, message: TaskMessage) -> Result<()> {
        let mut object = serde_json::to_value(Timed { time_s, message })?;
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.raw(&serde_json::to_vec(&object)?)
    }

    /// `None` means that the eye is lost.
    pub fn gaze(&self, time_s: f64, position_deg: Option<[f32; 2]>) -> Result<()> {
        let [x_deg, y_deg] = position_deg.map_or([None; 2], |position| position.map(Some));
        self.raw(&serde_json::to_vec(&GazeMessage { time_s, x_deg, y_deg })?)
    }

    /// Sends these bytes as they are, well formed or not.
    pub fn raw(&self, bytes: &[u8]) -> Result<()> {
        loop {
            match self.socket.send(bytes, 0) {
                Err(zmq::Error::EINTR) => continue,
                result => return result.with_context(|| format!("nothing is receiving at {}", self.address)),
            }
        }
    }
}

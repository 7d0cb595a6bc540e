//! Task events and gaze as JSON messages over ZeroMQ.

mod format;
mod receiver;
mod sender;

pub use format::{MAX_MESSAGE_BYTES, Name, TaskMessage, read_gaze, read_task};
pub use receiver::Receiver;
pub use sender::Sender;

fn socket_for(address: &str, kind: zmq::SocketType) -> anyhow::Result<zmq::Socket> {
    // The `zmq` crate panics on such an address.
    anyhow::ensure!(!address.contains('\0'), "{address:?} is not an address");
    Ok(zmq::Context::new().socket(kind)?)
}

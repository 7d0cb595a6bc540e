//! Task events and gaze as JSON messages over ZeroMQ.

mod format;
mod receiver;
mod sender;

pub use format::{MAX_MESSAGE_BYTES, Name, TaskMessage, read_gaze, read_task};
pub use receiver::Receiver;
pub use sender::Sender;

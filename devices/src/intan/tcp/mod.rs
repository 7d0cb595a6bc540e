//! A client of RHX's command and waveform ports.

mod commands;
mod control;
mod decoder;
mod discovery;
mod lag;
mod source;

pub use commands::CommandPort;
pub use decoder::{Column, LayoutLost, StreamDecoder};
pub use discovery::{Discovery, RunMode};
pub use source::TcpSource;

use tokio::net::TcpStream;

/// Starts each block of the waveform stream.
pub(super) const MAGIC: [u8; 4] = 0x2EF0_7A08_u32.to_le_bytes();

/// RHX leaves Nagle's algorithm on, so a delayed acknowledgement holds its next write back. The
/// option lasts only until the next read.
fn acknowledge_at_once(_socket: &TcpStream) {
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(_socket).set_tcp_quickack(true);
}

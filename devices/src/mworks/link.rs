//! One connection to the server, which is never silently replaced by another.
//!
//! Left to itself ZeroMQ reconnects, and mixes messages from before and after in one queue. After a
//! restart the codes mean other variables, so each connection gets a socket of its own.

use super::wire::{DEFAULT_PORT, Event};
use anyhow::{Context, Result, ensure};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use zmq::SocketEvent;

const NEVER_MS: i32 = 500_000_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// An experiment's source is sent as one event.
const MAX_MESSAGE_BYTES: i64 = 256 << 20;
/// Minutes of events. What we do not take in piles up in the server, which has no limit.
const QUEUED_EVENTS: i32 = 1 << 20;

#[derive(Clone)]
pub(super) struct Endpoint {
    context: zmq::Context,
    host: String,
    port: u16,
}

impl Endpoint {
    pub fn parse(address: &str) -> Result<Self> {
        let plain = address.strip_prefix("tcp://").unwrap_or(address);
        let (host, port) = match plain.rsplit_once(':').filter(|_| !plain.ends_with(']')) {
            Some((host, port)) => (host, port.parse().unwrap_or(0)),
            None => (plain, DEFAULT_PORT),
        };
        let is_name =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_host =
            ipv6.map_or(!host.is_empty() && is_name(host), |ip| ip.parse::<std::net::Ipv6Addr>().is_ok());
        ensure!(
            is_host && (1..u16::MAX).contains(&port),
            "{address:?} is not an MWorks address: give MWServer's host, or host:port if the port is not {DEFAULT_PORT}"
        );
        Ok(Self { context: zmq::Context::new(), host: host.to_owned(), port })
    }

    pub fn listen(&self) -> Result<Link> {
        self.open(zmq::SUB, self.port)
    }

    pub fn speak(&self) -> Result<Link> {
        self.open(zmq::PUSH, self.port + 1)
    }

    fn open(&self, kind: zmq::SocketType, port: u16) -> Result<Link> {
        static LINKS: AtomicU64 = AtomicU64::new(0);
        let socket = self.context.socket(kind)?;
        socket.set_linger(0)?;
        socket.set_ipv6(self.host.starts_with('['))?;
        socket.set_reconnect_ivl(NEVER_MS)?;
        // The protocol has no heartbeat, and a pulled cable closes nothing.
        socket.set_tcp_keepalive(1)?;
        socket.set_tcp_keepalive_idle(5)?;
        socket.set_tcp_keepalive_intvl(1)?;
        socket.set_tcp_keepalive_cnt(5)?;
        if kind == zmq::SUB {
            socket.set_maxmsgsize(MAX_MESSAGE_BYTES)?;
            socket.set_rcvhwm(QUEUED_EVENTS)?;
            socket.set_subscribe(b"")?;
        }
        let monitor_name = format!("inproc://mworks-link-{}", LINKS.fetch_add(1, Ordering::Relaxed));
        let watched =
            [SocketEvent::HANDSHAKE_SUCCEEDED, SocketEvent::DISCONNECTED, SocketEvent::CONNECT_RETRIED];
        socket.monitor(&monitor_name, watched.iter().map(|event| i32::from(event.to_raw())).sum())?;
        let monitor = self.context.socket(zmq::PAIR)?;
        monitor.set_linger(0)?;
        monitor.connect(&monitor_name)?;
        let address = format!("tcp://{}:{port}", self.host);
        socket.connect(&address).with_context(|| format!("cannot connect to MWorks at {address}"))?;
        Ok(Link { socket, monitor, state: State::Connecting, since: Instant::now() })
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Connecting,
    Up,
    /// It never came up.
    Failed,
    /// It was up. What arrived before can still be read.
    Lost,
}

pub(super) struct Link {
    pub socket: zmq::Socket,
    monitor: zmq::Socket,
    state: State,
    since: Instant,
}

impl Link {
    pub fn state(&mut self) -> State {
        while let Ok(frames) = self.monitor.recv_multipart(zmq::DONTWAIT) {
            let is_handshake =
                frames[0].starts_with(&SocketEvent::HANDSHAKE_SUCCEEDED.to_raw().to_ne_bytes());
            self.state = match self.state {
                State::Connecting if is_handshake => State::Up,
                State::Connecting | State::Failed => State::Failed,
                State::Up | State::Lost => State::Lost,
            };
            self.since = Instant::now();
        }
        if self.state == State::Connecting && self.since.elapsed() > CONNECT_TIMEOUT {
            self.state = State::Failed;
        }
        self.state
    }

    /// Whether it is time to try a new link in place of this one.
    pub fn is_spent(&self) -> bool {
        matches!(self.state, State::Failed | State::Lost) && self.since.elapsed() >= RETRY_AFTER
    }

    /// Waits for a message, a change of state or the time for another try.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        let mut items = [self.socket.as_poll_item(zmq::POLLIN), self.monitor.as_poll_item(zmq::POLLIN)];
        match zmq::poll(&mut items, timeout.min(RETRY_AFTER).as_micros().div_ceil(1000) as i64) {
            Ok(_) | Err(zmq::Error::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Never waits. Both frames go or neither does, since half a message would deafen the server.
    pub fn send(&self, event: &Event) -> bool {
        let [code, body] = event.encode();
        let send = |frame: &[u8], flags| loop {
            match self.socket.send(frame, flags | zmq::DONTWAIT) {
                Err(zmq::Error::EINTR) => continue,
                result => break result.is_ok(),
            }
        };
        send(&code, zmq::SNDMORE) && send(&body, 0)
    }
}

impl Drop for Link {
    /// A monitor whose reader has gone would block ZeroMQ's I/O thread on its next event.
    fn drop(&mut self) {
        // SAFETY: the pointer is this live socket's, and a null address is how a monitor is stopped.
        unsafe { zmq_socket_monitor(self.socket.as_mut_ptr(), std::ptr::null(), 0) };
    }
}

// The `zmq` crate links the library but cannot pass it a null address.
unsafe extern "C" {
    fn zmq_socket_monitor(
        socket: *mut std::ffi::c_void,
        address: *const std::ffi::c_char,
        events: std::ffi::c_int,
    ) -> std::ffi::c_int;
}

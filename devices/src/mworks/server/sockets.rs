//! The stand-in server's pair of sockets, on loopback.

use anyhow::{Context, Result, bail, ensure};
use std::time::{Duration, Instant};

const PORT_ATTEMPTS: usize = 100;
const LINGER_MS: i32 = 2_000;

pub(super) struct Sockets {
    /// XPUB is PUB to a client, and lets us see subscriptions arrive.
    events: zmq::Socket,
    commands: zmq::Socket,
    subscribers: usize,
    pub port: u16,
}

impl Sockets {
    /// Binds `port` and the next one. With 0 the system chooses.
    pub fn bind(port: u16) -> Result<Self> {
        let mut outcome = Self::try_bind(port);
        for _ in 0..PORT_ATTEMPTS {
            if outcome.is_err() && port == 0 {
                outcome = Self::try_bind(0);
            }
        }
        outcome.with_context(|| format!("cannot listen on port {port} and the next: choose a free pair"))
    }

    fn try_bind(port: u16) -> Result<Self> {
        let context = zmq::Context::new();
        let events = context.socket(zmq::XPUB)?;
        events.set_sndhwm(0)?;
        events.set_xpub_verbose(true)?;
        events.set_linger(LINGER_MS)?;
        events.bind(&format!("tcp://127.0.0.1:{port}"))?;
        let endpoint = events.get_last_endpoint()?.unwrap_or_default();
        let port: u16 = endpoint.rsplit(':').next().unwrap_or_default().parse()?;
        let commands = context.socket(zmq::PULL)?;
        commands.set_linger(0)?;
        commands.bind(&format!("tcp://127.0.0.1:{}", port.checked_add(1).context("no port follows it")?))?;
        Ok(Self { events, commands, subscribers: 0, port })
    }

    pub fn publish(&self, frames: impl IntoIterator<Item: Into<zmq::Message>>) -> Result<()> {
        // Without a limit on the queue this never waits, so only a signal can fail it.
        let mut frames = frames.into_iter().map(Into::<zmq::Message>::into).peekable();
        while let Some(frame) = frames.next() {
            let more = if frames.peek().is_some() { zmq::SNDMORE } else { 0 };
            while let Err(error) = self.events.send(&frame[..], more) {
                ensure!(error == zmq::Error::EINTR, error);
            }
        }
        Ok(())
    }

    pub fn wait_for_subscribers(&mut self, count: usize, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        while self.subscribers < count {
            match receive(&self.events, timeout.saturating_sub(start.elapsed()))? {
                Some(frames) => self.subscribers += usize::from(frames[0].first() == Some(&1)),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    pub fn command(&self, timeout: Duration) -> Result<Option<Vec<Vec<u8>>>> {
        receive(&self.commands, timeout)
    }
}

fn receive(socket: &zmq::Socket, timeout: Duration) -> Result<Option<Vec<Vec<u8>>>> {
    match socket.poll(zmq::POLLIN, timeout.as_micros().div_ceil(1000) as i64) {
        Ok(0) | Err(zmq::Error::EINTR) => Ok(None),
        Ok(_) => Ok(Some(socket.recv_multipart(0)?)),
        Err(error) => bail!(error),
    }
}

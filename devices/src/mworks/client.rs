//! Listens to a running MWServer.

use super::abort::{AbortVariable, Shared};
use super::codec;
use super::interpreter::Interpreter;
use super::link::{Endpoint, Link, State};
use super::settings::{MworksSettings, Wanted};
use super::wire::{Event, code, decode_code, system};
use crate::clock::Clock;
use crate::events::{AbortOutput, EventSource, Incoming};
use crate::notice::Notice;
use anyhow::{Context, Result, bail, ensure};
use std::sync::Arc;
use std::time::{Duration, Instant};

const NOTICE_KEY: &str = "mworks.connection";
const PATIENCE_S: f64 = 3.0;
/// Long enough for another client's request to be answered, which makes ours needless.
const CODEC_WAIT_S: f64 = 1.0;
/// After this much silence, an image's number is not coming.
const QUIET: Duration = Duration::from_millis(200);
/// A flood must not keep `poll` from returning.
const EVENTS_PER_POLL: usize = 4096;

/// It sends nothing, and does not even connect to the server's input, unless `request_codec` is set
/// or an abort output is made.
pub struct Client {
    endpoint: Endpoint,
    settings: MworksSettings,
    clock: Clock,
    interpreter: Interpreter,
    link: Link,
    connections: u32,
    is_connected: bool,
    /// When the connection was made or lost, while something is still to be done about it.
    waiting_since_s: Option<f64>,
    codec_request: Option<Link>,
    last_event: Instant,
    outputs: Vec<Arc<Shared>>,
}

impl Client {
    /// `address` is `host` or `host:port`. The server need not be there yet.
    pub fn connect(address: &str, settings: &MworksSettings, wanted: Wanted, clock: Clock) -> Result<Self> {
        let interpreter = Interpreter::new(settings, wanted)?;
        let endpoint = Endpoint::parse(address)?;
        Ok(Self {
            link: endpoint.listen()?,
            endpoint,
            settings: settings.clone(),
            waiting_since_s: Some(clock.now_s()),
            clock,
            interpreter,
            connections: 0,
            is_connected: false,
            codec_request: None,
            last_event: Instant::now(),
            outputs: Vec::new(),
        })
    }

    /// An output that aborts a trial by assigning its number to `variable`. It may be used from any
    /// thread, as long as this client is polled.
    pub fn abort_output(&mut self, variable: &str) -> Result<Box<dyn AbortOutput>> {
        let is_taken = codec::watched(&self.settings).iter().any(|&(name, _)| name == variable);
        ensure!(
            !variable.is_empty() && !variable.starts_with('#') && !is_taken,
            "{variable:?} cannot be the MWorks abort variable: declare one for that alone, such as abort_trial"
        );
        let shared = Arc::new(Shared::new(variable, &self.settings.trial_number_variable));
        self.outputs.push(shared.clone());
        self.tell_outputs();
        Ok(Box::new(AbortVariable::new(self.endpoint.clone(), shared)))
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub fn has_codec(&self) -> bool {
        self.interpreter.has_codec()
    }

    fn tell_outputs(&self) {
        let connection = self.is_connected.then_some(self.connections);
        self.outputs.iter().for_each(|output| output.update(connection, &self.interpreter));
    }

    /// Returns how many messages there were.
    fn drain(&mut self, sink: &mut dyn FnMut(Incoming)) -> Result<usize> {
        for count in 0..EVENTS_PER_POLL {
            match self.link.socket.recv_multipart(zmq::DONTWAIT) {
                Err(zmq::Error::EAGAIN) => return Ok(count),
                Err(zmq::Error::EINTR) => {}
                frames => {
                    self.note_connected(sink);
                    self.receive(&frames.context("cannot receive from MWorks")?, sink);
                }
            }
        }
        Ok(EVENTS_PER_POLL)
    }

    fn receive(&mut self, frames: &[Vec<u8>], sink: &mut dyn FnMut(Incoming)) {
        let code = decode_code(&frames[0]).ok();
        let is_echo = |code| self.outputs.iter().any(|output| output.code() == Some(code));
        if code.is_some_and(|code| !self.interpreter.wants(code) && !is_echo(code)) {
            return;
        }
        let had_codec = self.interpreter.has_codec();
        match decode(frames) {
            Ok(event) => {
                self.outputs.iter().for_each(|output| output.hear(&event));
                self.interpreter.interpret(&event, sink);
            }
            Err(error) => {
                let reason = format!("MWorks at {}: skipped a message: {error}", self.endpoint);
                self.interpreter.skip(code, reason, sink);
            }
        }
        if code == Some(code::CODEC) || had_codec != self.interpreter.has_codec() {
            self.tell_outputs();
        }
    }

    fn note_connected(&mut self, sink: &mut dyn FnMut(Incoming)) {
        if !std::mem::replace(&mut self.is_connected, true) {
            self.connections += 1;
            self.waiting_since_s = self.settings.request_codec.then(|| self.clock.now_s());
            self.tell_outputs();
            sink(Incoming::Notice(Notice::info(
                NOTICE_KEY,
                format!("connected to MWorks at {}", self.endpoint),
            )));
        }
    }

    fn tend(&mut self, state: State, sink: &mut dyn FnMut(Incoming)) -> Result<()> {
        let waited_s = self.waiting_since_s.map_or(0.0, |since_s| self.clock.now_s() - since_s);
        if state == State::Up {
            self.note_connected(sink);
            if self.interpreter.has_codec() {
                self.waiting_since_s = None;
            } else if self.waiting_since_s.is_some_and(|since_s| self.clock.now_s() - since_s >= CODEC_WAIT_S)
            {
                let link = self.endpoint.speak()?;
                link.send(&Event::system(0, system::REQUEST_CODEC, None));
                (self.codec_request, self.waiting_since_s) = (Some(link), None);
            }
        } else if self.is_connected && state != State::Connecting {
            (self.is_connected, self.waiting_since_s, self.codec_request) = (false, None, None);
            self.interpreter.disconnect(sink);
            self.tell_outputs();
            let message =
                format!("lost MWorks at {}: check MWServer and the network; retrying", self.endpoint);
            sink(Incoming::Notice(Notice::alarm(NOTICE_KEY, message)));
        } else if !self.is_connected && waited_s >= PATIENCE_S && state == State::Failed {
            self.waiting_since_s = None;
            let message = format!(
                "cannot reach MWorks at {}: start MWServer, and check its listening address under Preferences > Network",
                self.endpoint
            );
            sink(Incoming::Notice(Notice::alarm(NOTICE_KEY, message)));
        }
        if self.link.is_spent() {
            self.link = self.endpoint.listen()?;
        }
        Ok(())
    }
}

fn decode(frames: &[Vec<u8>]) -> Result<Event> {
    match frames {
        [code, body] => Event::decode(code, body),
        _ => bail!("it has {} frames, not 2", frames.len()),
    }
}

impl EventSource for Client {
    fn poll(&mut self, timeout: Duration, sink: &mut dyn FnMut(Incoming)) -> Result<()> {
        let start = Instant::now();
        loop {
            self.link.wait(timeout.saturating_sub(start.elapsed()))?;
            let mut has_news = false;
            let sink = &mut |incoming| {
                has_news = true;
                sink(incoming);
            };
            let mut count = self.drain(sink)?;
            let state = self.link.state();
            if state != State::Up {
                // Only now is it certain that nothing more is on its way into the queue.
                count = count.max(self.drain(sink)?);
            }
            if count > 0 {
                self.last_event = Instant::now();
            } else if self.last_event.elapsed() >= QUIET {
                self.interpreter.flush(sink);
            }
            if count < EVENTS_PER_POLL {
                self.tend(state, sink)?;
            }
            if has_news || start.elapsed() >= timeout {
                return Ok(());
            }
        }
    }
}

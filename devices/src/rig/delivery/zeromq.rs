//! A task and a tracker that send JSON over ZeroMQ, and listen to the `abort` topic.

use super::outlet::{Outlet, has_reached, position};
use super::pace::Progress;
use crate::events::GazeSample;
use crate::messages::{Sender, TaskMessage};
use crate::rig::{Cue, CueKind, Fault, Settings};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const GAZE_QUEUED: i32 = 100_000;
const LINGER_MS: i32 = 2000;
const GARBLED: [&[u8]; 4] = [
    br#"{"type": "presentation", "time_s": 12.5, "stimu"#,
    br#"{"type": "presentation", "time_s": "noon", "stimulus": "im00"}"#,
    br#"{"type": "reward", "time_s": 1}"#,
    b"\xff\xfe\x00",
];

pub struct TaskSocket {
    sender: Sender,
    /// A task that does not watch the eye has no verdicts to send.
    verdicts: bool,
    sent: u64,
}

impl TaskSocket {
    pub fn connect(address: &str, settings: &Settings) -> Result<Self> {
        Ok(Self { sender: Sender::connect(address)?, verdicts: settings.task_aborts, sent: 0 })
    }
}

impl Outlet for TaskSocket {
    fn cue(&mut self, cue: &Cue) -> Result<()> {
        let message = match &cue.kind {
            CueKind::Target(at) => {
                TaskMessage::Target { x_deg: at.map(|at| at[0]), y_deg: at.map(|at| at[1]) }
            }
            &CueKind::Acquired(trial) => TaskMessage::trial_start(trial),
            &CueKind::TrialEnd(trial) => TaskMessage::TrialEnd { trial },
            CueKind::AdapterOn(direction) => TaskMessage::Adapter { condition: direction.name().into() },
            CueKind::ImageOn(showing) => TaskMessage::Presentation {
                stimulus: Some(showing.image.name.as_str().into()),
                condition: Some(showing.condition().into()),
                block: showing.block.map(|block| block.to_string().as_str().into()),
                valid: showing.adapter_was_short.then_some(false),
                file: None,
                sha1: None,
            },
            &CueKind::Verdict { presentation_s, fixated } if self.verdicts => {
                TaskMessage::Verdict { presentation_s, fixated }
            }
            // A task that crashes cannot say so: its times just start again.
            CueKind::Fault(Fault::Pause | Fault::MworksReload) => TaskMessage::Pause,
            CueKind::Resumed => TaskMessage::Resume,
            _ => return Ok(()),
        };
        self.sent += 1;
        self.sender.task(cue.time_s, message)
    }

    fn garble(&mut self, variety: usize) -> Result<()> {
        self.sent += 1;
        self.sender.raw(GARBLED[variety % GARBLED.len()])
    }

    fn is_handled(&self, progress: &Progress) -> bool {
        progress.task_messages >= self.sent
    }
}

#[derive(Serialize)]
struct Gaze {
    time_s: f64,
    x_deg: Option<f32>,
    y_deg: Option<f32>,
}

/// Like a real tracker, it goes on while nobody listens, and those samples are lost.
pub struct GazeSocket {
    socket: zmq::Socket,
    sent_s: Option<f64>,
}

impl GazeSocket {
    pub fn connect(address: &str) -> Result<Self> {
        let socket = zmq::Context::new().socket(zmq::PUSH)?;
        socket.set_immediate(true)?;
        socket.set_sndhwm(GAZE_QUEUED)?;
        socket.set_linger(LINGER_MS)?;
        socket.connect(address).with_context(|| format!("cannot connect to {address}"))?;
        Ok(Self { socket, sent_s: None })
    }
}

impl Outlet for GazeSocket {
    fn is_heard(&mut self, timeout: Duration) -> Result<bool> {
        is_ready(&self.socket, zmq::POLLOUT, timeout)
    }

    fn gaze(&mut self, sample: &GazeSample) -> Result<()> {
        let [x_deg, y_deg] = position(sample).map_or([None; 2], |at| at.map(Some));
        let message = serde_json::to_vec(&Gaze { time_s: sample.time_s, x_deg, y_deg })?;
        match self.socket.send(&message[..], zmq::DONTWAIT) {
            Ok(()) => self.sent_s = Some(sample.time_s),
            Err(zmq::Error::EAGAIN | zmq::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn is_handled(&self, progress: &Progress) -> bool {
        has_reached(progress.gaze_s, self.sent_s)
    }
}

pub struct AbortSocket {
    socket: zmq::Socket,
    /// Readable once the publisher has been there.
    handshakes: zmq::Socket,
}

#[derive(Deserialize)]
struct Abort {
    trial: i64,
}

impl AbortSocket {
    pub fn connect(address: &str) -> Result<Self> {
        const MONITOR: &str = "inproc://handshakes";
        let context = zmq::Context::new();
        let (socket, handshakes) = (context.socket(zmq::SUB)?, context.socket(zmq::PAIR)?);
        socket.set_linger(0)?;
        socket.set_subscribe(b"abort")?;
        socket.monitor(MONITOR, zmq::SocketEvent::HANDSHAKE_SUCCEEDED.to_raw().into())?;
        handshakes.connect(MONITOR)?;
        socket.connect(address).with_context(|| format!("cannot subscribe to {address}"))?;
        Ok(Self { socket, handshakes })
    }
}

impl Outlet for AbortSocket {
    fn is_heard(&mut self, timeout: Duration) -> Result<bool> {
        is_ready(&self.handshakes, zmq::POLLIN, timeout)
    }

    fn aborts(&mut self, mut timeout: Duration, trials: &mut Vec<i64>) -> Result<()> {
        while is_ready(&self.socket, zmq::POLLIN, std::mem::take(&mut timeout))? {
            let frames = self.socket.recv_multipart(0)?;
            let body = frames.get(1).context("an abort came without its second frame")?;
            trials.push(
                serde_json::from_slice::<Abort>(body).context("an abort came without its trial")?.trial,
            );
        }
        Ok(())
    }
}

fn is_ready(socket: &zmq::Socket, event: zmq::PollEvents, timeout: Duration) -> Result<bool> {
    match socket.poll(event, timeout.as_millis() as i64) {
        Err(zmq::Error::EINTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

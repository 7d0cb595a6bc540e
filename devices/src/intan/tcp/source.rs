//! The live source `intan-tcp`.

use super::control::{CONTROL, Control, Message, STREAM, Status};
use super::lag::Lag;
use super::{Column, LayoutLost, StreamDecoder, acknowledge_at_once};
use crate::amplifier::{AmplifierEvent, AmplifierSource, Block, RecordingInfo};
use crate::intan::AmplifierSettings;
use crate::intan::timestamps::unwrap;
use crate::notice::Notice;
use anyhow::{Context, Result};
use std::collections::{HashMap, VecDeque};
use std::iter::repeat_n;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::JoinSet;

const LAG: &str = "amplifier.lag";
const STATE: &str = "amplifier.state";
/// How long the stream stays closed after falling behind, unless RHX stops first.
const REST: Duration = Duration::from_secs(60);
/// RHX discards what it has not sent at a stop, but the network may still hold some: a run has ended
/// after this many reports of a stop with no data between them.
const STOP_REPORTS: u8 = 2;

struct Stream {
    socket: TcpStream,
    decoder: StreamDecoder,
    info: RecordingInfo,
    lag: Lag,
}

struct Run {
    info: RecordingInfo,
    next_sample: i64,
}

/// Streams voltage from RHX's waveform port, joining a run in progress or waiting for one.
///
/// Keep calling [`next`](AmplifierSource::next), or drop the source: RHX ends its recording if an open
/// stream is left unread. Dropping it closes both connections, which RHX does not mind.
pub struct TcpSource {
    max_lag_s: f64,
    /// Until the first call of `next`, which has a runtime to spawn it on.
    control: Option<Control>,
    task: JoinSet<()>,
    messages: Receiver<Message>,
    wanted: Arc<AtomicBool>,
    stream: Option<Stream>,
    run: Option<Run>,
    stop_reports: u8,
    resting_until: Option<Instant>,
    lagging: bool,
    events: VecDeque<AmplifierEvent>,
    /// The first frames of a run, while the events that announce it are delivered.
    opening: Option<Block>,
    told: HashMap<String, Notice>,
}

impl TcpSource {
    /// Connects at the first call of `next`, and keeps trying.
    pub fn new(settings: &AmplifierSettings) -> Self {
        let (sender, messages) = channel(64);
        let wanted = Arc::new(AtomicBool::new(true));
        let mut source = Self {
            max_lag_s: settings.max_lag_s,
            control: Some(Control { settings: settings.clone(), messages: sender, wanted: wanted.clone() }),
            task: JoinSet::new(),
            messages,
            wanted,
            stream: None,
            run: None,
            stop_reports: 0,
            resting_until: None,
            lagging: false,
            events: VecDeque::new(),
            opening: None,
            told: HashMap::new(),
        };
        source.tell(Notice::info(CONTROL, format!("Connecting to RHX at {}", settings.address)));
        source
    }

    fn tell(&mut self, notice: Notice) {
        if self.told.get(&notice.key) != Some(&notice) {
            self.told.insert(notice.key.clone(), notice.clone());
            self.events.push_back(AmplifierEvent::Notice(notice));
        }
    }

    /// Closes the stream and asks for another. The samples in between become a gap.
    fn reopen(&mut self, why: &str) {
        self.stream = None;
        self.wanted.store(true, Ordering::Relaxed);
        self.tell(Notice::alarm(
            STREAM,
            format!("{why}. Setting the stream up again; samples are being lost"),
        ));
    }

    fn end_run(&mut self) {
        if self.run.take().is_some() {
            self.events.push_back(AmplifierEvent::Ended);
        }
    }

    /// Whether `block` is to be delivered now.
    fn decode(&mut self, block: &mut Block) -> bool {
        let Some(stream) = &mut self.stream else { return false };
        match stream.decoder.decode(block) {
            Ok(true) => {}
            Ok(false) => return false,
            Err(LayoutLost) => {
                self.reopen(
                    "RHX's stream changed its layout; do not switch TCP outputs in RHX during a session",
                );
                return false;
            }
        }
        self.stop_reports = 0;
        let timestamp = block.first_sample as i32;
        let run = self.run.as_mut().filter(|run| unwrap(timestamp, run.next_sample) >= run.next_sample);
        let Some(run) = run else {
            stream.lag = Lag::default();
            stream.lag.on_data(block.end() as i32, stream.info.sample_rate_hz);
            let info = stream.info.clone();
            self.end_run();
            self.events.push_back(AmplifierEvent::Started(info.clone()));
            self.tell(Notice::info(STATE, "RHX is running"));
            (self.run, self.opening) = (Some(Run { info, next_sample: block.end() }), Some(block.clone()));
            return false;
        };
        block.first_sample = unwrap(timestamp, run.next_sample);
        run.next_sample = block.end();
        stream.lag.on_data(block.end() as i32, stream.info.sample_rate_hz);
        self.judge_lag();
        true
    }

    fn judge_lag(&mut self) {
        let Some(stream) = &self.stream else { return };
        let lag_s = f64::from(stream.lag.confirmed()) / stream.info.sample_rate_hz;
        let (channels, limit_s) = (stream.info.channels.len(), self.max_lag_s);
        let remedy = "Use source = \"intan-folder\", or stream fewer amplifier.channels";
        if lag_s > limit_s.min(2.0) && !stream.lag.has_flowed() {
            self.reopen("RHX is running but sends nothing");
        } else if lag_s > limit_s {
            (self.stream, self.resting_until, self.lagging) = (None, Some(Instant::now() + REST), true);
            let message = format!(
                "The stream of {channels} channels fell over {limit_s} s behind, and was closed so that RHX \
                 goes on recording; it will be tried again in a minute. {remedy}"
            );
            self.tell(Notice::alarm(LAG, message));
        } else if lag_s > limit_s * 0.4 && !self.lagging {
            self.lagging = true;
            self.tell(Notice::warning(
                LAG,
                format!("The stream of {channels} channels is falling behind. {remedy}"),
            ));
        } else if lag_s < limit_s * 0.2 && self.lagging && stream.lag.has_flowed() {
            self.lagging = false;
            self.tell(Notice::info(LAG, "The stream is keeping up"));
        }
    }

    fn on_status(&mut self, status: Status) {
        if self
            .resting_until
            .take_if(|until| status.timestamp.is_none() || Instant::now() >= *until)
            .is_some()
        {
            self.wanted.store(true, Ordering::Relaxed);
        }
        match (&mut self.stream, status.timestamp) {
            (Some(_), _) if !status.linked => self.reopen("RHX disconnected the waveform port"),
            (Some(stream), Some(timestamp)) => stream.lag.on_report(timestamp),
            (Some(stream), None) => stream.lag = Lag::default(),
            (None, _) => {}
        }
        self.judge_lag();
        self.stop_reports = if status.timestamp.is_none() { self.stop_reports.saturating_add(1) } else { 0 };
        if self.stop_reports == STOP_REPORTS {
            let notice = match self.run {
                Some(_) => Notice::warning(STATE, "RHX has stopped. Waiting for its next run"),
                None => Notice::info(STATE, "Waiting for RHX to run or record"),
            };
            self.end_run();
            self.tell(notice);
        }
    }

    fn on_opened(&mut self, socket: TcpStream, info: RecordingInfo) {
        if self.run.as_ref().is_some_and(|run| run.info != info) {
            self.end_run();
        }
        let columns = repeat_n(Column::Amplifier, info.channels.len())
            .chain(repeat_n(Column::Analog, info.analog_inputs.len()))
            .chain(info.digital_inputs.first().map(|_| Column::Digital));
        let decoder = StreamDecoder::new(&columns.collect::<Vec<_>>());
        self.tell(Notice::info(STREAM, format!("The stream of {} channels is open", info.channels.len())));
        self.stream = Some(Stream { socket, decoder, info, lag: Lag::default() });
    }
}

async fn receive(stream: &mut Option<Stream>) -> std::io::Result<usize> {
    let Some(stream) = stream else { return std::future::pending().await };
    acknowledge_at_once(&stream.socket);
    stream.socket.read(stream.decoder.space()).await.inspect(|&bytes| stream.decoder.received(bytes))
}

impl AmplifierSource for TcpSource {
    async fn next(&mut self, block: &mut Block) -> Result<AmplifierEvent> {
        if let Some(control) = self.control.take() {
            self.task.spawn(control.run());
        }
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            if let Some(opening) = self.opening.take() {
                block.clone_from(&opening);
                return Ok(AmplifierEvent::Data);
            }
            if self.decode(block) {
                return Ok(AmplifierEvent::Data);
            }
            if !self.events.is_empty() {
                continue;
            }
            tokio::select! {
                // Reports come first, or a backlog would hide the news of itself.
                biased;
                message = self.messages.recv() => match message.context("the task that talks to RHX has died")? {
                    Message::Notice(notice) => self.tell(notice),
                    Message::Opened(socket, info) => self.on_opened(socket, info),
                    Message::Status(status) => self.on_status(status),
                },
                received = receive(&mut self.stream) => {
                    if !matches!(received, Ok(1..)) {
                        self.reopen("RHX's waveform connection was lost");
                    }
                }
            }
        }
    }

    fn backlog(&self) -> u64 {
        self.stream.as_ref().map_or(0, |stream| stream.lag.backlog().into())
    }
}

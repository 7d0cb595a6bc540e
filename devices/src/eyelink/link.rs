//! Live samples from the tracker.

use super::library::{Busy, Data, Library};
use crate::events::{EventSource, Incoming};
use crate::notice::Notice;
use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use serde::{Deserialize, Serialize};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const KEY: &str = "gaze.link";
const LOSS_KEY: &str = "gaze.link_loss";
/// The library cannot wake us, and its own way of waiting spins.
const NAP: Duration = Duration::from_micros(500);
/// While the owner is not recording there is no hurry.
const IDLE_NAP: Duration = Duration::from_millis(5);
const IDLE_AFTER: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);
/// How long a new owner is left to set the tracker up, as in the vendor's example.
const OWNER_SETTLES: Duration = Duration::from_secs(1);
const LOSS_FORGOTTEN: Duration = Duration::from_secs(30);
const QUEUE_SAMPLES: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Overhears what the tracker sends to the program that runs it, and sends it no command.
    Listener,
    /// Runs the tracker, but only if no other program does.
    Owner,
}

/// Which of the tracker's positions is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// The pupil in the camera's image. It does not depend on the tracker's own calibration.
    Pupil,
    Href,
    /// Screen pixels, by the tracker's own calibration.
    Gaze,
    /// The same field where MWorks calibrated the tracker, which makes it degrees with y up.
    GazeDegrees,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LinkSettings {
    pub address: Ipv4Addr,
    /// `None` is the place where SR Research's kit installs it.
    pub library: Option<PathBuf>,
    pub role: Role,
    pub field: Field,
}

/// Gives samples in the tracker's units, on the tracker's clock, and reconnects by itself.
///
/// The library runs on a thread of its own, since its calls can block for seconds and it resets
/// the priority of the thread that starts it.
pub struct Link {
    incoming: Receiver<Incoming>,
    /// Dropping the sender stops the thread.
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Link {
    /// Fails if the library cannot be used, or if an owner finds the tracker busy. A tracker that
    /// does not answer is a notice.
    pub fn open(settings: &LinkSettings) -> Result<Self> {
        let (send, incoming) = bounded(QUEUE_SAMPLES);
        let (stop, stopped) = bounded(0);
        let (send_started, started) = bounded(1);
        let settings = settings.clone();
        let thread =
            std::thread::Builder::new().name("eyelink".into()).spawn(move || {
                match Worker::start(settings, send, stopped) {
                    Ok(mut worker) => {
                        drop(send_started.send(Ok(())));
                        worker.run();
                    }
                    Err(error) => drop(send_started.send(Err(error))),
                }
            })?;
        started.recv().context("the EyeLink library failed while starting")??;
        Ok(Self { incoming, running: Some((stop, thread)) })
    }
}

impl EventSource for Link {
    fn poll(&mut self, timeout: Duration, sink: &mut dyn FnMut(Incoming)) -> Result<()> {
        match self.incoming.recv_timeout(timeout) {
            Ok(first) => sink(first),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the EyeLink link has stopped"),
        }
        self.incoming.try_iter().take(QUEUE_SAMPLES).for_each(sink);
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}

struct Worker {
    settings: LinkSettings,
    library: Library,
    send: Sender<Incoming>,
    stopped: Receiver<()>,
    connected: bool,
    last_notice: Option<Notice>,
}

/// Its methods give `None` once the link has been dropped.
impl Worker {
    fn start(settings: LinkSettings, send: Sender<Incoming>, stopped: Receiver<()>) -> Result<Self> {
        let mut library = Library::start(settings.library.as_deref(), settings.address)?;
        let connected = match (settings.role == Role::Owner).then(|| library.own()) {
            Some(Err(error)) if error.is::<Busy>() => {
                return Err(error.context(format!("cannot own the EyeLink at {}", settings.address)));
            }
            outcome => matches!(outcome, Some(Ok(()))),
        };
        Ok(Self { settings, library, send, stopped, connected, last_notice: None })
    }

    fn run(&mut self) -> Option<()> {
        loop {
            if std::mem::take(&mut self.connected) {
                self.stream()?;
                self.tell(Notice::alarm, "has closed the link; waiting for it");
            } else {
                self.connect()?;
            }
        }
    }

    fn pause(&self, time: Duration) -> Option<()> {
        (self.stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout)).then_some(())
    }

    fn tell(&mut self, level: fn(&str, String) -> Notice, what: &str) {
        let notice = level(KEY, format!("the EyeLink at {} {what}", self.settings.address));
        if self.last_notice.as_ref() != Some(&notice)
            && self.send.try_send(Incoming::Notice(notice.clone())).is_ok()
        {
            self.last_notice = Some(notice);
        }
    }

    fn connect(&mut self) -> Option<()> {
        let outcome = match self.settings.role {
            Role::Owner => self.library.own(),
            Role::Listener => match self.find_owner()? {
                Some(true) => {
                    self.pause(OWNER_SETTLES)?;
                    self.library.listen()
                }
                Some(false) => {
                    self.tell(Notice::warning, "is idle; waiting for the task to connect to it");
                    return self.pause(RETRY);
                }
                None => {
                    self.tell(Notice::alarm, "does not answer; check its power, its cable and gaze.address");
                    return Some(());
                }
            },
        };
        match outcome {
            Ok(()) => self.connected = true,
            Err(error) => {
                self.tell(Notice::alarm, &format!("cannot be reached: {error:#}"));
                self.pause(RETRY)?;
            }
        }
        Some(())
    }

    /// The inner `None` is a tracker that did not answer.
    fn find_owner(&mut self) -> Option<Option<bool>> {
        self.library.ask_state();
        let asked = Instant::now();
        loop {
            self.pause(IDLE_NAP)?;
            let answer = self.library.has_owner();
            if answer.is_some() || asked.elapsed() > RETRY {
                return Some(answer);
            }
        }
    }

    /// Returns when the connection has ended.
    fn stream(&mut self) -> Option<()> {
        self.tell(Notice::info, "is connected");
        let mut heard = Instant::now();
        let mut lost: Option<Instant> = None;
        let mut has_field = true;
        while self.library.is_connected() {
            let mut losing = false;
            for _ in 0..QUEUE_SAMPLES {
                let Some(data) = self.library.next(self.settings.field) else { break };
                heard = Instant::now();
                let Data::Sample(sample) = data else {
                    losing |= matches!(data, Data::Lost);
                    continue;
                };
                match (std::mem::replace(&mut has_field, sample.is_some()), has_field) {
                    (true, false) => self.tell(Notice::alarm, "does not send gaze.field; choose another"),
                    (false, true) => self.tell(Notice::info, "is connected"),
                    _ => {}
                }
                losing |= sample.is_some_and(|sample| self.send.try_send(Incoming::Gaze(sample)).is_err());
            }
            self.report_loss(&mut lost, losing)?;
            self.pause(if heard.elapsed() > IDLE_AFTER { IDLE_NAP } else { NAP })?;
        }
        self.pause(IDLE_NAP)
    }

    fn report_loss(&self, lost: &mut Option<Instant>, losing: bool) -> Option<()> {
        let notice = if losing {
            lost.replace(Instant::now()).is_none().then(|| {
                Notice::warning(
                    LOSS_KEY,
                    "samples from the EyeLink were lost; check the network and the load",
                )
            })
        } else {
            let forgotten = lost.take_if(|when| when.elapsed() > LOSS_FORGOTTEN);
            forgotten.map(|_| Notice::info(LOSS_KEY, "no more samples from the EyeLink have been lost"))
        };
        let Some(notice) = notice else { return Some(()) };
        // The queue may be what is full, so this waits for room.
        crossbeam_channel::select! {
            send(self.send, Incoming::Notice(notice)) -> sent => sent.ok(),
            recv(self.stopped) -> _ => None,
        }
    }
}

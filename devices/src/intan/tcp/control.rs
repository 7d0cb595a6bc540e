//! The task that owns the command port: it sets the stream up and polls RHX's state, so that a slow
//! answer never holds up the data.

use super::{CommandPort, Discovery, RunMode};
use crate::amplifier::RecordingInfo;
use crate::intan::{AmplifierSettings, StartMode};
use crate::notice::Notice;
use anyhow::{Context, Result, ensure};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout};

pub(super) const CONTROL: &str = "amplifier.control";
pub(super) const STREAM: &str = "amplifier.stream";
const LINK_STATUS: &str = "tcpwaveformdataoutputconnectionstatus";
const ONE_BLOCK_PER_WRITE: &str = "set tcpnumberdatablocksperwrite 1";
const POLL: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);

pub(super) enum Message {
    Notice(Notice),
    Opened(TcpStream, RecordingInfo),
    Status(Status),
}

#[derive(Clone, Copy)]
pub(super) struct Status {
    /// RHX's newest timestamp; `None` when it is stopped.
    pub timestamp: Option<i32>,
    /// RHX can end the stream without closing its socket.
    pub linked: bool,
}

pub(super) struct Control {
    pub settings: AmplifierSettings,
    pub messages: Sender<Message>,
    /// Set by the source when it wants a stream, and cleared here when it gets one.
    pub wanted: Arc<AtomicBool>,
}

impl Control {
    pub async fn run(mut self) {
        loop {
            let error = match CommandPort::connect(&self.settings.address).await {
                Ok(mut port) => {
                    let (version, address) = (port.version(), &self.settings.address);
                    self.tell(Notice::info(CONTROL, format!("Connected to RHX {version} at {address}")))
                        .await;
                    let Err(error) = self.serve(&mut port).await;
                    error
                }
                Err(error) => error,
            };
            self.tell(Notice::warning(CONTROL, format!("{error:#}"))).await;
            sleep(RETRY).await;
        }
    }

    async fn tell(&self, notice: Notice) {
        self.send(Message::Notice(notice)).await;
    }

    async fn send(&self, message: Message) {
        // The source aborts this task when it drops the receiver.
        let _ = self.messages.send(message).await;
    }

    /// Returns only when the connection is lost: leaving it would need a person to open it again.
    async fn serve(&mut self, port: &mut CommandPort) -> Result<std::convert::Infallible> {
        let mut next_attempt = Instant::now();
        let mut single_blocks = false;
        loop {
            if self.wanted.load(Ordering::Relaxed) && Instant::now() >= next_attempt {
                next_attempt = Instant::now() + RETRY;
                match self.open_stream(port).await {
                    Err(error) if error.is::<std::io::Error>() => return Err(error),
                    Err(error) => self.tell(Notice::alarm(STREAM, format!("No voltage: {error:#}"))).await,
                    Ok(()) => {}
                }
            }
            let answers = port.get(&["runmode", "currenttimestamp", LINK_STATUS]).await?;
            let [mode, timestamp, link] = [0, 1, 2].map(|k| answers[k].as_deref().unwrap_or_default());
            let stopped = RunMode::parse(mode) == Some(RunMode::Stop);
            let timestamp = timestamp.parse::<i64>().ok().filter(|&now| now != -1 && !stopped);
            if stopped || timestamp.is_some() {
                let status =
                    Status { timestamp: timestamp.map(|now| now as i32), linked: link != "Disconnected" };
                self.send(Message::Status(status)).await;
            }
            // After joining a run, this is the first chance to shorten RHX's writes.
            if stopped && !single_blocks {
                single_blocks = port.exchange(&[ONE_BLOCK_PER_WRITE]).await?[0].is_empty();
            }
            let unasked = port.take_unasked();
            if !unasked.is_empty() {
                self.tell(Notice::warning("amplifier.rhx", format!("RHX says: {unasked:.300}"))).await;
            }
            sleep(POLL).await;
        }
    }

    async fn open_stream(&mut self, port: &mut CommandPort) -> Result<()> {
        let found = Discovery::ask(port, &self.settings.address).await?;
        let info = found.select(&self.settings.channels)?;
        let stopped = found.run_mode == RunMode::Stop;
        if found.synthetic {
            let message = "RHX is in demonstration or playback mode: its signals are not from a headstage";
            self.tell(Notice::info("amplifier.synthetic", message)).await;
        }
        let peer = port.peer()?;
        let mut commands = vec!["execute clearalldataoutputs".to_owned()];
        if stopped {
            commands.push(ONE_BLOCK_PER_WRITE.to_owned());
        }
        // The host is the address that RHX binds.
        let host = port.get(&["tcpwaveformdataoutputhost"]).await?.remove(0);
        if let Some(host) = host.and_then(|host| host.parse::<IpAddr>().ok())
            && host != peer
            && !host.is_unspecified()
        {
            ensure!(
                stopped,
                "RHX offers its waveform port on {host} and not on {peer}, which cannot change during a run; \
                 wait for the next run, or use source = \"intan-folder\""
            );
            commands.push(format!("set tcpwaveformdataoutputhost {peer}"));
        }
        // Any one digital input brings the word with all of them.
        let digital = info.digital_inputs.first().map(|line| &line.name);
        let outputs =
            info.channels.iter().map(|channel| &channel.name).chain(&info.analog_inputs).chain(digital);
        commands.extend(outputs.map(|name| format!("set {}.tcpdataoutputenabled true", name.to_lowercase())));
        port.order(&commands).await?;

        let socket = open_waveform_port(port, peer).await?;
        self.wanted.store(false, Ordering::Relaxed);
        self.send(Message::Opened(socket, info)).await;
        let start = std::mem::take(&mut self.settings.start);
        if stopped && start != StartMode::Wait {
            await_link(port, "Connected").await?;
            // Whatever reaches RHX in the same read as this is held back until the run ends.
            port.send(if start == StartMode::Run { "set runmode run;" } else { "set runmode record;" })
                .await?;
            sleep(RETRY).await;
        }
        Ok(())
    }
}

async fn open_waveform_port(port: &mut CommandPort, peer: IpAddr) -> Result<TcpStream> {
    // RHX may not have noticed that an earlier client has gone.
    if port.get_one(LINK_STATUS).await? != "Disconnected" {
        port.order(&["execute disconnecttcpwaveformdataoutput"]).await?;
    }
    port.order(&["execute connecttcpwaveformdataoutput"]).await?;
    await_link(port, "Pending").await?;
    let number: u16 =
        port.get_one("tcpwaveformdataoutputport").await?.parse().context("RHX's waveform port")?;
    // The listener can open some time after the status has changed.
    let connect = async {
        loop {
            match TcpStream::connect((peer, number)).await {
                Ok(socket) => return socket,
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    timeout(Duration::from_secs(3), connect).await.ok().with_context(|| {
        format!(
            "RHX's waveform port {number} on {peer} does not open; check the firewall, and that no other \
             program has that port"
        )
    })
}

async fn await_link(port: &mut CommandPort, wanted: &str) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(3);
    loop {
        let status = port.get_one(LINK_STATUS).await?;
        if status == wanted {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "RHX's waveform port stays {status}; another program may be using it"
        );
        sleep(Duration::from_millis(10)).await;
    }
}

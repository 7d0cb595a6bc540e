//! The TCP source against the stand-in RHX.

use crate::support::*;
use spikeloop_devices::amplifier::RecordingInfo;
use spikeloop_devices::intan::rhx::{Fault, Server, ServerOptions};
use spikeloop_devices::intan::tcp::CommandPort;
use spikeloop_devices::intan::*;
use spikeloop_devices::notice::Level;
use std::io::{Read, Write};
use std::net::TcpStream;

struct Rig {
    source: TcpSource,
    server: Server,
    info: RecordingInfo,
    log: Log,
}

impl Rig {
    fn new(channels: usize, mode: RunMode, settings: AmplifierSettings) -> Self {
        let options = ServerOptions { burst_blocks: Some(1), ..ServerOptions::default() };
        let server = Server::start(&rig(channels), options).unwrap();
        server.set_mode(mode);
        let address = server.address().to_string();
        let info = RecordingInfo { origin: address.clone(), ..rig(channels) };
        let source = TcpSource::new(&AmplifierSettings { source: SourceKind::IntanTcp, address, ..settings });
        Self { source, server, info, log: Log::default() }
    }

    /// Connected, and 1,280 samples into a recording.
    async fn recording() -> Self {
        let mut rig = Self::new(5, RunMode::Stop, AmplifierSettings::default());
        rig.connected().await;
        rig.server.set_mode(RunMode::Record);
        rig.stream(0, 1280).await;
        rig
    }

    async fn connected(&mut self) {
        self.log.until(&mut self.source, |_| self.server.is_streaming()).await;
    }

    async fn hear(&mut self, words: &str) -> Level {
        self.log.until(&mut self.source, |log| log.said(words).is_some()).await;
        self.log.said(words).unwrap().level
    }

    async fn stream(&mut self, start: i64, end: i64) {
        self.server.push(&signal(&self.info, start..end));
        self.log
            .until(&mut self.source, |log| log.position().is_some_and(|position| position.1 == end))
            .await;
    }

    #[track_caller]
    fn assert_received(&self, recordings: &[&[(i64, i64)]]) {
        assert_eq!(self.log.recordings.len(), recordings.len());
        for ((info, runs), expected) in self.log.recordings.iter().zip(recordings) {
            assert_eq!(info, &self.info);
            assert_same(runs, &signals(&self.info, expected));
        }
        assert_eq!((self.server.run_mode_commands(), self.server.has_overrun()), (0, false));
    }
}

#[tokio::test]
async fn waits_for_the_operator_and_follows_runs_block_by_block() {
    let mut rig = Rig::new(288, RunMode::Stop, AmplifierSettings::default());
    rig.hear("Waiting for RHX").await;
    rig.server.set_mode(RunMode::Record);
    for start in (1000..1512).step_by(128) {
        rig.stream(start, start + 128).await;
    }
    rig.server.set_mode(RunMode::Stop);
    assert_eq!((rig.hear("RHX has stopped").await, rig.log.ended), (Level::Warning, 1));
    rig.server.set_mode(RunMode::Run);
    rig.stream(0, 640).await;
    // A restart that is too quick to be seen on the command port.
    rig.server.set_mode(RunMode::Record);
    rig.stream(0, 256).await;
    rig.assert_received(&[&[(1000, 1512)], &[(0, 640)], &[(0, 256)]]);
}

#[tokio::test]
async fn joins_a_recording_in_progress_and_counts_past_32_bits() {
    let mut rig = Rig::new(5, RunMode::Record, AmplifierSettings::default());
    let start = (1 << 31) - 1000;
    rig.server.push(&signal(&rig.info, start - 1..start));
    rig.connected().await;
    rig.stream(start, start + 2560).await;
    rig.assert_received(&[&[(start, start + 2560)]]);
}

#[tokio::test]
async fn starts_rhx_only_when_told_and_only_once() {
    let mut rig =
        Rig::new(5, RunMode::Stop, AmplifierSettings { start: StartMode::Record, ..Default::default() });
    rig.log.until(&mut rig.source, |_| rig.server.mode() == RunMode::Record).await;
    rig.stream(0, 128).await;
    rig.server.set_mode(RunMode::Stop);
    rig.server.inject(Fault::DropDataConnection);
    rig.hear("RHX has stopped").await;
    rig.connected().await;
    rig.server.set_mode(RunMode::Run);
    rig.stream(0, 256).await;
    assert_eq!(rig.server.run_mode_commands(), 1);
}

#[tokio::test]
async fn dropped_frames_are_a_gap() {
    let mut rig = Rig::recording().await;
    rig.server.push(&signal(&rig.info, 1280..1300));
    rig.server.inject(Fault::DropFrames(3));
    rig.stream(1300, 1539).await;
    rig.assert_received(&[&[(0, 1300), (1303, 1539)]]);
}

#[tokio::test]
async fn a_broken_stream_raises_an_alarm_and_is_set_up_again() {
    for (fault, words) in [
        (Fault::DropDataConnection, "waveform"),
        (Fault::AbandonDataConnection, "disconnected the waveform port"),
        (Fault::ChangeLayout, "changed its layout"),
    ] {
        let mut rig = Rig::recording().await;
        rig.server.push(&signal(&rig.info, 1280..1350));
        rig.server.inject(fault);
        rig.server.push(&signal(&rig.info, 1350..2000));
        assert_eq!(rig.hear(words).await, Level::Alarm);
        rig.log.notices.clear();
        rig.hear("is open").await;
        rig.connected().await;
        rig.stream(2000, 2256).await;
        rig.assert_received(&[&[(0, 1280), (2000, 2256)]]);
    }
}

#[tokio::test]
async fn the_stream_outlives_the_command_connection() {
    let mut rig = Rig::recording().await;
    rig.server.inject(Fault::DropCommandConnection);
    assert_eq!(rig.hear("command connection is lost").await, Level::Warning);
    rig.server.press_connect().unwrap();
    rig.log.notices.clear();
    rig.stream(1280, 2560).await;
    rig.hear("Connected to RHX").await;
    rig.stream(2560, 3840).await;
    rig.assert_received(&[&[(0, 3840)]]);
}

#[tokio::test]
async fn a_lagging_stream_is_closed_before_rhx_would_stop() {
    let mut rig = Rig::recording().await;
    rig.server.inject(Fault::FallBehind(0.7));
    rig.server.push(&signal(&rig.info, 1280..200_000));
    assert_eq!(rig.hear("is falling behind").await, Level::Warning);
    rig.server.push(&signal(&rig.info, 200_000..400_000));
    assert_eq!(rig.hear("was closed").await, Level::Alarm);
    assert!(rig.log.said("was closed").unwrap().message.contains("intan-folder"));
    rig.log.until(&mut rig.source, |_| !rig.server.is_streaming()).await;
    rig.server.push(&signal(&rig.info, 400_000..1_200_000));
    assert_eq!((rig.server.mode(), rig.server.has_overrun()), (RunMode::Record, false));
}

#[tokio::test]
async fn lag_is_still_watched_without_the_command_connection() {
    let mut rig = Rig::new(5, RunMode::Stop, AmplifierSettings { max_lag_s: 0.5, ..Default::default() });
    rig.connected().await;
    rig.server.set_mode(RunMode::Record);
    rig.stream(0, 128).await;
    rig.server.inject(Fault::DropCommandConnection);
    let mut start = 0;
    let trickle = |log: &Log| {
        // A block of 6.4 ms takes at least 50 ms.
        std::thread::sleep(std::time::Duration::from_millis(50));
        if log.position() == Some((0, start + 128)) {
            start += 128;
            rig.server.push(&signal(&rig.info, start..start + 128));
        }
        log.said("was closed").is_some()
    };
    rig.log.until(&mut rig.source, trickle).await;
    assert_eq!(rig.log.said("was closed").unwrap().level, Level::Alarm);
}

#[tokio::test]
async fn streams_only_the_chosen_channels_and_names_an_unknown_one() {
    let choose = |names: &[&str]| AmplifierSettings {
        channels: names.iter().map(|&name| name.to_owned()).collect(),
        ..AmplifierSettings::default()
    };
    let mut rig = Rig::new(130, RunMode::Stop, choose(&["b", "A-007"]));
    rig.connected().await;
    rig.server.set_mode(RunMode::Run);
    rig.stream(0, 128).await;
    let (info, runs) = &rig.log.recordings[0];
    assert_eq!(
        info.channels.iter().map(|channel| &channel.name).collect::<Vec<_>>(),
        ["A-007", "B-000", "B-001"]
    );
    assert_eq!(runs[0].amplifier[..3], [7, 128, 129].map(|column| signal(&rig.info, 0..1).amplifier[column]));

    assert_eq!(Rig::new(4, RunMode::Stop, choose(&["A-004"])).hear("\"A-004\"").await, Level::Alarm);
}

#[tokio::test]
async fn discovery_knows_the_names_of_the_usb_board() {
    let mut info = rig(130);
    info.channels[3].custom_name = "électrode 17".into();
    info.analog_scale = spikeloop_devices::amplifier::AnalogScale { volts_per_step: 50.354e-6, zero: 0 };
    info.analog_inputs = vec!["ANALOG-IN-00".into(), "ANALOG-IN-07".into()];
    info.digital_inputs.iter_mut().for_each(|line| line.name = format!("DIGITAL-IN-{:02}", line.bit));
    let server = Server::start(&info, ServerOptions::default()).unwrap();
    info.origin = server.address().to_string();
    let mut port = CommandPort::connect(&info.origin).await.unwrap();
    let found = Discovery::ask(&mut port, &info.origin).await.unwrap();
    assert_eq!((found.info, found.run_mode, found.synthetic), (info, RunMode::Stop, true));
}

#[tokio::test]
async fn the_stand_in_sends_bursts_and_stops_for_a_stalled_client() {
    let info = rig(128);
    let server =
        Server::start(&info, ServerOptions { stall_limit_s: 0.5, ..ServerOptions::default() }).unwrap();
    let mut port = CommandPort::connect(&server.address().to_string()).await.unwrap();
    let outputs =
        info.channels.iter().map(|channel| format!("set {}.tcpdataoutputenabled true", channel.name));
    port.order(&outputs.collect::<Vec<_>>()).await.unwrap();
    port.order(&["set tcpnumberdatablocksperwrite 1", "execute connecttcpwaveformdataoutput"]).await.unwrap();
    let number = port.get(&["tcpwaveformdataoutputport"]).await.unwrap().remove(0).unwrap();
    let _unread = TcpStream::connect(format!("127.0.0.1:{number}")).unwrap();
    assert!(server.wait_for_client(DEADLINE));
    server.set_mode(RunMode::Record);
    server.push(&signal(&info, 0..1279));
    assert_eq!(server.released_end(), Some(640));
    let block = signal(&info, 0..1280);
    (0..1000).for_each(|_| server.push(&block));
    assert!(server.has_overrun());
    // The errors that it then sends unasked do not spoil an answer.
    assert_eq!(port.get(&["runmode"]).await.unwrap(), [Some("Stop".to_owned())]);
}

#[test]
fn the_stand_in_holds_back_what_follows_a_start() {
    let server = Server::start(&rig(1), ServerOptions::default()).unwrap();
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let mut converse = |send: &str, reply: &str| {
        socket.write_all(send.as_bytes()).unwrap();
        let mut read = vec![0; reply.len()];
        socket.read_exact(&mut read).unwrap();
        assert_eq!(String::from_utf8(read).unwrap(), reply);
    };
    converse("get runmode;set runmode run;get type;", "Return: RunMode Stop");
    converse("get runmode;", "Return: RunMode Run");
    converse("set runmode stop;get runmode;", "Return: RunMode StopReturn: Type ControllerRecordUSB3");
}

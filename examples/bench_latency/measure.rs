//! Plays the day to both processes, and times their answers.

use crate::day::{BLOCK, Day, RATE_HZ, WINDOW};
use crate::relay;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use spikeloop::signal::{Extractor, Signal};
use spikeloop_devices::amplifier::{Block, RecordingInfo};
use spikeloop_devices::intan::{RunMode, controller_info, rhx};
use spikeloop_devices::messages::Sender;
use spikeloop_devices::rig::{Settings, stimulus_table};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_micros(6400);
/// Before timing begins, the day is played at this many channel-samples per second.
const UNTIMED_RATE: f64 = 4e8;
/// Real time before the timed part, for both processes to settle.
const SETTLING_BLOCKS: i64 = 300;

/// A process that is killed when it is dropped, and the addresses that it announced.
struct Subject {
    process: Child,
    addresses: HashMap<String, String>,
}

impl Subject {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(process.stderr.take().context("no log")?).lines().map_while(Result::ok);
        let mut subject = Self { process, addresses: HashMap::new() };
        while !subject.addresses.contains_key("Publishing") {
            let line = log.next().with_context(|| format!("it ended, saying {:?}", subject.addresses))?;
            subject.addresses.extend(line.split_once(": ").map(|(name, text)| (name.into(), text.into())));
        }
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        Ok(subject)
    }

    fn subscribe(&self, socket: zmq::Socket) -> Result<zmq::Socket> {
        socket.set_subscribe(b"presentation")?;
        socket.connect(&self.addresses["Publishing"])?;
        Ok(socket)
    }

    fn megabytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
        Ok((line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6).round())
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn spikeloop(binary: &str, folder: &Path, settings: &Settings, rhx: &rhx::Server) -> Result<Subject> {
    let rig = format!(
        "stimuli = 'stimuli.csv'\namplifier = {{ source = 'intan-tcp', address = '{}' }}\n\
         task = {{ source = 'zmq', address = 'tcp://127.0.0.1:*' }}\npublish.address = 'tcp://127.0.0.1:*'\n\
         dashboard.address = '127.0.0.1:0'\ntrials.match_tolerance_ms = 8",
        rhx.address()
    );
    std::fs::write(folder.join("rig.toml"), rig)?;
    std::fs::write(folder.join("stimuli.csv"), stimulus_table(settings))?;
    let mut command = Command::new(std::path::absolute(binary)?);
    Subject::start(command.current_dir(folder).args(["run", "rig.toml", "--out", "live.spikeloop"]))
}

/// How far the default detector's output stays behind its input, in samples.
fn look_ahead(info: &RecordingInfo) -> Result<i64> {
    let mut extractor = Extractor::new(&Default::default(), &Default::default(), Default::default(), info)?;
    let (mut block, mut signal) = (Block::default(), Signal::default());
    block.reshape(info, 0, 200 * BLOCK as usize);
    extractor.process(&block, &mut signal);
    Ok(block.end() - signal.span.end)
}

/// When each of one process's blocks was sent, and each of its answers came.
#[derive(Default)]
struct Log {
    sent: Vec<Instant>,
    answers: Vec<(Instant, Vec<u8>)>,
}

/// Takes answers until `until`. ZeroMQ waits in whole milliseconds, so the last one is slept.
fn listen(sockets: &[zmq::Socket; 2], logs: &mut [Log; 2], until: Instant) -> Result<()> {
    loop {
        let mut items = sockets.each_ref().map(|socket| socket.as_poll_item(zmq::POLLIN));
        let left_ms = until.saturating_duration_since(Instant::now()).as_millis();
        if zmq::poll(&mut items, left_ms as i64)? == 0 {
            std::thread::sleep(until.saturating_duration_since(Instant::now()));
            return Ok(());
        }
        for ((item, socket), log) in items.iter().zip(sockets).zip(&mut *logs) {
            if item.is_readable() {
                let body = socket.recv_multipart(0)?.pop().context("an empty message")?;
                log.answers.push((Instant::now(), body));
            }
        }
    }
}

fn percentiles(mut times: Vec<Duration>) -> Value {
    times.sort();
    let at = |share: f64| times[((times.len() - 1) as f64 * share) as usize].as_micros() as u64;
    json!({"p50_us": at(0.5), "p99_us": at(0.99), "max_us": at(1.0)})
}

pub fn run(binary: &str, channels: usize, seconds: f64, stalled: bool) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let settings = Settings { channels, ..Settings::default() };
    let mut day = Day::new(&settings, seconds);
    let info = RecordingInfo { analog_inputs: Vec::new(), ..controller_info(RATE_HZ, channels, 128) };
    let look_ahead = look_ahead(&info)?;
    let last_block_for = |onset: i64| (onset + WINDOW.end + look_ahead - 1) / BLOCK;

    // The stand-in answers RHX's commands. Blocks are written from here, so that its work is not timed.
    let server = rhx::Server::start(&info, rhx::ServerOptions::default())?;
    let ours = spikeloop(binary, folder.path(), &settings, &server)?;
    ensure!(server.wait_for_client(Duration::from_secs(60)), "spikeloop did not connect");
    server.set_mode(RunMode::Record);
    let to_ours = server.data_connection().context("spikeloop hung up")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut words = vec![0; day.block_words()];
    let arguments = ["relay".into(), listener.local_addr()?.to_string(), size_of_val(&*words).to_string()];
    let bare = Subject::start(Command::new(std::env::current_exe()?).args(arguments))?;
    let (mut to_bare, _) = listener.accept()?;
    to_bare.set_nodelay(true)?;

    let (context, task) = (zmq::Context::new(), Sender::connect(&ours.addresses["Task"])?);
    let sockets = [ours.subscribe(context.socket(zmq::SUB)?)?, bare.subscribe(context.socket(zmq::SUB)?)?];
    let idle = context.socket(zmq::SUB)?;
    idle.set_rcvhwm(1)?;
    idle.set_rcvbuf(64 << 10)?;
    idle.set_rcvtimeo(1000)?;
    let idle = stalled.then(|| ours.subscribe(idle)).transpose()?;

    let timed = day.timed.start / BLOCK..day.timed.end / BLOCK;
    let wanted: Vec<i64> = day.shown.iter().map(|showing| last_block_for(showing.onset)).collect();
    let hurried = Duration::from_secs_f64(BLOCK as f64 * channels.max(512) as f64 / UNTIMED_RATE);
    let (mut logs, mut next, mut megabytes) = (<[Log; 2]>::default(), Instant::now(), Vec::new());
    for number in 0..timed.end {
        for place in day.fill(number, &mut words) {
            let showing = &day.shown[place];
            let (time_s, name) = (showing.onset as f64 / RATE_HZ, &day.images[showing.image].name);
            let message = json!({"type": "presentation", "time_s": time_s, "stimulus": name, "condition": showing.condition});
            task.raw(message.to_string().as_bytes())?;
        }
        if number == timed.start - 1 {
            megabytes.push(ours.megabytes()?);
        }
        let in_real_time = number >= timed.start - SETTLING_BLOCKS;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        listen(&sockets, &mut logs, next)?;
        logs[0].sent.push(Instant::now());
        (&*to_ours).write_all(bytes)?;
        if in_real_time {
            listen(&sockets, &mut logs, next + PERIOD / 2)?;
            let size = logs[0].answers.last().context("spikeloop publishes nothing")?.1.len();
            let reply_bytes = wanted.binary_search(&number).map_or(0, |_| size as u32);
            relay::label(bytes, logs[1].sent.len() as u32, reply_bytes);
            logs[1].sent.push(Instant::now());
            to_bare.write_all(bytes)?;
            // The next block is made only once this one has had its time.
            listen(&sockets, &mut logs, next + PERIOD * 7 / 8)?;
        }
        next = (next + if in_real_time { PERIOD } else { hurried }).max(Instant::now() - hurried * 8);
    }
    listen(&sockets, &mut logs, next + 30 * PERIOD)?;
    megabytes.push(ours.megabytes()?);

    let (mut ours_took, [our_log, bare_log]) = (Vec::new(), &logs);
    for (received, body) in &our_log.answers {
        let answer: Value = serde_json::from_slice(body)?;
        if let Some(block) = answer["onset_sample"].as_i64().map(last_block_for)
            && timed.contains(&block)
            && answer["x_deg"].is_number()
        {
            let took = received.checked_duration_since(our_log.sent[block as usize]);
            ours_took.push(took.context("a position came before the block that it needs")?);
        }
    }
    let expected = wanted.iter().filter(|block| timed.contains(block)).count();
    ensure!(ours_took.len() == expected, "{} of {expected} presentations were decoded", ours_took.len());
    let bare_took = bare_log.answers.iter().filter_map(|(received, body)| {
        let number = relay::number_in(body);
        (number >= SETTLING_BLOCKS as usize).then(|| *received - bare_log.sent[number])
    });
    let held = idle.map(|idle| std::iter::from_fn(|| idle.recv_multipart(0).ok()).count());
    let result = json!({
        "channels": channels,
        "timed": expected,
        "spikeloop": percentiles(ours_took),
        "relay": percentiles(bare_took.collect()),
        "megabytes_before_and_after": megabytes,
        "published": our_log.answers.len(),
        "held_for_stalled_subscriber": held,
    });
    println!("{result}");
    Ok(())
}

//! The task: trials of images that keep the decoder busy, and between them trials that break.

use crate::relay::AWAY_DEG;
use crate::task::{Task, connect, serial_device};
use crate::voltage::{self, CHANNELS, IMAGES};
use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use spikeloop::store::Session;
use spikeloop_devices::mworks::Server;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);
const IMAGES_PER_TRIAL: usize = 4;

/// `spikeloop run` or the relay, with the task's connections to it.
struct Subject {
    process: Child,
    task: Task,
    topic: Option<zmq::Socket>,
    device: Option<File>,
    latencies_us: Vec<f64>,
}

impl Subject {
    /// `command` is given the serial port's name or MWServer's port number.
    fn start(output: &str, command: impl FnOnce(&str) -> Result<Command>) -> Result<Self> {
        let server = (output == "mworks").then(|| Server::bind(0)).transpose()?;
        let (device, port) = (output == "serial").then(serial_device).transpose()?.unzip();
        let address = port.or(server.as_ref().map(|server| server.port().to_string())).unwrap_or_default();
        let mut process = command(&address)?.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(process.stderr.take().context("no log")?).lines().map_while(Result::ok);
        let said: Vec<_> =
            log.by_ref().take_while(|line| line != "Ready" && !line.contains("Ctrl-C")).collect();
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        let addresses: HashMap<_, _> = said.iter().filter_map(|line| line.split_once(": ")).collect();
        let context = zmq::Context::new();
        let socket = |kind, name| {
            let address = addresses.get(name).or(addresses.get("Gaze"));
            connect(&context, kind, address.with_context(|| said.join("\n"))?)
        };
        let task = if let Some(mut server) = server {
            ensure!(server.wait_for_subscribers(1, PATIENCE)?, "{}", said.join("\n"));
            server.load(0.0, &Server::lab_variables())?;
            server.start(0.0, "main")?;
            Task::Mworks(Box::new(server))
        } else {
            Task::Zmq { events: socket(zmq::PUSH, "Task")?, gaze: socket(zmq::PUSH, "Gaze")? }
        };
        let topic = (output == "zmq").then(|| socket(zmq::SUB, "Publishing")).transpose()?;
        topic.iter().try_for_each(|topic| topic.set_subscribe(b"abort"))?;
        Ok(Self { process, task, topic, device, latencies_us: Vec::new() })
    }

    fn time_abort(&mut self, time_s: f64) -> Result<()> {
        let sent = Instant::now();
        self.task.gaze(time_s, Some(AWAY_DEG))?;
        if let Some(topic) = &self.topic {
            topic.recv_multipart(0).context("no abort came")?;
        } else if let Some(device) = &mut self.device {
            device.read_exact(&mut [0])?;
        } else if let Task::Mworks(server) = &mut self.task {
            while server.serve(time_s, PATIENCE)?.is_empty() {
                ensure!(sent.elapsed() < PATIENCE, "no abort came");
            }
        }
        self.latencies_us.push(sent.elapsed().as_secs_f64() * 1e6);
        Ok(())
    }

    fn percentiles(&mut self) -> Value {
        self.latencies_us.sort_by(f64::total_cmp);
        let at =
            |share: f64| self.latencies_us[((self.latencies_us.len() - 1) as f64 * share) as usize].round();
        json!({"p50_us": at(0.5), "p99_us": at(0.99), "max_us": at(1.0)})
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

struct Day {
    start: Instant,
    ours: Subject,
    relay: Subject,
    trial: i64,
}

impl Day {
    fn now_s(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    /// Both get a sample about every millisecond, and a millisecond's rest after the last.
    fn fixate(&mut self, ms: u64) -> Result<()> {
        let until = Instant::now() + Duration::from_millis(ms);
        while Instant::now() < until {
            let now_s = self.now_s();
            for task in [&mut self.ours.task, &mut self.relay.task] {
                task.gaze(now_s, Some(0.0))?;
                if let Task::Mworks(server) = task {
                    ensure!(server.serve(now_s, Duration::ZERO)?.is_empty(), "a held fixation was aborted");
                }
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn in_trial(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.trial += 1;
        self.ours.task.start(self.now_s(), self.trial)?;
        body(self)?;
        self.ours.task.end(self.now_s(), self.trial)?;
        self.fixate(2)
    }

    /// The relay's turn comes during the same trial, first and second by turns.
    fn broken_trial(&mut self, wait_ms: u64) -> Result<()> {
        self.in_trial(|day| {
            (0..2).try_for_each(|turn| {
                day.fixate(wait_ms)?;
                let now_s = day.now_s();
                if (day.trial + turn) % 2 == 0 { &mut day.ours } else { &mut day.relay }.time_abort(now_s)
            })
        })
    }
}

fn run_command(binary: &str, folder: &Path, output: &str, address: &str) -> Result<Command> {
    let row =
        |image| Some(voltage::position_deg(image)).map(|[x, y]| format!("{image},{image}.png,{x},{y}\n"));
    let rows: String = (0..IMAGES).filter_map(row).collect();
    std::fs::write(folder.join("stimuli.csv"), format!("stimulus,file,x_deg,y_deg\n{rows}"))?;
    let bound = "{ source = 'zmq', address = 'tcp://127.0.0.1:*' }";
    let links = match output {
        "mworks" => format!(
            "task = {{ source = 'mworks', address = '127.0.0.1:{address}' }}\ngaze.source = 'mworks'\n\
             abort.mworks_variable = 'abort_trial'"
        ),
        "serial" => format!("task = {bound}\ngaze = {bound}\nabort.serial.port = '{address}'"),
        _ => format!("task = {bound}\ngaze = {bound}"),
    };
    let rig = format!(
        "stimuli = 'stimuli.csv'\namplifier.folder = '.'\npublish.address = 'tcp://127.0.0.1:*'\n\
         dashboard.address = 'none'\nfixation.silence_ms = 60000\n{links}"
    );
    std::fs::write(folder.join("rig.toml"), rig)?;
    let mut command = Command::new(std::path::absolute(binary)?);
    command.current_dir(folder).args(["run", "rig.toml", "--out", "live.spikeloop"]);
    Ok(command)
}

pub fn run(binary: &str, output: &str, seconds: f64) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let ours = Subject::start(output, |address| run_command(binary, folder.path(), output, address))?;
    let relay = Subject::start(output, |address| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["relay", output, address]);
        Ok(command)
    })?;
    let mut day = Day { start: Instant::now(), ours, relay, trial: 0 };
    let (shown, images) = crossbeam_channel::unbounded();
    let (path, start) = (folder.path().to_owned(), day.start);
    let recorder = std::thread::spawn(move || voltage::record(&path, start, &images));
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(2);
    day.fixate(2000)?;
    for first in (0..IMAGES).step_by(IMAGES_PER_TRIAL).cycle() {
        day.in_trial(|day| {
            (first..first + IMAGES_PER_TRIAL).try_for_each(|image| {
                day.fixate(100)?;
                let onset_s = day.now_s();
                shown.send((onset_s, image))?;
                day.ours.task.show(onset_s, Some(image))?;
                day.fixate(100)?;
                day.ours.task.show(day.now_s(), None)
            })?;
            day.fixate(100)
        })?;
        // A pass through the images ends as these begin, so the refit falls among them.
        (0..random.random_range(20..70)).try_for_each(|_| day.broken_trial(random.random_range(2..8)))?;
        if day.now_s() > seconds {
            break;
        }
    }
    drop(shown);
    recorder.join().ok().context("the recorder panicked")??;
    Command::new("kill").args(["-INT", &day.ours.process.id().to_string()]).status()?;
    ensure!(day.ours.process.wait()?.success(), "spikeloop failed");

    let session = Session::open(&folder.path().join("live.spikeloop"))?;
    let aborts = day.ours.latencies_us.len();
    let is_break =
        |heard: &&spikeloop::trials::Heard| matches!(heard.input, spikeloop::trials::Input::Break(_));
    ensure!(session.heard()?.iter().filter(is_break).count() == aborts, "not every abort was a planted one");
    let result = json!({
        "output": output,
        "channels": CHANNELS,
        "aborts": aborts,
        "valid_presentations": session.presentations()?.iter().filter(|one| one.presentation.is_valid()).count(),
        "decoders": session.bodies::<Value>("decoder")?.len(),
        "spikeloop": day.ours.percentiles(),
        "relay": day.relay.percentiles(),
    });
    println!("{result}");
    Ok(())
}

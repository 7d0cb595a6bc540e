//! `spikeloop simulate`.

use super::rig_options::{RigOptions, check_folder, parse_speed};
use super::terminal::{Interrupt, Printer, progress_bar, say};
use crate::output::write_file;
use anyhow::{Result, ensure};
use serde::Serialize;
use spikeloop_devices::rig::{Addresses, Keep, Links, Pace, RECORDINGS_FOLDER, RIG_FILE, Rig, TRUTH_FILE};
use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the rig file, the stimulus table, the recordings and the truth
    #[arg(long, value_name = "DIR", default_value = "virtual-rig")]
    out: PathBuf,
    /// Open no sockets: only write the day's files, as fast as possible, for `replay`
    #[arg(long, conflicts_with_all = ["speed", "no_wait", "port"])]
    offline: bool,
    /// Simulated seconds per real one
    #[arg(long, default_value_t = 1.0, value_parser = parse_speed)]
    speed: f64,
    /// Begin at once, not when `run` has connected
    #[arg(long)]
    no_wait: bool,
    /// Delete voltage that is older than this (traditional format)
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    keep_s: Option<u32>,
    /// Have `run` bind this port for the task, and the next two for gaze and results [default: free ones]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..65534))]
    port: Option<u16>,
    #[command(flatten)]
    rig: RigOptions,
}

#[derive(Serialize)]
struct Outcome {
    simulated_s: f64,
    trials: i64,
    presentations: usize,
    breaks: usize,
    aborts: usize,
    faults: usize,
    truth: PathBuf,
    /// The arguments of the `replay` that reads the day's files, if they are all there.
    replay: Option<Vec<String>>,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let settings = args.rig.settings()?;
    let keep = args.keep_s.map_or(Keep::All, |seconds| Keep::LastSeconds(seconds.into()));
    let links = args.rig.links(&args.out, args.offline, keep);
    ensure!(
        keep == Keep::All || links.can_delete(),
        "--keep-s needs --amplifier traditional, whose files are split"
    );
    check_folder(&settings, &links)?;
    let interrupt = Interrupt::catch()?;
    let addresses = if args.offline { Addresses::default() } else { addresses(args.port)? };
    let rig = Rig::open(&settings, &links)?;
    let rig_file = args.out.join(RIG_FILE);
    write_file(&rig_file, false, rig.rig_file(&addresses).as_bytes())?;
    if !args.offline {
        let state = if args.no_wait { "is running" } else { "is waiting" };
        let command = ["run".to_owned(), text(&rig_file), "--out".to_owned(), session(&args.out)];
        say(format_args!(
            "The virtual rig {state}; Ctrl-C ends it. In another terminal:\n  {}",
            command_line(&command)
        ));
    }

    let pace = Pace {
        speed: if args.offline { f64::INFINITY } else { args.speed },
        wait_for_consumer: !args.no_wait,
        lockstep: None,
        stop: &|| interrupt.is_set(),
    };
    let bar = progress_bar("Simulating", 1000);
    let truth = rig.run(&addresses, &pace, &mut |done| bar.set_position((done * 1e3) as u64))?;
    drop(bar);
    printer.result(&Outcome {
        simulated_s: truth.duration_s,
        trials: truth.trials,
        presentations: truth.presentations.len(),
        breaks: truth.breaks.len(),
        aborts: truth.aborted_trials.len(),
        faults: truth.faults.len(),
        truth: args.out.join(TRUTH_FILE),
        replay: links.keeps_all().then(|| replay_arguments(&links)),
    })
}

/// Free ports by default, so that the rig cannot feed a real session on the same computer.
fn addresses(first_port: Option<u16>) -> Result<Addresses> {
    let mut held = Vec::new();
    let mut address = |offset: u16| -> Result<String> {
        let port = match first_port {
            Some(port) => port + offset,
            None => held.push_mut(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?).local_addr()?.port(),
        };
        Ok(format!("tcp://127.0.0.1:{port}"))
    };
    Ok(Addresses { task: address(0)?, gaze: address(1)?, publish: address(2)? })
}

fn replay_arguments(links: &Links) -> Vec<String> {
    let mut words = vec!["replay".to_owned(), text(&links.folder.join(RECORDINGS_FOLDER))];
    let files = [("--config", links.folder.join(RIG_FILE))]
        .into_iter()
        .chain(links.event_files().map(|file| ("--events", file)))
        .chain(links.gaze_file().map(|file| ("--gaze", file)));
    words.extend(files.flat_map(|(flag, file)| [flag.to_owned(), text(&file)]));
    words.extend(["--out".to_owned(), text(&links.folder.join("replay.spikeloop"))]);
    words
}

fn session(folder: &Path) -> String {
    text(&folder.join("live.spikeloop"))
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

/// Single quotes keep a word as it is in POSIX shells and in PowerShell.
fn command_line(words: &[String]) -> String {
    let is_plain = |letter: char| {
        letter.is_alphanumeric() || "-_.:/".contains(letter) || std::path::is_separator(letter)
    };
    let apostrophe = if cfg!(windows) { "''" } else { r"'\''" };
    let quote = |word: &String| {
        if word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', apostrophe))
        }
    };
    format!("spikeloop {}", Vec::from_iter(words.iter().map(quote)).join(" "))
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { simulated_s, trials, presentations, breaks, aborts, faults, truth, replay } = self;
        writeln!(
            f,
            "Simulated {simulated_s:.0} s: {trials} trials, {presentations} presentations, {breaks} fixation \
             breaks, {aborts} aborts obeyed, {faults} faults. The truth is in {}.",
            truth.display()
        )?;
        replay.iter().try_for_each(|words| writeln!(f, "To replay the day:\n  {}", command_line(words)))
    }
}

//! `spikeloop demo`.

use super::rig_options::{RigOptions, check_folder, parse_speed};
use super::run::announce;
use super::terminal::{Interrupt, Printer, say};
use crate::analysis::ShiftReport;
use crate::config::{Config, OFF, Override, TaskSource};
use crate::engine::{Engine, Opening, Options};
use crate::output::{check_free, write_file};
use crate::publish::Terminal;
use crate::store::{Session, SessionAudit, Summary};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use spikeloop_devices::clock::{Clock, VirtualClock};
use spikeloop_devices::rig::{
    Addresses, Consumer, Keep, Lockstep, Pace, Progress, RIG_FILE, Rig, Settings, Truth,
};
use std::collections::BTreeMap;
use std::fmt;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

/// With the dashboard, the first shift report then comes after about 40 s.
const WATCHABLE_SPEED: f64 = 10.0;
/// The demo's aborts must never reach a real task that listens on the usual port.
const ANY_PORT: &str = "tcp://127.0.0.1:0";

#[derive(clap::Args)]
pub struct Args {
    /// Run to the end as fast as possible, without the dashboard
    #[arg(long)]
    headless: bool,
    /// Keep the session in this file
    #[arg(long, value_name = "S.spikeloop")]
    out: Option<PathBuf>,
    /// Replace --out if it exists
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Keep the rig's files, with all of its voltage and its truth, in this new folder
    #[arg(long, value_name = "DIR")]
    keep_rig: Option<PathBuf>,
    /// The most simulated seconds per real one [default: 10, or unlimited if headless]
    #[arg(long, value_parser = parse_speed)]
    speed: Option<f64>,
    /// An earlier session, as baseline or as the other adapter direction
    #[arg(long, value_name = "SESSION")]
    baseline: Vec<PathBuf>,
    /// Override a setting of the rig file
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    set: Vec<Override>,
    #[command(flatten)]
    rig: RigOptions,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let settings = args.rig.settings()?;
    args.out.iter().try_for_each(|out| check_free(out, args.overwrite))?;
    let interrupt = Interrupt::catch()?;
    let scratch = tempfile::Builder::new()
        .prefix("spikeloop-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let links = match &args.keep_rig {
        Some(folder) => args.rig.links(folder, false, Keep::All),
        None => args.rig.links(scratch.path(), false, Keep::Unread),
    };
    check_folder(&settings, &links)?;
    let rig = Rig::open(&settings, &links)?;
    let config = configure(&rig, &links.folder, &args)?;

    let clock = VirtualClock::default();
    let out = args.out.clone().unwrap_or_else(|| scratch.path().join("demo.spikeloop"));
    let options = Options {
        out: out.clone(),
        opening: if args.overwrite { Opening::Overwrite } else { Opening::New },
        clock: Clock::Virtual(clock.clone()),
        earlier: args.baseline,
        observers: vec![Box::new(Terminal::new(!printer.json))],
    };
    let engine = Engine::start(config, options)?;
    let bound = engine.addresses().clone();
    announce(&bound);
    say(format_args!(
        "A virtual monkey will work for about {:.0} simulated minutes, with {} channels. Ctrl-C ends the demo.",
        (settings.expected_duration_s() / 60.0).ceil(),
        settings.channels
    ));
    let [task, gaze, publish] = [bound.task, bound.gaze, bound.publish].map(Option::unwrap_or_default);
    let pace = Pace {
        speed: args.speed.unwrap_or(if args.headless { f64::INFINITY } else { WATCHABLE_SPEED }),
        wait_for_consumer: true,
        lockstep: Some(Lockstep { clock, consumer: &engine }),
        stop: &|| interrupt.is_set(),
    };
    let truth = rig.run(&Addresses { task, gaze, publish }, &pace, &mut |_| {});
    // If both have failed, the engine has the cause.
    let dashboard = engine.stop()?;
    let outcome = Outcome::new(&Session::open(&out)?, &truth?)?;
    printer.result(&outcome)?;
    ensure!(
        outcome.audit.claims.wrong.is_empty(),
        "the session holds presentations that contradict the rig's truth"
    );
    if let Some(dashboard) = dashboard.filter(|_| !args.headless && !interrupt.is_set()) {
        say(format_args!("The day is over. The dashboard stays at {} until Ctrl-C.", dashboard.url()));
        interrupt.wait(|| false);
    }
    Ok(())
}

fn configure(rig: &Rig, folder: &Path, args: &Args) -> Result<Config> {
    let path = folder.join(RIG_FILE);
    let [task, gaze, publish] = [ANY_PORT; 3].map(str::to_owned);
    write_file(&path, false, rig.rig_file(&Addresses { task, gaze, publish }).as_bytes())?;
    let mut fitting = Config::load(Some(&path), &[])?;
    if args.headless {
        fitting.dashboard.address = OFF.to_owned();
    } else if TcpListener::bind(&fitting.dashboard.address).is_err() {
        fitting.dashboard.address = "127.0.0.1:0".to_owned();
    }
    let config = fitting.with(&args.set)?;
    let wiring = |Config { amplifier, task, gaze, publish, .. }: &Config| {
        let mworks = task.address.clone().filter(|_| task.source != TaskSource::Zmq);
        (
            amplifier.source,
            amplifier.folder.clone(),
            amplifier.address.clone(),
            task.source,
            mworks,
            gaze.source,
            publish.address == OFF,
        )
    };
    ensure!(
        wiring(&config) == wiring(&fitting),
        "--set would disconnect the virtual rig; choose its links with --amplifier, --task and --gaze"
    );
    Ok(config)
}

impl Consumer for Engine {
    fn progress(&self) -> Result<Progress> {
        ensure!(!self.has_failed(), "the engine has stopped");
        let crate::engine::Progress { voltage, task_messages, task_s, gaze_s, aborts, guard_s, .. } =
            Engine::progress(self);
        let voltage = voltage.map(|(recording, sample)| (recording.into(), sample));
        Ok(Progress { voltage, task_messages, task_s, gaze_s, aborts, guard_s })
    }
}

/// The session beside the truth.
#[derive(Serialize)]
struct Outcome {
    session: Summary,
    simulated_s: f64,
    breaks: usize,
    aborts: usize,
    faults: usize,
    audit: SessionAudit,
    /// In x, by contrast, as of the last shift report.
    shifts: BTreeMap<String, Recovered>,
}

#[derive(Serialize)]
struct Recovered {
    planted_deg: f64,
    gain: f64,
    decoded_deg: f64,
}

impl Outcome {
    fn new(session: &Session, truth: &Truth) -> Result<Self> {
        let last_report = session.shift_reports()?.pop();
        Ok(Self {
            session: session.summary()?,
            simulated_s: truth.duration_s,
            breaks: truth.breaks.len(),
            aborts: truth.aborted_trials.len(),
            faults: truth.faults.len(),
            audit: session.audit(truth)?,
            shifts: last_report.map(|report| recovered(&report, &truth.settings)).unwrap_or_default(),
        })
    }
}

fn recovered(report: &ShiftReport, settings: &Settings) -> BTreeMap<String, Recovered> {
    let (left, right) = (settings.shift_left_deg, settings.shift_right_deg);
    let contrasts = [("left-baseline", left), ("right-baseline", right), ("left-right", left - right)];
    let compare = |(name, planted_deg): (&str, f64)| {
        let decoded_deg = report.shifts.get(name)?.x.mean?;
        Some((name.to_owned(), Recovered { planted_deg, gain: report.gain.x?, decoded_deg }))
    };
    contrasts.into_iter().filter_map(compare).collect()
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { simulated_s, breaks, aborts, faults, audit, shifts, .. } = self;
        let SessionAudit { claims, lost_reasons, unreported, .. } = audit;
        writeln!(f, "\nAgainst the virtual rig's truth, after {:.1} simulated minutes:", simulated_s / 60.0)?;
        writeln!(f, "  {breaks} fixation breaks, {aborts} trials aborted, {faults} faults injected")?;
        writeln!(
            f,
            "  {} of {} presentations kept, {} of them wrongly; {} lost without cause, {} unreported",
            claims.kept,
            claims.shown,
            claims.wrong.len(),
            lost_reasons.len(),
            unreported.len()
        )?;
        claims.wrong.iter().chain(lost_reasons).take(10).try_for_each(|flaw| writeln!(f, "    {flaw}"))?;
        shifts.iter().try_for_each(|(name, Recovered { planted_deg, gain, decoded_deg })| {
            let expected_deg = gain * planted_deg;
            writeln!(f, "  {name:<14} Δx: planted {planted_deg:+.2}° × gain {gain:.2} = {expected_deg:+.2}°, decoded {decoded_deg:+.2}°")
        })
    }
}

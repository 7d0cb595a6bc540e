//! `spikeloop calibrate`.

use super::terminal::Printer;
use crate::config::{Config, Override};
use crate::fixation::{Calibration, GazeSettings, GazeUnits, RecordedGaze, target_fixations};
use crate::gaze_file::{RawGaze, Spool};
use crate::output;
use crate::store::Session;
use crate::tables::Table;
use crate::task_files::{self, has_extension};
use anyhow::{Context, Result, bail, ensure};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use std::fmt::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A session, a .mwk2 file, or gaze: an EyeLink .asc or .asc.gz, or a table
    input: PathBuf,
    /// For a gaze file: a .mwk2 file, or a table of time_s, x_deg, y_deg and optionally end_s
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    /// Save the calibration, for gaze.calibration to load
    #[arg(long, value_name = "C.json")]
    out: Option<PathBuf>,
    /// The rig file; without one, a session's own settings or the defaults
    #[arg(long, value_name = "RIG.toml")]
    config: Option<PathBuf>,
    /// Override a setting of the rig file
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    set: Vec<Override>,
    /// Replace --out if it exists
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    args.out.iter().try_for_each(|out| output::check_free(out, args.overwrite))?;
    let calibration = if Session::is_session(&args.input) { from_session(&args) } else { from_files(&args) }
        .with_context(|| format!("cannot calibrate from {}", args.input.display()))?;
    if let Some(out) = &args.out {
        output::write_file(out, args.overwrite, &serde_json::to_vec_pretty(&calibration)?)?;
    }
    printer.either(&calibration, describe(&calibration)?)
}

fn from_session(args: &Args) -> Result<Calibration> {
    ensure!(args.targets.is_none(), "a session brings its own targets; leave --targets out");
    let session = Session::open(&args.input)?;
    let stored = session.config()?;
    // A session keeps gaze in degrees, so only what it learnt on the day speaks of raw units.
    if let Some(learnt) = session.last_body("calibration")? {
        return Ok(learnt);
    }
    ensure!(
        stored.gaze.units() == GazeUnits::Degrees && stored.gaze.calibration.is_none(),
        "it learnt no calibration and keeps no raw gaze; show the targets again, or give the tracker's file"
    );
    let config = match &args.config {
        Some(path) => Config::load(Some(path), &args.set)?,
        None => stored.with(&args.set)?,
    };
    fit_latest(&config.gaze, GazeUnits::Degrees, &session.task_events()?, &session)
}

fn from_files(args: &Args) -> Result<Calibration> {
    let config = Config::load(args.config.as_deref(), &args.set)?;
    let mut spool = Spool::near(args.out.as_deref());
    let from_mworks = |path: &Path, gaze| task_files::read(&[path.into()], &config.task.mworks, gaze);
    let events = match &args.targets {
        Some(path) if has_extension(path, "mwk2") => from_mworks(path, None)?.events,
        Some(path) => read_targets(path)?,
        None if has_extension(&args.input, "mwk2") => {
            let events = from_mworks(&args.input, Some(&mut spool))?.events;
            return fit_latest(&config.gaze, GazeUnits::Degrees, &events, &spool);
        }
        None => bail!("a gaze file needs --targets, which say where the animal was to look and when"),
    };
    let gaze = RawGaze::read(&args.input, &config.gaze, &events, spool)?;
    fit_latest(&config.gaze, gaze.units, &events, &gaze)
}

/// The calibration that was in force at the end: the last one that succeeded.
fn fit_latest(
    settings: &GazeSettings,
    units: GazeUnits,
    events: &[TaskEvent],
    gaze: &dyn RecordedGaze,
) -> Result<Calibration> {
    let all = target_fixations(settings, events, gaze)?;
    let fits = all.iter().map(|fixations| Calibration::fit(settings, units, fixations));
    fits.reduce(|earlier, later| if later.is_ok() || earlier.is_err() { later } else { earlier })
        .with_context(|| {
            format!(
                "no target was shown for {} ms with the eye in view; check the targets, the clocks and \
             gaze.target_hold_ms",
                settings.target_hold_ms
            )
        })?
}

/// A target stays until its `end_s`, or else until the next row. A row without a position is a blank.
fn read_targets(path: &Path) -> Result<Vec<TaskEvent>> {
    let table = Table::read(path, &["time_s", "x_deg", "y_deg"])?;
    let times = table.required_numbers(table.require("time_s")?)?;
    let (x, y) = (table.numbers(table.require("x_deg")?)?, table.numbers(table.require("y_deg")?)?);
    let ends = table.column("end_s").map(|column| table.numbers(column)).transpose()?;
    let target = |time_s, position_deg| TaskEvent { time_s, kind: TaskEventKind::Target { position_deg } };
    let mut events: Vec<TaskEvent> = Vec::new();
    for (row, &time_s) in times.iter().enumerate() {
        let place = table.place(row);
        ensure!(x[row].is_some() == y[row].is_some(), "{place}: give both `x_deg` and `y_deg`, or neither");
        ensure!(
            events.last().is_none_or(|last| last.time_s <= time_s),
            "{place}: the target before it is still there; sort the rows by `time_s`, and check `end_s`"
        );
        events.push(target(time_s, x[row].zip(y[row]).map(<[f64; 2]>::from)));
        // With nothing after it, a target stays as long as the one before.
        let as_before = (row + 1 == times.len() && row > 0).then(|| 2.0 * time_s - times[row - 1]);
        let end_s = ends.as_ref().and_then(|ends| ends[row]).or(as_before);
        ensure!(end_s.is_none_or(|end_s| end_s >= time_s), "{place}: `end_s` is before `time_s`");
        events.extend(end_s.map(|end_s| target(end_s, None)));
    }
    Ok(events)
}

fn describe(calibration: &Calibration) -> Result<String> {
    let mut text = String::new();
    for (name, eye) in ["Left or only eye", "Right eye"].iter().zip(&calibration.eyes) {
        let Some(eye) = eye else { continue };
        writeln!(
            text,
            "{name}, in degrees:\n{:>16} {:>16} {:>7} {:>9}",
            "target", "gaze", "error", "fixations"
        )?;
        for target in &eye.targets {
            let [wanted, seen] = [target.target_deg, target.gaze_deg].map(|[x, y]| format!("{x:8.2}{y:8.2}"));
            let remark = if target.used { "" } else { "  not held; left out" };
            writeln!(text, "{wanted} {seen} {:7.2} {:9}{remark}", target.error_deg, target.fixations)?;
        }
    }
    writeln!(text, "The largest error in the fit is {:.2}°.", calibration.worst_error_deg())?;
    Ok(text)
}

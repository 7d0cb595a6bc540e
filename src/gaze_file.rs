//! Recorded gaze, for `replay` and `calibrate`.

mod align;
mod asc;

use crate::fixation::{Calibration, GazeMapper, GazeSettings, GazeUnits};
use crate::tables::{Table, read_text};
use anyhow::{Context, Result, bail, ensure};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};
use std::path::Path;

const MAX_CALIBRATION_BYTES: u64 = 4 << 20;

/// An `.asc` or `.asc.gz` file or a table, in degrees on the clock of `events`.
pub fn read(path: &Path, settings: &GazeSettings, events: &[TaskEvent]) -> Result<Vec<GazeSample>> {
    let calibration = read_calibration(settings)?;
    let has_targets = events.iter().any(|event| matches!(event.kind, TaskEventKind::Target { .. }));
    let (units, gaze) = load(path, settings, events, calibration.is_none() && !has_targets)?;
    GazeMapper::recorded(settings, units, calibration, events, gaze)
        .with_context(|| format!("cannot turn the gaze in {} into degrees", path.display()))
}

/// The same in the file's own units.
pub fn read_raw(
    path: &Path,
    settings: &GazeSettings,
    events: &[TaskEvent],
) -> Result<(GazeUnits, Vec<GazeSample>)> {
    load(path, settings, events, false)
}

/// The file that `gaze.calibration` names.
pub fn read_calibration(settings: &GazeSettings) -> Result<Option<Calibration>> {
    let read = |path: &Path| {
        serde_json::from_str(&read_text(path, MAX_CALIBRATION_BYTES)?).with_context(|| {
            format!("gaze.calibration: {} is not a file that `calibrate` saved", path.display())
        })
    };
    settings.calibration.as_deref().map(read).transpose()
}

fn load(
    path: &Path,
    settings: &GazeSettings,
    events: &[TaskEvent],
    trust_tracker: bool,
) -> Result<(GazeUnits, Vec<GazeSample>)> {
    let name = path.display();
    let lower_case = path.to_string_lossy().to_lowercase();
    ensure!(!lower_case.ends_with(".edf"), "{name} is the tracker's binary file; convert it with edf2asc");
    let (units, mut gaze) = if lower_case.ends_with(".asc") || lower_case.ends_with(".asc.gz") {
        let mut file = asc::Recording::read(path, settings)?;
        if trust_tracker {
            file.use_tracker_geometry(settings).with_context(|| format!("{name}"))?;
        }
        if settings.clock_offset_s.is_none() {
            let offsets = align::Offsets::find(&file.marks, events)
                .with_context(|| format!("cannot put {name} on the task's clock"))?;
            file.gaze.iter_mut().for_each(|sample| sample.time_s += offsets.at(sample.time_s));
        }
        (file.units, file.gaze)
    } else {
        (GazeUnits::Degrees, read_table(path)?)
    };
    let offset_s = settings.clock_offset_s.unwrap_or(0.0);
    gaze.iter_mut().for_each(|sample| sample.time_s += offset_s);

    let [from_s, to_s] = span(gaze.iter().map(|sample| sample.time_s));
    let [start_s, end_s] = span(events.iter().map(|event| event.time_s));
    ensure!(
        events.is_empty() || (from_s <= end_s && start_s <= to_s),
        "the gaze in {name} runs from {from_s:.3} to {to_s:.3} s, but the events from {start_s:.3} to \
         {end_s:.3} s; check the files, their units and gaze.clock_offset_s"
    );
    Ok((units, gaze))
}

fn span(times_s: impl Iterator<Item = f64>) -> [f64; 2] {
    times_s
        .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], time_s| [low.min(time_s), high.max(time_s)])
}

/// An empty cell is a lost eye.
fn read_table(path: &Path) -> Result<Vec<GazeSample>> {
    let table = Table::read(path, &["time_s", "x_deg", "y_deg"])?;
    let times = table.required_numbers(table.require("time_s")?)?;
    let (x, y) = (table.numbers(table.require("x_deg")?)?, table.numbers(table.require("y_deg")?)?);
    // A clock that restarts goes back once, and then forward again.
    if let Some(row) = times.windows(3).position(|three| three[0] > three[1] && three[1] > three[2]) {
        bail!("{}: time runs backwards; sort the rows by `time_s`", table.place(row + 1));
    }
    drop(table);
    let eye = |row: usize| x[row].zip(y[row]).map_or(Eye::Lost, |(x, y)| Eye::At([x as f32, y as f32]));
    Ok((0..times.len())
        .map(|row| GazeSample { time_s: times[row], eyes: [eye(row), Eye::Untracked] })
        .collect())
}

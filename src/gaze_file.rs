//! Recorded gaze, for `replay` and `calibrate`.

mod align;
mod asc;
mod spool;

pub use spool::Spool;

use crate::fixation::{
    Calibration, GazeMapper, GazeSettings, GazeSink, GazeUnits, MapPositions, RecordedGaze,
};
use crate::tables::{read_gaze, read_text};
use align::Offsets;
use anyhow::{Context, Result, ensure};
use asc::Geometry;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use std::path::{Path, PathBuf};

const MAX_CALIBRATION_BYTES: u64 = 4 << 20;
const NO_SPAN: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// The file that `gaze.calibration` names.
pub fn read_calibration(settings: &GazeSettings) -> Result<Option<Calibration>> {
    let read = |path: &Path| {
        serde_json::from_str(&read_text(path, MAX_CALIBRATION_BYTES)?).with_context(|| {
            format!("gaze.calibration: {} is not a file that `calibrate` saved", path.display())
        })
    };
    settings.calibration.as_deref().map(read).transpose()
}

/// An `.asc` or `.asc.gz` file or a table, in degrees on the task's clock.
pub struct GazeFile {
    raw: RawGaze,
    /// `None` if it needs no mapping.
    mapper: Option<GazeMapper>,
}

impl GazeFile {
    pub fn read(path: &Path, settings: &GazeSettings, events: &[TaskEvent], spool: Spool) -> Result<Self> {
        let calibration = read_calibration(settings)?;
        let has_targets = events.iter().any(|event| matches!(event.kind, TaskEventKind::Target { .. }));
        let raw = RawGaze::load(path, settings, events, spool, calibration.is_none() && !has_targets)?;
        let needs_mapping = raw.units != GazeUnits::Degrees || calibration.is_some();
        let mapper = needs_mapping.then(|| GazeMapper::for_file(settings, raw.units, calibration));
        Ok(Self { mapper: mapper.transpose().with_context(|| raw.not_degrees())?, raw })
    }

    /// `events` are those that it was read with.
    pub fn for_each<'a>(
        self,
        events: impl IntoIterator<Item = &'a TaskEvent>,
        sink: &mut GazeSink,
    ) -> Result<()> {
        let Some(mut mapper) = self.mapper else { return self.raw.for_each(sink) };
        mapper.map_recorded(events, &self.raw, sink)?;
        ensure!(
            mapper.is_calibrated(),
            "{}: it is in {:?} units, and the events hold no targets that calibrate it; run `calibrate` and \
             set gaze.calibration",
            self.raw.not_degrees(),
            self.raw.units
        );
        Ok(())
    }
}

/// The same in the file's own units.
///
/// What a file says of its clock and screen is known only at its end, so its samples are kept as
/// they were written, and changed on their way out.
pub struct RawGaze {
    pub units: GazeUnits,
    path: PathBuf,
    samples: Spool,
    geometry: Option<Geometry>,
    found_offsets: Option<Offsets>,
    given_offset_s: f64,
    events_span_s: [f64; 2],
}

impl RawGaze {
    pub fn read(path: &Path, settings: &GazeSettings, events: &[TaskEvent], spool: Spool) -> Result<Self> {
        Self::load(path, settings, events, spool, false)
    }

    fn load(
        path: &Path,
        settings: &GazeSettings,
        events: &[TaskEvent],
        spool: Spool,
        trust_tracker: bool,
    ) -> Result<Self> {
        let name = path.display();
        let lower_case = path.to_string_lossy().to_lowercase();
        ensure!(
            !lower_case.ends_with(".edf"),
            "{name} is the tracker's binary file; convert it with edf2asc"
        );
        let mut gaze = Self {
            units: GazeUnits::Degrees,
            path: path.to_owned(),
            samples: spool,
            geometry: None,
            found_offsets: None,
            given_offset_s: settings.clock_offset_s.unwrap_or(0.0),
            events_span_s: events.iter().map(|event| event.time_s).fold(NO_SPAN, widen),
        };
        if !lower_case.ends_with(".asc") && !lower_case.ends_with(".asc.gz") {
            read_gaze(path, |sample| gaze.samples.push(sample))?;
            return Ok(gaze);
        }
        let file = asc::Recording::read(path, settings, &mut gaze.samples)?;
        if trust_tracker && file.units == GazeUnits::Pixels && settings.screen.is_none() {
            gaze.geometry = Some(file.geometry().with_context(|| format!("{name}"))?);
        } else {
            gaze.units = file.units;
        }
        if settings.clock_offset_s.is_none() {
            let offsets = Offsets::find(&file.marks, events);
            gaze.found_offsets =
                Some(offsets.with_context(|| format!("cannot put {name} on the task's clock"))?);
        }
        Ok(gaze)
    }

    fn not_degrees(&self) -> String {
        format!("cannot turn the gaze in {} into degrees", self.path.display())
    }
}

impl RecordedGaze for RawGaze {
    /// Fails at the end if none of it fell among the events.
    fn for_each(&self, sink: &mut GazeSink) -> Result<()> {
        let (mut piece, mut span_s) = (Vec::new(), NO_SPAN);
        self.samples.for_each(&mut |samples| {
            samples.clone_into(&mut piece);
            if let Some(offsets) = &self.found_offsets {
                offsets.apply(&mut piece);
            }
            for sample in &mut piece {
                sample.time_s += self.given_offset_s;
                span_s = widen(span_s, sample.time_s);
                if let Some(geometry) = &self.geometry {
                    *sample = sample.map_positions(|pixels| geometry.degrees(pixels));
                }
            }
            sink(&piece)
        })?;
        let ([from_s, to_s], [start_s, end_s]) = (span_s, self.events_span_s);
        ensure!(
            self.events_span_s == NO_SPAN || (from_s <= end_s && start_s <= to_s),
            "the gaze in {} runs from {from_s:.3} to {to_s:.3} s, but the events from {start_s:.3} to \
             {end_s:.3} s; check the files, their units and gaze.clock_offset_s",
            self.path.display()
        );
        Ok(())
    }
}

fn widen([low, high]: [f64; 2], time_s: f64) -> [f64; 2] {
    [low.min(time_s), high.max(time_s)]
}

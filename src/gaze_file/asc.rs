//! An EyeLink file's samples, and what it says about the screen and the trials.

use super::Spool;
use super::align::Marks;
use crate::fixation::{GazeSettings, GazeUnits};
use anyhow::{Context, Result, ensure};
use spikeloop_devices::events::{Eye, GazeSample};
use spikeloop_devices::eyelink::Field;
use spikeloop_devices::eyelink::asc::{self, Position, Record};
use std::path::Path;

/// Trial messages, input edges and recording blocks, which are all that is held in memory.
const MAX_MARKS: usize = 10_000_000;
const TRIAL_WORDS: [&[u8]; 3] = [b"TRIALID", b"start_trial", b"trial_start"];

pub struct Recording {
    pub units: GazeUnits,
    pub marks: Marks,
    /// Left, top, right, bottom.
    screen: Option<[f64; 4]>,
    resolutions: Vec<[f64; 2]>,
}

impl Recording {
    /// The samples go to `gaze`, on the tracker's clock.
    pub fn read(path: &Path, settings: &GazeSettings, gaze: &mut Spool) -> Result<Self> {
        let (mut marks, mut resolutions) = (Marks::default(), Vec::new());
        let (mut position, mut tracker_screen, mut task_screen) = (None, None, None);
        let mut port = None;
        asc::read(path, &mut |record| {
            match record {
                Record::Sample(sample) => {
                    let seen = |position: [f64; 2]| Eye::At(position.map(|value| value as f32));
                    let eyes = sample
                        .eyes
                        .map(|eye| eye.map_or(Eye::Untracked, |eye| eye.position.map_or(Eye::Lost, seen)));
                    return gaze.push(GazeSample { time_s: sample.time_ms / 1e3, eyes });
                }
                Record::Format(format) => ensure!(
                    *position.get_or_insert(format.position) == format.position,
                    "the kind of position changes; convert each .edf by itself"
                ),
                Record::Start { time_ms } => marks.blocks_s.push(time_ms / 1e3),
                Record::End { resolution, .. } => {
                    resolutions.extend(resolution.filter(|[x, y]| x.min(*y) > 0.0));
                }
                Record::Input { time_ms, value } => {
                    let risen = value & !port.replace(value).unwrap_or(value);
                    marks.rises.extend((risen != 0).then_some((time_ms / 1e3, risen)));
                }
                Record::Message { time_ms, text } => {
                    if let Some(screen) = asc::coordinates(text, "GAZE_COORDS") {
                        ensure!(
                            *tracker_screen.get_or_insert(screen) == screen,
                            "the screen's coordinates change; split the file there"
                        );
                    }
                    task_screen = task_screen.or_else(|| asc::coordinates(text, "DISPLAY_COORDS"));
                    let word = text.split(u8::is_ascii_whitespace).next().unwrap_or_default();
                    if TRIAL_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)) {
                        marks.trials_s.push(time_ms / 1e3);
                    }
                }
                Record::Event { .. } => {}
            }
            ensure!(
                marks.trials_s.len() + marks.rises.len() + marks.blocks_s.len().max(resolutions.len())
                    <= MAX_MARKS,
                "it is over the limit of {MAX_MARKS} trial messages, input edges and blocks; split it"
            );
            Ok(())
        })?;
        ensure!(
            !gaze.is_empty(),
            "{} has no samples. MWorks has the tracker save none: take gaze from the .mwk2 file, with \
             gaze.source = \"mworks\"",
            path.display()
        );
        let screen = tracker_screen.or(task_screen);
        // Pixels count downward, so a top above the bottom means degrees.
        let in_degrees =
            settings.field == Field::GazeDegrees || screen.is_some_and(|[_, top, _, bottom]| top > bottom);
        let units = match position {
            Some(Position::Href) => GazeUnits::Href,
            Some(Position::Pupil) => GazeUnits::Pupil,
            _ if in_degrees => GazeUnits::Degrees,
            _ => GazeUnits::Pixels,
        };
        if let (GazeUnits::Pixels, Some(given), Some([left, top, right, bottom])) =
            (units, settings.screen, screen)
        {
            let (width, height) = (right - left + 1.0, bottom - top + 1.0);
            let misfit = [left, top, width - f64::from(given.width_px), height - f64::from(given.height_px)];
            ensure!(
                misfit.iter().all(|pixels| pixels.abs() <= 1.0),
                "{} has a screen of {width} × {height} pixels from ({left}, {top}); correct gaze.screen, or remove it",
                path.display()
            );
        }
        Ok(Self { units, marks, screen, resolutions })
    }

    pub fn geometry(&self) -> Result<Geometry> {
        let [left, top, right, bottom] = self.screen.filter(|_| !self.resolutions.is_empty()).context(
            "it does not give the screen's coordinates and resolution; set gaze.screen or gaze.calibration",
        )?;
        let blocks = self.resolutions.len() as f64;
        let per_deg =
            [0, 1].map(|axis| self.resolutions.iter().map(|block| block[axis]).sum::<f64>() / blocks);
        Ok(Geometry { centre: [(left + right) / 2.0, (top + bottom) / 2.0], per_deg })
    }
}

/// The screen as the tracker knows it, in pixels.
pub struct Geometry {
    centre: [f64; 2],
    per_deg: [f64; 2],
}

impl Geometry {
    pub fn degrees(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let offset = [f64::from(x) - self.centre[0], self.centre[1] - f64::from(y)];
        [0, 1].map(|axis| (offset[axis] / self.per_deg[axis]) as f32)
    }
}

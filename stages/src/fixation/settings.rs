//! The `[fixation]`, `[gaze]` and `[abort]` tables of the rig file.

use crate::within;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::eyelink::{Field, LinkSettings, Role};
use spikeloop_devices::serial::SerialSettings;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Square,
    Circle,
}

/// Which eyes must hold fixation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Eyes {
    /// Every eye that is tracked, be it one or two.
    Both,
    Either,
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FixationSettings {
    /// Half the width of the window that the eye must enter.
    pub acquire_deg: f64,
    /// Half the width of the window that it must then stay in. Its edge is outside.
    pub hold_deg: f64,
    pub shape: Shape,
    /// How long the eye may be outside the window.
    pub grace_ms: f64,
    /// How long the eye may be lost.
    pub blink_ms: f64,
    pub eyes: Eyes,
    /// How long the tracker may send nothing.
    pub silence_ms: f64,
}

impl Default for FixationSettings {
    fn default() -> Self {
        Self {
            acquire_deg: 1.0,
            hold_deg: 2.0,
            shape: Shape::Square,
            grace_ms: 0.0,
            blink_ms: 0.0,
            eyes: Eyes::Both,
            silence_ms: 100.0,
        }
    }
}

impl FixationSettings {
    pub fn validate(&self) -> Result<()> {
        within("fixation.hold_deg", self.hold_deg, 0.01, 45.0)?;
        within("fixation.acquire_deg", self.acquire_deg, 0.01, self.hold_deg)
            .context("the acquire window must fit in the hold window")?;
        within("fixation.grace_ms", self.grace_ms, 0.0, 2000.0)?;
        within("fixation.blink_ms", self.blink_ms, 0.0, 2000.0)?;
        within("fixation.silence_ms", self.silence_ms, 5.0, 60_000.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GazeSource {
    None,
    Zmq,
    Mworks,
    Eyelink,
    /// The tracker's analog card, through the amplifier. It comes too late to abort a trial, so it
    /// only marks validity.
    Analog,
}

/// What the numbers in a gaze sample mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GazeUnits {
    Degrees,
    Pixels,
    Href,
    Pupil,
    Volts,
}

impl From<Field> for GazeUnits {
    fn from(field: Field) -> Self {
        match field {
            Field::Pupil => Self::Pupil,
            Field::Href => Self::Href,
            Field::Gaze => Self::Pixels,
            Field::GazeDegrees => Self::Degrees,
        }
    }
}

/// The display, for a tracker that reports pixels. The eye faces its centre.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Screen {
    pub width_px: u32,
    pub height_px: u32,
    pub width_mm: f64,
    pub height_mm: f64,
    pub distance_mm: f64,
}

impl Screen {
    /// From pixels, counted from the top left, to degrees from the centre with y up.
    pub fn degrees(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let angle = |pixel: f32, pixels: u32, size_mm: f64| {
            let pixels = f64::from(pixels);
            let offset_mm = (f64::from(pixel) - (pixels - 1.0) / 2.0) * size_mm / pixels;
            (offset_mm / self.distance_mm).atan().to_degrees() as f32
        };
        [angle(x, self.width_px, self.width_mm), -angle(y, self.height_px, self.height_mm)]
    }

    fn validate(&self) -> Result<()> {
        within("gaze.screen.width_px", self.width_px.into(), 16.0, 65_536.0)?;
        within("gaze.screen.height_px", self.height_px.into(), 16.0, 65_536.0)?;
        within("gaze.screen.width_mm", self.width_mm, 10.0, 20_000.0)?;
        within("gaze.screen.height_mm", self.height_mm, 10.0, 20_000.0)?;
        within("gaze.screen.distance_mm", self.distance_mm, 100.0, 20_000.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GazeSettings {
    pub source: GazeSource,
    /// `zmq`: the endpoint to bind. `eyelink`: the tracker's IPv4 address.
    pub address: Option<String>,
    /// The lab's copy of SR Research's library, if it is not where their kit installs it.
    pub library: Option<PathBuf>,
    pub role: Role,
    pub field: Field,
    /// The amplifier's inputs for x and y.
    pub analog_inputs: Option<[String; 2]>,
    /// What the analog card puts out when the eye is lost: the bottom of its range.
    pub analog_lost_volts: f64,
    /// A file saved by `calibrate`.
    pub calibration: Option<PathBuf>,
    pub screen: Option<Screen>,
    /// For a gaze file: the task's time minus the file's.
    pub clock_offset_s: Option<f64>,
    /// How long a calibration target is held before it goes.
    pub target_hold_ms: f64,
    /// The most by which a calibration may miss a target.
    pub max_error_deg: f64,
    pub drift_warning_deg: f64,
    /// The difference in mean gaze between conditions that is worth a warning.
    pub condition_warning_deg: f64,
}

impl Default for GazeSettings {
    fn default() -> Self {
        Self {
            source: GazeSource::None,
            address: None,
            library: None,
            role: Role::Listener,
            field: Field::Pupil,
            analog_inputs: None,
            analog_lost_volts: -5.0,
            calibration: None,
            screen: None,
            clock_offset_s: None,
            target_hold_ms: 500.0,
            max_error_deg: 1.0,
            drift_warning_deg: 0.5,
            condition_warning_deg: 0.1,
        }
    }
}

impl GazeSettings {
    pub fn validate(&self) -> Result<()> {
        match self.source {
            GazeSource::Eyelink => drop(self.link()?),
            GazeSource::Analog => ensure!(
                self.analog_inputs.as_ref().is_some_and(|[x, y]| x != y),
                "gaze.source \"analog\" needs two gaze.analog_inputs, such as \
                 [\"ANALOG-IN-2\", \"ANALOG-IN-3\"]"
            ),
            GazeSource::None | GazeSource::Zmq | GazeSource::Mworks => {}
        }
        self.screen.as_ref().map_or(Ok(()), Screen::validate)?;
        within("gaze.analog_lost_volts", self.analog_lost_volts, -10.0, 10.0)?;
        within("gaze.clock_offset_s", self.clock_offset_s.unwrap_or(0.0), -1e11, 1e11)?;
        within("gaze.target_hold_ms", self.target_hold_ms, 50.0, 4000.0)?;
        within("gaze.max_error_deg", self.max_error_deg, 0.01, 10.0)?;
        within("gaze.drift_warning_deg", self.drift_warning_deg, 0.01, 45.0)?;
        within("gaze.condition_warning_deg", self.condition_warning_deg, 0.001, 45.0)
    }

    /// What [`Link::open`](spikeloop_devices::eyelink::Link::open) needs.
    pub fn link(&self) -> Result<LinkSettings> {
        let address = self.address.as_deref().context(
            "gaze.source \"eyelink\" needs gaze.address, the tracker's IPv4 address; there is no default",
        )?;
        let address = address.parse().with_context(|| {
            format!("gaze.address is {address:?}; give the tracker's IPv4 address, without a port")
        })?;
        Ok(LinkSettings { address, library: self.library.clone(), role: self.role, field: self.field })
    }

    /// The units in which the live source reports.
    pub fn units(&self) -> GazeUnits {
        match self.source {
            GazeSource::Eyelink => self.field.into(),
            GazeSource::Analog => GazeUnits::Volts,
            GazeSource::None | GazeSource::Zmq | GazeSource::Mworks => GazeUnits::Degrees,
        }
    }

    /// Whether gaze arrives in time to abort a trial.
    pub fn can_abort(&self) -> bool {
        match self.source {
            GazeSource::Eyelink | GazeSource::Zmq | GazeSource::Mworks => true,
            GazeSource::None | GazeSource::Analog => false,
        }
    }

    /// Whether the live source's times must be moved onto the task's clock.
    pub fn has_own_clock(&self) -> bool {
        match self.source {
            GazeSource::Eyelink => true,
            GazeSource::None | GazeSource::Zmq | GazeSource::Mworks | GazeSource::Analog => false,
        }
    }
}

/// The abort outputs beside the ZeroMQ topic. Both are off until they are set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AbortSettings {
    /// The MWorks variable that is set to the number of the trial to abort.
    pub mworks_variable: Option<String>,
    pub serial: Option<SerialSettings>,
}

impl AbortSettings {
    pub fn validate(&self) -> Result<()> {
        if let Some(name) = &self.mworks_variable {
            ensure!(
                !name.trim().is_empty() && !name.starts_with('#'),
                "abort.mworks_variable is {name:?}; name a variable that the experiment declares"
            );
        }
        self.serial.as_ref().map_or(Ok(()), SerialSettings::validate)
    }

    /// Whether an abort reaches the task through one of these outputs.
    pub fn is_configured(&self) -> bool {
        self.mworks_variable.is_some() || self.serial.is_some()
    }
}

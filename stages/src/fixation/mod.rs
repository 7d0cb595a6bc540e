//! The fixation guard and gaze calibration.
//!
//! A source's samples go through the [`GazeMapper`], which gives degrees on the task's clock, and
//! then to the [`Guard`] and to [`GazeByCondition`].

mod alignment;
mod breaks;
mod by_condition;
mod calibration;
mod drift;
mod guard;
mod mapper;
mod recorded;
mod rule;
mod runs;
mod settings;
mod targets;
mod watched;
mod windows;

pub use breaks::{Break, BreakReason};
pub use by_condition::{ConditionGaze, GazeByCondition, GazeDifference, GazeSummary};
pub use calibration::{Calibration, EyeCalibration, TargetError, TargetFixation};
pub use guard::Guard;
pub use mapper::{GazeMapper, GazeNews, MapPositions};
pub use recorded::{GazeSink, Moment, RecordedGaze, interleave, judge};
pub use runs::{PlacedBreak, carry_over};
pub use settings::{
    AbortSettings, Eyes, FixationSettings, GazeSettings, GazeSource, GazeUnits, Screen, Shape,
};
pub use targets::target_fixations;
pub use watched::arm_as_watched;

/// A time that goes back by more than this belongs to a clock that has restarted.
const CLOCK_JUMP_S: f64 = 1.0;
/// Eight seconds at the fastest tracker's rate: how late a task event may be.
const HISTORY_SAMPLES: usize = 16_384;
/// How many task events may wait for gaze to catch up with them.
const MAX_WAITING_EVENTS: usize = 4096;
/// No eye turns further than this.
const MAX_GAZE_DEG: f64 = 90.0;

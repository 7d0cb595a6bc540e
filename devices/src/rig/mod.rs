//! The virtual rig: a seeded simulation of the experiment, with known truth.
//!
//! [`Simulation`] is a pure generator, stepped a millisecond at a time. [`Rig`] runs one and delivers
//! its output as the real devices would.

mod amplifier;
mod audit;
mod cue;
mod delivery;
mod eye;
mod faults;
mod images;
mod lines;
mod neurons;
mod random;
mod schedule;
mod script;
mod settings;
mod simulation;
mod truth;
mod voltage;

pub use audit::{Audit, Claim};
pub use cue::{Cue, CueKind, Showing};
pub use delivery::{
    Addresses, AmplifierLink, Consumer, GazeLink, Keep, Links, Lockstep, Pace, Progress, RECORDINGS_FOLDER,
    RIG_FILE, Rig, TRUTH_FILE, TaskLink,
};
pub use faults::{Fault, Faults};
pub use images::{Image, draw_images, stimulus_table};
pub use lines::{ANALOG_INPUTS, DIGITAL_INPUTS, EYE_LOST_VOLTS, EYE_VOLTS_PER_DEGREE};
pub use settings::{Design, Direction, Settings};
pub use simulation::Simulation;
pub use truth::{TrueBreak, TrueFault, TruePresentation, Truth};
pub use voltage::Defect;

//! The fixation guard, calibration and recorded gaze.

mod calibration;
mod files;
mod guard;
mod mapper;
mod simulated;
mod support;

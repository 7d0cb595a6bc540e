//! The fixation guard, calibration and recorded gaze.

mod calibration;
mod commands;
#[path = "../common/mod.rs"]
mod common;
#[path = "../../devices/tests/common/counting.rs"]
mod counting;
mod files;
mod guard;
#[cfg(unix)]
mod live;
mod mapper;
#[cfg(target_os = "linux")]
mod memory;
mod runs;
mod simulated;
#[cfg(unix)]
#[path = "../../devices/tests/eyelink/stand_in/mod.rs"]
mod stand_in;
mod support;
#[cfg(unix)]
mod task;

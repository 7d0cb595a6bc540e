//! The whole system against the virtual rig, through the binary and real sockets.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod fixation;
mod replay;
mod shift;
mod support;

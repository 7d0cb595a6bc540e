//! The whole system against the virtual rig, through the binary and real sockets.

mod commands;
mod faults;
mod fixation;
mod replay;
mod shift;
mod support;

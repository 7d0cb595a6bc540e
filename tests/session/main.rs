//! The session file, and the commands that write it.

#[path = "../common/mod.rs"]
mod common;

mod commands;
#[cfg(unix)]
mod crashes;
mod day;
mod engine;
mod formats;
#[cfg(unix)]
mod guard;
mod limits;
mod memory;
mod reanalysis;
mod replayed;
mod storage;

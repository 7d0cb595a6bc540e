//! The session file, and the commands that write it.

#[path = "../common/mod.rs"]
mod common;

mod commands;
#[cfg(unix)]
mod crashes;
mod day;
mod engine;
mod formats;
mod reanalysis;
mod storage;

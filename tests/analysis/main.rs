//! The analysis, against the reference fixtures and against populations with known truth.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod coverage;
mod days;
mod fixtures;
mod live;
mod offline;
mod population;
mod ridge;
mod scenarios;
mod sessions;

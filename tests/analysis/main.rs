//! The analysis, against the reference fixtures and against populations with known truth.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod days;
mod fixtures;
mod live;
mod offline;
#[path = "../../stages/tests/analysis/population.rs"]
mod population;
mod ridge;
mod sessions;

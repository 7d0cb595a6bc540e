//! The analysis, against the reference fixtures and against populations with known truth.

mod coverage;
mod days;
mod fixtures;
mod live;
mod offline;
mod population;
mod ridge;
mod scenarios;

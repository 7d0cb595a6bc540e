//! Decoders, shifts and population statistics, for the live reports and for `analyze`.

mod day;

pub use day::Day;

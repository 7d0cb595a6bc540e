//! The virtual rig, judged by what can be measured in its output.

mod day;
mod delivery;
mod experiment;
mod signals;

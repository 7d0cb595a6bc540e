//! The final result.

use super::*;
use crate::stimuli::Stimuli;
use anyhow::Result;
use spikeloop_devices::notice::Notice;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settled {
    pub presentations: Vec<Presentation>,
    pub block_ends: Vec<BlockEnd>,
    pub clocks: Vec<ClockFit>,
    pub notices: Vec<Notice>,
    /// The ids of presentations with an artefact, rejected for it or not.
    pub artefacts: Vec<u32>,
    pub disagreements: u32,
}

impl Settled {
    pub fn task_time(&self, _recording: u16, _sample: i64) -> Option<f64> {
        None
    }
    pub fn sample_at(&self, _time_s: f64) -> Option<(u16, i64)> {
        None
    }
}

pub fn settle(
    _: &TrialSettings,
    _: Context,
    _: &Stimuli,
    _: &Evidence,
    _: &mut dyn SpikeSource,
) -> Result<Settled> {
    anyhow::bail!("matching is not built yet")
}

//! The live stage.

use super::*;
use crate::signal::Signal;
use crate::stimuli::Stimuli;
use spikeloop_devices::notice::Notice;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Presentation(Presentation),
    /// Late news has changed it.
    Revision(Presentation),
    BlockEnd(BlockEnd),
    Clock(ClockFit),
    Notice(Notice),
}

pub struct Trials {
    outputs: Vec<Output>,
}

impl Trials {
    pub fn new(_: &TrialSettings, _: Context, _: Arc<Stimuli>) -> Self {
        Self { outputs: Vec::new() }
    }
    pub fn resume(
        s: &TrialSettings,
        c: Context,
        t: Arc<Stimuli>,
        _: &Evidence,
        _decided: &[Presentation],
    ) -> Self {
        Self::new(s, c, t)
    }
    pub fn recording_started(&mut self, _recording: u16, _sample_rate_hz: f64, _channels: usize) {}
    pub fn signal(&mut self, _: &Signal) {}
    pub fn recording_ended(&mut self) {}
    pub fn hear(&mut self, _: Heard) {}
    pub fn tick(&mut self, _now_s: f64) {}
    pub fn finish(&mut self) {}
    pub fn drain(&mut self) -> impl Iterator<Item = Output> + '_ {
        self.outputs.drain(..)
    }
    pub fn task_time(&self, _recording: u16, _sample: i64) -> Option<f64> {
        None
    }
}

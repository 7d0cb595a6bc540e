//! What the ways of delivering task events and gaze have in common.

use super::pace::Progress;
use crate::events::{Eye, GazeSample};
use crate::rig::Cue;
use anyhow::Result;
use std::time::Duration;

/// Each outlet takes what its protocol can carry, and ignores the rest.
pub trait Outlet: Send {
    /// Waits up to `timeout` for the consumer to connect.
    fn is_heard(&mut self, _timeout: Duration) -> Result<bool> {
        Ok(true)
    }

    /// Called every millisecond, with the task's time, before that millisecond's cues and gaze.
    fn tick(&mut self, _time_s: f64) -> Result<()> {
        Ok(())
    }

    fn cue(&mut self, _cue: &Cue) -> Result<()> {
        Ok(())
    }

    fn gaze(&mut self, _sample: &GazeSample) -> Result<()> {
        Ok(())
    }

    /// Sends a message that cannot be read. `variety` chooses how.
    fn garble(&mut self, _variety: usize) -> Result<()> {
        Ok(())
    }

    /// Waits up to `timeout` for aborts, and adds their trials to `trials`.
    fn aborts(&mut self, _timeout: Duration, _trials: &mut Vec<i64>) -> Result<()> {
        Ok(())
    }

    /// Whether the consumer has handled all that was sent.
    fn is_handled(&self, _progress: &Progress) -> bool {
        true
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn position(sample: &GazeSample) -> Option<[f32; 2]> {
    match sample.eyes[0] {
        Eye::At(position) => Some(position),
        Eye::Lost | Eye::Untracked => None,
    }
}

/// Whether the consumer has got to the time that was last sent. Clocks restart, so later is not better.
pub fn has_reached(handled_s: Option<f64>, sent_s: Option<f64>) -> bool {
    sent_s.is_none_or(|sent_s| handled_s.is_some_and(|handled_s| (handled_s - sent_s).abs() < 1e-5))
}

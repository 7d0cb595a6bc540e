//! The operator's way into a running session.

use super::shared::Mailbox;
use crate::record::{Action, Record};
use crate::signal::DetectorSettings;
use anyhow::{Result, ensure};

const MAX_TEXT_BYTES: usize = 10_000;

pub enum Request {
    Act(Action),
    Report(Box<Record>),
}

#[derive(Clone)]
pub struct Operator {
    pub(super) hub: Mailbox<Request>,
    pub(super) detector: DetectorSettings,
}

impl Operator {
    /// Never waits. What is accepted is recorded in the session.
    pub fn act(&self, action: Action) -> Result<()> {
        match &action {
            &Action::Threshold { multiplier } => {
                let fixed = !self.detector.fixed_thresholds_uv.is_empty();
                ensure!(!fixed, "the thresholds are fixed by `detector.fixed_thresholds_uv`");
                DetectorSettings { multiplier, ..self.detector.clone() }.validate()?;
            }
            Action::Exclude { channel: text, .. }
            | Action::Note { text }
            | Action::Acknowledge { key: text } => {
                ensure!(!text.trim().is_empty(), "the text is empty");
                ensure!(text.len() <= MAX_TEXT_BYTES, "the text is over the limit of {MAX_TEXT_BYTES} bytes");
            }
            Action::CloseBlock => {}
        }
        ensure!(self.hub.try_post(Request::Act(action)), "the session has ended, or is busy");
        Ok(())
    }

    /// Stores and announces what the dashboard has found. Never waits; returns whether it was taken.
    pub fn report(&self, record: Record) -> bool {
        self.hub.try_post(Request::Report(Box::new(record)))
    }
}

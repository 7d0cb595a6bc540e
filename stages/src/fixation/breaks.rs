//! The guard's verdict.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakReason {
    LeftWindow,
    EyeLost,
    AbsurdGaze,
    TrackerSilent,
}

/// Fixation broke. There is at most one in a trial, and nothing after it in that trial counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Break {
    pub trial: i64,
    pub reason: BreakReason,
    /// On the task's clock: when the eye was first not where it should be.
    pub time_s: f64,
    /// When the rule allowed the abort, which is later by the grace time.
    pub decided_s: f64,
}

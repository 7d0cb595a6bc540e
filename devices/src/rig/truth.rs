//! What really happened, to judge a consumer by.

use super::faults::Fault;
use super::settings::Settings;
use super::voltage::Defect;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A fault this long before an image's pulse, or after it, counts as touching the presentation.
const REACH_MS: Range<f64> = -150.0..300.0;
const WINDOW_MS: Range<f64> = 70.0..170.0;
/// No more trials than this between two restarts may be too few to match with certainty.
const TOO_FEW_TRIALS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    /// The planted shifts are among them.
    pub settings: Settings,
    pub duration_s: f64,
    pub recordings: usize,
    pub trials: i64,
    pub bad_channels: BTreeMap<String, Defect>,
    /// In the order in which they were shown.
    pub presentations: Vec<TruePresentation>,
    pub breaks: Vec<TrueBreak>,
    /// The trials that an abort from outside ended.
    pub aborted_trials: Vec<i64>,
    pub faults: Vec<TrueFault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TruePresentation {
    pub stimulus: String,
    pub condition: String,
    pub block: u32,
    pub trial: i64,
    pub position_in_trial: u32,
    /// On the task's clock.
    pub time_s: f64,
    /// When the pulse was due and when the light came, in ms since the rig started.
    pub pulse_ms: f64,
    pub light_ms: f64,
    /// These three are absent where RHX was not recording.
    pub recording: Option<usize>,
    pub pulse_sample: Option<i64>,
    pub onset_sample: Option<i64>,
    /// False if fixation broke before the image went off.
    pub fixated: bool,
    /// Whether the trial was broken or aborted within reach of it.
    pub interrupted: bool,
    /// The faults within reach of it, or a restart that left too few trials to lock on.
    pub faults: Vec<Fault>,
    /// A fault has made it unfit to count.
    pub spoiled: bool,
}

impl TruePresentation {
    /// Nothing gives a consumer cause to reject it.
    pub fn is_untouched(&self) -> bool {
        !self.interrupted && self.faults.is_empty()
    }

    pub(super) fn reach_ms(&self) -> Range<f64> {
        self.pulse_ms + REACH_MS.start..self.pulse_ms + REACH_MS.end
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrueBreak {
    pub trial: i64,
    /// The first gaze sample that was lost or outside ±2°, on the task's clock.
    pub time_s: f64,
    pub blink: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrueFault {
    pub fault: Fault,
    pub trial: i64,
    /// In ms since the rig started.
    pub during_ms: Range<f64>,
}

/// Tells each presentation of the faults near it.
pub(super) fn mark_touched(presentations: &mut [TruePresentation], faults: &[TrueFault]) {
    for TrueFault { fault, during_ms, .. } in faults {
        let first = presentations.partition_point(|shown| shown.reach_ms().end <= during_ms.start);
        let near =
            presentations[first..].iter_mut().take_while(|shown| shown.reach_ms().start <= during_ms.end);
        for shown in near {
            let in_window = during_ms.start < shown.light_ms + WINDOW_MS.end
                && shown.light_ms + WINDOW_MS.start < during_ms.end;
            match fault {
                Fault::DroppedSamples | Fault::NewRecording | Fault::EarlyReward => {
                    shown.spoiled |= in_window
                }
                Fault::SpuriousPulse | Fault::Chewing | Fault::SilentTracker => {}
                Fault::RhxDisconnect | Fault::RhxLayoutChange | Fault::RhxLag => {}
                // The rest are marked on their own presentation, or should cost none.
                _ => continue,
            }
            shown.faults.push(*fault);
        }
    }
    mark_short_stretches(presentations, faults);
}

/// A new recording and a restart of the task's clock each need a new lock, which takes some trials.
fn mark_short_stretches(presentations: &mut [TruePresentation], faults: &[TrueFault]) {
    let is_restart = |struck: &&TrueFault| matches!(struck.fault, Fault::NewRecording | Fault::ClockRestart);
    let restarts = Vec::from_iter(faults.iter().filter(is_restart));
    let passed =
        |shown: &TruePresentation| restarts.partition_point(|it| it.during_ms.start <= shown.pulse_ms);
    for stretch in presentations.chunk_by_mut(|a, b| passed(a) == passed(b)) {
        let hides_pulse = |fault: &Fault| matches!(fault, Fault::LostPulse | Fault::RhxLag);
        let recorded = stretch.iter().filter(|shown| !shown.faults.iter().any(hides_pulse));
        let trials =
            BTreeSet::from_iter(recorded.filter(|shown| shown.recording.is_some()).map(|shown| shown.trial));
        let restart = restarts.get(passed(&stretch[0]).saturating_sub(1));
        if let Some(restart) = restart.filter(|_| trials.len() <= TOO_FEW_TRIALS) {
            stretch.iter_mut().for_each(|shown| shown.faults.push(restart.fault));
        }
    }
}

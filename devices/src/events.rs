//! What the task computer and the eye tracker report, in terms common to all of them.

use crate::notice::Notice;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The condition of a presentation that no adapter preceded.
pub const BASELINE: &str = "baseline";
/// The condition of a rejected presentation whose adapter is not known.
pub const UNKNOWN: &str = "unknown";

/// `Left` and ` left` are one condition, whichever source names it.
pub fn condition_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The last part of a path from any system.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(path)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskEvent {
    /// On the task computer's clock. Events may arrive late and out of order.
    pub time_s: f64,
    #[serde(flatten)]
    pub kind: TaskEventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TaskEventKind {
    TrialStart {
        trial: i64,
    },
    TrialEnd {
        trial: i64,
    },
    /// The animal must fixate `centre_deg` (y up) from now on. If the task has not `acquired`
    /// fixation yet, the guard waits for the eye to enter its own acquire window.
    Arm {
        trial: i64,
        centre_deg: [f64; 2],
        acquired: bool,
    },
    Disarm,
    /// An adapter has appeared. It may have pulsed the sync line.
    Adapter {
        condition: String,
    },
    Presentation(Announcement),
    /// The task's own judgement of fixation, for the presentation announced at `presentation_s`.
    Verdict {
        presentation_s: f64,
        fixated: bool,
    },
    /// A calibration target has appeared at this position (y up), or with `None` has gone.
    Target {
        position_deg: Option<[f64; 2]>,
    },
    /// The eye tracker's clock read `tracker_s` at this time.
    TrackerTime {
        tracker_s: f64,
    },
    Paused,
    Resumed,
    /// Later times may have another origin than earlier ones.
    ClockRestart,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub stimulus: StimulusId,
    pub condition: String,
    /// The task's own name for the block.
    pub block: Option<String>,
    /// Why the task's side cannot vouch for it, such as an adapter that was cut short.
    pub rejected: Option<String>,
}

/// All that the task says about which image it showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StimulusId {
    pub sha1: Option<String>,
    pub file: Option<String>,
    /// A name or number, as in the `stimulus` column of the stimulus table.
    pub name: Option<String>,
}

/// Where an eye points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Eye {
    Untracked,
    Lost,
    /// Degrees, x rightward and y up, or the tracker's units until a calibration is applied.
    At([f32; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GazeSample {
    pub time_s: f64,
    /// Left, then right. A source that does not say which eye it tracks uses the first.
    pub eyes: [Eye; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    Task(TaskEvent),
    Gaze(GazeSample),
    /// A task message as it arrived, for the record. Gaze and repeated frames are left out.
    Raw(Vec<u8>),
    /// A message that could not be read has been skipped, for this reason.
    Malformed(String),
    Notice(Notice),
}

/// A live source of task events, gaze or both.
pub trait EventSource: Send {
    /// Waits up to `timeout` for news and hands over what has come, returning as soon as it has.
    /// Trouble that may pass is a [`Notice`]; an error means that the source cannot go on.
    fn poll(&mut self, timeout: Duration, sink: &mut dyn FnMut(Incoming)) -> anyhow::Result<()>;
}

/// A way to tell the task that a trial is to be aborted.
pub trait AbortOutput: Send {
    /// Never blocks. A failure is reported by the next [`tend`](Self::tend).
    fn abort(&mut self, trial: i64, now_s: f64);

    /// Called every few milliseconds, to end pulses, check acknowledgements and reconnect.
    fn tend(&mut self, now_s: f64, sink: &mut dyn FnMut(Notice));
}

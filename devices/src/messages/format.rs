//! What the messages say.

use crate::events::{Announcement, BASELINE, Eye, GazeSample, StimulusId, TaskEvent, TaskEventKind};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 1024;
/// Far beyond seconds since 1970, but short of the same in milliseconds.
const MAX_TIME_S: f64 = 1e11;

/// A name, which a task may send as text or as a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Name(pub String);

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl TryFrom<Value> for Name {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        let name = match value {
            Value::String(text) => text,
            // Image 7.0 is image 7.
            Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) => float.to_string(),
                None => number.to_string(),
            },
            _ => bail!("a name must be text or a number"),
        };
        ensure!((1..=MAX_NAME_BYTES).contains(&name.len()), "a name must have 1 to {MAX_NAME_BYTES} bytes");
        Ok(Self(name))
    }
}

/// A task message, without its `time_s`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TaskMessage {
    Presentation {
        stimulus: Option<Name>,
        condition: Option<Name>,
        block: Option<Name>,
        valid: Option<bool>,
        file: Option<Name>,
        sha1: Option<Name>,
    },
    /// Arms the fixation guard on the point `x_deg`, `y_deg`, by default the screen's centre.
    TrialStart {
        trial: i64,
        x_deg: Option<f64>,
        y_deg: Option<f64>,
        acquired: Option<bool>,
    },
    TrialEnd {
        trial: i64,
    },
    Adapter {
        condition: Name,
    },
    Verdict {
        presentation_s: f64,
        fixated: bool,
    },
    /// A calibration target has appeared or, without coordinates, has gone.
    Target {
        x_deg: Option<f64>,
        y_deg: Option<f64>,
    },
    Pause,
    Resume,
    ClockRestart,
}

impl TaskMessage {
    pub fn presentation(stimulus: &str, condition: &str) -> Self {
        let (stimulus, condition) = (Some(stimulus.into()), Some(condition.into()));
        Self::Presentation { stimulus, condition, block: None, valid: None, file: None, sha1: None }
    }

    pub fn trial_start(trial: i64) -> Self {
        Self::TrialStart { trial, x_deg: None, y_deg: None, acquired: None }
    }

    fn meaning(self) -> Result<Vec<TaskEventKind>> {
        use TaskEventKind as Kind;
        let text = |name: Option<Name>| name.map(|name| name.0);
        Ok(match self {
            Self::Presentation { stimulus, condition, block, valid, file, sha1 } => {
                let stimulus = StimulusId { sha1: text(sha1), file: text(file), name: text(stimulus) };
                ensure!(
                    stimulus != StimulusId::default(),
                    "a presentation needs `stimulus`, `file` or `sha1`"
                );
                vec![Kind::Presentation(Announcement {
                    stimulus,
                    condition: text(condition).unwrap_or_else(|| BASELINE.to_owned()),
                    block: text(block),
                    rejected: (valid == Some(false)).then(|| "the task marked it invalid".to_owned()),
                })]
            }
            Self::TrialStart { trial, x_deg, y_deg, acquired } => {
                let centre_deg = point(x_deg, y_deg)?.unwrap_or_default();
                let acquired = acquired.unwrap_or(true);
                vec![Kind::TrialStart { trial }, Kind::Arm { trial, centre_deg, acquired }]
            }
            Self::TrialEnd { trial } => vec![Kind::Disarm, Kind::TrialEnd { trial }],
            Self::Adapter { condition } => vec![Kind::Adapter { condition: condition.0 }],
            Self::Verdict { presentation_s, fixated } => {
                vec![Kind::Verdict { presentation_s: checked_time(presentation_s)?, fixated }]
            }
            Self::Target { x_deg, y_deg } => vec![Kind::Target { position_deg: point(x_deg, y_deg)? }],
            Self::Pause => vec![Kind::Disarm, Kind::Paused],
            Self::Resume => vec![Kind::Resumed],
            Self::ClockRestart => vec![Kind::Disarm, Kind::ClockRestart],
        })
    }
}

fn point(x_deg: Option<f64>, y_deg: Option<f64>) -> Result<Option<[f64; 2]>> {
    match (x_deg, y_deg) {
        (None, None) => Ok(None),
        (Some(x), Some(y)) if x.abs() <= 180.0 && y.abs() <= 180.0 => Ok(Some([x, y])),
        _ => bail!("give both `x_deg` and `y_deg`, within ±180, or neither"),
    }
}

fn checked_time(time_s: f64) -> Result<f64> {
    ensure!(time_s.abs() <= MAX_TIME_S, "the time {time_s:e} cannot be in seconds");
    Ok(time_s)
}

fn check_outline(bytes: &[u8]) -> Result<()> {
    ensure!(bytes.len() <= MAX_MESSAGE_BYTES, "it is over the limit of {MAX_MESSAGE_BYTES} bytes");
    ensure!(bytes.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Timed {
    pub time_s: f64,
    #[serde(flatten)]
    pub message: TaskMessage,
}

/// The events that a task message stands for, and any keys in it that mean nothing here.
pub fn read_task(bytes: &[u8]) -> Result<(Vec<TaskEvent>, Vec<String>)> {
    check_outline(bytes)?;
    let sent: Map<String, Value> = serde_json::from_slice(bytes)?;
    let timed = Timed::deserialize(&sent)?;
    let understood = serde_json::to_value(&timed)?;
    let unknown = sent.into_iter().map(|(key, _)| key).filter(|key| understood.get(key).is_none()).collect();
    let time_s = checked_time(timed.time_s)?;
    Ok((timed.message.meaning()?.into_iter().map(|kind| TaskEvent { time_s, kind }).collect(), unknown))
}

/// The coordinates may be null but not absent, so that a misspelt key is not taken for a blink.
#[derive(Serialize, Deserialize)]
pub(super) struct GazeMessage {
    pub time_s: f64,
    #[serde(deserialize_with = "Option::deserialize")]
    pub x_deg: Option<f32>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub y_deg: Option<f32>,
}

pub fn read_gaze(bytes: &[u8]) -> Result<GazeSample> {
    check_outline(bytes)?;
    let GazeMessage { time_s, x_deg, y_deg } = serde_json::from_slice(bytes)?;
    let eye = match (x_deg, y_deg) {
        (Some(x), Some(y)) if x.is_finite() && y.is_finite() => Eye::At([x, y]),
        _ => Eye::Lost,
    };
    Ok(GazeSample { time_s: checked_time(time_s)?, eyes: [eye, Eye::Untracked] })
}

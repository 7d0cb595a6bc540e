//! Which variable each code stands for, and what each variable means to us.

use super::settings::{MworksSettings, StimulusFrom, Wanted};
use super::wire::{builtin, code};
use crate::notice::Notice;
use anyhow::{Context, Result};
use rmpv::Value;
use std::collections::BTreeMap;

pub const NOTICE_KEY: &str = "mworks.codec";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Announced only when every variable is, and before the experiment's own.
    RepeatMarker,
    LoadProgress,
    Task(TaskRole),
    Gaze(GazeRole),
    TrackerTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TaskRole {
    Display,
    Mode,
    Stimulus,
    Verdict,
    TrialNumber,
    TrialStart,
    Block,
    Adapter,
    InWindow,
    Saccade,
    Calibrating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GazeRole {
    Horizontal,
    Vertical,
    Raw,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Codec {
    pub names: BTreeMap<u16, String>,
}

impl Codec {
    pub fn read(data: &Value) -> Result<Self> {
        let entries = data.as_map().context("the codec is not a dictionary")?;
        let name = |(code, properties): &(Value, Value)| {
            let code = u16::try_from(code.as_u64()?).ok().filter(|&code| code >= code::FIRST_VARIABLE)?;
            Some((code, properties["tagname"].as_str()?.to_owned()))
        };
        Ok(Self { names: entries.iter().filter_map(name).collect() })
    }

    pub fn code_of(&self, name: &str) -> Option<u16> {
        self.names.iter().find(|(_, other)| !name.is_empty() && *other == name).map(|(&code, _)| code)
    }

    /// One variable may have several roles.
    pub fn roles(&self, settings: &MworksSettings, wanted: Wanted) -> Vec<(u16, Role)> {
        let watched = watched(settings).into_iter().filter(|(_, role)| match role {
            Role::RepeatMarker | Role::LoadProgress => true,
            Role::Task(_) | Role::TrackerTime => wanted.task,
            Role::Gaze(_) => wanted.gaze,
        });
        watched.filter_map(|(name, role)| Some((self.code_of(name)?, role))).collect()
    }

    /// Says which of the variables that the settings name are not in this experiment.
    pub fn notice(&self, settings: &MworksSettings, wanted: Wanted) -> Notice {
        if self.names.values().all(|name| name.starts_with('#')) {
            return Notice::info(NOTICE_KEY, "MWorks has no experiment with variables loaded");
        }
        let is_needed = |role| match role {
            Role::Task(TaskRole::Stimulus) => wanted.task && settings.stimulus_from == StimulusFrom::Variable,
            Role::Task(TaskRole::Adapter | TaskRole::Block | TaskRole::Calibrating) => wanted.task,
            Role::Gaze(GazeRole::Horizontal | GazeRole::Vertical) => wanted.gaze,
            _ => false,
        };
        let missing = |matters: &dyn Fn(Role) -> bool| {
            let is_missing = |name: &str| !name.is_empty() && self.code_of(name).is_none();
            let names =
                watched(settings).into_iter().filter(|&(name, role)| matters(role) && is_missing(name));
            names.map(|(name, _)| name).collect::<Vec<_>>().join(", ")
        };
        let optional = missing(&|role| wanted.task && matches!(role, Role::Task(_)));
        match missing(&is_needed) {
            needed if !needed.is_empty() => Notice::alarm(
                NOTICE_KEY,
                format!("the MWorks experiment has no variable {needed}: correct the name in [task.mworks]"),
            ),
            _ if optional.is_empty() => Notice::info(NOTICE_KEY, "MWorks' variables are known"),
            _ => Notice::info(NOTICE_KEY, format!("MWorks' variables are known; doing without {optional}")),
        }
    }
}

pub(super) fn watched(settings: &MworksSettings) -> [(&str, Role); 17] {
    use {GazeRole::*, Role::Gaze, Role::Task, TaskRole::*};
    [
        (builtin::SERVER_NAME, Role::RepeatMarker),
        (builtin::LOAD_PROGRESS, Role::LoadProgress),
        (builtin::DISPLAY, Task(Display)),
        (builtin::MODE, Task(Mode)),
        (&settings.stimulus_variable, Task(Stimulus)),
        (&settings.verdict_variable, Task(Verdict)),
        (&settings.trial_number_variable, Task(TrialNumber)),
        (&settings.trial_start_variable, Task(TrialStart)),
        (&settings.block_variable, Task(Block)),
        (&settings.adapter_variable, Task(Adapter)),
        (&settings.in_window_variable, Task(InWindow)),
        (&settings.saccade_variable, Task(Saccade)),
        (&settings.calibration_variable, Task(Calibrating)),
        (&settings.eye_h_variable, Gaze(Horizontal)),
        (&settings.eye_v_variable, Gaze(Vertical)),
        (&settings.eye_raw_variable, Gaze(Raw)),
        (&settings.eye_time_variable, Role::TrackerTime),
    ]
}

//! Follows an experiment through its screens and variables.

mod condition;
mod fixation;
mod presentations;

use super::codec::{Role, TaskRole};
use super::screen::{Screen, name_of};
use super::settings::{MworksSettings, StimulusFrom};
use super::wire::{Event, number, system};
use crate::events::{Announcement, StimulusId, TaskEventKind};
use anyhow::Result;
use condition::Conditions;
use fixation::{Fixation, Purpose};
use presentations::Presentations;
use std::sync::Arc;

/// Statements next to an `update_display` run within three refreshes of the frame's time.
const TOGETHER_S: f64 = 0.05;

/// Takes an event's time and meaning.
pub(super) type Out<'a> = dyn FnMut(f64, TaskEventKind) + 'a;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Idle,
    Running,
    Paused,
}

#[derive(Clone, Copy)]
struct Trial {
    /// `None` while the experiment has yet to step its trial number.
    number: Option<i64>,
    start_s: f64,
    has_adapter: bool,
    has_image: bool,
    may_arm: bool,
}

pub(super) struct Task {
    settings: Arc<MworksSettings>,
    /// Empty without a codec.
    roles: Vec<TaskRole>,
    screen: Option<Screen>,
    conditions: Conditions,
    presentations: Presentations,
    fixation: Fixation,
    mode: Option<Mode>,
    is_reported_paused: bool,
    /// `None` until the protocol is known, or a stimulus shows that it is no calibration.
    is_calibration_protocol: Option<bool>,
    is_calibration_flagged: bool,
    trial: Option<Trial>,
    last_trial: Option<i64>,
    trial_number: Option<i64>,
    start_line: Option<f64>,
    block: Option<String>,
}

impl Task {
    pub fn new(settings: Arc<MworksSettings>, roles: &[(u16, Role)]) -> Self {
        let roles =
            roles.iter().filter_map(|(_, role)| if let Role::Task(role) = role { Some(*role) } else { None });
        Self {
            settings,
            roles: roles.collect(),
            screen: None,
            conditions: Conditions::default(),
            presentations: Presentations::default(),
            fixation: Fixation::default(),
            mode: None,
            is_reported_paused: false,
            is_calibration_protocol: None,
            is_calibration_flagged: false,
            trial: None,
            last_trial: None,
            trial_number: None,
            start_line: None,
            block: None,
        }
    }

    /// A task that knows nothing but what its listener has been told so far.
    pub fn successor(&self, roles: &[(u16, Role)]) -> Self {
        let fresh = Self::new(self.settings.clone(), roles);
        Self { is_reported_paused: self.is_reported_paused, last_trial: self.last_trial, ..fresh }
    }

    /// Goes on from `blind`, which had no codec, having caught up in private with the same events.
    pub fn take_over(&mut self, blind: &Self, time_s: f64, out: &mut Out) {
        if self.settings.display_is_enough() {
            self.trial = blind.trial.map(|trial| Trial { may_arm: false, ..trial });
            self.last_trial = blind.last_trial;
        }
        self.is_reported_paused = blind.is_reported_paused;
        self.fixation.update(time_s, Purpose::None, &mut |_, _| ());
        self.settle(time_s, out);
    }

    pub fn advance(&mut self, time_s: f64, out: &mut Out) {
        self.presentations.advance(time_s, out);
    }

    pub fn release(&mut self, out: &mut Out) {
        self.presentations.release(out);
    }

    /// Nothing more will be heard of this experiment.
    pub fn finish(&mut self, time_s: f64, out: &mut Out) {
        self.end_trial(time_s, out);
    }

    /// Whether it is still paused can no longer be told, so silence must count as trouble again.
    pub fn forget_pause(&mut self, time_s: f64, out: &mut Out) {
        if std::mem::take(&mut self.is_reported_paused) {
            out(time_s, TaskEventKind::Resumed);
        }
    }

    /// An event that may have been a display update could not be read.
    pub fn lose_sight(&mut self) {
        self.conditions.lose_sight();
    }

    pub fn system(&mut self, event: &Event, out: &mut Out) {
        if let Some(protocol) =
            event.payload(system::PROTOCOLS).and_then(|all| all["current protocol"].as_str())
        {
            let mark = self.settings.calibration_protocol.to_lowercase();
            self.is_calibration_protocol = Some(!mark.is_empty() && protocol.to_lowercase().contains(&mark));
        } else if let Some(state) = event.payload(system::STATE).filter(|_| !self.has(TaskRole::Mode)) {
            let mode =
                match ["running", "paused"].map(|key| number(&state[key]).is_some_and(|flag| flag != 0.0)) {
                    [_, true] => Mode::Paused,
                    [true, _] => Mode::Running,
                    _ => Mode::Idle,
                };
            self.set_mode(event.time_s(), mode, out);
        }
        self.settle(event.time_s(), out);
    }

    /// Returns whether the screen has changed in a way that matters.
    pub fn display(&mut self, event: &Event, out: &mut Out) -> Result<bool> {
        let time_s = event.time_s();
        let read = Screen::read(&event.data, self.screen.as_ref(), &self.settings);
        let Some(screen) = read.inspect_err(|_| self.lose_sight())? else { return Ok(false) };
        if self.screen.as_ref() == Some(&screen) {
            return Ok(false);
        }
        // What is on the first screen that we see may have been there for any time.
        let is_fresh = self.screen.is_some() || self.conditions.is_wholly_seen();
        let before = self.screen.take().unwrap_or_default();
        let marks_trials = !self.has(TaskRole::TrialStart) && !self.has(TaskRole::TrialNumber);
        if is_fresh && marks_trials && before.fixation_deg.is_none() && screen.fixation_deg.is_some() {
            self.begin_trial(time_s, out);
        }
        self.fixation.show(time_s, screen.fixation_deg);
        if self.conditions.show(time_s, screen.motion.as_ref()) && is_fresh {
            self.number_trial(out);
            self.trial.iter_mut().for_each(|trial| trial.has_adapter = true);
            self.is_calibration_protocol.get_or_insert(false);
            out(time_s, TaskEventKind::Adapter { condition: self.conditions.adapter_name(&self.settings) });
        }
        if before.images.iter().any(|image| !screen.images.contains(image)) {
            self.conditions.note_image(time_s);
        }
        let mut new = screen.images.iter().filter(|image| !before.images.contains(image));
        if is_fresh
            && self.settings.stimulus_from == StimulusFrom::Display
            && let Some(image) = new.next_back()
        {
            self.present(time_s, image.clone(), new.count(), out);
        }
        let is_over =
            before.fixation_deg.is_some() && screen.fixation_deg.is_none() && screen.images.is_empty();
        if is_over && self.trial.is_some_and(|trial| trial.has_image) {
            self.end_trial(time_s, out);
        }
        self.screen = Some(screen);
        self.settle(time_s, out);
        Ok(true)
    }

    /// A repeat may tell us a variable's value, but never that something has happened.
    pub fn variable(&mut self, role: TaskRole, event: &Event, is_repeat: bool, out: &mut Out) {
        let (time_s, value) = (event.time_s(), number(&event.data));
        let is_set = value.is_some_and(|value| value != 0.0);
        match role {
            TaskRole::Mode => match value {
                Some(2.0) => self.set_mode(time_s, Mode::Running, out),
                Some(3.0) => self.set_mode(time_s, Mode::Paused, out),
                _ => self.set_mode(time_s, Mode::Idle, out),
            },
            TaskRole::Stimulus if !is_repeat && value.is_none_or(|value| value >= 0.0) => {
                match (name_of(&event.data).filter(|name| !name.is_empty()), self.settings.stimulus_from) {
                    (Some(name), StimulusFrom::Display) => self.presentations.number(time_s, name, out),
                    (name @ Some(_), _) => {
                        self.present(time_s, StimulusId { name, ..Default::default() }, 0, out)
                    }
                    (None, _) => {}
                }
            }
            TaskRole::Verdict if !is_repeat && matches!(value, Some(0.0 | 1.0)) => {
                self.presentations.judge(time_s, is_set, out);
            }
            TaskRole::TrialStart => {
                let before = std::mem::replace(&mut self.start_line, value).unwrap_or(0.0);
                if !is_repeat && value.is_some_and(|value| value > before) {
                    self.begin_trial(time_s, out);
                }
            }
            TaskRole::TrialNumber => {
                let trial_number = value.filter(|value| value.fract() == 0.0).map(|value| value as i64);
                if std::mem::replace(&mut self.trial_number, trial_number) != trial_number && !is_repeat {
                    self.follow_trial_number(time_s, out);
                }
            }
            TaskRole::Block => self.block = name_of(&event.data),
            TaskRole::Adapter => self.conditions.declared = name_of(&event.data),
            TaskRole::InWindow => self.fixation.is_in_window = is_set,
            TaskRole::Saccade => self.fixation.is_in_saccade = is_set,
            TaskRole::Calibrating => self.is_calibration_flagged = is_set,
            TaskRole::Stimulus | TaskRole::Verdict | TaskRole::Display => {}
        }
        self.settle(time_s, out);
    }

    fn has(&self, role: TaskRole) -> bool {
        self.roles.contains(&role)
    }

    fn is_calibrating(&self) -> bool {
        self.is_calibration_flagged || self.is_calibration_protocol == Some(true)
    }

    fn present(&mut self, time_s: f64, stimulus: StimulusId, other_images: usize, out: &mut Out) {
        self.number_trial(out);
        self.trial.iter_mut().for_each(|trial| trial.has_image = true);
        self.is_calibration_protocol.get_or_insert(false);
        let (condition, mut rejected) = self.conditions.label(time_s, &self.settings);
        if other_images > 0 {
            rejected =
                Some("several images appeared at once: list the others in task.mworks.ignore".to_owned());
        }
        let expects_number = stimulus.name.is_none() && self.has(TaskRole::Stimulus);
        let announcement = Announcement { stimulus, condition, block: self.block.clone(), rejected };
        self.presentations.appear(time_s, announcement, expects_number, out);
    }

    fn set_mode(&mut self, time_s: f64, mode: Mode, out: &mut Out) {
        match (self.mode.replace(mode), mode) {
            (_, Mode::Idle) => self.end_trial(time_s, out),
            (_, Mode::Paused) => self.conditions.pause(),
            // Whatever this run shows, we will have seen.
            (Some(Mode::Idle), Mode::Running) => self.conditions.begin_trial(time_s),
            _ => {}
        }
    }

    fn begin_trial(&mut self, time_s: f64, out: &mut Out) {
        self.presentations.release(out);
        self.presentations.begin_trial(time_s);
        self.conditions.begin_trial(time_s);
        let is_already_open =
            self.is_trial_empty() && self.trial.is_some_and(|trial| trial.number == self.trial_number);
        if !is_already_open {
            self.open_trial(time_s, out);
        }
    }

    /// Experiments step the number just before the start line, just after it, or as a trial ends.
    fn follow_trial_number(&mut self, time_s: f64, out: &mut Out) {
        if !self.has(TaskRole::TrialStart) {
            self.begin_trial(time_s, out);
        } else if self.trial.is_some_and(|trial| trial.number.is_none()) {
            self.number_trial(out);
        } else if self.is_trial_empty() {
            self.open_trial(time_s, out);
        } else {
            self.end_trial(time_s, out);
        }
    }

    fn is_trial_empty(&self) -> bool {
        self.trial.is_some_and(|trial| !trial.has_adapter && !trial.has_image)
    }

    fn open_trial(&mut self, start_s: f64, out: &mut Out) {
        self.end_trial(start_s, out);
        if self.is_calibrating() {
            return;
        }
        self.trial =
            Some(Trial { number: None, start_s, has_adapter: false, has_image: false, may_arm: true });
        if !self.has(TaskRole::TrialNumber)
            || self.trial_number.is_some_and(|now| Some(now) != self.last_trial)
        {
            self.number_trial(out);
        }
    }

    fn number_trial(&mut self, out: &mut Out) {
        let has_own_numbers = self.has(TaskRole::TrialNumber);
        let Some(trial) = self.trial.as_mut().filter(|trial| trial.number.is_none()) else { return };
        // The number goes back as the abort, so one of our own could hit some other trial.
        trial.may_arm &= self.trial_number.is_some() || !has_own_numbers;
        let number = self.trial_number.unwrap_or(self.last_trial.unwrap_or(0).saturating_add(1));
        (trial.number, self.last_trial) = (Some(number), Some(number));
        out(trial.start_s, TaskEventKind::TrialStart { trial: number });
    }

    fn end_trial(&mut self, time_s: f64, out: &mut Out) {
        self.presentations.release(out);
        if let Some(trial) = self.trial.take().and_then(|trial| trial.number) {
            self.fixation.update(time_s, Purpose::None, out);
            out(time_s, TaskEventKind::TrialEnd { trial });
        }
    }

    fn settle(&mut self, time_s: f64, out: &mut Out) {
        let is_paused = self.mode.map_or(self.is_reported_paused, |mode| mode != Mode::Running);
        if !is_paused && std::mem::take(&mut self.is_reported_paused) {
            out(time_s, TaskEventKind::Resumed);
        }
        // A fixation point alone could be a calibration target, and without a codec a pause is unseen.
        let is_task = self.is_calibration_protocol.is_some();
        let purpose = match self.trial {
            _ if is_paused => Purpose::None,
            _ if self.is_calibrating() => Purpose::Calibration,
            Some(Trial { number: Some(number), may_arm: true, .. }) if is_task && !self.roles.is_empty() => {
                Purpose::Trial { number, has_flag: self.has(TaskRole::InWindow) }
            }
            _ => Purpose::None,
        };
        self.fixation.update(time_s, purpose, out);
        if is_paused && !std::mem::replace(&mut self.is_reported_paused, true) {
            out(time_s, TaskEventKind::Paused);
        }
    }
}

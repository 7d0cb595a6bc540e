//! The announcements, and all that the task and the guard have said about them.

use super::{Blocks, Era, Fixation, Outcomes, Rules, Showing, Standing, is_usable};
use crate::stimuli::{Stimuli, called};
use crate::trials::evidence::{Heard, Input};
use crate::trials::settings::{Context, TrialSettings};
use crate::trials::sync::{Mark, Placement};
use spikeloop_devices::events::{Announcement, BASELINE, TaskEvent, TaskEventKind, UNKNOWN, condition_key};
use std::collections::VecDeque;
use std::sync::Arc;

/// What is kept from before the oldest announcement, for the sake of its trial.
const LEAD_IN_S: f64 = 120.0;

#[derive(Debug)]
pub(in crate::trials) struct Announced {
    pub era: usize,
    pub time_s: f64,
    pub stimulus: Arc<str>,
    /// Why the stimulus table does not know it.
    pub unknown: Option<String>,
    pub condition: Arc<str>,
    pub block: u32,
    pub block_name: Option<String>,
    pub rejected: Option<String>,
}

/// The announcements still held, and their eras.
#[derive(Debug)]
pub(in crate::trials) struct Announcements {
    rules: Rules,
    first_id: u32,
    list: VecDeque<Announced>,
    eras: Vec<Era>,
    was_armed: bool,
    /// There is a source of gaze, or has been a break or a verdict.
    was_judged: bool,
}

impl Announcements {
    pub fn ids(&self) -> std::ops::Range<u32> {
        self.first_id..self.first_id + self.list.len() as u32
    }

    pub fn get(&self, id: u32) -> Option<&Announced> {
        self.list.get(id.checked_sub(self.first_id)? as usize)
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut Announced> {
        self.list.get_mut(id.checked_sub(self.first_id)? as usize)
    }

    pub fn standing(&self, id: u32) -> Option<&Standing> {
        let announced = self.get(id)?;
        self.eras[announced.era].standing(announced.time_s, id)
    }

    pub fn fixation(&self, id: u32, lag_s: f64) -> Fixation {
        let mut fixation =
            self.get(id).map(|it| self.eras[it.era].fixation(it.time_s, id, lag_s)).unwrap_or_default();
        // A session that never checks fixation misses nothing.
        fixation.is_unwatched &= self.was_armed && self.was_judged;
        fixation
    }

    /// Returns the era and time before which nothing matters any more.
    pub fn forget_before(&mut self, id: u32) -> (usize, f64) {
        self.list.drain(..(id - self.first_id) as usize);
        self.first_id = id;
        let era = self.list.front().map_or(0, |oldest| oldest.era);
        let times = self.list.iter().filter(|it| it.era == era).map(|it| it.time_s);
        let time_s = times.fold(f64::INFINITY, f64::min) - LEAD_IN_S;
        self.eras.iter_mut().take(era).for_each(|era| era.forget_before(f64::INFINITY));
        self.eras[era].forget_before(time_s);
        (era, time_s)
    }
}

impl Outcomes for Announcements {
    fn failed(&self, id: u32) -> bool {
        self.get(id).is_some_and(|it| it.rejected.is_some())
            || self.fixation(id, 0.0).fault(self.rules).is_some()
    }

    fn trial_failed(&self, id: u32) -> bool {
        self.fixation(id, 0.0).trial_broke
    }
}

#[derive(Debug)]
pub(in crate::trials) struct Script {
    pub announcements: Announcements,
    pub blocks: Blocks,
    /// The guard has reported a break, so its silence means something.
    pub is_guarded: bool,
    block_pause_s: f64,
    latest_s: f64,
}

impl Script {
    pub fn new(settings: &TrialSettings, context: Context, stimuli: &Stimuli) -> Self {
        let rules = Rules::new(settings, context);
        let table = stimuli.rows().iter().filter(|row| !row.normalizer).map(|row| row.name.as_str().into());
        Self {
            announcements: Announcements {
                rules,
                first_id: 0,
                list: VecDeque::new(),
                eras: Vec::new(),
                was_armed: false,
                was_judged: context.gaze,
            },
            blocks: Blocks::new(table.collect()),
            is_guarded: false,
            block_pause_s: settings.block_pause_s,
            latest_s: f64::INFINITY,
        }
    }

    /// Nothing at all has been heard.
    pub fn is_empty(&self) -> bool {
        self.announcements.eras.is_empty()
    }

    pub fn rules(&self) -> Rules {
        self.announcements.rules
    }

    /// Returns the event's mark if it may have pulsed. `touched` gains the presentations that it may have changed.
    pub fn hear(
        &mut self,
        era: usize,
        heard: Heard,
        stimuli: &Stimuli,
        touched: Option<&mut Vec<u32>>,
    ) -> Option<Mark> {
        while self.announcements.eras.len() <= era {
            let next = Era::new(self.announcements.rules, self.announcements.eras.last());
            self.announcements.eras.push(next);
            self.blocks.close_all();
            self.latest_s = f64::INFINITY;
        }
        let mark = |time_s, image| Mark { time_s, image, heard_at: heard.at, placement: Placement::Open };
        let timeline = &mut self.announcements.eras[era];
        let (mut adapter, mut is_outcome) = (None, false);
        match heard.input {
            Input::CloseBlock => self.blocks.close_all(),
            Input::Break(broken) if is_usable(broken.time_s) => {
                (self.is_guarded, self.announcements.was_judged) = (true, true);
                timeline.add_break(broken);
            }
            Input::Task(TaskEvent { time_s, kind: TaskEventKind::Presentation(announcement) }) => {
                let id = self.announce(era, time_s, announcement, stimuli, touched);
                return is_usable(time_s).then(|| mark(time_s, Some(id)));
            }
            Input::Task(TaskEvent { time_s, kind }) if is_usable(time_s) => match kind {
                TaskEventKind::Adapter { condition } => {
                    timeline.add_adapter(time_s, &condition_of(&condition));
                    adapter = Some(mark(time_s, None));
                }
                TaskEventKind::TrialStart { trial } => timeline.add_start(time_s, trial, false),
                TaskEventKind::Arm { trial, .. } => {
                    timeline.add_start(time_s, trial, true);
                    timeline.add_arming(time_s, true);
                    self.announcements.was_armed = true;
                }
                TaskEventKind::Disarm => timeline.add_arming(time_s, false),
                TaskEventKind::TrialEnd { trial } => {
                    timeline.add_end(time_s, trial);
                    is_outcome = true;
                }
                TaskEventKind::Verdict { presentation_s, fixated } if is_usable(presentation_s) => {
                    timeline.add_verdict(presentation_s, fixated);
                    self.announcements.was_judged = true;
                    is_outcome = presentation_s + 1e-3 >= self.latest_s;
                }
                _ => {}
            },
            _ => {}
        }
        self.announcements.eras[era].digest(touched);
        if is_outcome {
            self.blocks.close_complete(&self.announcements);
        }
        adapter
    }

    fn announce(
        &mut self,
        era: usize,
        time_s: f64,
        announcement: Announcement,
        stimuli: &Stimuli,
        touched: Option<&mut Vec<u32>>,
    ) -> u32 {
        let Announcement { stimulus: said, condition, block: block_name, mut rejected } = announcement;
        let id = self.announcements.ids().end;
        let row = stimuli.identify(&said).map(|index| &stimuli.rows()[index]);
        let called = called(&said);
        let known = row.is_some() || (stimuli.rows().is_empty() && called.is_some());
        let stimulus: Arc<str> = row.map(|row| row.name.as_str()).or(called).unwrap_or_default().into();
        let condition = condition_of(&condition);
        if is_usable(time_s) {
            if time_s - self.latest_s > self.block_pause_s {
                self.blocks.close_all();
            }
            self.latest_s = if self.latest_s.is_finite() { self.latest_s.max(time_s) } else { time_s };
            self.announcements.eras[era].add_image(time_s, id, condition.clone());
            self.announcements.eras[era].digest(touched);
        } else {
            rejected = Some(format!("its time, {time_s}, is not usable"));
        }
        let standing = self.announcements.eras[era].standing(time_s, id);
        let showing = Showing {
            id,
            time_s,
            condition: &condition,
            stimulus: (known && row.is_none_or(|row| !row.normalizer)).then_some(&stimulus),
            name: block_name.as_deref(),
            begins_trial: standing.is_some_and(|standing| standing.position == 1),
        };
        let block = if rejected.is_some() && &*condition == UNKNOWN {
            self.blocks.ride_along(id)
        } else {
            self.blocks.add(&showing, &self.announcements)
        };
        let time_s = if is_usable(time_s) { time_s } else { 0.0 };
        let unknown = (!known).then(|| stimuli.why_unknown(&said));
        let announced = Announced { era, time_s, stimulus, unknown, condition, block, block_name, rejected };
        self.announcements.list.push_back(announced);
        // A task that reports outcomes may yet have to show this image again.
        if !self.announcements.eras[era].reports_outcomes() {
            self.blocks.close_complete(&self.announcements);
        }
        id
    }
}

fn condition_of(name: &str) -> Arc<str> {
    if name.trim().is_empty() { BASELINE.into() } else { condition_key(name).into() }
}

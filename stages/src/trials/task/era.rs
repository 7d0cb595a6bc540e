//! Trials, adapters and fixation within one run of the task's clock.

use crate::fixation::Break;
use crate::trials::settings::{Context, TrialSettings};
use std::ops::Range;
use std::sync::Arc;

/// A verdict names its presentation's time to within this.
const SAME_TIME_S: f64 = 1e-3;
/// A break may be dated this long before its trial, as when the tracker was already silent.
const EARLY_BREAK_S: f64 = 5.0;
/// An announced onset is a prediction, and may fall this long after the end of its trial.
const OVERHANG_S: f64 = 0.05;
/// The longest time from an adapter's onset to an image that must name it.
const ADAPTER_REACH_S: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(in crate::trials) struct Rules {
    /// How long after onset the eye must hold: through the image and the window.
    pub reach_s: f64,
    trial_pause_s: f64,
    whole_trial: bool,
    verdict_decides: bool,
}

impl Rules {
    pub fn new(settings: &TrialSettings, context: Context) -> Self {
        Self {
            reach_s: settings.image_ms.max(settings.window_ms[1]) / 1e3,
            trial_pause_s: settings.trial_pause_ms / 1e3,
            whole_trial: settings.discard_broken_trials,
            verdict_decides: context.task_verdict_decides,
        }
    }

    /// Where the task announces no trials: whether two images in a row, each a time and a condition,
    /// belong to one.
    pub fn are_one_trial(&self, first: (f64, &str), second: (f64, &str)) -> bool {
        second.0 - first.0 <= self.trial_pause_s && first.1 == second.1
    }
}

/// A presentation's place in its trial.
#[derive(Clone, Debug, Default)]
pub(in crate::trials) struct Standing {
    pub trial: Option<i64>,
    pub position: u32,
    pub adapter_s: Option<f64>,
    /// The adapter just before it in its trial, if that is not the one that it names.
    pub other_adapter: Option<Arc<str>>,
    trial_start_s: f64,
    announced: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::trials) struct Fixation {
    /// The guard's break that overlaps it or precedes it in its trial.
    pub guard: Option<Break>,
    pub verdict: Option<bool>,
    /// Fixation broke at some time in its trial.
    pub trial_broke: bool,
    /// Its trial was not armed, and it has no verdict.
    pub is_unwatched: bool,
}

impl Fixation {
    /// Why it does not count.
    pub fn fault(&self, rules: Rules) -> Option<String> {
        let overruled = rules.verdict_decides && self.verdict.is_some();
        if self.verdict == Some(false) {
            Some("the task judged that fixation broke".to_owned())
        } else if let Some(broken) = self.guard.filter(|_| !overruled) {
            use crate::fixation::BreakReason::*;
            let what = match broken.reason {
                LeftWindow => "the eye left the window",
                EyeLost => "the eye was lost",
                AbsurdGaze => "the tracker gave an absurd position",
                TrackerSilent => "the tracker fell silent",
            };
            Some(format!("{what} at {:.3} s", broken.time_s))
        } else {
            (rules.whole_trial && self.trial_broke)
                .then(|| "fixation broke elsewhere in its trial".to_owned())
        }
    }
}

#[derive(Debug)]
struct Image {
    id: u32,
    condition: Arc<str>,
    standing: Standing,
}

/// Things in time order.
#[derive(Debug)]
struct Timeline<T>(Vec<(f64, T)>);

impl<T> Timeline<T> {
    /// The index of the first that is later than this.
    fn after(&self, time_s: f64) -> usize {
        self.0.partition_point(|item| item.0 <= time_s)
    }

    fn insert(&mut self, time_s: f64, item: T) {
        self.0.insert(self.after(time_s), (time_s, item));
    }

    fn latest(&self, time_s: f64) -> Option<&(f64, T)> {
        self.0[..self.after(time_s)].last()
    }

    fn within(&self, span_s: Range<f64>) -> &[(f64, T)] {
        let start = self.after(span_s.start.next_down());
        &self.0[start..self.after(span_s.end.next_down()).max(start)]
    }

    /// Keeps the last one before that time, which later ones may depend on.
    fn forget_before(&mut self, time_s: f64) {
        self.0.drain(..self.after(time_s).saturating_sub(1));
    }
}

/// News may come in any order; [`Era::digest`] then works out what it changes.
#[derive(Debug)]
pub(in crate::trials) struct Era {
    rules: Rules,
    images: Timeline<Image>,
    adapters: Timeline<Arc<str>>,
    starts: Timeline<i64>,
    ends: Timeline<i64>,
    /// Whether the guard was armed or disarmed.
    armings: Timeline<bool>,
    verdicts: Timeline<bool>,
    breaks: Timeline<Break>,
    /// Inferred trials are numbered on from this.
    trials_before: i64,
    /// The earliest time whose images have not been given their standing since the last news.
    stale_from_s: f64,
}

impl Era {
    pub fn new(rules: Rules, previous: Option<&Self>) -> Self {
        let last_trial = |era: &Self| era.images.0.last().and_then(|image| image.1.standing.trial);
        Self {
            rules,
            images: Timeline(Vec::new()),
            adapters: Timeline(Vec::new()),
            starts: Timeline(Vec::new()),
            ends: Timeline(Vec::new()),
            armings: Timeline(Vec::new()),
            verdicts: Timeline(Vec::new()),
            breaks: Timeline(Vec::new()),
            trials_before: previous.map_or(0, |era| last_trial(era).unwrap_or(era.trials_before)),
            stale_from_s: f64::INFINITY,
        }
    }

    pub fn add_image(&mut self, time_s: f64, id: u32, condition: Arc<str>) {
        self.images.insert(time_s, Image { id, condition, standing: Standing::default() });
        self.stale_from_s = self.stale_from_s.min(time_s);
    }

    pub fn add_adapter(&mut self, time_s: f64, condition: &str) {
        self.adapters.insert(time_s, condition.into());
        self.stale_from_s = self.stale_from_s.min(time_s);
    }

    /// Arming the guard begins a trial only if that trial has not been announced.
    pub fn add_start(&mut self, time_s: f64, trial: i64, only_if_new: bool) {
        if !only_if_new || self.starts.latest(time_s).is_none_or(|start| start.1 != trial) {
            self.starts.insert(time_s, trial);
            self.stale_from_s = self.stale_from_s.min(time_s);
        }
    }

    pub fn add_end(&mut self, time_s: f64, trial: i64) {
        self.ends.insert(time_s, trial);
        self.reconsider_fixation(time_s);
    }

    pub fn add_arming(&mut self, time_s: f64, armed: bool) {
        self.armings.insert(time_s, armed);
        self.reconsider_fixation(time_s);
    }

    pub fn add_verdict(&mut self, presentation_s: f64, fixated: bool) {
        self.verdicts.insert(presentation_s, fixated);
        self.stale_from_s = self.stale_from_s.min(presentation_s - SAME_TIME_S);
    }

    pub fn add_break(&mut self, broken: Break) {
        self.breaks.insert(broken.time_s, broken);
        self.reconsider_fixation(broken.time_s);
    }

    fn reconsider_fixation(&mut self, time_s: f64) {
        // A second allows for the light's lag.
        self.stale_from_s = self.stale_from_s.min(time_s - self.rules.reach_s - 1.0);
    }

    /// Whether the animal was already free to look away: the guard can fire before it hears of that.
    fn is_void(&self, broken: &Break) -> bool {
        let Some(&(start_s, _)) = self.starts.latest(broken.time_s).filter(|start| start.1 == broken.trial)
        else {
            return false;
        };
        let is_disarmed =
            |time_s| self.armings.latest(time_s).is_some_and(|&(at_s, armed)| !armed && at_s > start_s);
        self.ends.within(start_s..broken.time_s.next_up()).iter().any(|end| end.1 == broken.trial)
            || (is_disarmed(broken.time_s) && is_disarmed(broken.decided_s))
    }

    /// Whether the task says when trials end, or how each presentation went.
    pub fn reports_outcomes(&self) -> bool {
        !self.ends.0.is_empty() || !self.verdicts.0.is_empty()
    }

    /// Brings the images up to date with the news, and names those that it may have changed.
    pub fn digest(&mut self, mut touched: Option<&mut Vec<u32>>) {
        let from_s = std::mem::replace(&mut self.stale_from_s, f64::INFINITY);
        let first = self.images.after(from_s.next_down());
        if let (Some(touched), true, Some(before)) =
            (&mut touched, self.rules.whole_trial, first.checked_sub(1))
        {
            let same_trial = &self.images.0[self.trial_of(before).start..first];
            touched.extend(same_trial.iter().filter(|_| from_s.is_finite()).map(|image| image.1.id));
        }
        for index in first..self.images.0.len() {
            self.images.0[index].1.standing = self.work_out(index);
            if let Some(touched) = &mut touched {
                touched.push(self.images.0[index].1.id);
            }
        }
    }

    pub fn standing(&self, time_s: f64, id: u32) -> Option<&Standing> {
        Some(&self.images.0[self.index_of(time_s, id)?].1.standing)
    }

    /// `lag_s` is how long after its announced time the image appeared.
    pub fn fixation(&self, time_s: f64, id: u32, lag_s: f64) -> Fixation {
        let Some(index) = self.index_of(time_s, id) else { return Fixation::default() };
        let standing = &self.images.0[index].1.standing;
        let start_s = standing.trial_start_s;
        let is_own = |broken: &Break| standing.announced && Some(broken.trial) == standing.trial;
        let breaks_until = |end_s: f64| {
            let near = self.breaks.within(start_s - EARLY_BREAK_S..end_s).iter().map(|item| item.1);
            near.filter(move |broken| (broken.time_s >= start_s || is_own(broken)) && !self.is_void(broken))
        };
        let last_s = self.images.0[self.trial_of(index).end - 1].0;
        let shown_s = last_s + lag_s + self.rules.reach_s;
        let next_start_s =
            self.starts.0.get(self.starts.after(time_s)).map_or(f64::INFINITY, |start| start.0);
        let end_s = if standing.announced { next_start_s.max(shown_s) } else { shown_s };
        let verdict =
            self.verdicts.within(time_s - SAME_TIME_S..time_s + SAME_TIME_S).last().map(|item| item.1);
        let by_guard = || breaks_until(end_s).any(|broken| broken.time_s < shown_s || is_own(&broken));
        let by_task =
            || self.verdicts.within(start_s - SAME_TIME_S..last_s + SAME_TIME_S).iter().any(|v| !v.1);
        let was_armed =
            || self.armings.within(start_s - SAME_TIME_S..time_s + self.rules.reach_s).iter().any(|it| it.1);
        Fixation {
            is_unwatched: standing.announced && verdict.is_none() && !was_armed(),
            guard: breaks_until(time_s + lag_s + self.rules.reach_s).next(),
            verdict,
            trial_broke: by_task() || (!(self.rules.verdict_decides && verdict.is_some()) && by_guard()),
        }
    }

    pub fn forget_before(&mut self, time_s: f64) {
        self.images.forget_before(time_s);
        self.adapters.forget_before(time_s);
        self.starts.forget_before(time_s);
        self.ends.forget_before(time_s);
        self.armings.forget_before(time_s);
        self.verdicts.forget_before(time_s);
        self.breaks.forget_before(time_s);
    }

    fn index_of(&self, time_s: f64, id: u32) -> Option<usize> {
        let until = &self.images.0[..self.images.after(time_s)];
        let back =
            until.iter().rev().take_while(|image| image.0 == time_s).position(|image| image.1.id == id)?;
        Some(until.len() - 1 - back)
    }

    /// The images of the trial that this one is in.
    fn trial_of(&self, index: usize) -> Range<usize> {
        let own = &self.images.0[index].1.standing;
        let later = self.images.0[index..]
            .partition_point(|image| image.1.standing.trial_start_s == own.trial_start_s);
        (index + 1).saturating_sub(own.position as usize)..index + later.max(1)
    }

    fn work_out(&self, index: usize) -> Standing {
        let (time_s, image) = &self.images.0[index];
        let previous = self.images.0[..index].last();
        let previous_s = previous.map_or(f64::NEG_INFINITY, |previous| previous.0);
        let start = self.starts.latest(*time_s);
        let has_ended = |&&(start_s, trial): &&(f64, i64)| {
            self.ends.within(start_s..time_s - OVERHANG_S).iter().any(|end| end.1 == trial)
        };
        let running = start.filter(|start| !has_ended(start));
        let since_s = running.map_or(previous_s, |start| start.0.max(previous_s));
        let fresh_adapter = self.adapters.latest(*time_s).filter(|adapter| adapter.0 >= since_s);
        let own_adapter_s =
            fresh_adapter.filter(|adapter| adapter.1 == image.condition).map(|adapter| adapter.0);

        let continued = previous.filter(|(_, previous)| match running {
            Some(start) => previous.standing.announced && previous.standing.trial_start_s == start.0,
            None => {
                !(previous.standing.announced || fresh_adapter.is_some())
                    && self
                        .rules
                        .are_one_trial((previous_s, &previous.condition), (*time_s, &image.condition))
            }
        });
        let mut standing = match continued {
            Some((_, previous)) => Standing {
                position: previous.standing.position + 1,
                adapter_s: own_adapter_s
                    .or(previous.standing.adapter_s.filter(|_| previous.condition == image.condition)),
                ..previous.standing.clone()
            },
            None => Standing {
                // Numbers are made up only while the task has given none.
                trial: match (running, start) {
                    (Some(start), _) => Some(start.1),
                    (None, Some(_)) => None,
                    (None, None) => previous
                        .map_or(Some(self.trials_before), |p| p.1.standing.trial)
                        .map(|n| n.saturating_add(1)),
                },
                position: 1,
                adapter_s: own_adapter_s,
                other_adapter: None,
                trial_start_s: running.map(|start| start.0).or(own_adapter_s).unwrap_or(*time_s),
                announced: running.is_some(),
            },
        };
        standing.other_adapter = fresh_adapter
            .filter(|adapter| {
                running.is_some() && own_adapter_s.is_none() && time_s - adapter.0 <= ADAPTER_REACH_S
            })
            .map(|adapter| adapter.1.clone());
        standing
    }
}

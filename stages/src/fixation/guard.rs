//! Applies the fixation rule to task events and gaze that arrive in any order.

use super::rule::{Cue, State};
use super::{Break, CLOCK_JUMP_S, FixationSettings, HISTORY_SAMPLES, MAX_WAITING_EVENTS};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};
use std::collections::VecDeque;

const MAX_STRAY_SAMPLES: usize = 64;

/// Decides when fixation has broken, at most once in a trial.
///
/// A task event that is ahead of the gaze waits for it. One that is late winds the rule back to its
/// time, and the samples since are judged again. So the order of arrival changes when a break is
/// found, but not what is found. All memory is allocated in [`new`](Self::new).
#[derive(Debug)]
pub struct Guard {
    settings: FixationSettings,
    /// After the last sample and the first `applied` cues.
    state: State,
    /// In time order. A cue comes before a sample of the same time.
    cues: VecDeque<(f64, Cue)>,
    applied: usize,
    history: VecDeque<Step>,
    reported: VecDeque<Break>,
    ready: VecDeque<Break>,
    withdrawn: VecDeque<Break>,
    silence: Silence,
}

/// A sample, and the state before it and before the cues that lead up to it.
#[derive(Clone, Copy, Debug)]
struct Step {
    sample: GazeSample,
    before: State,
    /// The time of the last cue that `before` has seen.
    cued_s: f64,
}

/// The wait for a sample that would avert a break.
#[derive(Debug, Default)]
struct Silence {
    threat: Option<(Break, f64)>,
    waited_s: f64,
    last_tick_s: f64,
    /// Silences up to this task time have been reported.
    settled_s: Option<f64>,
}

fn push_bounded<T>(queue: &mut VecDeque<T>, limit: usize, item: T) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Guard {
    pub fn new(settings: &FixationSettings) -> Self {
        Self {
            settings: settings.clone(),
            state: State::default(),
            cues: VecDeque::with_capacity(MAX_WAITING_EVENTS),
            applied: 0,
            history: VecDeque::with_capacity(HISTORY_SAMPLES),
            reported: VecDeque::with_capacity(MAX_WAITING_EVENTS),
            ready: VecDeque::with_capacity(MAX_WAITING_EVENTS),
            withdrawn: VecDeque::with_capacity(MAX_WAITING_EVENTS),
            silence: Silence::default(),
        }
    }

    /// `Arm` arms the guard. `Disarm`, the trial's end or the next trial's start disarm it, and it
    /// rests during a pause and while a calibration target is shown.
    pub fn task(&mut self, event: &TaskEvent) -> Option<Break> {
        if event.kind == TaskEventKind::ClockRestart {
            self.restart();
        } else if let Some(cue) = Cue::of(&event.kind).filter(|_| event.time_s.is_finite()) {
            // A task that restarts its clock without a word is noticed by its next trial.
            let latest_s = self.cues.back().map_or(event.time_s, |&(time_s, _)| time_s);
            if matches!(cue, Cue::TrialStart(_)) && event.time_s < latest_s - CLOCK_JUMP_S {
                self.restart();
            }
            self.insert(event.time_s, cue);
        }
        self.ready.pop_front()
    }

    /// Takes degrees on the task's clock.
    pub fn gaze(&mut self, sample: &GazeSample) -> Option<Break> {
        let mut sample = *sample;
        let last_s = self.last_sample_s();
        if !sample.time_s.is_finite() {
            sample = GazeSample { time_s: last_s, eyes: [Eye::At([f32::NAN; 2]); 2] };
        } else if sample.time_s < last_s - CLOCK_JUMP_S {
            // A few samples ahead of it had wrong times, and are undone. If there are many, they
            // were right for a clock that is no more, and what was judged by them stands.
            let kept = self.history.partition_point(|step| step.sample.time_s <= sample.time_s);
            if self.history.len() - kept <= MAX_STRAY_SAMPLES {
                self.rewind(kept);
                self.history.truncate(kept);
            } else {
                self.history.clear();
            }
        } else {
            sample.time_s = sample.time_s.max(last_s);
        }
        let step = self.step(sample);
        push_bounded(&mut self.history, HISTORY_SAMPLES, step);
        self.ready.pop_front()
    }

    /// Notices a silent tracker. Call it every few milliseconds with a monotonic time, unless gaze
    /// comes late by design, as it does through the amplifier.
    pub fn tick(&mut self, now_s: f64) -> Option<Break> {
        let timeout_s = self.settings.silence_ms / 1e3;
        // After a stall of this thread the samples may be waiting in the socket.
        let passed_s = (now_s - self.silence.last_tick_s).clamp(0.0, timeout_s / 4.0);
        self.silence.last_tick_s = now_s;
        let threat = self.threat(f64::INFINITY).map(|(found, _)| {
            // Gaze that is far behind the task is on another clock, and buys no time.
            (found, self.last_sample_s().max(found.time_s - CLOCK_JUMP_S))
        });
        self.silence.waited_s =
            if threat == self.silence.threat { self.silence.waited_s + passed_s } else { 0.0 };
        self.silence.threat = threat;
        if let Some((found, heard_s)) = threat
            && self.silence.waited_s >= found.decided_s - heard_s.max(found.time_s)
        {
            return self.complete(found.decided_s + timeout_s / 4.0);
        }
        self.ready.pop_front()
    }

    /// Says that no more gaze will come for times before `time_s`. Call it until it gives `None`.
    pub fn complete(&mut self, time_s: f64) -> Option<Break> {
        while let Some((found, began_s)) = self.threat(time_s) {
            self.silence.settled_s = Some(found.decided_s);
            self.report(found, began_s);
        }
        self.ready.pop_front()
    }

    /// A break that was reported before the news came that the eye had been free by then. The abort
    /// has gone out, but [`judge`](super::judge) will not find it and nothing need be rejected.
    pub fn withdrawn(&mut self) -> Option<Break> {
        self.withdrawn.pop_front()
    }

    fn last_sample_s(&self) -> f64 {
        self.history.back().map_or(f64::NEG_INFINITY, |step| step.sample.time_s)
    }

    fn restart(&mut self) {
        // Gaze from before a cue that has been applied is on the new clock already.
        if self.last_sample_s() >= self.cued_s() {
            self.history.clear();
        }
        self.state = State::default();
        self.cues.clear();
        self.applied = 0;
        self.reported.clear();
        self.silence.settled_s = None;
        self.judge_again(0);
    }

    fn insert(&mut self, mut time_s: f64, cue: Cue) {
        if self.cues.len() == MAX_WAITING_EVENTS {
            self.forget_oldest_cue();
        }
        let first_later = self.history.partition_point(|step| step.sample.time_s < time_s);
        self.rewind(first_later);
        // A cue from before the history takes effect where the history starts.
        time_s = time_s.max(self.cued_s());
        let place = self.cues.partition_point(|&(other_s, _)| other_s <= time_s);
        self.cues.insert(place, (time_s, cue));
        while let Some(found) =
            self.reported.pop_back_if(|found| found.decided_s >= time_s && cue.releases(found.trial))
        {
            push_bounded(&mut self.withdrawn, MAX_WAITING_EVENTS, found);
        }
        self.judge_again(first_later);
    }

    fn judge_again(&mut self, first: usize) {
        for index in first..self.history.len() {
            self.history[index] = self.step(self.history[index].sample);
        }
    }

    fn forget_oldest_cue(&mut self) {
        if self.applied == 0 {
            self.apply_next_cue();
        }
        let Some((forgotten_s, _)) = self.cues.pop_front() else { return };
        self.applied -= 1;
        while self.history.pop_front_if(|step| step.cued_s < forgotten_s).is_some() {}
    }

    fn cued_s(&self) -> f64 {
        self.applied.checked_sub(1).map_or(f64::NEG_INFINITY, |last| self.cues[last].0)
    }

    fn rewind(&mut self, index: usize) {
        if let Some(step) = self.history.get(index) {
            self.state = step.before;
            self.applied = self.cues.partition_point(|&(time_s, _)| time_s <= step.cued_s);
        }
    }

    fn step(&mut self, sample: GazeSample) -> Step {
        let step = Step { sample, before: self.state, cued_s: self.cued_s() };
        while self.cues.get(self.applied).is_some_and(|&(time_s, _)| time_s <= sample.time_s) {
            self.apply_next_cue();
        }
        let silent = self.state.wait(&self.settings, sample.time_s);
        let seen = self.state.sample(&self.settings, sample.time_s, sample.eyes);
        if let Some(found) = silent.or(seen) {
            self.report(found, self.state.trial_began_s());
        }
        step
    }

    fn apply_next_cue(&mut self) {
        let (time_s, cue) = self.cues[self.applied];
        if let Some(found) = self.state.wait(&self.settings, time_s) {
            self.report(found, self.state.trial_began_s());
        }
        self.state.cue(&self.settings, time_s, cue);
        self.applied += 1;
    }

    /// The next break if no sample comes before `until_s`, and when its trial began.
    fn threat(&self, until_s: f64) -> Option<(Break, f64)> {
        let mut state = self.state;
        let cues = self.cues.range(self.applied..).take_while(|&&(time_s, _)| time_s <= until_s);
        cues.map(|&(time_s, cue)| (time_s, Some(cue))).chain([(until_s, None)]).find_map(|(time_s, cue)| {
            let found = state.wait(&self.settings, time_s).map(|found| (found, state.trial_began_s()));
            if let Some(cue) = cue {
                state.cue(&self.settings, time_s, cue);
            }
            found.filter(|(found, _)| Some(found.decided_s) > self.silence.settled_s)
        })
    }

    fn report(&mut self, found: Break, trial_began_s: f64) {
        // Judging again may show that a withdrawn break stands after all.
        let reinstated = self.withdrawn.pop_back_if(|withdrawn| *withdrawn == found).is_some();
        let since_trial_began = self.reported.iter().rev().take_while(|old| old.decided_s >= trial_began_s);
        if since_trial_began.map(|old| old.trial).any(|trial| trial == found.trial) {
            return;
        }
        push_bounded(&mut self.reported, MAX_WAITING_EVENTS, found);
        if !reinstated {
            push_bounded(&mut self.ready, MAX_WAITING_EVENTS, found);
        }
    }
}

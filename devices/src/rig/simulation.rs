//! The task computer and the animal, acting out the script a millisecond at a time.

use super::amplifier::Amplifier;
use super::cue::{Cue, CueKind, Showing};
use super::eye::Eyeball;
use super::faults::Fault;
use super::images::{Image, draw_images};
use super::random::{Random, Stream};
use super::schedule::{Item, Schedule};
use super::script::{Script, Step};
use super::settings::Settings;
use super::truth::{TrueBreak, TrueFault, TruePresentation, Truth, mark_touched};
use super::voltage::Artefact;
use crate::amplifier::{AmplifierEvent, Block, RecordingInfo};
use crate::events::{Eye, GazeSample};
use anyhow::Result;
use rand::RngExt;
use std::collections::VecDeque;
use std::ops::Range;

const HOLD_WINDOW_DEG: f32 = 2.0;
const PULSE_MS: f64 = 10.0;
/// How long a task that watches the eye itself takes to end a broken trial.
const REACTION_MS: u64 = 15;
/// The amplifier runs on after the last trial, so that its windows close.
const TAIL_MS: u64 = 1000;

#[derive(Default)]
struct Trial {
    /// The images that have not come on yet.
    owed: VecDeque<Item>,
    /// The image that awaits its verdict.
    shown: Option<Item>,
    position: u32,
    holding: bool,
    adapter_on: bool,
    adapter_was_short: bool,
    image_on: bool,
    broke_ms: Option<u64>,
}

/// One day, as a pure function of its settings and of when aborts arrive.
pub struct Simulation {
    settings: Settings,
    images: Vec<Image>,
    schedule: Schedule,
    script: Script,
    eye: Eyeball,
    amplifier: Amplifier,
    trial: Option<Trial>,
    truth: Truth,
    cues: Vec<Cue>,
    now_ms: u64,
    end_ms: Option<u64>,
    /// When the task's clock started, and what it read.
    clock_origin: (u64, f64),
    tracker_back_ms: u64,
    light_lag_ms: f64,
    random: Random,
}

impl Simulation {
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.validate()?;
        let amplifier = Amplifier::new(settings);
        let named = |&(channel, defect): &(usize, _)| (amplifier.info.channels[channel].name.clone(), defect);
        Ok(Self {
            settings: settings.clone(),
            images: draw_images(settings),
            schedule: Schedule::new(settings),
            script: Script::new(settings),
            eye: Eyeball::new(settings),
            truth: Truth {
                settings: settings.clone(),
                duration_s: 0.0,
                recordings: 0,
                trials: 0,
                bad_channels: amplifier.voltage.defects().iter().map(named).collect(),
                presentations: Vec::new(),
                breaks: Vec::new(),
                aborted_trials: Vec::new(),
                faults: Vec::new(),
            },
            amplifier,
            trial: None,
            cues: Vec::new(),
            now_ms: 0,
            end_ms: None,
            clock_origin: (0, settings.clock_offset_s),
            tracker_back_ms: 0,
            light_lag_ms: 0.0,
            random: Stream::Display.of_day(settings.animal, settings.day),
        })
    }

    pub fn info(&self) -> &RecordingInfo {
        &self.amplifier.info
    }

    /// Milliseconds since the rig started, by the amplifier's clock.
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// The task's clock, which counts microseconds.
    pub fn task_time_s(&self) -> f64 {
        let (origin_ms, origin_s) = self.clock_origin;
        let elapsed_us = (self.now_ms - origin_ms) as f64 * (1e3 + self.settings.clock_drift_ppm * 1e-3);
        (origin_s * 1e6 + elapsed_us).round() / 1e6
    }

    pub fn is_over(&self) -> bool {
        self.end_ms.is_some_and(|end| self.now_ms >= end)
    }

    /// The share of the day that has passed.
    pub fn done(&self) -> f64 {
        let by_time = self.settings.duration_s.map_or(0.0, |limit| self.now_ms as f64 / 1e3 / limit);
        self.schedule.done().max(by_time).min(1.0)
    }

    /// Whether the guard has, or may soon have, cause to abort the trial in progress.
    pub fn fixation_is_in_doubt(&self) -> bool {
        self.trial
            .as_ref()
            .is_some_and(|trial| trial.broke_ms.is_some() || self.now_ms <= self.tracker_back_ms)
    }

    /// Lets a millisecond pass. Adds what the task did to `cues`, and returns the tracker's sample.
    pub fn tick(&mut self, cues: &mut Vec<Cue>) -> Option<GazeSample> {
        let broke_ms = self.trial.as_ref().and_then(|trial| trial.broke_ms);
        if self.settings.task_aborts && broke_ms.is_some_and(|at| self.now_ms >= at + REACTION_MS) {
            self.end_trial();
        }
        while let Some(step) = self.script.pop_due(self.now_ms) {
            self.perform(step);
        }
        cues.append(&mut self.cues);
        let gaze = self.track_eye();
        self.now_ms += 1;
        gaze
    }

    /// What the amplifier has next, up to now. Call it until it has nothing; how often is free.
    pub fn voltage(&mut self, block: &mut Block) -> Option<AmplifierEvent> {
        self.amplifier.next(self.settings.frame_at(self.now_ms as f64), block)
    }

    /// Ends this trial, unless it is over.
    pub fn abort(&mut self, trial: i64) {
        if self.trial.is_some() && trial == self.truth.trials {
            self.truth.aborted_trials.push(trial);
            self.interrupt(false);
            self.end_trial();
        }
    }

    /// Takes back the faults that came to nothing, so that they excuse no loss.
    pub(super) fn keep_faults(&mut self, took_effect: impl Fn(Fault) -> bool) {
        self.truth.faults.retain(|struck| took_effect(struck.fault));
    }

    pub(super) fn note(&mut self, fault: Fault, during_ms: Range<f64>) {
        self.truth.faults.push(TrueFault { fault, trial: self.truth.trials, during_ms });
    }

    pub fn into_truth(self) -> Truth {
        let mut truth = self.truth;
        truth.duration_s = self.now_ms as f64 / 1e3;
        truth.recordings = self.amplifier.recordings.len();
        for shown in &mut truth.presentations {
            let [pulse, light] =
                [shown.pulse_ms, shown.light_ms].map(|ms| self.amplifier.locate(self.settings.frame_at(ms)));
            shown.recording = pulse.map(|(recording, _)| recording);
            shown.pulse_sample = pulse.map(|(_, sample)| sample);
            shown.onset_sample = pulse.and(light).map(|(_, sample)| sample);
        }
        mark_touched(&mut truth.presentations, &truth.faults);
        truth
    }

    fn perform(&mut self, step: Step) {
        let now = self.now_ms as f64;
        match step {
            Step::Next => self.plan_next(),
            Step::Target(position) => self.cue(CueKind::Target(position)),
            Step::TrialStart => self.cue(CueKind::TrialStart(self.truth.trials)),
            Step::Acquire => {
                self.trial().holding = true;
                self.cue(CueKind::Acquired(self.truth.trials));
            }
            Step::AdapterOn(direction) => {
                self.trial().adapter_on = true;
                self.light_lag_ms = self.draw_lag();
                self.amplifier.neurons.start_adapter(now + self.light_lag_ms, direction);
                if self.settings.adapter_pulses {
                    self.pulse(now);
                }
                self.cue(CueKind::AdapterOn(direction));
            }
            Step::AdapterOff { short } => {
                self.trial().adapter_on = false;
                self.trial().adapter_was_short = short;
                self.amplifier.neurons.stop_adapter(now + self.light_lag_ms);
                self.cue(CueKind::AdapterOff);
            }
            Step::ImageOn(image) => self.show(image),
            Step::ImageOff => {
                self.trial().image_on = false;
                self.amplifier.lines.light_off(self.settings.frame_at(now + self.light_lag_ms));
                self.cue(CueKind::ImageOff);
            }
            Step::Judge => self.judge(),
            Step::TrialEnd => self.end_trial(),
            Step::LookAt(position) => self.eye.look_at(position),
            Step::LookAway => self.eye.look_away(),
            Step::Blink => self.eye.blink(),
            Step::Artefact(artefact, ms) => {
                self.amplifier.voltage.disturb(artefact, self.frames(now..now + ms as f64))
            }
            Step::Fault(fault, ms) => self.suffer(fault, ms),
            Step::Resume => self.cue(CueKind::Resumed),
        }
    }

    fn plan_next(&mut self) {
        let time_is_up = self.settings.duration_s.is_some_and(|limit| self.now_ms as f64 >= limit * 1e3);
        let items = if time_is_up { Vec::new() } else { self.schedule.next_trial() };
        if items.is_empty() {
            self.end_ms = Some(self.now_ms + TAIL_MS);
            return;
        }
        self.truth.trials += 1;
        self.script.plan_trial(self.now_ms, &items);
        self.trial = Some(Trial { owed: items.into(), ..Trial::default() });
    }

    fn show(&mut self, known: Option<usize>) {
        let trial = self.trial();
        let Some(item) = trial.owed.pop_front() else { return };
        (trial.shown, trial.image_on, trial.position) = (Some(item), true, trial.position + 1);
        let (position_in_trial, short, fixated) =
            (trial.position, trial.adapter_was_short, trial.broke_ms.is_none());
        let number = known.unwrap_or(self.images.len() - 1);
        let pulse_ms = self.now_ms as f64 + self.random.random_range(0.0..0.4);
        self.light_lag_ms = self.draw_lag();
        let light_ms = pulse_ms + self.light_lag_ms;

        let mut faults = Vec::from_iter(
            [Fault::LostPulse, Fault::LostLight].into_iter().filter(|&f| self.script.strikes(f)),
        );
        faults.extend(
            known
                .is_none()
                .then_some(Fault::UnknownImage)
                .into_iter()
                .chain(short.then_some(Fault::ShortAdapter)),
        );
        faults.iter().for_each(|&fault| self.note(fault, pulse_ms..pulse_ms));
        if !faults.contains(&Fault::LostPulse) {
            self.pulse(pulse_ms);
        }
        if !faults.contains(&Fault::LostLight) {
            self.amplifier.lines.light_on(self.settings.frame_at(light_ms));
        }
        if self.script.strikes(Fault::SpuriousPulse) {
            let at = pulse_ms + self.random.random_range(15.0..600.0);
            self.pulse(at);
            self.note(Fault::SpuriousPulse, at..at + PULSE_MS);
        }
        if fixated {
            self.amplifier.neurons.show(
                light_ms,
                number,
                &self.images[number],
                item.adapter.filter(|_| !short),
            );
        }

        let showing = Showing {
            number,
            image: self.images[number].clone(),
            adapter: item.adapter,
            adapter_was_short: short,
            block: self.settings.named_blocks.then_some(item.block),
        };
        self.truth.presentations.push(TruePresentation {
            stimulus: showing.image.name.clone(),
            condition: showing.condition().to_owned(),
            block: item.block,
            trial: self.truth.trials,
            position_in_trial,
            time_s: self.task_time_s(),
            pulse_ms,
            light_ms,
            recording: None,
            pulse_sample: None,
            onset_sample: None,
            fixated,
            interrupted: !fixated,
            faults,
            spoiled: short || known.is_none(),
        });
        self.cue(CueKind::ImageOn(showing));
    }

    fn judge(&mut self) {
        let (Some(item), Some(shown)) = (self.trial().shown.take(), self.truth.presentations.last()) else {
            return;
        };
        let verdict = CueKind::Verdict { presentation_s: shown.time_s, fixated: !shown.interrupted };
        if shown.interrupted || shown.spoiled {
            self.schedule.repeat(item);
        }
        self.cue(verdict);
    }

    fn end_trial(&mut self) {
        self.script.clear();
        if self.trial().adapter_on {
            self.perform(Step::AdapterOff { short: true });
        }
        if self.trial().image_on {
            self.perform(Step::ImageOff);
        }
        self.judge();
        let Some(trial) = self.trial.take() else { return };
        let aborted = self.truth.aborted_trials.last() == Some(&self.truth.trials);
        trial.owed.into_iter().for_each(|item| self.schedule.repeat(item));
        self.cue(CueKind::TrialEnd(self.truth.trials));
        self.script.plan_gap(self.now_ms, trial.broke_ms.is_none() && !aborted);
    }

    /// Marks the presentations within reach of a break or an abort.
    fn interrupt(&mut self, broke: bool) {
        let (now, image_on) = (self.now_ms as f64, self.trial().image_on);
        let recent =
            self.truth.presentations.iter_mut().rev().take_while(|shown| shown.reach_ms().contains(&now));
        for (age, shown) in recent.enumerate() {
            shown.interrupted = true;
            shown.fixated &= !(broke && image_on && age == 0);
        }
    }

    fn suffer(&mut self, fault: Fault, length_ms: u64) {
        let mut during_ms = self.now_ms as f64..(self.now_ms + length_ms) as f64;
        let frames = self.frames(during_ms.clone());
        match fault {
            Fault::DroppedSamples | Fault::NewRecording => {
                let Some(lost) = self.amplifier.lose(frames, fault == Fault::NewRecording) else { return };
                let ms = |frame: i64| frame as f64 * 1e3 / self.amplifier.info.sample_rate_hz;
                during_ms = ms(lost.start)..ms(lost.end);
            }
            Fault::Chewing => self.amplifier.voltage.disturb(Artefact::Chewing, frames),
            Fault::EarlyReward => self.amplifier.voltage.disturb(Artefact::Click, frames),
            Fault::SilentTracker | Fault::MworksReload => self.tracker_back_ms = self.now_ms + length_ms,
            Fault::ClockRestart => {
                self.tracker_back_ms = self.now_ms + length_ms;
                self.cue(CueKind::Fault(fault));
                self.clock_origin = (self.now_ms, 0.0);
                return self.note(fault, during_ms);
            }
            _ => {}
        }
        self.cue(CueKind::Fault(fault));
        self.note(fault, during_ms);
    }

    fn track_eye(&mut self) -> Option<GazeSample> {
        let position = self.eye.tick();
        let due = self.now_ms.is_multiple_of(u64::from(1000 / self.settings.gaze_rate_hz));
        if !due || self.now_ms < self.tracker_back_ms {
            return None;
        }
        self.amplifier.lines.look(self.settings.frame_at(self.now_ms as f64), position);
        let time_s = self.task_time_s();
        let inside = position.is_some_and(|at| at.iter().all(|deg| deg.abs() < HOLD_WINDOW_DEG));
        if !inside && self.trial.as_ref().is_some_and(|trial| trial.holding && trial.broke_ms.is_none()) {
            self.trial().broke_ms = Some(self.now_ms);
            self.truth.breaks.push(TrueBreak { trial: self.truth.trials, time_s, blink: position.is_none() });
            self.interrupt(true);
        }
        Some(GazeSample { time_s, eyes: [position.map_or(Eye::Lost, Eye::At), Eye::Untracked] })
    }

    fn trial(&mut self) -> &mut Trial {
        self.trial.as_mut().expect("a trial's steps are cleared when it ends")
    }

    fn cue(&mut self, kind: CueKind) {
        self.cues.push(Cue { time_s: self.task_time_s(), kind });
    }

    fn pulse(&mut self, at_ms: f64) {
        self.amplifier.lines.pulse(self.frames(at_ms..at_ms + PULSE_MS));
    }

    /// 20 to 50 ms, mostly in the middle.
    fn draw_lag(&mut self) -> f64 {
        20.0 + self.random.random_range(0.0..15.0) + self.random.random_range(0.0..15.0)
    }

    fn frames(&self, ms: Range<f64>) -> Range<i64> {
        self.settings.frame_at(ms.start)..self.settings.frame_at(ms.end)
    }
}

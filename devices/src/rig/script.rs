//! What is planned to happen, to the millisecond, in a calibration, a trial and the gap after it.

use super::faults::Fault;
use super::random::{Random, Stream};
use super::schedule::Item;
use super::settings::{Direction, Settings};
use super::voltage::Artefact;
use rand::RngExt;
use std::collections::VecDeque;
use std::ops::Range;

const FIXATION_BEFORE_MS: u64 = 300;
/// Fixation lasts at least this long after the last image came on: beyond its counting window.
const FIXATION_AFTER_MS: u64 = 320;
const CHEWING_AFTER_REWARD: f64 = 0.3;
const TARGET_MS: u64 = 900;
const TARGETS_DEG: [[f64; 2]; 9] = [
    [0.0, 0.0],
    [-5.0, 5.0],
    [5.0, -5.0],
    [5.0, 5.0],
    [-5.0, -5.0],
    [0.0, 5.0],
    [5.0, 0.0],
    [0.0, -5.0],
    [-5.0, 0.0],
];

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Target(Option<[f64; 2]>),
    TrialStart,
    Acquire,
    AdapterOn(Direction),
    AdapterOff {
        short: bool,
    },
    /// `None` is an image that the stimulus table lacks.
    ImageOn(Option<usize>),
    ImageOff,
    /// The task judges fixation for the latest image.
    Judge,
    TrialEnd,
    LookAt([f64; 2]),
    LookAway,
    Blink,
    Artefact(Artefact, u64),
    /// A fault that lasts this many milliseconds.
    Fault(Fault, u64),
    Resume,
    /// The script has run out.
    Next,
}

pub struct Script {
    settings: Settings,
    steps: VecDeque<(u64, Step)>,
    random: Random,
    chance: Random,
}

impl Script {
    /// Begins with the calibration.
    pub fn new(settings: &Settings) -> Self {
        let mut script = Self {
            settings: settings.clone(),
            steps: VecDeque::new(),
            random: Stream::Task.of_day(settings.animal, settings.day),
            chance: Stream::Faults.of_day(settings.animal, settings.day),
        };
        let mut now = 600;
        for &target in TARGETS_DEG.iter().cycle().take(settings.calibration_targets) {
            script.add(now, Step::Target(Some(target)));
            script.add_within(now + 120..now + 200, Step::LookAt(target));
            script.add(now + TARGET_MS, Step::Target(None));
            now += TARGET_MS + 100;
        }
        script.add(now, Step::LookAway);
        script.add(now + 400, Step::Next);
        script
    }

    pub fn pop_due(&mut self, now: u64) -> Option<Step> {
        self.steps.pop_front_if(|(at, _)| *at <= now).map(|(_, step)| step)
    }

    pub fn strikes(&mut self, fault: Fault) -> bool {
        self.settings.faults.strikes(fault, &mut self.chance)
    }

    pub fn plan_trial(&mut self, start: u64, items: &[Item]) {
        self.add(start, Step::TrialStart);
        let look = self.add_within(start + 100..start + 200, Step::LookAt([0.0; 2]));
        let acquired = look + 50;
        self.add(acquired, Step::Acquire);
        let mut now = acquired + FIXATION_BEFORE_MS;
        if let Some(direction) = items[0].adapter {
            let short = self.strikes(Fault::ShortAdapter);
            self.add(now, Step::AdapterOn(direction));
            now += u64::from(self.settings.adapter_ms) / if short { 3 } else { 1 };
            self.add(now, Step::AdapterOff { short });
            now += u64::from(self.settings.blank_ms);
        }
        let (first, mut last) = (now, now);
        for item in items {
            let known = !self.strikes(Fault::UnknownImage);
            last = now;
            self.add(now, Step::ImageOn(known.then_some(item.image)));
            now += u64::from(self.settings.image_ms);
            self.add(now, Step::ImageOff);
            now += u64::from(self.settings.between_images_ms);
            self.add(now, Step::Judge);
        }
        let end = now.max(last + FIXATION_AFTER_MS);
        self.add(end, Step::TrialEnd);
        if self.random.random_bool(self.settings.break_rate) {
            let lapse = if self.random.random_bool(0.3) { Step::Blink } else { Step::LookAway };
            self.add_within(acquired + 100..last + 50, lapse);
        }
        self.plan_mishaps(acquired + 50..last + 100, first..last + 100, last);
    }

    /// Forgets the rest of the trial.
    pub fn clear(&mut self) {
        self.steps.clear();
    }

    pub fn plan_gap(&mut self, start: u64, rewarded: bool) {
        let length = (f64::from(self.settings.between_trials_ms) * self.random.random_range(0.7..1.3)) as u64;
        self.add(start + length / 4, Step::LookAway);
        if length > 400 && self.random.random_bool(0.3) {
            self.add(start + length / 3, Step::Blink);
        }
        if rewarded {
            self.add(start + 20, Step::Artefact(Artefact::Click, 5));
            if self.random.random_bool(CHEWING_AFTER_REWARD) {
                self.add(start + length / 5, Step::Artefact(Artefact::Chewing, length / 2));
            }
        }
        let mut now = start + length;
        for fault in [Fault::Pause, Fault::MworksReload, Fault::ClockRestart] {
            if self.strikes(fault) {
                let length = self.chance.random_range(2000..4000);
                self.add(now, Step::Fault(fault, length));
                now += length;
                self.add(now, Step::Resume);
                now += 200;
            }
        }
        self.add(now, Step::Next);
    }

    fn plan_mishaps(&mut self, holding: Range<u64>, showing: Range<u64>, last_image: u64) {
        let mishaps = [
            (Fault::DroppedSamples, &showing, 5..200),
            (Fault::NewRecording, &holding, 1500..3000),
            (Fault::SilentTracker, &holding, 300..500),
            (Fault::Chewing, &showing, 300..600),
            (Fault::EarlyReward, &(last_image + 130..last_image + 160), 5..6),
            (Fault::MworksRepeat, &showing, 0..1),
            // The consumer decides how much these cost; the lengths are generous.
            (Fault::RhxDisconnect, &holding, 1500..1501),
            (Fault::RhxLayoutChange, &holding, 1500..1501),
            (Fault::RhxLag, &holding, 90_000..90_001),
        ];
        for (fault, when, length) in mishaps {
            if self.strikes(fault) {
                let (at, length) = (self.chance.random_range(when.clone()), self.chance.random_range(length));
                self.add(at, Step::Fault(fault, length));
            }
        }
    }

    /// Steps at one time keep the order in which they were added.
    fn add(&mut self, at: u64, step: Step) {
        self.steps.insert(self.steps.partition_point(|(other, _)| *other <= at), (at, step));
    }

    fn add_within(&mut self, when: Range<u64>, step: Step) -> u64 {
        let at = self.random.random_range(when);
        self.add(at, step);
        at
    }
}

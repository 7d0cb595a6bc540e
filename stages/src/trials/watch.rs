//! Telling the operator of trouble that lasts, and of its end.

use super::ledger::Judged;
use super::presentation::RejectionKind;
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;

pub(super) const SYNC: &str = "trials.sync";
const PULSES: &str = "trials.pulses";
const EVENTS: &str = "trials.events";
const LIGHT: &str = "trials.light";
const STIMULI: &str = "trials.stimuli";
const VERDICTS: &str = "trials.verdicts";

/// This many faults in a row are no accident.
const IN_A_ROW: usize = 5;
/// One side may run ahead of the other by this many pulses or images, for this long.
const UNANSWERED: usize = 8;
const UNANSWERED_S: f64 = 5.0;

/// One side's activity since the other's last.
#[derive(Debug, Default)]
struct Unanswered {
    count: usize,
    since_s: Option<f64>,
}

impl Unanswered {
    fn has_lasted(&mut self, now_s: f64) -> bool {
        self.count >= UNANSWERED && now_s - *self.since_s.get_or_insert(now_s) >= UNANSWERED_S
    }
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    raised: BTreeMap<&'static str, String>,
    unknown: Vec<String>,
    without_pulse: usize,
    without_light: usize,
    images: Unanswered,
    pulses: Unanswered,
    pub notices: Vec<Notice>,
}

impl Watch {
    pub fn raise(&mut self, level: Level, key: &'static str, message: String) {
        if self.raised.get(key) != Some(&message) {
            self.notices.push(Notice::new(level, key, &message));
            self.raised.insert(key, message);
        }
    }

    pub fn is_raised(&self, key: &str) -> bool {
        self.raised.contains_key(key)
    }

    pub fn clear(&mut self, key: &'static str, message: &str) {
        if self.raised.remove(key).is_some() {
            self.notices.push(Notice::info(key, message));
        }
    }

    /// As it arrives, since it may be held until a restart of the clock is sure.
    pub fn heard_presentation(&mut self) {
        self.pulses = Unanswered::default();
        self.clear(EVENTS, "The task is announcing presentations again.");
    }

    pub fn announced(&mut self, stimulus: &str, known: bool) {
        self.images.count += 1;
        if known {
            self.unknown.clear();
            return self.clear(STIMULI, "The images shown are in the stimulus table again.");
        }
        if self.unknown.len() < IN_A_ROW {
            self.unknown.push(format!("`{stimulus}`"));
        }
        if self.unknown.len() == IN_A_ROW {
            let names = self.unknown.join(", ");
            let message = format!(
                "{IN_A_ROW} images in a row are not in the stimulus table: {names}. Check that it is the table of \
                 the image set being shown, and give it a `file` column if it has none."
            );
            self.raise(Level::Alarm, STIMULI, message);
        }
    }

    pub fn decided(&mut self, judged: &Judged, aligns_to_light: bool) {
        if judged.presentation.pulse_sample.is_some() {
            self.without_pulse = 0;
            self.clear(PULSES, "Presentations have their pulses again.");
        } else if judged.signal_fault == Some(RejectionKind::NoPulse)
            && judged.presentation.recording.is_some()
        {
            self.without_pulse += 1;
            if self.without_pulse >= IN_A_ROW {
                self.no_pulses();
            }
        }
        if judged.presentation.onset_sample.is_some() && aligns_to_light {
            self.without_light = 0;
            self.clear(LIGHT, "The photodiode sees the images again.");
        } else if judged.signal_fault == Some(RejectionKind::NoLight) {
            self.without_light += 1;
            if self.without_light >= IN_A_ROW {
                let message = "Pulses come without light. Check that the photodiode is on its patch, powered and wired \
                               to onsets.photodiode, or set trials.alignment = \"pulse\".";
                self.raise(Level::Alarm, LIGHT, message.to_owned());
            }
        }
    }

    pub fn pulsed(&mut self, pulses: usize) {
        if pulses > 0 {
            self.pulses.count += pulses;
            self.images = Unanswered::default();
            if self.without_pulse < IN_A_ROW {
                self.clear(PULSES, "The sync line is pulsing again.");
            }
        }
    }

    /// A missing pulse is the cable's fault only while voltage arrives.
    pub fn tick(&mut self, now_s: f64, voltage_flows: bool) {
        if !voltage_flows {
            self.images = Unanswered::default();
        }
        if self.images.has_lasted(now_s) {
            self.no_pulses();
        }
        if self.pulses.has_lasted(now_s) {
            self.no_events();
        }
    }

    pub fn no_pulses(&mut self) {
        let message = "The task shows images, but the sync line has no pulses for them. Check its cable, and \
                       onsets.digital_line.";
        self.raise(Level::Alarm, PULSES, message.to_owned());
    }

    pub fn no_events(&mut self) {
        let message = "The sync line pulses, but the task announces no presentations. Check the task's connection \
                       or event file.";
        self.raise(Level::Alarm, EVENTS, message.to_owned());
    }

    pub fn ambiguous(&mut self, level: Level, what: &str) {
        let message = format!(
            "{what} Events and pulses fit in more than one way, or in none. Vary the pause between trials, check \
             that both come from the same run, or name a presentation's pulse in trials.anchors."
        );
        self.raise(level, SYNC, message);
    }

    pub fn kept_artefacts(&mut self, all: &[Judged]) {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for judged in all.iter().filter(|judged| judged.artefact.is_some() && judged.presentation.is_valid())
        {
            *counts.entry(&judged.presentation.condition).or_default() += 1;
        }
        if !counts.is_empty() {
            let counts =
                Vec::from_iter(counts.iter().map(|(condition, count)| format!("{count} {condition}")));
            let message = format!(
                "Presentations with an artefact were kept, which can pose as a shift: {}. `export --set \
                 trials.reject_artefacts=true` shows which.",
                counts.join(", ")
            );
            self.raise(Level::Warning, "trials.artefacts", message);
        }
    }

    pub fn disagreements(&mut self, count: u32) {
        if count == 0 {
            return self.clear(VERDICTS, "The fixation guard and the task agree.");
        }
        let message = format!(
            "The fixation guard and the task disagree on {count} of the presentations. If that keeps rising, compare \
             their windows and calibrations."
        );
        self.raise(Level::Warning, VERDICTS, message);
    }
}

//! The parts in which the state is sent. `assets/types.d.ts` describes each for the page.

use super::{Mode, State};
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Session,
    Status,
    Alarms,
    Log,
    Rates,
    Sites,
    Population,
    Gaze,
    Aborts,
    Fixation,
    Decoder,
    Shifts,
    Advice,
}

use Topic::*;

impl Topic {
    pub const ALL: [Self; 13] = [
        Session, Status, Alarms, Log, Rates, Sites, Population, Gaze, Aborts, Fixation, Decoder, Shifts,
        Advice,
    ];

    pub fn name(self) -> &'static str {
        self.terms().0
    }

    pub fn least_interval(self) -> Duration {
        Duration::from_millis(self.terms().1)
    }

    /// Its name, and the milliseconds that a page waits between two versions.
    fn terms(self) -> (&'static str, u64) {
        match self {
            Session => ("session", 0),
            Status => ("status", 450),
            Alarms => ("alarms", 0),
            Log => ("log", 450),
            Rates => ("rates", 0),
            Sites => ("sites", 200),
            Population => ("population", 1000),
            Gaze => ("gaze", 0),
            Aborts => ("aborts", 450),
            Fixation => ("fixation", 4000),
            Decoder => ("decoder", 450),
            Shifts => ("shifts", 450),
            Advice => ("advice", 450),
        }
    }
}

impl State {
    pub(super) fn touch(&mut self, topics: &[Topic]) {
        topics.iter().for_each(|&topic| self.versions[topic as usize] += 1);
    }

    pub fn version(&self, topic: Topic) -> u64 {
        self.versions[topic as usize]
    }

    pub fn show(&self, topic: Topic) -> Value {
        let config = &self.config;
        match topic {
            Session => json!({
                "mode": self.mode,
                "name": self.name,
                "subject": config.subject,
                "started_unix_s": self.started_unix_s,
                "window_ms": config.trials.window_ms,
                "least_repetitions": config.analysis.min_baseline_repetitions,
                "detector": config.detector,
                "fixation": config.fixation,
                "gaze_source": config.gaze.source,
                "drift_warning_deg": config.gaze.drift_warning_deg,
                "recording": self.channels.show_recording(),
            }),
            Status => json!({
                "health": self.health,
                "clock": self.clock,
                "recorded_s": self.recorded_s,
                "gaps": self.gaps,
                "alarms_raised": self.log.alarms_raised,
                "tally": self.tally.show(&self.stimuli, self.mode == Mode::Live),
            }),
            Alarms => self.log.show_alarms(),
            Log => self.log.show_entries(),
            Rates => self.channels.show_rates(),
            Sites => self.channels.show_sites(),
            Population => self.responses.show_population(&|name| self.channels.is_sound(name)),
            Gaze => self.eye.show_gaze(),
            Aborts => self.eye.show_aborts(),
            Fixation => self.eye.show_fixation(&self.tally.presentations().collect::<Vec<_>>()),
            Decoder => self.decoding.show_decoder(),
            Shifts => self.decoding.show_shifts(),
            Advice => self.decoding.show_advice(),
        }
    }
}

//! Which adapter an image followed, and whether that can be vouched for.

use super::TOGETHER_S;
use crate::events::{BASELINE, UNKNOWN, condition_key};
use crate::mworks::screen::Motion;
use crate::mworks::settings::MworksSettings;

const UNSEEN: &str = "part of its trial was not seen, so an adapter may have been missed";

#[derive(Default)]
pub(super) struct Conditions {
    adapter: Option<Adapter>,
    /// Nothing has been missed since the trial began.
    is_wholly_seen: bool,
    /// When the adapter, or an image after it, was last on the screen.
    last_stimulus_s: f64,
    /// The value of the adapter variable.
    pub declared: Option<String>,
}

struct Adapter {
    motion: Motion,
    onset_s: f64,
    played_s: f64,
    /// When `played_s` was last brought up to date or, once it has gone, when it went.
    updated_s: f64,
    is_showing: bool,
    is_from_earlier_trial: bool,
    /// Why no more images in this trial can count on it.
    flaw: Option<String>,
}

impl Conditions {
    pub fn begin_trial(&mut self, time_s: f64) {
        self.is_wholly_seen = true;
        if let Some(adapter) = self.adapter.as_mut().filter(|adapter| adapter.onset_s < time_s - TOGETHER_S) {
            adapter.is_from_earlier_trial = true;
            adapter.flaw = None;
        }
    }

    pub fn is_wholly_seen(&self) -> bool {
        self.is_wholly_seen
    }

    pub fn lose_sight(&mut self) {
        self.is_wholly_seen = false;
        self.adapter.take_if(|adapter| adapter.is_from_earlier_trial);
        self.adapter.iter_mut().for_each(|adapter| adapter.flaw = Some(UNSEEN.to_owned()));
    }

    /// A pause freezes a grating on the screen, and lets the eye go.
    pub fn pause(&mut self) {
        if let Some(adapter) = self.adapter.as_mut().filter(|adapter| adapter.is_showing) {
            adapter.flaw = Some("the experiment was paused during the adapter".to_owned());
        }
    }

    pub fn note_image(&mut self, time_s: f64) {
        self.last_stimulus_s = time_s;
    }

    /// Takes what moves on a new screen. Returns whether an adapter has appeared.
    pub fn show(&mut self, time_s: f64, motion: Option<&Motion>) -> bool {
        if let Some(adapter) = self.adapter.as_mut().filter(|adapter| adapter.is_showing) {
            if adapter.motion.is_playing {
                adapter.played_s += time_s - adapter.updated_s;
            }
            adapter.updated_s = time_s;
            self.last_stimulus_s = time_s;
            match motion {
                None => adapter.is_showing = false,
                Some(motion) if motion.condition == adapter.motion.condition => {
                    adapter.motion = motion.clone()
                }
                Some(_) => adapter.flaw = Some("the adapter changed while it was on the screen".to_owned()),
            }
            return false;
        }
        let Some(motion) = motion.cloned() else { return false };
        self.adapter = Some(Adapter {
            motion,
            onset_s: time_s,
            played_s: 0.0,
            updated_s: time_s,
            is_showing: true,
            is_from_earlier_trial: false,
            flaw: None,
        });
        true
    }

    /// The best name for the latest adapter.
    pub fn adapter_name(&self, settings: &MworksSettings) -> String {
        let seen = self.adapter.as_ref().and_then(|adapter| adapter.motion.condition.clone().ok());
        seen.or_else(|| self.declaration(settings)?.ok()).unwrap_or_else(|| UNKNOWN.to_owned())
    }

    /// The condition of an image that appears now, and the reason if it must be rejected.
    pub fn label(&mut self, time_s: f64, settings: &MworksSettings) -> (String, Option<String>) {
        let flaw = self.find_flaw(time_s, settings);
        self.last_stimulus_s = time_s;
        let seen = self.adapter.as_ref().map(|adapter| adapter.motion.condition.clone());
        let condition = match (self.declaration(settings), seen) {
            (Some(Err(reason)), _) => Err(reason),
            (Some(Ok(declared)), Some(Ok(seen) | Err(seen))) if declared == BASELINE => {
                Err(format!("{} says baseline, but the screen showed {seen}", settings.adapter_variable))
            }
            (Some(Ok(declared)), Some(Ok(seen))) if declared != condition_key(&seen) => {
                Err(format!("{} says {declared}, but the screen showed {seen}", settings.adapter_variable))
            }
            (_, None) if !self.is_wholly_seen => Err(UNSEEN.to_owned()),
            (Some(Ok(condition)), _) | (None, Some(Ok(condition))) => Ok(condition),
            (None, Some(Err(description))) => Err(format!(
                "unknown adapter, {description}: name it in task.mworks.adapter_directions_deg, adapter_movies or ignore"
            )),
            (None, None) => Ok(BASELINE.to_owned()),
        };
        match condition {
            Ok(condition) => (condition, flaw),
            Err(reason) => (UNKNOWN.to_owned(), Some(reason)),
        }
    }

    fn find_flaw(&mut self, time_s: f64, settings: &MworksSettings) -> Option<String> {
        let adapter = self.adapter.as_mut()?;
        let played_ms = adapter.played_s * 1e3;
        let blank_ms = (time_s - self.last_stimulus_s) * 1e3;
        let ended_ms_ago = (time_s - adapter.updated_s) * 1e3;
        let flaw = if adapter.flaw.is_some() {
            return adapter.flaw.clone();
        } else if adapter.is_showing {
            "the adapter was still on the screen".to_owned()
        } else if adapter.is_from_earlier_trial && ended_ms_ago > settings.adapter_gap_max_ms {
            self.adapter = None;
            return None;
        } else if adapter.is_from_earlier_trial {
            format!("an adapter from before this trial had ended only {ended_ms_ago:.0} ms earlier")
        } else if played_ms < settings.adapter_min_ms {
            format!(
                "the adapter was cut short: it was seen to play for {played_ms:.0} ms (task.mworks.adapter_min_ms)"
            )
        } else if blank_ms > settings.adapter_gap_max_ms {
            format!("{blank_ms:.0} ms of blank followed the adapter (task.mworks.adapter_gap_max_ms)")
        } else {
            return None;
        };
        Some(adapter.flaw.insert(flaw).clone())
    }

    /// The condition that the adapter variable gives, if there is such a setting.
    fn declaration(&self, settings: &MworksSettings) -> Option<Result<String, String>> {
        let variable = Some(&settings.adapter_variable).filter(|name| !name.is_empty())?;
        let Some(value) = &self.declared else {
            return Some(Err(format!("{variable} has not been announced")));
        };
        let is_a_name =
            settings.adapter_values.is_empty() && !value.is_empty() && value.parse::<f64>().is_err();
        let condition =
            settings.adapter_values.get(value).or(is_a_name.then_some(value)).map(|name| condition_key(name));
        Some(
            condition
                .ok_or_else(|| format!("{variable} is {value:?}, which task.mworks.adapter_values lacks")),
        )
    }
}

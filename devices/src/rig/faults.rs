//! What can be made to go wrong, and how often.

use super::random::Random;
use anyhow::{Context, Result, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    LostPulse,
    SpuriousPulse,
    LostLight,
    UnknownImage,
    LateEvent,
    OutOfOrderEvent,
    MalformedEvent,
    DroppedSamples,
    NewRecording,
    ClockRestart,
    ShortAdapter,
    SilentTracker,
    EarlyReward,
    Chewing,
    Pause,
    MworksRepeat,
    MworksReload,
    RhxDisconnect,
    RhxLayoutChange,
    RhxLag,
}

/// Each fault's name and usual chance: per image down to `malformed-event`, then per trial.
const CATALOGUE: [(Fault, &str, f64); 20] = [
    (Fault::LostPulse, "lost-pulse", 0.025),
    (Fault::SpuriousPulse, "spurious-pulse", 0.025),
    (Fault::LostLight, "lost-light", 0.01),
    (Fault::UnknownImage, "unknown-image", 0.01),
    (Fault::LateEvent, "late-event", 0.02),
    (Fault::OutOfOrderEvent, "out-of-order-event", 0.02),
    (Fault::MalformedEvent, "malformed-event", 0.02),
    (Fault::DroppedSamples, "dropped-samples", 0.03),
    (Fault::NewRecording, "new-recording", 0.005),
    (Fault::ClockRestart, "clock-restart", 0.005),
    (Fault::ShortAdapter, "short-adapter", 0.03),
    (Fault::SilentTracker, "silent-tracker", 0.02),
    (Fault::EarlyReward, "early-reward", 0.03),
    (Fault::Chewing, "chewing", 0.02),
    (Fault::Pause, "pause", 0.01),
    (Fault::MworksRepeat, "mworks-repeat", 0.03),
    (Fault::MworksReload, "mworks-reload", 0.005),
    (Fault::RhxDisconnect, "rhx-disconnect", 0.005),
    (Fault::RhxLayoutChange, "rhx-layout-change", 0.005),
    (Fault::RhxLag, "rhx-lag", 0.001),
];

/// The chance of each fault that is switched on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Faults(pub BTreeMap<Fault, f64>);

impl Faults {
    /// Every fault at its usual chance.
    pub fn all() -> Self {
        Self(CATALOGUE.iter().map(|&(fault, _, chance)| (fault, chance)).collect())
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        CATALOGUE.iter().map(|&(_, name, _)| name)
    }

    /// Reads `all`, `NAME` and `NAME=CHANCE`. A later one overrides an earlier one.
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut faults = Self::default();
        for word in words {
            if word == "all" {
                faults.0.append(&mut Self::all().0);
                continue;
            }
            let (name, chance) = word.split_once('=').map_or((word, None), |(n, c)| (n, Some(c)));
            let &(fault, _, usual) = CATALOGUE.iter().find(|entry| entry.1 == name).with_context(|| {
                format!(
                    "`{name}` is not a fault; choose from all, {}",
                    Vec::from_iter(Self::names()).join(", ")
                )
            })?;
            let chance = chance.map_or(Ok(usual), str::parse);
            let chance =
                chance.with_context(|| format!("in `{word}`, write a chance such as {name}={usual}"))?;
            faults.0.insert(fault, chance);
        }
        faults.validate()?;
        Ok(faults)
    }

    pub(super) fn validate(&self) -> Result<()> {
        for (fault, name, _) in CATALOGUE {
            let chance = self.0.get(&fault).copied().unwrap_or(0.0);
            ensure!((0.0..=1.0).contains(&chance), "the chance of {name} must be from 0 to 1, not {chance}");
        }
        Ok(())
    }

    pub(super) fn strikes(&self, fault: Fault, random: &mut Random) -> bool {
        self.0.get(&fault).is_some_and(|&chance| random.random_bool(chance))
    }
}

//! A session held against the truth of the virtual rig that fed it.

use super::Session;
use crate::trials::Presentation;
use anyhow::Result;
use serde::Serialize;
use spikeloop_devices::rig::{Audit, Claim, Fault, TruePresentation, Truth};
use std::collections::{BTreeMap, HashMap};

#[derive(Debug, Serialize)]
pub struct SessionAudit {
    #[serde(flatten)]
    pub claims: Audit,
    /// Why the session rejected each of `untouched_lost`.
    pub lost_reasons: Vec<String>,
    /// The presentations that the session knows nothing of, as indices into the truth's.
    pub unreported: Vec<usize>,
    /// How often each struck.
    pub faults: BTreeMap<Fault, usize>,
}

impl Session {
    pub fn audit(&self, truth: &Truth) -> Result<SessionAudit> {
        let stored = self.presentations_without_counts()?.into_iter();
        let stored = Vec::from_iter(stored.map(|decoded| decoded.presentation));
        let claims = truth.audit(stored.iter().filter(|shown| shown.is_valid()).map(|shown| Claim {
            stimulus: &shown.stimulus,
            condition: &shown.condition,
            recording: shown.recording.map_or(usize::MAX, usize::from),
            onset_sample: shown.onset_sample.unwrap_or(i64::MIN),
        }));
        let microseconds = |time_s: f64| (time_s * 1e6).round() as i64;
        let by_time: HashMap<i64, &Presentation> =
            stored.iter().map(|shown| (microseconds(shown.time_s), shown)).collect();
        let find = |shown: &TruePresentation| by_time.get(&microseconds(shown.time_s));
        let reason = |&index: &usize| {
            let shown = &truth.presentations[index];
            let rejection = find(shown).and_then(|stored| stored.rejection.as_ref());
            let why = rejection.map_or("the session gives no reason", |rejection| &rejection.detail);
            format!("{} in trial {}, at {:.1} s: {why}", shown.stimulus, shown.trial, shown.pulse_ms / 1e3)
        };
        let mut faults = BTreeMap::new();
        truth.faults.iter().for_each(|struck| *faults.entry(struck.fault).or_default() += 1);
        Ok(SessionAudit {
            lost_reasons: claims.untouched_lost.iter().map(reason).collect(),
            unreported: (0..claims.shown)
                .filter(|&index| find(&truth.presentations[index]).is_none())
                .collect(),
            claims,
            faults,
        })
    }
}

//! What the analysis reads.

use crate::signal::DetectorSettings;
use crate::stimuli::{Stimuli, Stimulus};
use crate::trials::Presentation;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One session's presentations, rejected ones included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Day {
    /// What messages call it: its file name.
    pub name: String,
    /// The animal, if the rig file names it.
    pub subject: Option<String>,
    /// The native names, in the order of each presentation's `counts`.
    pub channels: Vec<String>,
    /// The channels that the operator excluded.
    pub excluded: Vec<String>,
    pub stimuli: Arc<Stimuli>,
    pub presentations: Vec<Presentation>,
    pub origin: Option<Origin>,
    /// What may make its counts mislead, for whoever uses them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The session that a day was counted from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Absolute.
    pub path: String,
    /// It tells the session from another of the same name.
    pub started_unix_s: f64,
    pub counting: Counting,
}

/// What two days must share for their counts to mean the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counting {
    pub window_ms: [f64; 2],
    /// Onsets are the photodiode's, not the pulse's.
    pub from_light: bool,
    pub detector: DetectorSettings,
}

impl Counting {
    /// Refuses the earlier day `name` if its window lies elsewhere than `today`'s. Otherwise says how
    /// its detector differs, if it does.
    pub fn compare(&self, name: &str, today: &Self) -> Result<Option<String>> {
        let edge = |day: &Self| if day.from_light { "photodiode" } else { "pulse" };
        ensure!(
            self.from_light == today.from_light,
            "{name} is timed from the {} and the latest day from the {}, so their windows lie the screen's \
             delay apart; count both from the pulse with --set trials.alignment=pulse",
            edge(self),
            edge(today)
        );
        let ([start, end], [from, to]) = (self.window_ms, today.window_ms);
        ensure!(
            self.window_ms == today.window_ms,
            "{name} is counted from {start} to {end} ms and the latest day from {from} to {to} ms; count both \
             alike with --set \"trials.window_ms=[{start},{end}]\""
        );
        let differences = detection(&self.detector).into_iter().zip(detection(&today.detector));
        let differences: Vec<String> = differences
            .filter(|(own, other)| own != other)
            .map(|((key, own), (_, other))| format!("detector.{key} {own}, not {other}"))
            .collect();
        Ok((!differences.is_empty()).then(|| {
            format!(
                "{name} was detected with {}, which can pose as a shift between days",
                differences.join("; ")
            )
        }))
    }
}

/// The settings that decide which events are spikes. Fixed thresholds may follow each day's noise.
fn detection(detector: &DetectorSettings) -> [(&'static str, String); 8] {
    let [low, high] = detector.band_hz;
    let fixed = if detector.fixed_thresholds_uv.is_empty() { "unset" } else { "set" };
    [
        ("band_hz", format!("[{low},{high}]")),
        ("causal", detector.causal.to_string()),
        ("notch_hz", detector.notch_hz.map_or("unset".to_owned(), |hz| hz.to_string())),
        ("noise", format!("{:?}", detector.noise).to_lowercase()),
        ("multiplier", detector.multiplier.to_string()),
        ("dead_time_ms", detector.dead_time_ms.to_string()),
        ("fixed_thresholds_uv", fixed.to_owned()),
        ("common_reference", detector.common_reference.to_string()),
    ]
}

impl Day {
    /// Takes what `table` says of the images that it lists, and keeps the others as they are.
    pub fn correct_stimuli(&mut self, table: &Stimuli) -> Result<()> {
        let correct = |own: &Stimulus| {
            let new = table.identify(&own.id()).map_or(own, |row| &table.rows()[row]);
            Stimulus { name: own.name.clone(), file: own.file.clone(), sha1: own.sha1.clone(), ..new.clone() }
        };
        self.stimuli = Arc::new(Stimuli::new(self.stimuli.rows().iter().map(correct).collect())?);
        Ok(())
    }
}

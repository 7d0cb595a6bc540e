//! What only a session can give: counts in other windows, and during the adapter.

use crate::analysis::offline::{ADAPTER_BINS, ADAPTER_WINDOW_MS, AdapterCounts};
use crate::analysis::{Day, Response, Responses, Values};
use crate::config::{Config, Override};
use crate::store::{Reanalysis, Results, Session};
use crate::trials::TrialSettings;
use anyhow::{Context, Result};
use ndarray::Array2;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub struct Opened {
    session: Session,
    pub results: Results,
}

impl Opened {
    /// It is counted in the window of `today`, the last session.
    pub fn new(path: &Path, changes: &Reanalysis, today: &Config, subject: Option<String>) -> Result<Self> {
        let session = Session::open(path)?;
        let mut results = session.results_like(changes, Some(today))?;
        results.day.name = path.display().to_string();
        results.day.subject = subject.or(results.day.subject);
        Ok(Self { session, results })
    }

    /// The days that it was run with, as it keeps them: their counts, but not their spikes.
    pub fn earlier_days(&self) -> Result<Vec<Day>> {
        Ok(self.session.setup()?.earlier)
    }

    /// One of those days with the `changes` made, from its own file if it must be counted again.
    pub fn update(&self, mut day: Day, changes: &Reanalysis) -> Result<Day> {
        let (stored, now) = (self.session.config()?, &self.results.config);
        // Anchors name one session's pulses.
        let shared = |config: &Config| TrialSettings { anchors: Vec::new(), ..config.trials.clone() };
        if shared(&stored) != shared(now) {
            let [start, end] = stored.trials.window_ms;
            let undo = match stored.trials.window_ms == now.trials.window_ms {
                true => String::new(),
                false => format!(" keep its window with --set \"trials.window_ms=[{start},{end}]\","),
            };
            let own = self.session.earlier_session(&day).with_context(|| {
                format!(
                    "{} was run with {}, which must be counted again from its own file; put that file beside \
                     it,{undo} or add --alone",
                    self.results.day.name, day.name
                )
            })?;
            let is_own = |change: &Override| {
                change.table() == "task" || change.to_string().starts_with("trials.anchors")
            };
            let set = changes.set.iter().filter(|change| !is_own(change));
            let changes = Reanalysis { set: set.cloned().collect(), ..Reanalysis::default() };
            day = Day { name: day.name, ..own.results_like(&changes, Some(now))?.day };
        }
        if changes.stimuli.is_some() {
            day.correct_stimuli(&self.results.day.stimuli)?;
        }
        Ok(day)
    }

    /// The valid presentations, less those whose new window touches a gap.
    pub fn counted_in(&self, [start, end]: [f64; 2]) -> Result<Responses> {
        let (day, mut spikes) = (&self.results.day, self.session.spikes()?);
        let mut rows = Vec::new();
        for shown in day.presentations.iter().filter(|shown| shown.is_valid()) {
            if let Some(onset) = shown.recording.zip(shown.onset_sample)
                && let Some(stimulus) = day.stimuli.index_of(&shown.stimulus)
                && let Some(counts) = self.results.bins(&mut spikes, onset, start, end - start, 1)?
            {
                let (condition, values) = (shown.condition.clone(), Values::Counts(counts.row(0).to_vec()));
                rows.push(Response { stimulus, condition, block: Some(shown.block), values });
            }
        }
        Ok(Responses { rows, ..Responses::from(day) })
    }

    /// Over the adapters that were followed by a valid presentation, and had the window to themselves.
    pub fn adapter_counts(&self) -> Result<Vec<AdapterCounts>> {
        let (day, mut spikes) = (&self.results.day, self.session.spikes()?);
        let [start, end] = ADAPTER_WINDOW_MS;
        let (mut seen, mut by_condition) = (HashSet::new(), BTreeMap::new());
        for shown in &day.presentations {
            let Some(adapter) = shown.recording.zip(shown.adapter_sample) else { continue };
            let Some(recording) = self.results.recordings.get(usize::from(adapter.0)) else { continue };
            let lead_ms = |onset: i64| (onset - adapter.1) as f64 * 1e3 / recording.info.sample_rate_hz;
            if seen.insert(adapter)
                && shown.is_valid()
                && shown.onset_sample.is_some_and(|onset| lead_ms(onset) >= end)
                && let Some(counts) = self.results.bins(
                    &mut spikes,
                    adapter,
                    start,
                    (end - start) / ADAPTER_BINS as f64,
                    ADAPTER_BINS,
                )?
            {
                let total = by_condition.entry(&shown.condition).or_insert_with(|| AdapterCounts {
                    source: day.subject.clone().unwrap_or_else(|| day.name.clone()),
                    condition: shown.condition.clone(),
                    sites: day.channels.clone(),
                    trials: 0,
                    sums: Array2::zeros(counts.dim()),
                });
                total.trials += 1;
                total.sums.zip_mut_with(&counts, |sum, count| *sum += f64::from(*count));
            }
        }
        Ok(by_condition.into_values().collect())
    }
}

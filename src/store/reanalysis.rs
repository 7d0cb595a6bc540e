//! A session's results, as stored or computed anew from its spikes.

use super::{Session, StoredSpikes, common_channels, keep_channels};
use crate::analysis::{Day, Origin};
use crate::config::{Config, Override};
use crate::fixation::{arm_as_watched, carry_over};
use crate::record::{Action, RecordingStart, Timed};
use crate::stimuli::Stimuli;
use crate::tables::read_stimuli;
use crate::trials::{self, Alignment, Presentation, RecordingEvidence};
use crate::{heard, task_files};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Axis};
use spikeloop_devices::events::TaskEvent;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What may change once the voltage is gone.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Reanalysis {
    /// Change a setting of [trials] or [analysis], such as trials.window_ms=[100,200]
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    pub set: Vec<Override>,
    /// The stimulus table; for a session, it replaces the stored one
    #[arg(long, value_name = "FILE")]
    pub stimuli: Option<PathBuf>,
    /// Task events that replace the stored ones, such as the day's closed .mwk2
    #[arg(long, value_name = "FILE")]
    pub events: Vec<PathBuf>,
    /// Keep only these ports, channels or ranges, such as A,B-000..B-031
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub channels: Vec<String>,
}

pub struct Results {
    pub config: Config,
    pub recordings: Vec<RecordingStart>,
    /// Its channels are those that all valid presentations have; counts are in their order.
    pub day: Day,
    signals: Vec<RecordingEvidence>,
    columns: Vec<Option<Vec<usize>>>,
}

impl Session {
    /// The final presentations: the stored ones if nothing changes them, else counted again.
    pub fn results(&self, changes: &Reanalysis) -> Result<Results> {
        self.results_like(changes, None)
    }

    /// As an earlier day: in `today`'s window and, if today names an edge that it has, from that edge.
    pub fn results_like(&self, changes: &Reanalysis, today: Option<&Config>) -> Result<Results> {
        for change in &changes.set {
            ensure!(
                ["trials", "analysis", "task", "subject"].contains(&change.table()),
                "--set {change} cannot change a stored session, which has no voltage; `replay` the recording with it"
            );
            ensure!(
                change.table() != "task" || !changes.events.is_empty(),
                "--set {change} changes how the task's file is read; name that file with --events"
            );
        }
        let stored = self.config()?;
        let mut config = stored.with(&changes.set)?;
        if let Some(today) = today {
            config.trials.window_ms = today.trials.window_ms;
            let from_light = today.counting().from_light;
            if today.trials.alignment != Alignment::Auto
                && from_light != config.counting().from_light
                && (!from_light || config.trial_context().photodiode)
            {
                config.trials.alignment = today.trials.alignment;
            }
        }
        let stimuli = match &changes.stimuli {
            Some(path) => Arc::new(read_stimuli(path)?),
            None => self.stimuli()?,
        };
        let events = match &changes.events[..] {
            [] => None,
            files => Some(task_files::read(files, &config.task.mworks, None)?.events),
        };
        let unjudged = self.unjudged_fixation(&day_name(self.path()), events.as_deref())?;
        let unchanged = config.trials == stored.trials && changes.stimuli.is_none() && events.is_none();
        let (mut presentations, signals) = if unchanged && self.is_finished()? {
            (
                self.presentations()?.into_iter().map(|decoded| decoded.presentation).collect(),
                self.recording_evidence()?,
            )
        } else {
            self.count_again(&config, &stimuli, events)?
        };

        let recordings = self.recordings()?;
        let mut channels = common_channels(&recordings, &presentations, None);
        if !changes.channels.is_empty() {
            let wanted = crate::arrays::select(&changes.channels, &channels)?;
            channels.retain(|name| wanted.contains(name));
        }
        let columns = keep_channels(&recordings, &channels, &mut presentations);
        let mut excluded = BTreeSet::new();
        let actions = self.actions()?;
        let mut counting = config.counting();
        let used = multipliers(counting.detector.multiplier, &actions, &presentations);
        if let Some(&(commonest, _)) = used.iter().max_by_key(|(_, presentations)| *presentations) {
            counting.detector.multiplier = commonest;
        }
        let rethresholded = (used.len() > 1).then(|| {
            let used = Vec::from_iter(used.iter().map(|(multiplier, count)| format!("{count} at {multiplier}")));
            format!(
                "the threshold was changed during {}, which can pose as a shift (presentations by multiplier: \
                 {}); `replay` its recording with the task's own file for one threshold throughout",
                self.path().display(),
                used.join(", ")
            )
        });
        for timed in actions {
            match timed.action {
                Action::Exclude { channel, excluded: true } => drop(excluded.insert(channel)),
                Action::Exclude { channel, excluded: false } => drop(excluded.remove(&channel)),
                _ => {}
            }
        }
        let day = Day {
            name: day_name(self.path()),
            subject: config.subject.clone(),
            excluded: excluded.into_iter().filter(|name| channels.contains(name)).collect(),
            channels,
            stimuli,
            presentations,
            origin: self.started_unix_s().ok().map(|started_unix_s| Origin {
                path: absolute_name(self.path()),
                started_unix_s,
                counting,
            }),
            warnings: unjudged.into_iter().chain(rethresholded).collect(),
        };
        Ok(Results { config, recordings, day, signals, columns })
    }

    pub fn day(&self, changes: &Reanalysis) -> Result<Day> {
        Ok(self.results(changes)?.day)
    }

    /// The file of an earlier day that this session was run with: beside it, or where it was.
    pub fn earlier_session(&self, day: &Day) -> Option<Self> {
        let origin = day.origin.as_ref()?;
        let places = [self.path().with_file_name(&day.name), origin.path.clone().into()];
        let mut sessions = places.iter().filter_map(|path| Self::open(path).ok());
        sessions.find(|session| session.started_unix_s().ok() == Some(origin.started_unix_s))
    }

    fn count_again(
        &self,
        config: &Config,
        stimuli: &Stimuli,
        events: Option<Vec<TaskEvent>>,
    ) -> Result<(Vec<Presentation>, Vec<RecordingEvidence>)> {
        let mut evidence = self.evidence()?;
        if let Some(events) =
            events.map(|events| arm_as_watched(heard::task_events(&evidence.heard), &events))
        {
            let breaks = heard::take_breaks(&mut evidence.heard);
            let breaks = carry_over(&breaks, heard::task_events(&evidence.heard), &events);
            evidence.heard = heard::with_breaks(heard::from_file(events), breaks).collect();
        }
        let settled =
            trials::settle(&config.trials, config.trial_context(), stimuli, &evidence, &mut self.spikes()?)
                .with_context(|| format!("while counting {}", self.path().display()))?;
        Ok((settled.presentations, evidence.recordings))
    }
}

/// Each multiplier that valid presentations were detected with, and how many.
fn multipliers(first: f32, actions: &[Timed], presentations: &[Presentation]) -> Vec<(f32, usize)> {
    let changes = Vec::from_iter(actions.iter().filter_map(|timed| match timed.action {
        Action::Threshold { multiplier } => Some((timed.at, multiplier)),
        _ => None,
    }));
    let mut used: Vec<(f32, usize)> = Vec::new();
    for shown in presentations.iter().filter(|shown| shown.is_valid()) {
        let onset = shown.recording.zip(shown.onset_sample);
        let multiplier = changes.iter().rfind(|(at, _)| *at <= onset).map_or(first, |change| change.1);
        match used.iter_mut().find(|(known, _)| *known == multiplier) {
            Some((_, count)) => *count += 1,
            None => used.push((multiplier, 1)),
        }
    }
    used
}

fn absolute_name(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned()
}

impl Results {
    /// Counts as `[bin, channel of the day]`, from `start_ms` after a sample of a recording. `None`
    /// where the bins touch a gap or an end of the recording, or it lacks one of the channels.
    pub fn bins(
        &self,
        spikes: &mut StoredSpikes,
        (recording, sample): (u16, i64),
        start_ms: f64,
        bin_ms: f64,
        bins: usize,
    ) -> Result<Option<Array2<u16>>> {
        let index = usize::from(recording);
        let (Some(evidence), Some(Some(columns))) = (self.signals.get(index), self.columns.get(index)) else {
            return Ok(None);
        };
        let RecordingEvidence { sample_rate_hz, channels, signal } = evidence;
        let span = trials::window_span(sample, [start_ms, start_ms + bin_ms * bins as f64], *sample_rate_hz);
        if span.start < signal.span.start
            || span.end > signal.span.end
            || signal.gaps.iter().any(|gap| gap.overlaps(span))
        {
            return Ok(None);
        }
        let counts = trials::count_bins(
            sample,
            recording,
            *sample_rate_hz,
            *channels,
            start_ms,
            bin_ms,
            bins,
            spikes,
        )?;
        Ok(Some(if columns.iter().copied().eq(0..*channels) {
            counts
        } else {
            counts.select(Axis(1), columns)
        }))
    }
}

/// What messages call the session at `path`.
pub fn day_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

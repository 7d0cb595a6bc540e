//! The final result: a pure function of the stored data.

use super::clock::ClockFit;
use super::evidence::{Evidence, Heard, RecordingEvidence, SpikeSource};
use super::ledger::Ledger;
use super::presentation::{BlockEnd, Presentation};
use super::settings::{Context, TrialSettings};
use super::sync::Effort;
use super::watch::Watch;
use crate::stimuli::Stimuli;
use anyhow::{Result, bail};
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settled {
    /// One for each announcement, in order of arrival.
    pub presentations: Vec<Presentation>,
    /// In the order in which the blocks closed.
    pub block_ends: Vec<BlockEnd>,
    /// At least one for each recording, in time order.
    pub clocks: Vec<ClockFit>,
    /// The trouble that the session had, once for each subject.
    pub notices: Vec<Notice>,
}

/// Decides every presentation in the light of the whole session.
pub fn settle(
    settings: &TrialSettings,
    context: Context,
    stimuli: &Stimuli,
    evidence: &Evidence,
    spikes: &mut dyn SpikeSource,
) -> Result<Settled> {
    Settling::of(settings, context, stimuli, evidence)?.finish(spikes)
}

/// [`settle`] in steps, so that a long session's events need not be held beside what is made of them.
pub struct Settling<'a> {
    ledger: Ledger,
    stimuli: &'a Stimuli,
}

impl<'a> Settling<'a> {
    pub fn new(
        settings: &TrialSettings,
        context: Context,
        stimuli: &'a Stimuli,
        recordings: &[RecordingEvidence],
    ) -> Result<Self> {
        settings.validate_in(context)?;
        let mut ledger = Ledger::new(settings, context, stimuli);
        ledger.load_recordings(recordings);
        Ok(Self { ledger, stimuli })
    }

    /// Having heard all of `evidence`.
    pub fn of(
        settings: &TrialSettings,
        context: Context,
        stimuli: &'a Stimuli,
        evidence: &Evidence,
    ) -> Result<Self> {
        let mut settling = Self::new(settings, context, stimuli, &evidence.recordings)?;
        evidence.heard.iter().for_each(|heard| settling.hear(heard.clone()));
        Ok(settling)
    }

    pub fn hear(&mut self, heard: Heard) {
        self.ledger.hear(heard, self.stimuli, None);
    }

    /// The [`Settled::clocks`] alone, which need no spikes.
    pub fn clocks(self) -> Vec<ClockFit> {
        clocks(&self.matched())
    }

    pub fn finish(self, spikes: &mut dyn SpikeSource) -> Result<Settled> {
        let mut ledger = self.matched();
        let ids = ledger.script.announcements.ids();
        let mut locations: Vec<_> = ids.clone().map(|id| (id, ledger.locate(id))).collect();
        let ambiguous = locations.iter().filter(|(_, location)| location.is_ambiguous()).count();
        locations.sort_unstable_by_key(|(id, location)| (location.recording, location.onset, *id));
        let (mut all, mut found) = (Vec::with_capacity(ids.len()), Vec::new());
        for (id, location) in locations {
            let mut counted = None;
            if let Some((recording, window)) = location.recording.zip(location.window) {
                found.clear();
                spikes.spikes(recording, window, &mut found)?;
                counted = ledger.count(recording, window, &found);
            }
            let Some(judged) = ledger.judge(id, location, counted) else {
                bail!("presentation {id} has gone missing")
            };
            all.push(judged);
        }
        all.sort_unstable_by_key(|judged| judged.presentation.id);

        let mut watch = Watch::default();
        for judged in &all {
            let known = ledger
                .script
                .announcements
                .get(judged.presentation.id)
                .is_some_and(|it| it.unknown.is_none());
            watch.announced(&judged.presentation.stimulus, known);
            watch.decided(judged, ledger.aligns_to_light);
        }
        watch.disagreements(all.iter().filter(|judged| judged.disputed).count() as u32);
        watch.kept_artefacts(&all);
        if ambiguous > 0 {
            watch.ambiguous(
                Level::Warning,
                &format!("{ambiguous} of {} presentations could not be matched.", all.len()),
            );
        }
        Ok(Settled {
            clocks: clocks(&ledger),
            notices: notices(&ledger, watch),
            block_ends: ledger.script.blocks.closed.drain(..).map(|(end, _)| end).collect(),
            presentations: all.into_iter().map(|judged| judged.presentation).collect(),
        })
    }

    /// With every event matched to its pulse, as far as that can be done.
    fn matched(self) -> Ledger {
        let Self { mut ledger, stimuli } = self;
        ledger.flush(stimuli, None);
        ledger.script.blocks.close_all();
        ledger.matcher.advance(&ledger.tracks, Effort::Final);
        ledger
    }
}

fn clocks(ledger: &Ledger) -> Vec<ClockFit> {
    let mut fits: Vec<_> =
        ledger.matcher.locks.iter().filter(|lock| lock.stands()).map(|lock| lock.fit()).collect();
    for track in &ledger.tracks {
        if fits.iter().all(|fit| fit.recording != track.recording) {
            fits.push(ClockFit::unlocked(track.recording, track.rate_hz));
        }
    }
    fits.sort_by_key(|fit| (fit.recording, fit.span.start));
    fits
}

fn notices(ledger: &Ledger, mut watch: Watch) -> Vec<Notice> {
    let has_pulses = ledger.tracks.iter().any(|track| !track.pulses.is_empty());
    match (ledger.script.announcements.ids().is_empty(), has_pulses) {
        (false, false) => watch.no_pulses(),
        (true, true) if !ledger.script.is_empty() => watch.no_events(),
        _ => {}
    }
    if let Some(anchor) = ledger.matcher.unused_anchors().next() {
        let message = format!(
            "trials.anchors names presentation {} and pulse {} of recording {}, but the session lacks one of them.",
            anchor.presentation, anchor.pulse, anchor.recording
        );
        watch.raise(Level::Warning, "trials.anchors", message);
    }
    if let duplicates @ 1.. = ledger.intake.duplicates {
        let message = format!("{duplicates} announcements came twice with the same time, and count once.");
        watch.raise(Level::Warning, "trials.duplicates", message);
    }
    let trouble = watch.notices.into_iter().filter(|notice| notice.level != Level::Info);
    trouble.map(|notice| (notice.key.clone(), notice)).collect::<BTreeMap<_, _>>().into_values().collect()
}

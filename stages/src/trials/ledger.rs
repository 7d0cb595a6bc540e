//! All that is known of a session, and what it makes of each presentation.
//!
//! The live stage asks as the data come; [`settle`](super::settle()) asks once, at the end.

use super::artefact::burst;
use super::counts::{tally, window_span};
use super::evidence::{Evidence, Heard, RecordingEvidence};
use super::presentation::{Presentation, Rejection, RejectionKind};
use super::settings::{Alignment, Context, TrialSettings};
use super::sync::{Matcher, Placement};
use super::task::{Announced, Intake, Script};
use super::track::{Track, track_of};
use crate::signal::{Span, Spike};
use crate::stimuli::Stimuli;

/// A presentation with what the reason for its rejection may hide.
#[derive(Clone, Debug, Default)]
pub(super) struct Judged {
    pub presentation: Presentation,
    /// What is wrong with its pulse, light or voltage, if anything.
    pub signal_fault: Option<RejectionKind>,
    pub artefact: Option<String>,
    /// The guard and the task judged fixation differently.
    pub disputed: bool,
}

/// What the spikes of a window amount to.
pub(super) struct Counted {
    pub counts: Vec<u16>,
    pub artefact: Option<String>,
}

/// Where a presentation lies in the voltage, as far as that is known.
#[derive(Default)]
pub(super) struct Location {
    pub recording: Option<u16>,
    pulse: Option<i64>,
    pub onset: Option<i64>,
    /// Only if it is wholly recorded.
    pub window: Option<Span>,
    fault: Option<Rejection>,
    pub wait: Option<Wait>,
}

impl Location {
    pub fn is_ambiguous(&self) -> bool {
        self.wait == Some(Wait::Lock)
            && self.fault.as_ref().is_some_and(|it| it.kind == RejectionKind::AmbiguousSync)
    }
}

/// What a live presentation is waiting for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    Lock,
    Voltage,
}

pub(super) struct Ledger {
    pub settings: TrialSettings,
    pub aligns_to_light: bool,
    pub intake: Intake,
    pub script: Script,
    pub matcher: Matcher,
    pub tracks: Vec<Track>,
}

fn rejection(kind: RejectionKind, detail: impl Into<String>) -> Option<Rejection> {
    Some(Rejection { kind, detail: detail.into() })
}

impl Ledger {
    pub fn new(settings: &TrialSettings, context: Context, stimuli: &Stimuli) -> Self {
        Self {
            settings: settings.clone(),
            aligns_to_light: match settings.alignment {
                Alignment::Auto => context.photodiode,
                Alignment::Pulse => false,
                Alignment::Photodiode => true,
            },
            intake: Intake::default(),
            script: Script::new(settings, context, stimuli),
            matcher: Matcher::new(settings),
            tracks: Vec::new(),
        }
    }

    /// Takes in stored evidence, with every recording ended.
    pub fn load(&mut self, evidence: &Evidence, stimuli: &Stimuli) {
        self.load_recordings(&evidence.recordings);
        for heard in &evidence.heard {
            self.hear(heard.clone(), stimuli, None);
        }
    }

    pub fn load_recordings(&mut self, recordings: &[RecordingEvidence]) {
        for (number, recording) in (0..=u16::MAX).zip(recordings) {
            let mut track = Track::new(number, recording.sample_rate_hz, recording.channels);
            track.extend(&recording.signal);
            track.ended = true;
            self.tracks.push(track);
        }
    }

    /// `touched` gains the presentations that the news may have changed.
    pub fn hear(&mut self, heard: Heard, stimuli: &Stimuli, touched: Option<&mut Vec<u32>>) {
        self.intake.hear(heard);
        self.admit(stimuli, touched);
    }

    /// Stops waiting to learn whether the latest events were late or followed a restart.
    pub fn flush(&mut self, stimuli: &Stimuli, touched: Option<&mut Vec<u32>>) {
        self.intake.flush();
        self.admit(stimuli, touched);
    }

    fn admit(&mut self, stimuli: &Stimuli, mut touched: Option<&mut Vec<u32>>) {
        while let Some((era, heard)) = self.intake.ready.pop_front() {
            if let Some(mark) = self.script.hear(era, heard, stimuli, touched.as_deref_mut()) {
                self.matcher.add(era, mark, &self.tracks);
            }
        }
    }

    pub fn locate(&self, id: u32) -> Location {
        let Some(announced) = self.script.announcements.get(id) else { return Location::default() };
        let placement = self.matcher.placement(announced.era, announced.time_s, Some(id));
        let (recording, fault) = match placement {
            Placement::Pulse { recording, sample } => return self.locate_pulse(recording, sample),
            Placement::Open | Placement::Held { .. } => {
                return Location {
                    fault: self.why_unplaced(announced),
                    wait: Some(Wait::Lock),
                    ..Location::default()
                };
            }
            Placement::Contested { recording, why } => {
                (recording, rejection(RejectionKind::AmbiguousSync, why))
            }
            Placement::Missing { recording, expected } => {
                let tolerance_s = self.settings.match_tolerance_ms / 1e3;
                let in_gap =
                    |track: &Track| track.has_gap_in(track.around(track.seconds(expected), tolerance_s));
                if track_of(&self.tracks, recording).is_some_and(in_gap) {
                    (recording, rejection(RejectionKind::Gap, "its pulse fell in a gap in the recording"))
                } else {
                    (recording, rejection(RejectionKind::NoPulse, "no pulse came when it was shown"))
                }
            }
        };
        Location { recording: Some(recording), fault, ..Location::default() }
    }

    fn why_unplaced(&self, announced: &Announced) -> Option<Rejection> {
        let locks = self.matcher.locks.iter().filter(|lock| lock.era == announced.era && lock.stands());
        // The recording of the nearest lock, and whether the time lies before it (-1) or after it (1).
        let side = |recording: Option<u16>| {
            let fits = locks.clone().filter(|lock| recording.is_none_or(|own| own == lock.recording));
            let fit = fits
                .map(|lock| lock.fit())
                .min_by(|a, b| a.distance_s(announced.time_s).total_cmp(&b.distance_s(announced.time_s)))?;
            let (span, sample) =
                (track_of(&self.tracks, fit.recording)?.span, fit.sample_at(announced.time_s)?);
            Some((fit.recording, i16::from(sample >= span.end) - i16::from(sample < span.start)))
        };
        // It may lie in the recording on that side, unless a lock there says otherwise too.
        let is_outside = side(None).is_some_and(|(recording, step)| {
            let next = recording.checked_add_signed(step).and_then(|next| track_of(&self.tracks, next));
            step != 0
                && next.is_none_or(|next| {
                    next.pulses.is_empty() || side(Some(next.recording)).is_some_and(|(_, step)| step != 0)
                })
        });
        if is_outside {
            rejection(RejectionKind::NoPulse, "its time lies outside the voltage that has been recorded")
        } else if self.tracks.iter().all(|track| track.pulses.is_empty()) {
            rejection(RejectionKind::NoPulse, "the sync line has no pulses")
        } else {
            rejection(RejectionKind::AmbiguousSync, "events and pulses could not be aligned with certainty")
        }
    }

    fn locate_pulse(&self, recording: u16, pulse: i64) -> Location {
        let mut location = Location { recording: Some(recording), pulse: Some(pulse), ..Location::default() };
        let Some(track) = track_of(&self.tracks, recording) else {
            return Location {
                fault: rejection(RejectionKind::Gap, "its recording is no longer held"),
                ..location
            };
        };
        let search_ms = self.settings.light_search_ms;
        let onset = if self.aligns_to_light { track.light_after(pulse, search_ms) } else { Some(pulse) };
        // An edge that a gap ends on may have risen at any time within it.
        let edges =
            Span { start: pulse - 1, end: onset.unwrap_or(pulse + track.sample(search_ms / 1e3)) + 1 };
        let window = onset.map(|onset| window_span(onset, self.settings.window_ms, track.rate_hz));
        let needed = window.unwrap_or(edges);
        location.onset = onset.filter(|_| !track.has_gap_in(edges));
        location.fault = if track.has_gap_in(edges) {
            rejection(RejectionKind::Gap, "its onset touches a gap in the recording")
        } else if needed.end > track.span.end {
            location.wait = (!track.ended).then_some(Wait::Voltage);
            rejection(RejectionKind::Gap, "the voltage ends before its window does")
        } else if onset.is_none() {
            rejection(
                RejectionKind::NoLight,
                format!("the photodiode did not rise within {search_ms} ms of its pulse"),
            )
        } else if needed.start < track.span.start || track.has_gap_in(needed) {
            rejection(RejectionKind::Gap, "its window touches a gap in the recording")
        } else {
            location.window = window;
            None
        };
        location
    }

    pub fn count(&self, recording: u16, window: Span, spikes: &[Spike]) -> Option<Counted> {
        let track = track_of(&self.tracks, recording)?;
        let mut counts = vec![0; track.channels];
        tally(spikes, &mut counts);
        let artefact = if track.is_clipped_in(window) {
            Some("the amplifier saturated in its window".to_owned())
        } else {
            burst(spikes, window, track.channels, track.rate_hz, &self.settings)
                .map(|channels| format!("{channels} channels crossed at once in its window"))
        };
        Some(Counted { counts, artefact })
    }

    /// `counted` is `None` if there is no window, or its spikes are not to be had.
    pub fn judge(&self, id: u32, location: Location, counted: Option<Counted>) -> Option<Judged> {
        let announced = self.script.announcements.get(id)?;
        let standing = self.script.announcements.standing(id).cloned().unwrap_or_default();
        let track = location.recording.and_then(|recording| track_of(&self.tracks, recording));
        let lag_s = || Some(track?.seconds(location.onset? - location.pulse?));
        let lag_s = lag_s().unwrap_or(0.0);
        let fixation = self.script.announcements.fixation(id, lag_s);
        let signal_fault = location.fault.or_else(|| {
            counted.is_none().then(|| {
                rejection(RejectionKind::Gap, "its spikes were no longer held when it was matched")
            })?
        });
        let Counted { counts, artefact } = counted.unwrap_or(Counted { counts: Vec::new(), artefact: None });

        let mislabelled = standing.other_adapter.as_ref().map(|adapter| {
            format!("it is called `{}`, but followed the adapter `{adapter}`", announced.condition)
        });
        let unwatched = fixation.is_unwatched.then(|| {
            "nobody watched fixation in its trial; the task's own file may hold a verdict, or gaze to `replay`".to_owned()
        });
        let left_out = self.settings.first_image_only && standing.position > 1;
        let signal_kind = signal_fault.as_ref().map(|fault| fault.kind);
        let first_fault = [
            (RejectionKind::UnknownStimulus, announced.unknown.clone()),
            (RejectionKind::Task, announced.rejected.clone().or(mislabelled)),
            (RejectionKind::Fixation, fixation.fault(self.script.rules()).or(unwatched)),
            (signal_kind.unwrap_or(RejectionKind::Gap), signal_fault.map(|fault| fault.detail)),
            (RejectionKind::Artefact, artefact.clone().filter(|_| self.settings.reject_artefacts)),
            (RejectionKind::Excluded, left_out.then(|| "it is not the first image of its trial".to_owned())),
        ]
        .into_iter()
        .find_map(|(kind, detail)| rejection(kind, detail?));

        Some(Judged {
            presentation: Presentation {
                id,
                stimulus: announced.stimulus.to_string(),
                condition: announced.condition.to_string(),
                block: announced.block,
                block_name: announced.block_name.clone(),
                trial: standing.trial,
                position_in_trial: standing.position.max(1),
                time_s: announced.time_s,
                recording: location.recording,
                pulse_sample: location.pulse,
                onset_sample: location.onset,
                adapter_sample: track
                    .and_then(|track| self.adapter_sample(announced.era, standing.adapter_s?, track)),
                rejection: first_fault,
                counts,
            },
            signal_fault: signal_kind,
            artefact,
            disputed: self.is_disputed(id, lag_s),
        })
    }

    pub fn is_disputed(&self, id: u32, lag_s: f64) -> bool {
        self.script.is_guarded && {
            let fixation = self.script.announcements.fixation(id, lag_s);
            fixation.verdict == Some(fixation.guard.is_some())
        }
    }

    /// The adapter's own edge if it has one, else where the clock fit puts it.
    fn adapter_sample(&self, era: usize, time_s: f64, track: &Track) -> Option<i64> {
        let (recording, sample) = match self.matcher.placement(era, time_s, None) {
            Placement::Pulse { recording, sample } | Placement::Missing { recording, expected: sample } => {
                (recording, sample)
            }
            _ => return None,
        };
        let light = track.light_after(sample, self.settings.light_search_ms).filter(|_| self.aligns_to_light);
        (recording == track.recording && sample >= track.span.start).then(|| light.unwrap_or(sample))
    }
}

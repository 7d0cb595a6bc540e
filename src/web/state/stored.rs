//! Folding a session file into the state.

use super::spikes::Source;
use super::{Mode, State};
use crate::config::Config;
use crate::record::Decoded;
use crate::signal::{Span, Spike};
use crate::store::{Session, StoredSpikes, day_name};
use crate::trials::{RecordingEvidence, SpikeSource};
use anyhow::Result;
use spikeloop_devices::notice::Notice;

/// A stored session's arrays show the mean rate over this much of its end.
const RATE_S: f64 = 60.0;
const READING: &str = "dashboard.reading";

struct Stored<'a> {
    spikes: StoredSpikes<'a>,
    recordings: Vec<RecordingEvidence>,
}

impl Source for Stored<'_> {
    fn awaits(&self, _recording: u16, _span: Span) -> bool {
        false
    }

    fn read(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<bool> {
        let is_whole = self.recordings.get(usize::from(recording)).is_some_and(
            |RecordingEvidence { signal, .. }| {
                let gap = signal.gaps.get(signal.gaps.partition_point(|gap| gap.end <= span.start));
                signal.span.start <= span.start
                    && span.end <= signal.span.end
                    && !gap.is_some_and(|gap| gap.overlaps(span))
            },
        );
        if is_whole {
            self.spikes.spikes(recording, span, into)?;
        }
        Ok(is_whole)
    }
}

impl State {
    /// For a live run, which may continue a stored one.
    pub fn resumed(session: &Session) -> Result<Self> {
        let mut state = Self::saved(session)?;
        state.mode = Mode::Live;
        state.name.take_if(|_| state.started_unix_s.is_none());
        Ok(state)
    }

    pub fn saved(session: &Session) -> Result<Self> {
        Self::recounted(session, session.config()?, session.presentations_without_counts()?)
    }

    /// Without what comes from spikes and gaze, which are nearly all of the file.
    pub fn outline(session: &Session) -> Result<Self> {
        let (mut state, _) = Self::of_records(session, session.config()?)?;
        session.presentations_without_counts()?.into_iter().for_each(|decoded| state.presentation(decoded));
        let message =
            "The session's spikes and gaze are still being read. Rates, responses and mean gaze will follow.";
        state.log.own(Notice::warning(READING, message));
        Ok(state)
    }

    /// The whole session was to take this state's place, but cannot.
    pub fn stay(&mut self, error: &anyhow::Error) {
        self.log.own(Notice::info(READING, ""));
        self.warn(format!("These numbers are provisional or incomplete: {error:#}"));
    }

    /// With other settings and presentations than the stored ones.
    pub fn recounted(session: &Session, config: Config, presentations: Vec<Decoded>) -> Result<Self> {
        let (mut state, recordings) = Self::of_records(session, config)?;
        state.eye.load(session, &state.config.gaze)?;
        let mut stored = Stored { spikes: session.spikes()?, recordings };
        for decoded in presentations {
            state.presentation(decoded);
            state.responses.cut(&mut stored)?;
        }
        if let Some(RecordingEvidence { sample_rate_hz, signal, .. }) = stored.recordings.last() {
            let Span { start, end } = signal.span;
            let (start, second) =
                (start.max(end - (RATE_S * sample_rate_hz) as i64), sample_rate_hz.max(1.0) as i64);
            let (mut spikes, mut channels) = (Vec::new(), Vec::new());
            for start in (start..end).step_by(second as usize) {
                let span = Span { start, end: end.min(start + second) };
                stored.spikes.spikes(stored.recordings.len() as u16 - 1, span, &mut spikes)?;
                channels.extend(spikes.drain(..).map(|spike| spike.channel));
            }
            state.channels.count((end - start) as f64 / sample_rate_hz, channels.into_iter());
        }
        Ok(state)
    }

    fn of_records(session: &Session, config: Config) -> Result<(Self, Vec<RecordingEvidence>)> {
        let mode = if session.is_finished()? { Mode::Finished } else { Mode::Unfinished };
        let mut state = Self::new(config, session.stimuli()?, mode);
        state.name = Some(day_name(session.path()));
        session.for_each_record(|unix_s, record| {
            state.record(unix_s, record);
            Ok(())
        })?;
        state.log.end_alarms();
        let recordings = session.recording_evidence()?;
        for RecordingEvidence { sample_rate_hz, signal, .. } in &recordings {
            state.recorded_s += (signal.span.end - signal.span.start) as f64 / sample_rate_hz;
            state.gaps += signal.gaps.len();
        }
        Ok((state, recordings))
    }
}

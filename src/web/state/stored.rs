//! Folding a session file into the state.

use super::spikes::Source;
use super::{Mode, State};
use crate::config::Config;
use crate::record::Decoded;
use crate::signal::{Span, Spike};
use crate::store::{Session, StoredSpikes, day_name};
use crate::trials::{RecordingEvidence, SpikeSource};
use anyhow::Result;

/// A stored session's arrays show the mean rate over this much of its end.
const RATE_S: f64 = 60.0;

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
        Self::recounted(session, session.config()?, session.presentations()?)
    }

    /// With other settings and presentations than the stored ones.
    pub fn recounted(session: &Session, config: Config, presentations: Vec<Decoded>) -> Result<Self> {
        let mode = if session.is_finished()? { Mode::Finished } else { Mode::Unfinished };
        let mut state = Self::new(config, session.stimuli()?, mode);
        state.name = Some(day_name(session.path()));
        session.for_each_record(|unix_s, record| {
            state.record(unix_s, record);
            Ok(())
        })?;
        state.log.end_alarms();
        state.eye.load(session, &state.config.gaze)?;

        let mut stored = Stored { spikes: session.spikes()?, recordings: session.recording_evidence()? };
        for decoded in presentations {
            state.presentation(decoded);
            state.responses.cut(&mut stored)?;
        }
        for RecordingEvidence { sample_rate_hz, signal, .. } in &stored.recordings {
            state.recorded_s += (signal.span.end - signal.span.start) as f64 / sample_rate_hz;
            state.gaps += signal.gaps.len();
        }
        if let Some(RecordingEvidence { sample_rate_hz, signal, .. }) = stored.recordings.last() {
            let Span { start, end } = signal.span;
            let (start, mut spikes) = (start.max(end - (RATE_S * sample_rate_hz) as i64), Vec::new());
            stored.spikes.spikes(stored.recordings.len() as u16 - 1, Span { start, end }, &mut spikes)?;
            state
                .channels
                .count((end - start) as f64 / sample_rate_hz, spikes.iter().map(|spike| spike.channel));
        }
        Ok(state)
    }
}

//! The analysis of a day from its first block on, as it would have unfolded live.

use crate::analysis::{Analyst, Day, Decoder, Finding};
use crate::record::{Action, Decoded, RecordingStart, Timed};
use crate::store::{Setup, common_channels, keep_channels, keep_columns};
use crate::trials::{BlockEnd, Presentation};
use anyhow::Result;
use spikeloop_devices::notice::Notice;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

/// The [`Analyst`] and its latest decoder, over the channels that the recordings have in common.
pub struct Analysis {
    analyst: Analyst,
    pub reader: Reader,
}

/// Reads a position from a presentation of any recording.
#[derive(Clone, Default)]
pub struct Reader {
    columns: Arc<Vec<Option<Vec<usize>>>>,
    decoder: Option<Arc<Decoder>>,
}

/// A day as far as it has got.
#[derive(Default)]
pub struct History<'a> {
    pub name: String,
    pub recordings: &'a [RecordingStart],
    /// The recording that is about to bring more.
    pub current: Option<u16>,
    pub presentations: Vec<Presentation>,
    pub block_ends: &'a [BlockEnd],
    pub actions: &'a [Timed],
}

pub struct Retraced {
    /// If the day cannot be analysed, why; its presentations are then without positions.
    pub analysis: Result<Analysis>,
    pub presentations: Vec<Decoded>,
    /// What was found at the start, under `None`, and at the end of each block.
    pub findings: Vec<(Option<BlockEnd>, Vec<Finding>)>,
}

impl Reader {
    pub fn decode(&self, presentation: &Presentation) -> Option<[f64; 2]> {
        self.decoder.as_ref().filter(|_| presentation.is_valid())?.decode(&self.aligned(presentation))
    }

    fn aligned<'a>(&self, presentation: &'a Presentation) -> Cow<'a, Presentation> {
        let own =
            presentation.recording.and_then(|recording| self.columns.get(usize::from(recording))?.as_ref());
        let mut aligned = Cow::Borrowed(presentation);
        if !own.is_some_and(|own| own.iter().copied().eq(0..presentation.counts.len())) {
            keep_columns(aligned.to_mut(), &self.columns);
        }
        aligned
    }
}

impl Analysis {
    pub fn observe(&mut self, presentation: &Presentation) {
        self.analyst.observe(&self.reader.aligned(presentation));
    }

    pub fn act(&mut self, action: &Action) {
        if let Action::Exclude { channel, excluded } = action {
            self.analyst.exclude(channel, *excluded);
        }
    }

    pub fn block_ended(&mut self, end: &BlockEnd) -> Vec<Finding> {
        let findings = self.analyst.block_ended(end);
        self.adopt(findings)
    }

    fn adopt(&mut self, findings: Vec<Finding>) -> Vec<Finding> {
        for finding in &findings {
            if let Finding::Decoder(decoder) = finding {
                self.reader.decoder = Some(decoder.clone());
            }
        }
        findings
    }
}

/// Says why there is no analysis, or takes that back. Spikes and events are stored regardless.
pub fn setup_notice(analysis: &Result<Analysis>) -> Notice {
    const KEY: &str = "analysis.setup";
    match analysis {
        Ok(_) => Notice::info(KEY, ""),
        Err(error) => Notice::alarm(KEY, format!("There is no decoder or shift: {error:#}")),
    }
}

pub fn retrace(setup: &Setup, history: History) -> Retraced {
    let channels = common_channels(history.recordings, &history.presentations, history.current);
    let columns = Arc::new(keep_channels(history.recordings, &channels, &mut []));
    let today = Day {
        name: history.name,
        subject: setup.config.subject.clone(),
        channels,
        stimuli: setup.stimuli.clone(),
        ..Day::default()
    };
    let analyst = match Analyst::new(&setup.config.analysis, today, setup.earlier.clone()) {
        Ok(analyst) => analyst,
        Err(error) => {
            let plain = history
                .presentations
                .into_iter()
                .map(|presentation| Decoded { presentation, position_deg: None });
            return Retraced { analysis: Err(error), presentations: plain.collect(), findings: Vec::new() };
        }
    };
    let mut analysis = Analysis { analyst, reader: Reader { columns, decoder: None } };
    let begun = analysis.analyst.begin();
    let mut findings = vec![(None, analysis.adopt(begun))];

    let last_of_block: HashMap<u32, u32> =
        history.presentations.iter().map(|shown| (shown.block, shown.id)).collect();
    let mut block_ends = history.block_ends.iter().peekable();
    let mut actions = history.actions.iter().peekable();
    let mut presentations = Vec::with_capacity(history.presentations.len());
    for presentation in history.presentations {
        let onset = presentation.recording.zip(presentation.onset_sample);
        while let Some(timed) = actions.next_if(|timed| timed.at <= onset) {
            analysis.act(&timed.action);
        }
        analysis.observe(&presentation);
        let (id, position_deg) = (presentation.id, analysis.reader.decode(&presentation));
        presentations.push(Decoded { presentation, position_deg });
        while let Some(end) =
            block_ends.next_if(|end| last_of_block.get(&end.block).is_none_or(|&last| last <= id))
        {
            findings.push((Some(end.clone()), analysis.block_ended(end)));
        }
    }
    actions.for_each(|timed| analysis.act(&timed.action));
    Retraced { analysis: Ok(analysis), presentations, findings }
}

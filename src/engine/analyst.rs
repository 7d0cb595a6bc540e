//! The thread that refits decoders and writes the shift reports.

use super::shared::Mailbox;
use crate::analysis::Finding;
use crate::record::{Action, Record, RecordingStart, Timed};
use crate::retrace::{Analysis, History, Reader, retrace};
use crate::store::{Batch, Setup, StoreHandle};
use crate::trials::{BlockEnd, Presentation};
use anyhow::Result;
use crossbeam_channel::Receiver;
use spikeloop_devices::notice::Notice;
use std::collections::BTreeMap;

pub enum Job {
    Recording(RecordingStart),
    Observe(Presentation),
    BlockEnd(BlockEnd),
    Action(Timed),
}

pub enum Outcome {
    Reader(Reader),
    /// A shift report, which is on the disk and may be shown.
    Stored(Record),
    Record(Record),
}

/// Keeps the day's history, since a recording with other channels restarts the analysis from it.
#[derive(Default)]
pub struct Worker {
    pub name: String,
    pub setup: Setup,
    pub recordings: Vec<RecordingStart>,
    pub presentations: BTreeMap<u32, Presentation>,
    pub block_ends: Vec<BlockEnd>,
    pub actions: Vec<Timed>,
}

impl Worker {
    pub fn run(mut self, jobs: Receiver<Job>, store: StoreHandle, hub: Mailbox<Outcome>) -> Result<()> {
        let report = |analysis: &Analysis, findings: Vec<Finding>| {
            hub.post(Outcome::Reader(analysis.reader.clone()));
            for record in findings.into_iter().map(Record::from) {
                if let Record::Shift(_) = record {
                    store.put(Batch::of([record.clone()]));
                    store.flush();
                    hub.post(Outcome::Stored(record));
                } else {
                    hub.post(Outcome::Record(record));
                }
            }
        };
        let mut analysis = None;
        for job in jobs {
            match job {
                Job::Recording(start) => {
                    let is_first = self.recordings.is_empty();
                    self.recordings.truncate(usize::from(start.recording));
                    self.recordings.push(start);
                    analysis = None;
                    let notice = match retrace(&self.setup, self.history()) {
                        Ok(retraced) => {
                            let new = retraced
                                .findings
                                .into_iter()
                                .filter(|_| is_first)
                                .flat_map(|(_, findings)| findings);
                            report(analysis.insert(retraced.analysis), new.collect());
                            Notice::info("analysis.setup", "")
                        }
                        // Spikes and events are still stored, and `analyze` can be run on them later.
                        Err(error) => {
                            hub.post(Outcome::Reader(Reader::default()));
                            Notice::alarm(
                                "analysis.setup",
                                format!("There will be no decoder or shift: {error:#}"),
                            )
                        }
                    };
                    hub.post(Outcome::Record(Record::Notice(notice)));
                }
                Job::Observe(presentation) => {
                    analysis.iter_mut().for_each(|analysis| analysis.observe(&presentation));
                    self.presentations.insert(presentation.id, presentation);
                }
                Job::BlockEnd(end) => {
                    if let Some(analysis) = &mut analysis {
                        let findings = analysis.block_ended(&end);
                        report(analysis, findings);
                    }
                    self.block_ends.push(end);
                }
                Job::Action(timed @ Timed { action: Action::Exclude { .. }, .. }) => {
                    analysis.iter_mut().for_each(|analysis| analysis.act(&timed.action));
                    self.actions.push(timed);
                }
                Job::Action(_) => {}
            }
        }
        Ok(())
    }

    fn history(&self) -> History<'_> {
        History {
            name: self.name.clone(),
            recordings: &self.recordings,
            current: self.recordings.last().map(|start| start.recording),
            presentations: self.presentations.values().cloned().collect(),
            block_ends: &self.block_ends,
            actions: &self.actions,
        }
    }
}

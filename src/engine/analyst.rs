//! The thread that refits decoders and writes the shift reports.

use super::shared::Mailbox;
use crate::analysis::Finding;
use crate::record::{Action, Record, RecordingStart, Timed};
use crate::retrace::{History, Reader, retrace, setup_notice};
use crate::store::{Batch, Setup, StoreHandle};
use crate::trials::{BlockEnd, Presentation};
use anyhow::Result;
use crossbeam_channel::Receiver;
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
        let report = |reader: Reader, findings: Vec<Finding>| {
            hub.post(Outcome::Reader(reader));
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
                    let retraced = retrace(&self.setup, self.history());
                    hub.post(Outcome::Record(Record::Notice(setup_notice(&retraced.analysis))));
                    analysis = retraced.analysis.ok();
                    // What was found before this recording has been reported already.
                    let new =
                        retraced.findings.into_iter().filter(|_| is_first).flat_map(|(_, findings)| findings);
                    report(
                        analysis.as_ref().map(|analysis| analysis.reader.clone()).unwrap_or_default(),
                        new.collect(),
                    );
                }
                Job::Observe(presentation) => {
                    analysis.iter_mut().for_each(|analysis| analysis.observe(&presentation));
                    self.presentations.insert(presentation.id, presentation);
                }
                Job::BlockEnd(end) => {
                    if let Some(analysis) = &mut analysis {
                        let findings = analysis.block_ended(&end);
                        report(analysis.reader.clone(), findings);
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

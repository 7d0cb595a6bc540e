//! What the task, the eye and the operator did, on its way from saved files into a replay.

use crate::config::Config;
use crate::fixation::{GazeSink, GazeSource, RecordedGaze, judge};
use crate::gaze_file::{GazeFile, Spool};
use crate::record::{Record, Timed};
use crate::replay::Progress;
use crate::store::{Batch, Session, Writer};
use crate::trials::{Evidence, Heard, arm_where_missing};
use crate::{heard, recorded_gaze, task_files};
use anyhow::{Result, ensure};
use spikeloop_devices::notice::Notice;
use std::path::{Path, PathBuf};

/// How many go into one transaction.
const GAZE_AT_ONCE: usize = 64_000;
const RECORDS_AT_ONCE: usize = 4096;

pub struct Behaviour {
    pub actions: Vec<Timed>,
    heard: Vec<Heard>,
    notices: Vec<Notice>,
    /// Until it has been stored.
    gaze: Option<Gaze>,
    breaks: Breaks,
}

enum Gaze {
    Degrees(Box<dyn RecordedGaze>),
    File(Box<GazeFile>),
}

#[derive(PartialEq)]
enum Breaks {
    /// They are among what was heard.
    Known,
    ToJudgeIfThereIsGaze,
    /// The eye was watched, so a lack of gaze vouches for nothing.
    ToJudge,
}

impl Behaviour {
    /// `output` is the session that is to be written.
    pub fn read(config: &Config, events: &[PathBuf], gaze: Option<&Path>, output: &Path) -> Result<Self> {
        if let Some(session) = events.iter().find(|path| Session::is_session(path)) {
            ensure!(
                events.len() == 1 && gaze.is_none(),
                "a session brings its own events and gaze; name no others with it"
            );
            return Self::of_session(config, Session::open(session)?);
        }
        ensure!(
            gaze.is_none() || !events.is_empty(),
            "--gaze needs --events, which say when the animal had to fixate"
        );
        let mut spool = Spool::near(Some(output));
        let from_mworks = gaze.is_none() && config.gaze.source == GazeSource::Mworks;
        let mut files = task_files::read(events, &config.task.mworks, from_mworks.then_some(&mut spool))?;
        if gaze.is_some() || config.gaze.source == GazeSource::Analog {
            files.events = arm_where_missing(files.events, &config.trials, config.trial_context());
        }
        let gaze = match gaze {
            Some(path) => Gaze::File(Box::new(GazeFile::read(path, &config.gaze, &files.events, spool)?)),
            None => Gaze::Degrees(Box::new(spool)),
        };
        Ok(Self {
            actions: Vec::new(),
            heard: heard::from_file(files.events),
            notices: files.notices,
            gaze: Some(gaze),
            breaks: Breaks::ToJudgeIfThereIsGaze,
        })
    }

    /// A session's fixation breaks stand only under its own rule. For another, its gaze is judged again.
    fn of_session(config: &Config, session: Session) -> Result<Self> {
        let mut heard = session.heard()?;
        let breaks = if session.config()?.fixation == config.fixation {
            Breaks::Known
        } else if heard::take_breaks(&mut heard).is_empty() {
            Breaks::ToJudgeIfThereIsGaze
        } else {
            Breaks::ToJudge
        };
        let actions = session.actions()?;
        Ok(Self { actions, heard, notices: Vec::new(), gaze: Some(Gaze::Degrees(Box::new(session))), breaks })
    }

    /// Comes before the voltage, so that gaze which cannot be used is refused at once.
    pub fn store_gaze(&mut self, writer: &mut Writer, progress: &mut dyn Progress) -> Result<()> {
        write_gaze(writer, progress, |sink| match self.gaze.take() {
            Some(Gaze::Degrees(gaze)) => gaze.for_each(sink),
            Some(Gaze::File(file)) => file.for_each(heard::task_events(&self.heard), sink),
            None => Ok(()),
        })
    }

    /// Stores all else, with the fixation breaks. Comes after the voltage, which may hold the gaze.
    pub fn store(self, writer: &mut Writer, config: &Config, progress: &mut dyn Progress) -> Result<()> {
        let Self { actions, mut heard, notices, breaks, .. } = self;
        let mut records: Vec<Record> =
            actions.into_iter().map(Record::Action).chain(notices.into_iter().map(Record::Notice)).collect();
        let has_gaze = writer.read()?.last_gaze_s()?.is_some();
        let is_analog = breaks != Breaks::Known && !has_gaze && config.gaze.source == GazeSource::Analog;
        if is_analog {
            // A draft cannot be written while it is being read.
            let (session, mut spool) = (writer.read()?, Spool::near(Some(writer.path())));
            let evidence = Evidence { recordings: session.recording_evidence()?, heard };
            records.extend(recorded_gaze::from_volts(&session, config, &evidence, &mut |samples| {
                samples.iter().try_for_each(|&sample| spool.push(sample))
            })?);
            heard = evidence.heard;
            drop(session);
            write_gaze(writer, progress, |sink| spool.for_each(sink))?;
        }
        let found = match breaks {
            Breaks::Known => Vec::new(),
            Breaks::ToJudgeIfThereIsGaze if !has_gaze && !is_analog => Vec::new(),
            _ => judge(&config.fixation, heard::task_events(&heard), &writer.read()?)?,
        };
        records.iter().for_each(|record| progress.record(record));
        let mut records =
            records.into_iter().chain(heard::with_breaks(heard, found).map(Record::Heard)).peekable();
        while records.peek().is_some() {
            writer.write(&Batch::of(records.by_ref().take(RECORDS_AT_ONCE)))?;
            progress.advance(0)?;
        }
        Ok(())
    }
}

fn write_gaze(
    writer: &mut Writer,
    progress: &mut dyn Progress,
    read: impl FnOnce(&mut GazeSink) -> Result<()>,
) -> Result<()> {
    let mut batch = Batch::default();
    read(&mut |samples| {
        batch.gaze.extend_from_slice(samples);
        if batch.gaze.len() >= GAZE_AT_ONCE {
            writer.write(&batch)?;
            batch.gaze.clear();
            progress.advance(0)?;
        }
        Ok(())
    })?;
    writer.write(&batch)
}

//! The pipeline over saved files, as fast as they can be read.

use crate::arrays::Arrays;
use crate::conclude::conclude;
use crate::detection::{self, Gatherer};
use crate::fixation::{FixationSettings, GazeSource, judge};
use crate::record::{Action, Record, RecordingStart, Timed};
use crate::retrace::{History, retrace};
use crate::store::{Batch, Session, Setup, Writer};
use crate::task_files::{self, TaskFiles};
use crate::trials::Heard;
use crate::{gaze_file, recorded_gaze};
use anyhow::{Result, ensure};
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::Recording;
use spikeloop_devices::notice::Notice;
use std::path::{Path, PathBuf};

const STRETCH_S: f64 = 1.0;

/// What the task, the eye and the operator did.
pub enum Behaviour {
    Files(TaskFiles),
    /// As a live session heard it.
    Stored(Session),
}

impl Behaviour {
    pub fn read(setup: &Setup, events: &[PathBuf], gaze: Option<&Path>) -> Result<Self> {
        let config = &setup.config;
        if let Some(session) = events.iter().find(|path| Session::is_session(path)) {
            ensure!(
                events.len() == 1 && gaze.is_none(),
                "a session brings its own events and gaze; name no others with it"
            );
            return Ok(Self::Stored(Session::open(session)?));
        }
        let from_mworks = gaze.is_none() && config.gaze.source == GazeSource::Mworks;
        let mut files = task_files::read(events, &config.task.mworks, from_mworks)?;
        if gaze.is_some() || config.gaze.source == GazeSource::Analog {
            files.events = recorded_gaze::arm_where_missing(files.events, &config.trials);
        }
        if let Some(path) = gaze {
            ensure!(!events.is_empty(), "--gaze needs --events, which say when the animal had to fixate");
            files.gaze = gaze_file::read(path, &config.gaze, &files.events)?;
        }
        Ok(Self::Files(files))
    }

    /// A session's fixation breaks stand only under its own rule. For another, its gaze is judged again.
    fn judged_by(self, rule: &FixationSettings) -> Result<Self> {
        let Self::Stored(session) = &self else { return Ok(self) };
        if session.config()?.fixation == *rule {
            return Ok(self);
        }
        let mut files = TaskFiles { events: session.task_events()?, ..TaskFiles::default() };
        session.for_each_gaze(|gaze| {
            files.gaze.extend_from_slice(gaze);
            Ok(())
        })?;
        Ok(Self::Files(files))
    }
}

pub trait Progress {
    /// This many more channel-samples are done. An error ends the replay.
    fn advance(&mut self, channel_samples: u64) -> Result<()>;
    fn record(&mut self, record: &Record);
}

/// Fills `writer` with a finished session.
pub fn replay(
    writer: &mut Writer,
    setup: &Setup,
    recordings: Vec<Recording>,
    behaviour: Behaviour,
    progress: &mut dyn Progress,
) -> Result<()> {
    ensure!(recordings.len() <= usize::from(u16::MAX), "a session holds at most 65,535 recordings");
    let config = &setup.config;
    let arrays = Arrays::load(&config.arrays)?;
    let actions = match &behaviour {
        Behaviour::Stored(session) => session.actions()?,
        Behaviour::Files(_) => Vec::new(),
    };
    // A recording that will be refused is found before hours are spent on the others.
    for recording in &recordings {
        let info = recording.info().clone();
        let start = RecordingStart { recording: 0, electrodes: arrays.electrodes(&info), info };
        detection::extractor(config, &start.electrodes, &start.info)?;
        if !setup.earlier.is_empty() {
            let name = start.info.origin.clone();
            retrace(setup, History { name, recordings: &[start], ..History::default() }).analysis?;
        }
    }
    writer.write(&Batch::of([Record::opened()]))?;
    for (number, recording) in (0..).zip(recordings) {
        detect(writer, setup, &arrays, number, recording, &actions, progress)?;
    }

    let mut records: Vec<Record> = actions.into_iter().map(Record::Action).collect();
    let heard: Vec<Heard> = match behaviour.judged_by(&config.fixation)? {
        Behaviour::Stored(session) => {
            session.for_each_gaze(|gaze| writer.write(&Batch { gaze: gaze.to_vec(), ..Batch::default() }))?;
            session.heard()?
        }
        Behaviour::Files(TaskFiles { events, mut gaze, notices }) => {
            records.extend(notices.into_iter().map(Record::Notice));
            let is_analog = gaze.is_empty() && config.gaze.source == GazeSource::Analog;
            if is_analog {
                let (samples, news) = recorded_gaze::from_volts(&writer.read()?, config, &events)?;
                gaze = samples;
                records.extend(news);
            }
            let breaks = if gaze.is_empty() && !is_analog {
                Vec::new()
            } else {
                judge(&config.fixation, &events, &gaze)
            };
            writer.write(&Batch { gaze, ..Batch::default() })?;
            task_files::in_order(events, breaks)
        }
    };
    records.iter().for_each(|record| progress.record(record));
    writer.write(&Batch::of(records.into_iter().chain(heard.into_iter().map(Record::Heard))))?;
    conclude(writer, false)?.iter().for_each(|record| progress.record(record));
    Ok(())
}

fn detect(
    writer: &mut Writer,
    setup: &Setup,
    arrays: &Arrays,
    number: u16,
    mut recording: Recording,
    actions: &[Timed],
    progress: &mut dyn Progress,
) -> Result<()> {
    let mut gatherer = Gatherer::new(number, recording.info());
    let (mut extractor, mut records) =
        detection::begin(&setup.config, arrays, number, recording.info().clone())?;
    records.extend(damage(&recording).map(Record::Notice));
    records.iter().for_each(|record| progress.record(record));
    let mut batch = Batch::of(records);
    let mut multipliers = actions
        .iter()
        .filter_map(|timed| match (&timed.action, timed.at) {
            (&Action::Threshold { multiplier }, Some((at, sample))) if at == number => {
                Some((sample, multiplier))
            }
            (&Action::Threshold { multiplier }, at) if at < Some((number, 0)) => Some((i64::MIN, multiplier)),
            _ => None,
        })
        .peekable();

    let mut block = Block::default();
    while recording.read(&mut block)? {
        while let Some((sample, multiplier)) = multipliers.next_if(|&(sample, _)| sample < block.end()) {
            extractor.change_multiplier(sample, multiplier)?;
        }
        extractor.process(&block, &mut gatherer.signal);
        progress.advance(block.amplifier.len() as u64)?;
        if gatherer.seconds() >= STRETCH_S {
            gatherer.thresholds(extractor.thresholds()).into_iter().for_each(|record| batch.record(record));
            batch.stretches.extend(gatherer.take(false));
            writer.write(&batch)?;
            // The same memory serves the next stretch.
            if let Some(mut stretch) = std::mem::take(&mut batch).stretches.pop() {
                stretch.signal.clear();
                gatherer.signal = stretch.signal;
            }
        }
    }
    extractor.finish(&mut gatherer.signal);
    gatherer.thresholds(extractor.thresholds()).into_iter().for_each(|record| batch.record(record));
    batch.stretches.extend(gatherer.take(false));
    batch.record(Record::RecordingEnded { recording: number });
    writer.write(&batch)
}

fn damage(recording: &Recording) -> impl Iterator<Item = Notice> {
    let (origin, missing, trailing) =
        (&recording.info().origin, recording.missing_samples(), recording.trailing_bytes());
    let gaps =
        (missing > 0).then(|| Notice::warning("voltage.gaps", format!("{origin} lacks {missing} samples.")));
    let cut = (trailing > 0).then(|| {
        Notice::warning(
            "voltage.truncated",
            format!("{origin} was cut short; its last {trailing} bytes are not used."),
        )
    });
    gaps.into_iter().chain(cut)
}

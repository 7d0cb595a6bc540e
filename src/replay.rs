//! The pipeline over saved files, as fast as they can be read.

use crate::arrays::Arrays;
use crate::behaviour::Behaviour;
use crate::conclude::conclude;
use crate::detection::{self, Gatherer};
use crate::flags::{Excerpts, Flags};
use crate::record::{Action, Record, RecordingStart, Timed};
use crate::retrace::{History, retrace};
use crate::store::{Batch, Setup, Writer};
use anyhow::{Result, ensure};
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::Recording;
use spikeloop_devices::notice::Notice;

const STRETCH_S: f64 = 1.0;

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
    mut behaviour: Behaviour,
    progress: &mut dyn Progress,
) -> Result<()> {
    ensure!(recordings.len() <= usize::from(u16::MAX), "a session holds at most 65,535 recordings");
    let config = &setup.config;
    let arrays = Arrays::load(&config.arrays)?;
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
    behaviour.store_gaze(writer, progress)?;
    let mut flags = Flags::default();
    for numbered in (0..).zip(recordings) {
        detect(writer, setup, &arrays, numbered, &behaviour.actions, &mut flags, progress)?;
    }
    behaviour.store(writer, config, progress)?;
    conclude(writer, false)?.iter().for_each(|record| progress.record(record));
    Ok(())
}

fn detect(
    writer: &mut Writer,
    setup: &Setup,
    arrays: &Arrays,
    (number, mut recording): (u16, Recording),
    actions: &[Timed],
    flags: &mut Flags,
    progress: &mut dyn Progress,
) -> Result<()> {
    let mut gatherer = Gatherer::new(number, recording.info());
    let (mut extractor, start, mut records) =
        detection::begin(&setup.config, arrays, number, recording.info().clone())?;
    let mut excerpts = Excerpts::new(start, flags);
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
        for record in excerpts.take(&block, flags) {
            progress.record(&record);
            batch.record(record);
        }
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

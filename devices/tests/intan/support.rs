use spikeloop_devices::amplifier::{AmplifierEvent, AmplifierSource, Block, RecordingInfo};
use spikeloop_devices::intan::{Format, Recording, Writer, WriterOptions, controller_info};
use spikeloop_devices::notice::Notice;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const DEADLINE: Duration = Duration::from_secs(60);

pub fn sample_data() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/intan")
}

pub fn json(path: PathBuf) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn rig(channels: usize) -> RecordingInfo {
    controller_info(20_000.0, channels, 128)
}

/// Words that differ between any two channels and samples.
pub fn signal(info: &RecordingInfo, samples: Range<i64>) -> Block {
    let word = |sample: i64, column: usize| {
        let mixed = (sample as u32).wrapping_mul(0x9E37_79B9) ^ (column as u32).wrapping_mul(0x85EB_CA6B);
        (mixed.wrapping_mul(0xC2B2_AE35) >> 16) as u16
    };
    let words = |columns: Range<usize>| {
        samples.clone().flat_map(move |sample| columns.clone().map(move |column| word(sample, column)))
    };
    Block {
        first_sample: samples.start,
        amplifier: words(0..info.channels.len()).map(|word| word as i16).collect(),
        analog: words(5000..5000 + info.analog_inputs.len()).collect(),
        digital: words(6000..6001).map(|word| word & 3).collect(),
    }
}

pub fn signals(info: &RecordingInfo, runs: &[(i64, i64)]) -> Vec<Block> {
    runs.iter().map(|&(start, end)| signal(info, start..end)).collect()
}

/// Keeps one block for each run without a gap.
pub fn append(runs: &mut Vec<Block>, block: &Block) {
    assert!(block.frames() > 0);
    match runs.last_mut() {
        Some(run) if run.end() == block.first_sample => {
            run.amplifier.extend(&block.amplifier);
            run.analog.extend(&block.analog);
            run.digital.extend(&block.digital);
        }
        _ => runs.push(block.clone()),
    }
}

pub fn read_rest(recording: &mut Recording) -> Vec<Block> {
    let (mut runs, mut block) = (Vec::new(), Block::default());
    while recording.read(&mut block).unwrap() {
        append(&mut runs, &block);
    }
    runs
}

/// Compares without printing a million words.
#[track_caller]
pub fn assert_same(got: &[Block], expected: &[Block]) {
    let spans = |runs: &[Block]| runs.iter().map(|run| run.first_sample..run.end()).collect::<Vec<_>>();
    assert_eq!(spans(got), spans(expected));
    assert!(got == expected, "the words differ");
}

pub fn options(format: Format) -> WriterOptions {
    WriterOptions { split_samples: Some(1000), buffer_bytes: Some(3001), ..WriterOptions::new(format) }
}

pub fn record(folder: &Path, info: &RecordingInfo, options: WriterOptions, runs: &[Block]) -> PathBuf {
    let mut writer = Writer::create(folder, info, options).unwrap();
    runs.iter().for_each(|run| writer.write(run).unwrap());
    let directory = writer.directory().to_owned();
    writer.finish().unwrap();
    directory
}

/// Everything that a source has delivered.
#[derive(Default)]
pub struct Log {
    pub recordings: Vec<(RecordingInfo, Vec<Block>)>,
    pub ended: usize,
    pub notices: Vec<Notice>,
}

impl Log {
    pub fn add(&mut self, event: AmplifierEvent, block: &Block) {
        match event {
            AmplifierEvent::Started(info) => {
                assert_eq!(self.ended, self.recordings.len(), "a start without an end");
                self.recordings.push((info, Vec::new()));
            }
            AmplifierEvent::Data => append(&mut self.recordings[self.ended].1, block),
            AmplifierEvent::Ended => self.ended += 1,
            AmplifierEvent::Notice(notice) => self.notices.push(notice),
        }
    }

    /// Takes events until `done`, dropping the future of `next` again and again on the way.
    pub async fn until(&mut self, source: &mut impl AmplifierSource, mut done: impl FnMut(&Self) -> bool) {
        let (start, mut block) = (std::time::Instant::now(), Block::default());
        while !done(self) {
            assert!(start.elapsed() < DEADLINE, "stuck at {:?} after {:#?}", self.position(), self.notices);
            if let Ok(event) = tokio::time::timeout(Duration::from_millis(3), source.next(&mut block)).await {
                self.add(event.unwrap(), &block);
            }
        }
    }

    /// The number of the current recording and the end of its data.
    pub fn position(&self) -> Option<(usize, i64)> {
        Some((self.recordings.len().checked_sub(1)?, self.recordings.last()?.1.last()?.end()))
    }

    pub fn said(&self, words: &str) -> Option<&Notice> {
        self.notices.iter().find(|notice| notice.message.contains(words))
    }
}

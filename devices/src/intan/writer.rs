//! Writes recordings the way RHX does, for the virtual rig and for tests.

use super::directory::{AMPLIFIER_FILE, ANALOG_FILE, DIGITAL_FILE, TIME_FILE, channel_file, input_file};
use super::header::AMPLIFIER_ZERO;
use super::header_writer::header_bytes;
use super::transpose::{Matrix, transpose};
use super::{BLOCK_FRAMES, Format};
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, cast_slice};
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

#[derive(Clone, Debug)]
pub struct WriterOptions {
    pub format: Format,
    pub base_name: String,
    /// When the first sample was taken. Names show it in UTC.
    pub started: SystemTime,
    /// Traditional format: a new file begins at the first block boundary after this many samples.
    /// `None` is RHX's one minute.
    pub split_samples: Option<u64>,
    /// Each file is written in pieces of this size. `None` is RHX's default for the format.
    pub buffer_bytes: Option<usize>,
}

impl WriterOptions {
    pub fn new(format: Format) -> Self {
        let started = SystemTime::now();
        Self { format, base_name: "virtual".into(), started, split_samples: None, buffer_bytes: None }
    }
}

/// A split file that will not be written again.
#[derive(Clone, Debug, PartialEq)]
pub struct CompleteFile {
    pub path: PathBuf,
    /// One past its last sample.
    pub end_sample: i64,
}

/// One recording. Samples go out in blocks of 128, so a remainder is never written. Dropping it
/// without [`finish`](Self::finish) leaves the ragged files of a crash.
pub struct Writer {
    info: RecordingInfo,
    options: WriterOptions,
    directory: PathBuf,
    header: Vec<u8>,
    sinks: Vec<Sink>,
    /// Frames waiting for a whole block, and their timestamps.
    pending: Block,
    timestamps: Vec<i32>,
    scratch: Vec<u16>,
    /// Frames taken in, and those of them in complete split files.
    frames: u64,
    frames_in_complete: u64,
    /// The frame count and sample number at the start and after each gap.
    runs: Vec<(u64, i64)>,
    complete: VecDeque<CompleteFile>,
}

impl Writer {
    /// Starts a recording in a new directory `<base>_YYMMDD_HHMMSS` inside `folder`.
    pub fn create(folder: &Path, info: &RecordingInfo, mut options: WriterOptions) -> Result<Self> {
        // Names count whole seconds, and must sort after those of earlier recordings.
        while folder.join(name(&options, 0)).exists() {
            options.started += Duration::from_secs(1);
        }
        let directory = folder.join(name(&options, 0));
        fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        let mut writer = Self {
            info: info.clone(),
            options,
            directory,
            header: header_bytes(info),
            sinks: Vec::new(),
            pending: Block::default(),
            timestamps: Vec::new(),
            scratch: vec![0; BLOCK_FRAMES * info.channels.len().max(info.analog_inputs.len()).max(1)],
            frames: 0,
            frames_in_complete: 0,
            runs: Vec::new(),
            complete: VecDeque::new(),
        };
        writer.create_files()?;
        Ok(writer)
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Appends frames. A jump in `first_sample` becomes a gap in the timestamps.
    pub fn write(&mut self, block: &Block) -> Result<()> {
        let (channels, inputs) = (self.info.channels.len(), self.info.analog_inputs.len());
        ensure!(
            (block.amplifier.len(), block.analog.len())
                == (block.frames() * channels, block.frames() * inputs),
            "the block does not have the channels of {}",
            self.directory.display()
        );
        if self
            .runs
            .last()
            .is_none_or(|(frame, sample)| sample + (self.frames - frame) as i64 != block.first_sample)
        {
            self.runs.push((self.frames, block.first_sample));
        }
        let mut done = 0;
        while done < block.frames() {
            let end = block.frames().min(done + BLOCK_FRAMES - self.timestamps.len());
            self.timestamps.extend((done..end).map(|frame| (block.first_sample + frame as i64) as i32));
            self.pending.amplifier.extend_from_slice(&block.amplifier[done * channels..end * channels]);
            self.pending.analog.extend_from_slice(&block.analog[done * inputs..end * inputs]);
            self.pending.digital.extend_from_slice(&block.digital[done..end]);
            self.frames += (end - done) as u64;
            done = end;
            if self.timestamps.len() == BLOCK_FRAMES {
                self.write_pending()?;
            }
        }
        Ok(())
    }

    /// Empties the buffers, which RHX does only when it stops.
    pub fn flush(&mut self) -> Result<()> {
        self.sinks.iter_mut().try_for_each(|sink| sink.write_out(sink.buffer.len()))
    }

    /// Stops normally, and returns [`readable_end`](Self::readable_end).
    pub fn finish(mut self) -> Result<Option<i64>> {
        self.flush()?;
        Ok(self.readable_end())
    }

    /// One past the last sample that a reader can get from the disk now.
    pub fn readable_end(&self) -> Option<i64> {
        let frames = match self.options.format {
            Format::Traditional => {
                let bytes = self.sinks[0].written.saturating_sub(self.header.len() as u64);
                self.frames_in_complete + bytes / self.sinks[0].unit_bytes * BLOCK_FRAMES as u64
            }
            _ => self.sinks.iter().map(|sink| sink.written / sink.unit_bytes).min()?,
        };
        self.sample_after(frames)
    }

    /// Deletes the complete files whose samples all lie before `sample`.
    pub fn delete_before(&mut self, sample: i64) -> Result<()> {
        while let Some(file) = self.complete.pop_front_if(|file| file.end_sample <= sample) {
            fs::remove_file(&file.path).with_context(|| format!("cannot delete {}", file.path.display()))?;
        }
        Ok(())
    }

    fn sample_after(&self, frames: u64) -> Option<i64> {
        let (frame, sample) = self.runs.iter().rfind(|(frame, _)| *frame < frames)?;
        Some(sample + (frames - frame) as i64)
    }

    /// Sinks are in the order in which `write_pending` fills them.
    fn create_files(&mut self) -> Result<()> {
        let (info, format) = (&self.info, self.options.format);
        let (channels, inputs) = (info.channels.len(), info.analog_inputs.len());
        let digital = usize::from(!info.digital_inputs.is_empty());
        let mut files = vec![(TIME_FILE.to_owned(), 2)];
        match format {
            Format::Traditional => {
                let seconds = (self.frames_in_complete as f64 / info.sample_rate_hz) as u64;
                let mut file = format!("{}.rhd", name(&self.options, seconds));
                while self.sinks.first().is_some_and(|last| last.path >= self.directory.join(&file)) {
                    self.options.started += Duration::from_secs(1);
                    file = format!("{}.rhd", name(&self.options, seconds));
                }
                files = vec![(file, BLOCK_FRAMES * (2 + channels + inputs + digital))];
            }
            Format::PerSignal => {
                let signals = [(AMPLIFIER_FILE, channels), (ANALOG_FILE, inputs), (DIGITAL_FILE, digital)];
                files
                    .extend(signals.iter().filter(|file| file.1 > 0).map(|file| (file.0.to_owned(), file.1)));
            }
            Format::PerChannel => {
                files.extend(info.channels.iter().map(|channel| (channel_file(&channel.name), 1)));
                files.extend(info.analog_inputs.iter().map(|name| (input_file(name), 1)));
                files.extend(info.digital_inputs.iter().map(|line| (input_file(&line.name), 1)));
            }
        }
        let capacity = self.options.buffer_bytes.unwrap_or(format.buffer_bytes()).max(1);
        let create =
            |(file, words): (String, usize)| Sink::create(self.directory.join(file), words, capacity);
        self.sinks = files.into_iter().map(create).collect::<Result<_>>()?;
        if format == Format::Traditional {
            return self.sinks[0].push(&self.header);
        }
        Sink::create(self.directory.join("info.rhd"), 1, 1)?.push(&self.header)
    }

    fn split_if_due(&mut self) -> Result<()> {
        let before = self.frames - BLOCK_FRAMES as u64;
        let period = self.options.split_samples.unwrap_or((60.0 * self.info.sample_rate_hz) as u64);
        if before - self.frames_in_complete >= period.max(1)
            && let Some(end_sample) = self.sample_after(before)
        {
            self.flush()?;
            self.complete.push_back(CompleteFile { path: self.sinks[0].path.clone(), end_sample });
            self.frames_in_complete = before;
            self.create_files()?;
        }
        Ok(())
    }

    fn write_pending(&mut self) -> Result<()> {
        let format = self.options.format;
        if format == Format::Traditional {
            self.split_if_due()?;
        }
        let Self { sinks, pending, scratch, info, .. } = self;
        sinks[0].push(&self.timestamps)?;
        let mut sink = 0;
        let mut put = |words: &[u16]| {
            sink += usize::from(format != Format::Traditional && !words.is_empty());
            sinks[sink].push(words)
        };
        let zero = if format == Format::Traditional { AMPLIFIER_ZERO } else { 0 };
        for (words, flip) in [(cast_slice(&pending.amplifier), zero), (&pending.analog[..], 0)] {
            if format == Format::PerSignal {
                put(words)?;
                continue;
            }
            let columns = words.len() / BLOCK_FRAMES;
            transpose(words, Matrix { rows: BLOCK_FRAMES, columns, stride: columns }, scratch, flip);
            scratch[..words.len()].chunks_exact(BLOCK_FRAMES).try_for_each(&mut put)?;
        }
        if format == Format::PerChannel {
            for line in &info.digital_inputs {
                put(&std::array::from_fn::<_, BLOCK_FRAMES, _>(|k| pending.digital[k] >> line.bit & 1))?;
            }
        } else if !info.digital_inputs.is_empty() {
            put(&pending.digital)?;
        }
        pending.reshape(info, 0, 0);
        self.timestamps.clear();
        Ok(())
    }
}

/// A buffered file, open only while it is written to, since there may be thousands.
struct Sink {
    path: PathBuf,
    /// The size of a frame, or in the traditional format of a block.
    unit_bytes: u64,
    capacity: usize,
    buffer: Vec<u8>,
    written: u64,
}

impl Sink {
    fn create(path: PathBuf, unit_words: usize, capacity: usize) -> Result<Self> {
        File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, unit_bytes: 2 * unit_words as u64, capacity, buffer: Vec::new(), written: 0 })
    }

    fn push<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        self.buffer.extend_from_slice(cast_slice(values));
        if self.buffer.len() < self.capacity {
            return Ok(());
        }
        self.write_out(self.buffer.len() / self.capacity * self.capacity)
    }

    fn write_out(&mut self, bytes: usize) -> Result<()> {
        if bytes > 0 {
            let file = File::options().append(true).open(&self.path);
            file.and_then(|mut file| file.write_all(&self.buffer[..bytes]))
                .with_context(|| format!("cannot write {}", self.path.display()))?;
            self.buffer.drain(..bytes);
            self.written += bytes as u64;
        }
        Ok(())
    }
}

/// `<base>_YYMMDD_HHMMSS`, some seconds after the start.
fn name(options: &WriterOptions, seconds: u64) -> String {
    let time = jiff::Timestamp::try_from(options.started + Duration::from_secs(seconds)).unwrap_or_default();
    format!("{}_{}", options.base_name, time.strftime("%y%m%d_%H%M%S"))
}

//! A position in one traditional file or one directory, which may still be growing.

use super::Format;
use super::directory::{Directory, TIME_FILE};
use super::header::Header;
use super::names::is_info_file;
use super::timestamps::{bisect, unwrap};
use super::traditional::TraditionalFile;
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Result, ensure};
use std::path::Path;

/// Frames per block, chosen so that a block and its source stay in the second-level cache.
pub(super) fn frames_per_read(words_per_frame: usize) -> usize {
    ((96 << 10) / words_per_frame.max(1) / 128 * 128).clamp(128, 4096)
}

/// How much is on the disk.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    /// Frames for which every signal is there.
    pub frames: u64,
    pub frame_bytes: f64,
    pub bytes: u64,
}

enum Store {
    Traditional(TraditionalFile),
    Directory(Box<Directory>),
}

pub(super) struct Reader {
    store: Store,
    extent: Extent,
    /// The sample number of frame 0.
    first_sample: i64,
    index: u64,
    /// Nothing before this sample is still to come.
    next_sample: i64,
}

impl Reader {
    /// `path` holds `header`. `None` while there is no whole frame.
    pub fn open(path: &Path, header: &Header) -> Result<Option<Self>> {
        let store = if is_info_file(path) && path.with_file_name(TIME_FILE).exists() {
            let directory = Directory::open(path.parent().unwrap_or(path), header)?;
            let Some(directory) = directory else { return Ok(None) };
            Store::Directory(Box::new(directory))
        } else {
            Store::Traditional(TraditionalFile::open(path, header)?)
        };
        let mut reader = Self { store, extent: Extent::default(), first_sample: 0, index: 0, next_sample: 0 };
        reader.measure()?;
        if reader.frames() == 0 {
            return Ok(None);
        }
        reader.start_at(header.first_sample(reader.timestamp(0)?));
        Ok(Some(reader))
    }

    /// Goes to frame 0 and gives it its number in the whole recording.
    pub fn start_at(&mut self, first_sample: i64) {
        (self.first_sample, self.next_sample, self.index) = (first_sample, first_sample, 0);
    }

    /// Goes to another file of a split recording, without allocating.
    pub fn switch_to(&mut self, path: &Path, header_bytes: u64, first_sample: i64) -> Result<()> {
        if let Store::Traditional(file) = &mut self.store {
            file.switch_to(path, header_bytes)?;
            self.extent = Extent::default();
        }
        self.start_at(first_sample);
        self.measure()
    }

    pub fn format(&self) -> Format {
        match &self.store {
            Store::Traditional(_) => Format::Traditional,
            Store::Directory(directory) => directory.format,
        }
    }

    /// The file that holds the timestamps.
    pub fn path(&self) -> &Path {
        match &self.store {
            Store::Traditional(file) => file.path(),
            Store::Directory(directory) => directory.path(),
        }
    }

    pub fn frames(&self) -> u64 {
        self.extent.frames
    }

    pub fn unread(&self) -> u64 {
        self.frames().saturating_sub(self.index)
    }

    pub fn frame_bytes(&self) -> f64 {
        self.extent.frame_bytes
    }

    /// Bytes beyond the last whole frame.
    pub fn trailing_bytes(&self) -> u64 {
        self.extent.bytes.saturating_sub((self.frames() as f64 * self.extent.frame_bytes).round() as u64)
    }

    pub fn first_sample(&self) -> i64 {
        self.first_sample
    }

    pub fn next_sample(&self) -> i64 {
        self.next_sample
    }

    pub fn end_sample(&self) -> Result<i64> {
        Ok(self.sample(self.frames().saturating_sub(1))? + 1)
    }

    /// Looks for newly written frames, cheaply if there are none.
    pub fn refresh(&mut self) -> Result<()> {
        match &self.store {
            Store::Directory(directory) if !directory.may_exceed(self.frames())? => Ok(()),
            _ => self.measure(),
        }
    }

    fn measure(&mut self) -> Result<()> {
        let (mut extent, unit) = match &mut self.store {
            Store::Traditional(file) => (file.extent()?, file.frames_per_block()),
            Store::Directory(directory) => (directory.extent()?, 1),
        };
        // After a power cut a file can end in zeros that were never written.
        let blank = |index| Ok(index > 0 && self.timestamp(index)? == 0 && self.timestamp(index - 1)? == 0);
        if extent.frames > self.frames() && blank(extent.frames - 1)? {
            let written = bisect(extent.frames, blank)? - 1;
            // The block before the zeros may have been cut off in its middle.
            extent.frames = if unit > 1 { written.saturating_sub(1) / unit * unit } else { written };
        }
        self.extent = extent;
        Ok(())
    }

    fn timestamp(&self, index: u64) -> Result<i32> {
        match &self.store {
            Store::Traditional(file) => file.timestamp(index),
            Store::Directory(directory) => directory.timestamp(index),
        }
    }

    fn sample(&self, index: u64) -> Result<i64> {
        Ok(unwrap(self.timestamp(index)?, self.first_sample + index as i64))
    }

    /// Goes to the first frame at or after `sample`, or to the end.
    pub fn seek(&mut self, sample: i64) -> Result<()> {
        let index = bisect(self.frames(), |index| Ok(self.sample(index)? >= sample))?;
        self.next_sample = if index == 0 { self.first_sample } else { self.sample(index - 1)? + 1 };
        self.index = index;
        Ok(())
    }

    /// `false` when the known frames are used up. A failure leaves the position as it was.
    pub fn read(&mut self, info: &RecordingInfo, block: &mut Block) -> Result<bool> {
        if self.unread() == 0 {
            return Ok(false);
        }
        let range = self.index..self.frames();
        match &mut self.store {
            Store::Traditional(file) => file.read(info, range, block)?,
            Store::Directory(directory) => directory.read(info, range, block)?,
        }
        block.first_sample = unwrap(block.first_sample as i32, self.next_sample);
        ensure!(
            block.first_sample >= self.next_sample,
            "{}: at frame {} the timestamp goes back from {} to {}, so the file is damaged there; \
             restore it from a copy, or cut it short before that frame",
            self.path().display(),
            self.index,
            self.next_sample - 1,
            block.first_sample
        );
        self.index += block.frames() as u64;
        self.next_sample = block.end();
        Ok(true)
    }
}

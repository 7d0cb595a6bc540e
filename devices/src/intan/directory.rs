//! The data of the two directory formats: one file per signal type, and one file per channel.

use super::Format;
use super::disk::{DataFile, holdable_files};
use super::header::Header;
use super::reader::{Extent, frames_per_read};
use super::timestamps::run_length;
use super::transpose::{Matrix, transpose};
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Result, bail};
use bytemuck::cast_slice_mut;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

pub(super) const TIME_FILE: &str = "time.dat";
pub(super) const AMPLIFIER_FILE: &str = "amplifier.dat";
pub(super) const ANALOG_FILE: &str = "analogin.dat";
pub(super) const DIGITAL_FILE: &str = "digitalin.dat";

/// Frames taken from each narrow file at once, so that system calls cost little beside copying.
const SLAB_FRAMES: usize = 16384;
/// Bounds the memory. Up to 1,000 channels, shorter reads lose more than staying in the cache wins.
const MAX_SLAB_WORDS: usize = 16 << 20;
/// Keeps rows whose length is a power of two from competing for the same cache sets.
const ROW_PADDING: usize = 32;

pub(super) fn channel_file(name: &str) -> String {
    format!("amp-{name}.dat")
}

pub(super) fn input_file(name: &str) -> String {
    format!("board-{name}.dat")
}

/// Files of equal width, and a slab of each.
struct Group {
    files: Vec<DataFile>,
    /// Words per frame in each file.
    width: usize,
    stride: usize,
    slab: Vec<u16>,
}

impl Group {
    fn open(directory: &Path, names: Vec<String>, width: usize, holdable: &mut usize) -> Result<Self> {
        let open = |name: String| match holdable.checked_sub(1) {
            Some(left) => {
                *holdable = left;
                DataFile::open(&directory.join(name))
            }
            None => Ok(DataFile::unheld(directory.join(name))),
        };
        let files = names.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Self { files, width, stride: 0, slab: Vec::new() })
    }

    fn load(&mut self, start: u64, frames: usize, capacity: usize) -> Result<()> {
        self.stride = capacity * self.width + ROW_PADDING;
        self.slab.resize(self.files.len() * self.stride, 0);
        for (file, row) in self.files.iter().zip(self.slab.chunks_exact_mut(self.stride)) {
            file.read_at(start * 2 * self.width as u64, &mut row[..frames * self.width])?;
        }
        Ok(())
    }

    fn interleave(&self, skipped: usize, frames: usize, to: &mut [u16]) {
        match self.files.len() {
            0 => to.fill(0),
            1 => {
                let kept = to.len() / frames;
                let from = &self.slab[skipped * self.width..][..frames * self.width];
                if kept == self.width {
                    return to.copy_from_slice(from);
                }
                for (to, from) in to.chunks_exact_mut(kept).zip(from.chunks_exact(self.width)) {
                    to.copy_from_slice(&from[..kept]);
                }
            }
            rows => {
                transpose(&self.slab[skipped..], Matrix { rows, columns: frames, stride: self.stride }, to, 0)
            }
        }
    }
}

pub(super) struct Directory {
    pub format: Format,
    time: DataFile,
    /// Amplifier, analog and digital files.
    groups: [Group; 3],
    /// The group and file that were shortest at the last look.
    laggard: Option<(usize, usize)>,
    slab_frames: usize,
    loaded: Range<u64>,
    timestamps: Vec<i32>,
}

impl Directory {
    /// `None` until RHX has written a timestamp, by when it has created all the files.
    pub fn open(directory: &Path, header: &Header) -> Result<Option<Self>> {
        let time = DataFile::open(&directory.join(TIME_FILE))?;
        if time.bytes()? < 4 {
            return Ok(None);
        }
        let info = &header.info;
        let format = format_of(directory, info)?;
        let mut holdable = holdable_files();
        let mut open = |names, width| Group::open(directory, names, width, &mut holdable);
        let (digital, analog, amplifier);
        if format == Format::PerChannel {
            digital = open(info.digital_inputs.iter().map(|line| input_file(&line.name)).collect(), 1)?;
            analog = open(info.analog_inputs.iter().map(|name| input_file(name)).collect(), 1)?;
            amplifier = open(info.channels.iter().map(|channel| channel_file(&channel.name)).collect(), 1)?;
        } else {
            let saved = |name: &str, count| if count > 0 { vec![name.to_owned()] } else { Vec::new() };
            digital = open(saved(DIGITAL_FILE, info.digital_inputs.len()), 1)?;
            analog = open(saved(ANALOG_FILE, info.analog_inputs.len()), info.analog_inputs.len())?;
            let width = amplifier_width(directory, header, time.bytes()? / 4)?;
            amplifier = open(saved(AMPLIFIER_FILE, info.channels.len()), width)?;
        }
        let width = info.channels.len() + info.analog_inputs.len() + info.digital_inputs.len();
        let slab_frames = SLAB_FRAMES.min(MAX_SLAB_WORDS / width.max(1) / 128 * 128);
        let groups = [amplifier, analog, digital];
        Ok(Some(Self { format, time, groups, laggard: None, slab_frames, loaded: 0..0, timestamps: vec![] }))
    }

    pub fn path(&self) -> &Path {
        self.time.path()
    }

    /// Whether the files may hold more than `frames`, at the cost of one system call.
    pub fn may_exceed(&self, frames: u64) -> Result<bool> {
        Ok(match self.laggard {
            Some((group, file)) => {
                let group = &self.groups[group];
                group.files[file].bytes()? / (2 * group.width as u64) > frames
            }
            None => self.time.bytes()? / 4 > frames,
        })
    }

    /// Each file is buffered by itself, so the shortest decides.
    pub fn extent(&mut self) -> Result<Extent> {
        let bytes = self.time.bytes()?;
        let mut extent = Extent { frames: bytes / 4, frame_bytes: 4.0, bytes };
        self.laggard = None;
        for (group_number, group) in self.groups.iter().enumerate() {
            let frame_bytes = 2 * group.width as u64;
            for (file_number, file) in group.files.iter().enumerate() {
                let bytes = file.bytes()?;
                extent.bytes += bytes;
                extent.frame_bytes += frame_bytes as f64;
                if bytes / frame_bytes < extent.frames {
                    extent.frames = bytes / frame_bytes;
                    self.laggard = Some((group_number, file_number));
                }
            }
        }
        Ok(extent)
    }

    pub fn timestamp(&self, index: u64) -> Result<i32> {
        let mut timestamp = [0];
        self.time.read_at(index * 4, &mut timestamp)?;
        Ok(timestamp[0])
    }

    /// Fills `block` with consecutive frames from the start of `range`, numbered as stored.
    pub fn read(&mut self, info: &RecordingInfo, range: Range<u64>, block: &mut Block) -> Result<()> {
        if !self.loaded.contains(&range.start) {
            self.load(range.clone())?;
        }
        let most = frames_per_read(info.channels.len());
        let skipped = (range.start - self.loaded.start) as usize;
        let left = (range.end.min(self.loaded.end) - range.start) as usize;
        let frames = run_length(&self.timestamps[skipped..][..left.min(most)]);
        block.reshape(info, self.timestamps[skipped].into(), frames);
        let [amplifier, analog, digital] = &mut self.groups;
        let voltage = cast_slice_mut(&mut block.amplifier);
        match &amplifier.files[..] {
            [file] if amplifier.width == info.channels.len() => {
                file.read_at(range.start * 2 * amplifier.width as u64, voltage)?;
            }
            [_] => {
                amplifier.load(range.start, frames, most)?;
                amplifier.interleave(0, frames, voltage);
            }
            _ => amplifier.interleave(skipped, frames, voltage),
        }
        analog.interleave(skipped, frames, &mut block.analog);
        if self.format == Format::PerSignal {
            digital.interleave(skipped, frames, &mut block.digital);
            return Ok(());
        }
        block.digital.fill(0);
        for (line, row) in info.digital_inputs.iter().zip(digital.slab.chunks_exact(digital.stride)) {
            for (word, &level) in block.digital.iter_mut().zip(&row[skipped..]) {
                *word |= u16::from(level != 0) << line.bit;
            }
        }
        Ok(())
    }

    fn load(&mut self, range: Range<u64>) -> Result<()> {
        let frames = (range.end - range.start).min(self.slab_frames as u64) as usize;
        self.loaded = 0..0;
        self.timestamps.resize(self.slab_frames, 0);
        self.time.read_at(range.start * 4, &mut self.timestamps[..frames])?;
        // A single amplifier file is already interleaved, and is read a block at a time.
        let skipped = usize::from(self.groups[0].files.len() == 1);
        for group in &mut self.groups[skipped..] {
            group.load(range.start, frames, self.slab_frames)?;
        }
        self.loaded = range.start..range.start + frames as u64;
        Ok(())
    }
}

fn format_of(directory: &Path, info: &RecordingInfo) -> Result<Format> {
    let exists = |name: &str| directory.join(name).exists();
    if exists(AMPLIFIER_FILE) {
        Ok(Format::PerSignal)
    } else if info.channels.iter().any(|channel| exists(&channel_file(&channel.name))) {
        Ok(Format::PerChannel)
    } else if info.channels.is_empty() {
        Ok(if exists(ANALOG_FILE) || exists(DIGITAL_FILE) { Format::PerSignal } else { Format::PerChannel })
    } else {
        bail!(
            "{} holds no wideband voltage ({AMPLIFIER_FILE} or amp-*.dat); in RHX's file format dialog, \
             choose to save the wideband amplifier waveforms",
            directory.display()
        )
    }
}

/// RHX can add the auxiliary inputs to `amplifier.dat` as columns, and the header does not say so.
fn amplifier_width(directory: &Path, header: &Header, frames: u64) -> Result<usize> {
    let (plain, auxiliary) = (header.info.channels.len(), header.others.auxiliary);
    if plain == 0 || auxiliary == 0 || directory.join("auxiliary.dat").exists() {
        return Ok(plain);
    }
    let mut settings = String::new();
    // The sizes decide if the settings cannot be read.
    let _ = std::fs::File::open(directory.join("settings.xml"))
        .and_then(|file| file.take(1 << 24).read_to_string(&mut settings));
    let says = |value| settings.contains(&format!("SaveAuxInWithAmplifierWaveforms=\"{value}\""));
    let bytes = DataFile::open(&directory.join(AMPLIFIER_FILE))?.bytes()?;
    let widened = says("True") || (!says("False") && bytes != frames * 2 * plain as u64);
    Ok(if widened { plain + auxiliary } else { plain })
}

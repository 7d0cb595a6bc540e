//! Saved recordings: finding them, joining their split files, and streaming them.

use super::Format;
use super::directory::TIME_FILE;
use super::header::Header;
use super::names::{Entry, MAX_DEPTH, is_info_file, list, walk};
use super::part::Part;
use super::reader::Reader;
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

/// What is known of one file, or directory, without keeping it open.
struct Span {
    entry: Entry,
    header_bytes: u64,
    first_sample: i64,
    end_sample: i64,
    frames: u64,
    trailing_bytes: u64,
}

impl Span {
    fn of(part: &Part) -> Result<Self> {
        Ok(Self {
            entry: part.entry.clone(),
            header_bytes: part.header.bytes,
            first_sample: part.reader.first_sample(),
            end_sample: part.reader.end_sample()?,
            frames: part.reader.frames(),
            trailing_bytes: part.reader.trailing_bytes(),
        })
    }
}

/// One run of RHX with one set of channels. It holds files open only between its first read and its
/// end, and allocates only while its buffers and the caller's block first grow.
pub struct Recording {
    info: RecordingInfo,
    header: Header,
    format: Format,
    bytes_per_second: f64,
    /// Never empty.
    spans: Vec<Span>,
    /// The span being read; their number at the end.
    current: usize,
    reader: Option<Reader>,
}

impl Recording {
    /// Opens one `.rhd` or `.rhs` file by itself, or the directory of one recording with all its files.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut found = find_recordings(&path)?;
        if let [first, _, ..] = &found[..] {
            let (path, count) = (path.as_ref().display(), found.len());
            bail!("{path} holds {count} recordings; name one of them, such as {}", first.info.origin);
        }
        Ok(found.remove(0))
    }

    fn starting_with(part: &Part) -> Result<Self> {
        Ok(Self {
            info: part.info(),
            header: part.header.clone(),
            format: part.reader.format(),
            bytes_per_second: part.reader.frame_bytes() * part.header.info.sample_rate_hz,
            spans: vec![Span::of(part)?],
            current: 0,
            reader: None,
        })
    }

    pub fn info(&self) -> &RecordingInfo {
        &self.info
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The files that have a header, in order.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.spans.iter().map(|span| span.entry.path.as_path())
    }

    /// Frames stored, not counting gaps.
    pub fn sample_count(&self) -> u64 {
        self.spans.iter().map(|span| span.frames).sum()
    }

    pub fn first_timestamp(&self) -> i64 {
        self.spans[0].first_sample
    }

    /// One past the last sample number.
    pub fn end_timestamp(&self) -> i64 {
        self.last().end_sample
    }

    /// Samples lost in gaps.
    pub fn missing_samples(&self) -> u64 {
        ((self.end_timestamp() - self.first_timestamp()).max(0) as u64).saturating_sub(self.sample_count())
    }

    /// Bytes left unread after the last whole frame: RHX was interrupted, or is still writing.
    pub fn trailing_bytes(&self) -> u64 {
        self.spans.iter().map(|span| span.trailing_bytes).sum()
    }

    /// How fast it fills a disk. In the directory formats, only the files that are read count.
    pub fn bytes_per_second(&self) -> f64 {
        self.bytes_per_second
    }

    fn last(&self) -> &Span {
        &self.spans[self.spans.len() - 1]
    }

    /// Goes to the first stored sample at or after `sample`.
    pub fn seek(&mut self, sample: i64) -> Result<()> {
        self.enter(self.spans.partition_point(|span| span.end_sample <= sample))?;
        self.reader.as_mut().map_or(Ok(()), |reader| reader.seek(sample))
    }

    /// Fills `block` with the next consecutive frames; `false` at the end.
    pub fn read(&mut self, block: &mut Block) -> Result<bool> {
        while self.current < self.spans.len() {
            let Some(reader) = &mut self.reader else {
                self.enter(self.current)?;
                continue;
            };
            if reader.read(&self.info, block)? {
                return Ok(true);
            }
            self.enter(self.current + 1)?;
        }
        Ok(false)
    }

    fn enter(&mut self, number: usize) -> Result<()> {
        self.current = number;
        let (reader, Some(span)) = (self.reader.take(), self.spans.get(number)) else { return Ok(()) };
        let path = &span.entry.path;
        let shrunk = || format!("{} has become shorter since it was opened", path.display());
        let mut reader = match reader {
            Some(reader) => reader,
            None => {
                let header = Header { bytes: span.header_bytes, ..self.header.clone() };
                Reader::open(path, &header)?.with_context(shrunk)?
            }
        };
        reader.switch_to(path, span.header_bytes, span.first_sample)?;
        ensure!(reader.frames() >= span.frames, shrunk());
        self.reader = Some(reader);
        Ok(())
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Recording({})", self.info.origin)
    }
}

/// The recordings in a file, a recording's directory or a folder of them, in time order.
/// It is an error if there is none.
pub fn find_recordings(path: impl AsRef<Path>) -> Result<Vec<Recording>> {
    find_recordings_in(&[path])
}

/// As [`find_recordings`], joining split files that are named one by one, and taking each only once.
pub fn find_recordings_in(paths: &[impl AsRef<Path>]) -> Result<Vec<Recording>> {
    let mut entries = Vec::new();
    for path in paths {
        entries.extend(entries_in(path.as_ref())?);
    }
    entries.sort();
    entries.dedup();
    let recordings = join(&entries)?;
    let first = entries.first().context("no recording was named")?;
    ensure!(
        !recordings.is_empty(),
        "{} {}; RHX had not yet saved any data, or the copy is incomplete",
        first.origin().display(),
        lack(first)
    );
    Ok(recordings)
}

/// Why an entry has no samples.
fn lack(entry: &Entry) -> String {
    if is_info_file(&entry.path) && !entry.directory().join(TIME_FILE).exists() {
        return format!("has no {TIME_FILE}");
    }
    "ends before its first samples".into()
}

/// Opens entries that are in time order, passing over those without samples.
pub(super) fn join(entries: &[Entry]) -> Result<Vec<Recording>> {
    let mut recordings: Vec<Recording> = Vec::new();
    for entry in entries {
        let Some(mut part) = Part::open(entry)? else {
            tracing::warn!("{} {}; it is left out", entry.origin().display(), lack(entry));
            continue;
        };
        let earlier = recordings.iter_mut().rfind(|earlier| earlier.last().entry.is_sibling_of(entry));
        if let Some(earlier) = earlier
            && let Some(first) =
                part.continues(&earlier.last().entry, &earlier.header, earlier.end_timestamp())
        {
            part.reader.start_at(first);
            earlier.spans.push(Span::of(&part)?);
        } else {
            recordings.push(Recording::starting_with(&part)?);
        }
    }
    Ok(recordings)
}

fn entries_in(named: &Path) -> Result<Vec<Entry>> {
    let context = || format!("cannot open the recording {}", named.display());
    let path: PathBuf = std::path::absolute(named).with_context(context)?.components().collect();
    let mut entries = Vec::new();
    if path.metadata().with_context(context)?.is_dir() {
        walk(&path, MAX_DEPTH, &|_| true, &mut |found| entries.extend(found))?;
    } else if let Some(directory) = path.parent().filter(|_| path.extension().is_some_and(|end| end == "dat"))
    {
        entries.extend(list(directory)?.entries.into_iter().filter(|entry| is_info_file(&entry.path)));
    } else {
        entries.push(Entry::new(path));
    }
    ensure!(
        !entries.is_empty(),
        "{}: no Intan recording is there; name an .rhd or .rhs file, or a directory that holds one",
        named.display()
    );
    Ok(entries)
}

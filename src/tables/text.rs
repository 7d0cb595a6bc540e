//! Text files, and their rows, within limits.

use anyhow::{Context, Result, ensure};
use csv::{StringRecord, Terminator};
use encoding_rs_io::DecodeReaderBytes;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Take};
use std::path::Path;

pub(super) const MAX_ROW_BYTES: u64 = 8 << 20;
/// Put after the text, so that the last row ends like the others. A quote left open swallows it.
const END: &str = "\r\n\r\n\n";

/// A text file in UTF-8, or in UTF-16 with its byte-order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let mut text = String::new();
    open(path, max_bytes)?.read_to_string(&mut text).with_context(|| not_text(path))?;
    check_size(path, text.len() as u64, max_bytes)?;
    Ok(text)
}

/// A pipe has no size, so the caller also checks how much it has read.
pub(super) fn open(path: &Path, max_bytes: u64) -> Result<impl Read> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "{} is a folder; name a file", path.display());
    check_size(path, metadata.len(), max_bytes)?;
    Ok(DecodeReaderBytes::new(file).take(max_bytes + 1))
}

/// Whichever way its lines end. It is many times quicker than reading the rows.
pub(super) fn count_lines(path: &Path, max_bytes: u64) -> Result<u64> {
    let (mut text, mut counts) = (BufReader::with_capacity(1 << 16, open(path, max_bytes)?), [0; 2]);
    while let piece @ [_, ..] = text.fill_buf().with_context(|| not_text(path))? {
        for (count, end) in counts.iter_mut().zip(*b"\n\r") {
            *count += u64::from(piece.iter().map(|&byte| u32::from(byte == end)).sum::<u32>());
        }
        let length = piece.len();
        text.consume(length);
    }
    Ok(counts[0].max(counts[1]))
}

pub(super) fn check_size(path: &Path, bytes: u64, max_bytes: u64) -> Result<()> {
    let (name, megabytes) = (path.display(), max_bytes >> 20);
    ensure!(bytes <= max_bytes, "{name} is over the limit of {megabytes} MB; is it the right file?");
    Ok(())
}

pub(super) fn not_text(path: &Path) -> String {
    format!("cannot read {} as text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)", path.display())
}

pub(super) struct Rows<'a> {
    path: &'a Path,
    reader: csv::Reader<Take<Box<dyn Read + 'a>>>,
}

impl<'a> Rows<'a> {
    /// The text is `start` and then `rest`.
    pub fn new(path: &'a Path, start: impl AsRef<[u8]> + 'a, rest: impl Read + 'a, delimiter: u8) -> Self {
        // Left to find line ends itself, the library would miscount the lines of a Windows file.
        let mut from_break = start.as_ref().iter().skip_while(|byte| !b"\r\n".contains(byte));
        let is_cr_alone = from_break.next() == Some(&b'\r') && from_break.next() != Some(&b'\n');
        let text: Box<dyn Read> = Box::new(Cursor::new(start).chain(rest).chain(END.as_bytes()));
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .terminator(if is_cr_alone { Terminator::CRLF } else { Terminator::Any(b'\n') })
            .from_reader(text.take(0));
        Self { path, reader }
    }

    /// Fills `row`, and returns the line on which it ends.
    pub fn next(&mut self, row: &mut StringRecord) -> Result<Option<u64>> {
        let (name, start) = (self.path.display(), self.line() + 1);
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let is_read = self.reader.read_record(row);
        ensure!(
            self.reader.get_ref().limit() > 0,
            "{name}, line {start}: the row is over the limit of {} MB; is it a table, with its quotes closed?",
            MAX_ROW_BYTES >> 20
        );
        let is_read = is_read.with_context(|| not_text(self.path))?;
        ensure!(
            !row.as_slice().ends_with(END),
            "{name}, line {start}: a quote is never closed; close or remove it"
        );
        Ok(is_read.then(|| self.line()))
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }

    fn line(&self) -> u64 {
        let position = self.reader.position();
        (position.line() - 1).max(position.record())
    }
}

/// Removes what only protects a cell: spaces, quotes after a space, and the apostrophe that keeps
/// a spreadsheet from running it as a formula.
pub(super) fn unescape(cell: &str) -> &str {
    let cell = cell.trim();
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

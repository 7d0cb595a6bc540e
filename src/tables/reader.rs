//! The rows under a header, one at a time.

use super::header::Header;
use super::text::{MAX_ROW_BYTES, Rows, check_size, not_text, open, unescape};
use anyhow::{Context, Result, ensure};
use csv::StringRecord;
use std::io::Read;
use std::path::Path;

pub(super) struct Reader<'a> {
    rows: Rows<'a>,
    row: StringRecord,
    max_bytes: u64,
    has_rows: bool,
}

impl<'a> Reader<'a> {
    /// The header is the first row that has all the `required` columns.
    pub fn open(path: &'a Path, required: &[&str], max_bytes: u64) -> Result<(Header, Self)> {
        let (mut rest, mut start) = (open(path, max_bytes)?, Vec::new());
        rest.by_ref().take(MAX_ROW_BYTES).read_to_end(&mut start).with_context(|| not_text(path))?;
        let header = Header::find(path, &start, required)?;
        let rows = Rows::new(path, start, rest, header.delimiter);
        Ok((header, Self { rows, row: StringRecord::new(), max_bytes, has_rows: false }))
    }

    /// Goes on to the next row that says anything, and returns its line.
    pub fn next(&mut self, header: &Header) -> Result<Option<u64>> {
        while let Some(line) = self.rows.next(&mut self.row)? {
            check_size(&header.path, self.rows.bytes_read(), self.max_bytes)?;
            let cells = || self.row.iter().map(unescape);
            // Tables joined end to end repeat their header.
            if line <= header.line || cells().all(str::is_empty) || cells().eq(&header.names) {
                continue;
            }
            ensure!(
                (header.names.len()..self.row.len()).all(|column| self.cell(column).is_empty()),
                "{}: more cells than the header has; put quotes round text or numbers that contain `{}`",
                header.place(line),
                char::from(header.delimiter)
            );
            self.has_rows = true;
            return Ok(Some(line));
        }
        ensure!(self.has_rows, "{} has a header but no rows", header.path.display());
        Ok(None)
    }

    /// Empty if the row ends before it.
    pub fn cell(&self, column: usize) -> &str {
        self.row.get(column).map_or("", unescape)
    }
}

//! Cells under a header, whatever the delimiter and whatever stands above it.

use super::numbers;
use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytes;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_TABLE_BYTES: u64 = 512 << 20;
const MAX_CELLS: usize = 100_000_000;
const MAX_ROWS: usize = 20_000_000;
const MAX_LINES_ABOVE_HEADER: usize = 50;

/// A text file in UTF-8, or in UTF-16 with its byte-order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.display();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    let too_big = || anyhow!("{name} is over the limit of {} MB; is it the right file?", max_bytes >> 20);
    ensure!(file.metadata()?.len() <= max_bytes, too_big());
    let mut text = String::new();
    DecodeReaderBytes::new(file.take(max_bytes + 1)).read_to_string(&mut text).with_context(|| {
        format!("cannot read {name} as text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)")
    })?;
    ensure!(text.len() as u64 <= max_bytes, too_big());
    Ok(text)
}

pub struct Table {
    path: PathBuf,
    delimiter: u8,
    headers: Vec<String>,
    rows: Vec<StringRecord>,
}

impl Table {
    /// The header is the first row that has all the `required` columns.
    pub fn read(path: &Path, required: &[&str]) -> Result<Self> {
        let name = path.display();
        let text = read_text(path, MAX_TABLE_BYTES)?;
        let (delimiter, header_row, header) =
            find_header(&text, required).with_context(|| format!("{name}"))?;
        let headers: Vec<String> = header.iter().map(|cell| unescape(cell).to_owned()).collect();
        let mut keys: Vec<String> =
            headers.iter().map(|header| column_key(header)).filter(|key| !key.is_empty()).collect();
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("{name} has two columns named `{}`; rename or remove one", pair[0]);
        }

        let mut table = Self { path: path.to_owned(), delimiter, headers, rows: Vec::new() };
        for row in reader(&text, delimiter).into_records().skip(header_row + 1) {
            let row = row.with_context(|| format!("cannot read {name}"))?;
            let cells = || row.iter().map(str::trim);
            // Tables joined end to end repeat their header.
            if cells().all(str::is_empty) || row == header {
                continue;
            }
            let line = row.position().map_or(0, csv::Position::line);
            ensure!(
                cells().skip(table.headers.len()).all(str::is_empty),
                "{name}, line {line}: more cells than the header has; put quotes round text or numbers that contain `{}`",
                char::from(delimiter)
            );
            table.rows.push(row);
            ensure!(
                table.len() <= MAX_ROWS && table.len() * table.headers.len() <= MAX_CELLS,
                "{name} is over the limit of {MAX_ROWS} rows or {MAX_CELLS} cells; split it"
            );
        }
        ensure!(!table.is_empty(), "{name} has a header but no rows");
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// As typed, without surrounding spaces.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// The header in lower case, with `_` between its words.
    pub fn key(&self, column: usize) -> String {
        column_key(&self.headers[column])
    }

    /// Finds `x_deg` also as `X deg` or `x (deg)`.
    pub fn column(&self, name: &str) -> Option<usize> {
        let key = column_key(name);
        self.headers.iter().position(|header| column_key(header) == key)
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.column(name).with_context(|| {
            format!("{} needs a column `{name}`; it has {}", self.path.display(), listed(self.headers.iter()))
        })
    }

    /// Refuses a header that is one slip away from an absent optional column, which would
    /// otherwise silently get its default.
    pub fn refuse_misspelt(&self, optional: &[&str]) -> Result<()> {
        for name in optional.iter().filter(|name| self.column(name).is_none()) {
            let near = |header: &&String| strsim::damerau_levenshtein(&column_key(header), name) == 1;
            if let Some(header) = self.headers.iter().find(near) {
                bail!(
                    "{}: is the column `{header}` meant to be `{name}`? Rename it either way",
                    self.path.display()
                );
            }
        }
        Ok(())
    }

    pub fn text(&self, row: usize, column: usize) -> &str {
        unescape(self.rows[row].get(column).unwrap_or(""))
    }

    /// `None` if the column is absent or the cell says nothing.
    pub fn optional_text(&self, row: usize, column: Option<usize>) -> Option<&str> {
        Some(self.text(row, column?)).filter(|text| !numbers::is_missing(text))
    }

    pub fn required_text(&self, row: usize, column: usize) -> Result<&str> {
        Some(self.text(row, column))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.empty_cell(row, column))
    }

    pub fn boolean(&self, row: usize, column: Option<usize>) -> Result<Option<bool>> {
        let Some(text) = self.optional_text(row, column) else { return Ok(None) };
        match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" | "1.0" | "1,0" => Ok(Some(true)),
            "false" | "f" | "no" | "n" | "0" | "0.0" | "0,0" => Ok(Some(false)),
            _ => bail!("{}: `{text}` should be true or false", self.place(row)),
        }
    }

    /// A whole column at once, since its decimal mark can show in any row. Empty cells are `None`.
    pub fn numbers(&self, column: usize) -> Result<Vec<Option<f64>>> {
        let cells = (0..self.len()).map(|row| self.text(row, column));
        numbers::parse_column(cells, self.delimiter == b';').map_err(|(row, remedy)| {
            anyhow!(
                "{}, column `{}`: `{}` {remedy}",
                self.place(row),
                self.headers[column],
                self.text(row, column)
            )
        })
    }

    pub fn required_numbers(&self, column: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers(column)?.into_iter().enumerate();
        numbers.map(|(row, number)| number.ok_or_else(|| self.empty_cell(row, column))).collect()
    }

    /// The file and line, to begin a message with.
    pub fn place(&self, row: usize) -> String {
        format!("{}, line {}", self.path.display(), self.rows[row].position().map_or(0, csv::Position::line))
    }

    pub fn empty_cell(&self, row: usize, column: usize) -> anyhow::Error {
        anyhow!("{}: `{}` has no value; fill it in or remove the row", self.place(row), self.headers[column])
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

fn find_header(text: &str, required: &[&str]) -> Result<(u8, usize, StringRecord)> {
    let keys: Vec<String> = required.iter().map(|name| column_key(name)).collect();
    let candidates = b"|\t;,".iter().flat_map(|&delimiter| {
        let rows = reader(text, delimiter).into_records().take(MAX_LINES_ABOVE_HEADER).flatten();
        rows.enumerate().map(move |(index, row)| (delimiter, index, row))
    });
    let found = |row: &StringRecord, key: &String| {
        row.iter().any(|cell| cell.len() < 200 && column_key(cell) == *key)
    };
    let (delimiter, index, row) = candidates
        .max_by_key(|(_, index, row)| {
            let filled = row.iter().filter(|cell| !cell.trim().is_empty()).count();
            // A title may be the very word that a column is named.
            (keys.iter().filter(|key| found(row, key)).count(), filled > 1, std::cmp::Reverse(*index))
        })
        .context("the file is empty")?;
    let missing: Vec<&String> = keys.iter().filter(|key| !found(&row, key)).collect();
    ensure!(
        missing.is_empty(),
        "the header needs {}; the likeliest header, line {}, has {}",
        listed(missing.iter()),
        row.position().map_or(1, csv::Position::line),
        listed(row.iter())
    );
    Ok((delimiter, index, row))
}

fn listed(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let short = |name: &str| name.trim().chars().take(40).collect::<String>();
    names
        .take(12)
        .map(|name| format!("`{}`", short(name.as_ref()).escape_debug()))
        .collect::<Vec<_>>()
        .join(", ")
}

fn column_key(header: &str) -> String {
    let words = header.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().join("_")
}

/// Removes what only protects a cell: spaces, quotes after a space, and the apostrophe that keeps
/// a spreadsheet from running it as a formula.
fn unescape(cell: &str) -> &str {
    let cell = cell.trim();
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

//! Cells under a header, whatever the delimiter and whatever stands above it.

use super::numbers;
use super::text::{MAX_ROW_BYTES, Rows, check_size, not_text, open};
use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_TABLE_BYTES: u64 = 512 << 20;
const MAX_CELLS: usize = 100_000_000;
const MAX_COLUMNS: usize = 250_000;
const MAX_LINES: u32 = 20_000_000;
const MAX_LINES_ABOVE_HEADER: usize = 50;

pub struct Table {
    path: PathBuf,
    delimiter: u8,
    headers: Vec<String>,
    /// All rows end to end, each as wide as the header.
    cells: StringRecord,
    lines: Vec<u32>,
}

impl Table {
    /// The header is the first row that has all the `required` columns.
    pub fn read(path: &Path, required: &[&str]) -> Result<Self> {
        let name = path.display();
        let (mut rest, mut start) = (open(path, MAX_TABLE_BYTES)?, Vec::new());
        rest.by_ref().take(MAX_ROW_BYTES).read_to_end(&mut start).with_context(|| not_text(path))?;
        let (delimiter, header_line, header) = find_header(path, &start, required)?;
        let headers: Vec<String> = header.iter().map(|cell| unescape(cell).to_owned()).collect();
        let mut keys: Vec<String> =
            headers.iter().map(|header| column_key(header)).filter(|key| !key.is_empty()).collect();
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("{name} has two columns named `{}`; rename or remove one", pair[0]);
        }

        let mut table =
            Self { path: path.to_owned(), delimiter, headers, cells: StringRecord::new(), lines: Vec::new() };
        let (mut rows, mut row) = (Rows::new(path, &start, rest, delimiter), StringRecord::new());
        while let Some(line) = rows.next(&mut row)? {
            check_size(path, rows.bytes_read(), MAX_TABLE_BYTES)?;
            ensure!(line <= MAX_LINES, "{name} is over the limit of {MAX_LINES} lines; split it");
            let cells = || row.iter().map(unescape);
            // Tables joined end to end repeat their header.
            if line <= header_line || cells().all(str::is_empty) || cells().eq(&table.headers) {
                continue;
            }
            ensure!(
                cells().skip(table.headers.len()).all(str::is_empty),
                "{name}, line {line}: more cells than the header has; put quotes round text or numbers that contain `{}`",
                char::from(delimiter)
            );
            table.cells.extend(cells().chain(std::iter::repeat("")).take(table.headers.len()));
            table.lines.push(line);
            ensure!(
                table.cells.len() <= MAX_CELLS,
                "{name} is over the limit of {MAX_CELLS} cells; split it"
            );
        }
        ensure!(!table.is_empty(), "{name} has a header but no rows");
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// As typed, without surrounding spaces.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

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
        &self.cells[row * self.headers.len() + column]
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

    /// Empty cells are `None`.
    pub fn whole_numbers(&self, column: usize) -> Result<Vec<Option<i64>>> {
        let whole = |(row, number): (usize, Option<f64>)| {
            ensure!(
                number.is_none_or(|number| number.fract() == 0.0 && number.abs() < 1e15),
                "{}: `{}` should be a whole number of at most 15 digits",
                self.place(row),
                self.headers[column]
            );
            Ok(number.map(|number| number as i64))
        };
        self.numbers(column)?.into_iter().enumerate().map(whole).collect()
    }

    pub fn required_numbers(&self, column: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers(column)?.into_iter().enumerate();
        numbers.map(|(row, number)| number.ok_or_else(|| self.empty_cell(row, column))).collect()
    }

    /// The file and line, to begin a message with.
    pub fn place(&self, row: usize) -> String {
        format!("{}, line {}", self.path.display(), self.lines[row])
    }

    pub fn empty_cell(&self, row: usize, column: usize) -> anyhow::Error {
        anyhow!("{}: `{}` has no value; fill it in or remove the row", self.place(row), self.headers[column])
    }
}

/// The delimiter, and the header with its line.
fn find_header(path: &Path, start: &[u8], required: &[&str]) -> Result<(u8, u32, StringRecord)> {
    let name = path.display();
    let keys: Vec<String> = required.iter().map(|name| column_key(name)).collect();
    let missing = |row: &StringRecord| {
        let cells = row.iter().filter(|cell| (1..200).contains(&cell.len()));
        let present: Vec<String> = cells.map(column_key).collect();
        keys.iter().filter(|key| !present.contains(key)).collect::<Vec<_>>()
    };
    let (mut best, mut unreadable) = (None, None);
    for &delimiter in b",;\t|" {
        let (mut rows, mut row) = (Rows::new(path, start, std::io::empty(), delimiter), StringRecord::new());
        for _ in 0..MAX_LINES_ABOVE_HEADER {
            let Ok(Some(line)) = rows.next(&mut row).map_err(|error| unreadable.get_or_insert(error)) else {
                break;
            };
            ensure!(row.len() <= MAX_COLUMNS, "{name}, line {line}: over the limit of {MAX_COLUMNS} columns");
            let filled = row.iter().filter(|cell| !cell.trim().is_empty()).take(2).count();
            // A title may be the very word that a column is named.
            let rank = (missing(&row).len(), filled < 2, line);
            if filled > 0 && best.as_ref().is_none_or(|(best, _, _)| rank < *best) {
                best = Some((rank, delimiter, row.clone()));
            }
            if rank <= (0, false, line) {
                break;
            }
        }
    }
    match (best, unreadable) {
        (Some(((0, _, line), delimiter, row)), _) => Ok((delimiter, line, row)),
        (None | Some(((_, true, _), ..)), Some(error)) => Err(error),
        (Some(((_, _, line), _, row)), _) => bail!(
            "{name}: the header needs {}; the likeliest header, line {line}, has {}",
            listed(missing(&row).iter()),
            listed(row.iter())
        ),
        (None, None) => bail!("{name}: the file is empty"),
    }
}

fn listed(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let short = |name: &str| name.trim().chars().take(40).collect::<String>();
    names
        .take(12)
        .map(|name| format!("`{}`", short(name.as_ref()).escape_debug()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// A header in lower case, with `_` between its words.
pub fn column_key(header: &str) -> String {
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

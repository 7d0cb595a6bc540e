//! A whole table in memory.

use super::header::{Header, column_key};
use super::numbers::{self, Column};
use super::reader::Reader;
use super::text::count_lines;
use anyhow::{Result, bail, ensure};
use csv::StringRecord;
use std::path::Path;

const MAX_TABLE_BYTES: u64 = 512 << 20;
const MAX_CELLS: u64 = 100_000_000;
const MAX_LINES: u64 = 20_000_000;

pub struct Table {
    header: Header,
    /// All rows end to end, each as wide as the header.
    cells: StringRecord,
    lines: Vec<u32>,
}

/// Visits each row with its line, within the limits.
fn for_each_row(header: &Header, mut rows: Reader, mut visit: impl FnMut(u32, &Reader)) -> Result<()> {
    let mut cells = 0;
    while let Some(line) = rows.next(header)? {
        cells += header.names.len() as u64;
        check_lines(&header.path, line)?;
        ensure!(
            cells <= MAX_CELLS,
            "{} is over the limit of {MAX_CELLS} cells; split it",
            header.path.display()
        );
        visit(line as u32, &rows);
    }
    Ok(())
}

fn check_lines(path: &Path, lines: u64) -> Result<()> {
    ensure!(lines <= MAX_LINES, "{} is over the limit of {MAX_LINES} lines; split it", path.display());
    Ok(())
}

impl Table {
    /// The header is the first row that has all the `required` columns.
    pub fn read(path: &Path, required: &[&str]) -> Result<Self> {
        let open = || Reader::open(path, required, MAX_TABLE_BYTES);
        let (header, rows) = open()?;
        let width = header.names.len();
        // A file past a limit is refused before any of it is kept. A pipe can be read only once.
        if path.is_file() {
            let lines = count_lines(path, MAX_TABLE_BYTES)?;
            check_lines(path, lines)?;
            if lines * width as u64 > MAX_CELLS {
                for_each_row(&header, open()?.1, |_, _| {})?;
            }
        }
        let (mut cells, mut lines) = (StringRecord::new(), Vec::new());
        for_each_row(&header, rows, |line, row| {
            cells.extend((0..width).map(|column| row.cell(column)));
            lines.push(line);
        })?;
        Ok(Self { header, cells, lines })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// As typed, without surrounding spaces.
    pub fn headers(&self) -> &[String] {
        &self.header.names
    }

    pub fn key(&self, column: usize) -> String {
        column_key(&self.headers()[column])
    }

    /// Finds `x_deg` also as `X deg` or `x (deg)`.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.column(name)
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.header.require(name)
    }

    /// Refuses a header that is one slip away from an absent optional column, which would
    /// otherwise silently get its default.
    pub fn refuse_misspelt(&self, optional: &[&str]) -> Result<()> {
        for name in optional.iter().filter(|name| self.column(name).is_none()) {
            let near = |header: &&String| strsim::damerau_levenshtein(&column_key(header), name) == 1;
            if let Some(header) = self.headers().iter().find(near) {
                bail!(
                    "{}: is the column `{header}` meant to be `{name}`? Rename it either way",
                    self.header.path.display()
                );
            }
        }
        Ok(())
    }

    pub fn text(&self, row: usize, column: usize) -> &str {
        &self.cells[row * self.headers().len() + column]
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
        let mut numbers = Column::new(&self.header, column);
        let parse = |(row, &line): (usize, &u32)| numbers.parse(self.text(row, column), line.into());
        let parsed = self.lines.iter().enumerate().map(parse).collect::<Result<_>>()?;
        numbers.finish()?;
        Ok(parsed)
    }

    /// Empty cells are `None`.
    pub fn whole_numbers(&self, column: usize) -> Result<Vec<Option<i64>>> {
        let whole = |(row, number): (usize, Option<f64>)| {
            ensure!(
                number.is_none_or(|number| number.fract() == 0.0 && number.abs() < 1e15),
                "{}: `{}` should be a whole number of at most 15 digits",
                self.place(row),
                self.headers()[column]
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
        self.header.place(self.lines[row].into())
    }

    pub fn empty_cell(&self, row: usize, column: usize) -> anyhow::Error {
        self.header.empty_cell(self.lines[row].into(), column)
    }
}

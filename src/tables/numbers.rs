//! Numbers with a decimal point or a decimal comma.

use super::header::Header;
use anyhow::{Result, anyhow};

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn parse(cell: &str) -> Option<f64> {
    let number = cell.parse().or_else(|_| cell.replace(',', ".").replace('\u{2212}', "-").parse());
    number.ok().filter(|number: &f64| number.is_finite())
}

/// Reads a column cell by cell. Its decimal mark can show in any row, so the numbers stand only once
/// it is [`finish`](Self::finish)ed.
pub(super) struct Column<'a> {
    header: &'a Header,
    pub index: usize,
    /// With its line.
    first_comma: Option<(String, u64)>,
    has_point: bool,
    /// The delimiter or some cell shows that commas do not separate thousands.
    has_decimal_comma: bool,
}

impl<'a> Column<'a> {
    pub fn new(header: &'a Header, index: usize) -> Self {
        Self {
            header,
            index,
            first_comma: None,
            has_point: false,
            has_decimal_comma: header.delimiter == b';',
        }
    }

    /// `None` for a cell that says nothing.
    pub fn parse(&mut self, cell: &str, line: u64) -> Result<Option<f64>> {
        self.has_point = self.has_point || cell.contains('.');
        if cell.bytes().any(|byte| byte == b',') {
            self.first_comma.get_or_insert_with(|| (cell.to_owned(), line));
            self.has_decimal_comma = self.has_decimal_comma || !could_be_thousands(cell);
        }
        if let Some((cell, line)) = self.first_comma.as_ref().filter(|_| self.has_point) {
            let fault = "has a comma, in a column that also has points; use one decimal mark and no thousands separator";
            return Err(self.refusal(cell, *line, fault));
        }
        match parse(cell) {
            None if !is_missing(cell) => {
                Err(self.refusal(cell, line, "is not a number; write digits only, without a unit"))
            }
            number => Ok(number),
        }
    }

    pub fn finish(self) -> Result<()> {
        let Some((cell, line)) = self.first_comma.as_ref().filter(|_| !self.has_decimal_comma) else {
            return Ok(());
        };
        let fault =
            "could have a decimal comma or a thousands separator; write it with a decimal point or neither";
        Err(self.refusal(cell, *line, fault))
    }

    fn refusal(&self, cell: &str, line: u64, fault: &str) -> anyhow::Error {
        anyhow!("{}, column `{}`: `{cell}` {fault}", self.header.place(line), self.header.names[self.index])
    }
}

fn could_be_thousands(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['-', '+', '\u{2212}']);
    digits.split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    })
}

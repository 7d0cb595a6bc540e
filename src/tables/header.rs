//! A table's header, whatever the delimiter and whatever stands above it.

use super::text::{Rows, unescape};
use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use std::path::{Path, PathBuf};

const MAX_COLUMNS: usize = 250_000;
const MAX_LINES_ABOVE_HEADER: usize = 50;

pub(super) struct Header {
    pub path: PathBuf,
    pub delimiter: u8,
    pub line: u64,
    /// As typed, without surrounding spaces.
    pub names: Vec<String>,
}

impl Header {
    /// The first row in the `start` of a file that has all the `required` columns.
    pub fn find(path: &Path, start: &[u8], required: &[&str]) -> Result<Self> {
        let (delimiter, line, row) = likeliest(path, start, required)?;
        let names: Vec<String> = row.iter().map(|cell| unescape(cell).to_owned()).collect();
        let mut keys: Vec<String> =
            names.iter().map(|name| column_key(name)).filter(|key| !key.is_empty()).collect();
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("{} has two columns named `{}`; rename or remove one", path.display(), pair[0]);
        }
        Ok(Self { path: path.to_owned(), delimiter, line, names })
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        let key = column_key(name);
        self.names.iter().position(|header| column_key(header) == key)
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.column(name).with_context(|| {
            format!("{} needs a column `{name}`; it has {}", self.path.display(), listed(self.names.iter()))
        })
    }

    /// The file and line, to begin a message with.
    pub fn place(&self, line: u64) -> String {
        format!("{}, line {line}", self.path.display())
    }

    pub fn empty_cell(&self, line: u64, column: usize) -> anyhow::Error {
        anyhow!("{}: `{}` has no value; fill it in or remove the row", self.place(line), self.names[column])
    }
}

/// The delimiter, and the header with its line.
fn likeliest(path: &Path, start: &[u8], required: &[&str]) -> Result<(u8, u64, StringRecord)> {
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

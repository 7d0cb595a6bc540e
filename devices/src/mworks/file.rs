//! Reads a `.mwk2` file as if its events were arriving.

use super::codec::Codec;
use super::interpreter::Interpreter;
use super::rows::{read_cell, with_file};
use super::settings::{MworksSettings, Wanted};
use super::wire::{Event, code};
use crate::events::Incoming;
use anyhow::{Context, Result, ensure};
use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::{Connection, Rows};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::path::Path;

const ROWS_OF_CODE: &str = "SELECT time, data FROM events WHERE code = ? ORDER BY time";
/// MWorks closes the file when the codes change, so a file's codecs are all alike.
const MAX_CODES: usize = 256;

/// Hands over what a live [`Client`](super::Client) would have, in order of time. Only the
/// variables in use are read, a row at a time, so the file's size costs no memory.
pub fn read_file(
    path: &Path,
    settings: &MworksSettings,
    wanted: Wanted,
    sink: &mut dyn FnMut(Incoming),
) -> Result<()> {
    let mut interpreter = Interpreter::new(settings, wanted)?;
    with_file(path, |file| {
        let codes = codes_in_use(file, settings, wanted)?;
        // Rows are stored by code and then time, so one cursor for each code merges without sorting.
        let mut statements =
            codes.iter().map(|_| file.prepare(ROWS_OF_CODE)).collect::<Result<Vec<_>, _>>()?;
        let mut cursors = Vec::new();
        let mut next = BinaryHeap::new();
        for (statement, &code) in statements.iter_mut().zip(&codes) {
            let mut cursor = Cursor { code, rows: statement.query([code])? };
            next.extend(cursor.advance()?.map(|time_us| Reverse((time_us, cursors.len()))));
            cursors.push(cursor);
        }
        while let Some(Reverse((time_us, index))) = next.pop() {
            let Cursor { code, rows } = &cursors[index];
            // Only now is it unpacked, since a small row can inflate to a large one.
            let cell = rows.get().context("a row has gone")?.get_ref(1)?;
            match read_cell(cell) {
                Ok((_, values)) => {
                    for data in values {
                        interpreter.interpret(&Event { code: *code, time_us, data }, sink);
                    }
                }
                Err(error) => {
                    let reason = format!("{}: skipped code {code} at {time_us} µs: {error}", path.display());
                    // The codes cannot have changed, whatever an unreadable codec said.
                    interpreter.skip(Some(*code).filter(|&code| code != code::CODEC), reason, sink);
                }
            }
            next.extend(cursors[index].advance()?.map(|time_us| Reverse((time_us, index))));
        }
        interpreter.forget_experiment(sink);
        Ok(())
    })
}

struct Cursor<'a> {
    code: u16,
    rows: Rows<'a>,
}

impl Cursor<'_> {
    /// Reads the next row, and returns its time.
    fn advance(&mut self) -> Result<Option<i64>> {
        Ok(self.rows.next()?.map(|row| row.get(0)).transpose()?)
    }
}

fn codes_in_use(file: &Connection, settings: &MworksSettings, wanted: Wanted) -> Result<BTreeSet<u16>> {
    let mut codes = BTreeSet::new();
    let mut statement = file.prepare(ROWS_OF_CODE)?;
    let mut rows = statement.query([code::CODEC])?;
    while let Some(row) = rows.next()? {
        let values = read_cell(row.get_ref(1)?).into_iter().flat_map(|(_, values)| values);
        for codec in values.filter_map(|value| Codec::read(&value).ok()) {
            codes.extend([code::CODEC, code::SYSTEM]);
            codes.extend(codec.roles(settings, wanted).into_iter().map(|(code, _)| code));
        }
        ensure!(codes.len() <= MAX_CODES, "its codecs contradict each other: give a file as MWorks wrote it");
    }
    ensure!(!codes.is_empty(), "it has no codec to name its variables: give a file as MWorks wrote it");
    Ok(codes)
}

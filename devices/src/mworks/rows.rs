//! The table in a `.mwk2` file, and the events in one of its rows.

use super::wire::{MAX_VALUE_BYTES, unpack};
use anyhow::{Context, Result, bail, ensure};
use flate2::read::DeflateDecoder;
use rmpv::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, types::ValueRef};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

/// A row holds the events of one variable in one microsecond.
const MAX_EVENTS_PER_ROW: usize = 10_000;
/// Real rows inflate far less than this, so a small file cannot cost much time.
const MAX_INFLATION: usize = 200;
const ALWAYS_INFLATED_BYTES: usize = 64 << 10;

/// Opens `path` read-only and runs `read` on it. An error names the file and the remedy.
pub(super) fn with_file<T>(path: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let attempt = || {
        ensure!(std::fs::metadata(path)?.is_file(), "it is not a file");
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(Duration::ZERO)?;
        let sql = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = 'events'";
        let tables: i64 = connection.query_row(sql, [], |row| row.get(0))?;
        ensure!(tables == 1, "it has no table of events: give a .mwk2 file that MWorks wrote");
        read(&connection)
    };
    attempt()
        .map_err(|error| match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseBusy) => {
                error.context("MWorks is still writing it: close it in MWClient")
            }
            Some(ErrorCode::NotADatabase) => {
                error.context("it is not a .mwk2 file (the older .mwk format is not read)")
            }
            Some(ErrorCode::DatabaseCorrupt) => {
                error.context("it is damaged: sqlite3's .recover command may rescue a copy")
            }
            _ => error,
        })
        .with_context(|| format!("cannot read {}", path.display()))
}

/// How a row is stored, and the value of each event in it.
pub(super) fn read_cell(cell: ValueRef) -> Result<(&'static str, Vec<Value>)> {
    Ok(match cell {
        ValueRef::Null => ("null", vec![Value::Nil]),
        ValueRef::Integer(integer) => ("integer", vec![integer.into()]),
        ValueRef::Real(float) => ("real", vec![float.into()]),
        ValueRef::Text(bytes) => ("text", vec![String::from_utf8_lossy(bytes).into()]),
        ValueRef::Blob(bytes) => {
            let values = unpack_all(bytes)?;
            match &values[..] {
                [Value::Ext(1, packed)] => {
                    ("blob_ext1", vec![String::from_utf8_lossy(&inflate(packed)?).into()])
                }
                [Value::Ext(2, packed)] => ("blob_ext2", unpack_all(&inflate(packed)?)?),
                [Value::Ext(other, _)] => bail!("it is compressed by the unknown method {other}"),
                _ => ("blob_plain", values),
            }
        }
    })
}

fn unpack_all(mut bytes: &[u8]) -> Result<Vec<Value>> {
    ensure!(bytes.len() <= MAX_VALUE_BYTES, "it is over the limit of {MAX_VALUE_BYTES} bytes");
    let mut values = vec![unpack(&mut bytes)?];
    while !bytes.is_empty() {
        ensure!(values.len() < MAX_EVENTS_PER_ROW, "it is over the limit of {MAX_EVENTS_PER_ROW} events");
        values.push(unpack(&mut bytes)?);
    }
    Ok(values)
}

fn inflate(packed: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = (MAX_INFLATION * packed.len()).clamp(ALWAYS_INFLATED_BYTES, MAX_VALUE_BYTES);
    DeflateDecoder::new(packed).take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it inflates past the limit of {limit} bytes");
    Ok(bytes)
}

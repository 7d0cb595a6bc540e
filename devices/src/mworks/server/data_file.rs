//! Writes events as MWorks does in a `.mwk2` file.

use crate::mworks::wire::{Event, pack};
use anyhow::{Context, Result};
use flate2::{Compression, write::DeflateEncoder};
use rmpv::Value;
use rusqlite::{Connection, params, types::Value as Cell};
use std::io::Write;
use std::path::Path;

/// Shorter values never shrink enough to pay for compressing them.
const MIN_COMPRESSED_BYTES: usize = 100;

pub(super) struct DataFile(Connection);

impl DataFile {
    pub fn create(path: &Path) -> Result<Self> {
        std::fs::File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
        let connection = Connection::open(path)?;
        connection.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;
             CREATE TABLE events (code INTEGER, time INTEGER, data, PRIMARY KEY (code, time)) WITHOUT ROWID;",
        )?;
        Ok(Self(connection))
    }

    pub fn write(&self, event: &Event) -> Result<()> {
        let Event { code, time_us, data } = event;
        let mut insert = self.0.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?, ?)")?;
        if insert.execute(params![code, time_us, cell(data)?])? == 1 {
            return Ok(());
        }
        // Events with the same code and time share a row.
        let mut select = self.0.prepare_cached("SELECT data FROM events WHERE code = ? AND time = ?")?;
        let earlier: Cell = select.query_row(params![code, time_us], |row| row.get(0))?;
        let (_, values) = crate::mworks::rows::read_cell((&earlier).into())?;
        let joined = blob(values.iter().chain([data]).flat_map(pack).collect())?;
        self.0.execute("REPLACE INTO events VALUES (?, ?, ?)", params![code, time_us, joined])?;
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        Ok(self.0.execute_batch("COMMIT")?)
    }
}

fn cell(data: &Value) -> Result<Cell> {
    Ok(match data {
        Value::Nil => Cell::Null,
        Value::Boolean(flag) => Cell::Integer(i64::from(*flag)),
        Value::F64(float) => Cell::Real(*float),
        _ => match (data.as_i64(), data.as_str()) {
            (Some(integer), _) => Cell::Integer(integer),
            (_, Some(text)) => compressed(1, text.as_bytes())?.unwrap_or_else(|| Cell::Text(text.to_owned())),
            _ => blob(pack(data))?,
        },
    })
}

fn blob(packed: Vec<u8>) -> Result<Cell> {
    Ok(compressed(2, &packed)?.unwrap_or(Cell::Blob(packed)))
}

fn compressed(ext_type: i8, bytes: &[u8]) -> Result<Option<Cell>> {
    if bytes.len() < MIN_COMPRESSED_BYTES {
        return Ok(None);
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    let packed = pack(&Value::Ext(ext_type, encoder.finish()?));
    Ok((packed.len() < bytes.len()).then_some(Cell::Blob(packed)))
}

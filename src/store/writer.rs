//! Writing a session file.

use super::batch::Marks;
use super::{APPLICATION_ID, Batch, FORMAT_VERSION, Session, Setup, Stretch, gaze_codec, spike_codec};
use crate::record::Decoded;
use crate::trials::Presentation;
use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, params};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// About a second of samples: rows of this size fill their pages well.
const GAZE_PER_ROW: usize = 2000;

pub struct Writer {
    // Declared first, so that it closes before its file is removed or its lock released.
    db: Connection,
    /// A draft stays under another name until it is whole.
    draft: Option<TempPath>,
    path: PathBuf,
    overwrite: bool,
    lock: WriteLock,
    encoded: Vec<u8>,
}

impl Writer {
    /// A new session that appears at `path` only when it is [`publish`](Self::publish)ed or
    /// [`close`](Self::close)d, so that a failure leaves nothing behind and replaces nothing.
    pub fn draft(path: &Path, overwrite: bool, setup: &Setup) -> Result<Self> {
        let draft = crate::output::draft(path, overwrite)?.into_temp_path();
        let lock = WriteLock::take(path)?;
        let db = Connection::open(&draft)?;
        db.execute_batch(&format!(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; {}",
            include_str!("schema.sql")
        ))?;
        setup.write(&db)?;
        Ok(Self { db, draft: Some(draft), path: path.to_owned(), overwrite, lock, encoded: Vec::new() })
    }

    /// Puts a draft in its place, and goes on writing there in a way that survives a crash.
    pub fn publish(self) -> Result<Self> {
        let path = self.path.clone();
        Self::open(&path, self.release()?)
    }

    /// Continues an existing session.
    pub fn resume(path: &Path) -> Result<Self> {
        Session::open(path)?;
        Self::open(path, WriteLock::take(path)?)
    }

    fn open(path: &Path, lock: WriteLock) -> Result<Self> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        // Changing the mode in memory leaves no rollback journal, which a read-only open could not undo.
        let in_wal = db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? == "wal";
        let prepare = if in_wal { "" } else { "PRAGMA journal_mode = OFF;" };
        db.execute_batch(&format!("{prepare} PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"))
            .with_context(|| format!("cannot write to {}", path.display()))?;
        Ok(Self { db, draft: None, path: path.to_owned(), overwrite: false, lock, encoded: Vec::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What has been written so far.
    pub fn read(&self) -> Result<Session> {
        Session::open(self.draft.as_deref().unwrap_or(&self.path))
    }

    /// Writes all of it or none of it.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.try_write(batch).with_context(|| format!("cannot write to {}", self.path.display()))
    }

    fn try_write(&mut self, batch: &Batch) -> Result<()> {
        let tx = self.db.transaction()?;
        for stretch in &batch.stretches {
            write_stretch(&tx, stretch, &mut self.encoded)?;
        }
        if let Some(checkpoint) = &batch.checkpoint {
            tx.prepare_cached(
                "INSERT INTO checkpoint VALUES (0, ?1, ?2)
                 ON CONFLICT DO UPDATE SET recording = ?1, state = ?2",
            )?
            .execute(params![checkpoint.recording, checkpoint.state])?;
        }
        for (unix_s, record) in &batch.records {
            let json = serde_json::to_string(record)?;
            tx.prepare_cached("INSERT INTO records (unix_s, kind, json) VALUES (?1, ?2 ->> 'kind', ?2)")?
                .execute(params![unix_s, json])?;
        }
        for samples in batch.gaze.chunks(GAZE_PER_ROW) {
            tx.prepare_cached("INSERT INTO gaze (data) VALUES (?)")?
                .execute([gaze_codec::encode(samples)?])?;
        }
        for message in &batch.task_messages {
            tx.prepare_cached("INSERT INTO task_messages (data) VALUES (?)")?.execute([message])?;
        }
        for decoded in &batch.presentations {
            write_presentation(&tx, decoded)?;
        }
        Ok(tx.commit()?)
    }

    pub fn close(self) -> Result<()> {
        self.release().map(drop)
    }

    fn release(self) -> Result<WriteLock> {
        if self.draft.is_none() {
            // Leaves one plain file. With a reader attached this fails, and the log stays beside it.
            self.db.execute_batch("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF").ok();
        }
        self.db.close().map_err(|(_, error)| error)?;
        if let Some(draft) = self.draft {
            // A log left by the file that is being replaced would be played into the new one.
            for suffix in ["-wal", "-shm"] {
                std::fs::remove_file(beside(&self.path, suffix)).ok();
            }
            crate::output::put_in_place(draft, &self.path, self.overwrite)?;
        }
        Ok(self.lock)
    }
}

fn write_stretch(tx: &Transaction, stretch: &Stretch, encoded: &mut Vec<u8>) -> Result<()> {
    let signal = &stretch.signal;
    let marks = Marks {
        pulses: signal.pulses.clone(),
        lights: signal.lights.clone(),
        clipped: signal.clipped.clone(),
        gaps: signal.gaps.clone(),
    };
    // A tail is always the last row, unless its recording has been resumed, which replaces it.
    let sql = "DELETE FROM stretches WHERE id = (SELECT max(id) FROM stretches) AND tail AND recording = ? RETURNING id";
    if let Some(tail) =
        tx.prepare_cached(sql)?.query_row([stretch.recording], |row| row.get::<_, i64>(0)).optional()?
    {
        tx.execute("DELETE FROM spikes WHERE stretch = ?", [tail])?;
        tx.execute("DELETE FROM eye_volts WHERE stretch = ?", [tail])?;
    }
    let id = tx
        .prepare_cached(
            "INSERT INTO stretches (recording, start, end, tail, spikes, marks) VALUES (?, ?, ?, ?, ?, ?)",
        )?
        .insert(params![
            stretch.recording,
            signal.span.start,
            signal.span.end,
            stretch.tail,
            signal.spikes.len() as i64,
            serde_json::to_string(&marks)?
        ])?;
    spike_codec::encode(&signal.spikes, signal.span.start, stretch.channels, encoded);
    tx.prepare_cached("INSERT INTO spikes VALUES (?, ?)")?.execute(params![id, encoded.as_slice()])?;
    if !signal.eye_volts.is_empty() {
        let data = postcard::to_allocvec(&signal.eye_volts)?;
        tx.prepare_cached("INSERT INTO eye_volts VALUES (?, ?)")?.execute(params![id, data])?;
    }
    Ok(())
}

fn write_presentation(tx: &Transaction, Decoded { presentation, position_deg }: &Decoded) -> Result<()> {
    let without_counts = Presentation { counts: Vec::new(), ..presentation.clone() };
    tx.prepare_cached("INSERT OR REPLACE INTO presentations VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(
        params![
            presentation.id,
            presentation.condition,
            presentation.is_valid(),
            position_deg.map(|[x, _]| x),
            position_deg.map(|[_, y]| y),
            serde_json::to_string(&without_counts)?,
            postcard::to_allocvec(&presentation.counts)?
        ],
    )?;
    Ok(())
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Keeps a second writer out. It is a file of its own because a lock on the database would, on
/// Windows and macOS, keep SQLite's readers out too. The system releases it after a crash.
struct WriteLock {
    path: PathBuf,
    _held: File,
}

impl WriteLock {
    fn take(session: &Path) -> Result<Self> {
        let path = beside(&session.canonicalize().unwrap_or_else(|_| session.to_owned()), "-lock");
        let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { path, _held: file }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "{} is being written by another spikeloop; stop that one or choose another name",
                    session.display()
                )
            }
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

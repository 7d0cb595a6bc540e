//! Reading a session file, also while it is being written.

use super::batch::Marks;
use super::{APPLICATION_ID, Checkpoint, FORMAT_VERSION, Setup, StoredSpikes, gaze_codec};
use crate::analysis::ShiftReport;
use crate::config::Config;
use crate::record::{Decoded, Record, RecordingStart, Timed};
use crate::signal::{Signal, Span};
use crate::stimuli::Stimuli;
use crate::trials::{BlockEnd, Evidence, Heard, Input, Presentation, RecordingEvidence};
use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use spikeloop_devices::events::{GazeSample, TaskEvent};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The session as it stood when it was opened, whatever is written to it afterwards.
pub struct Session {
    pub(super) db: Connection,
    path: PathBuf,
}

impl Session {
    /// Goes by the file's first bytes, not by its name.
    pub fn is_session(path: &Path) -> bool {
        let mut header = [0; 72];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header.starts_with(b"SQLite format 3\0")
            && header[68..] == APPLICATION_ID.to_be_bytes()
    }

    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        path.metadata().with_context(|| format!("cannot open {name}"))?;
        let not_ours = || format!("{name} is not a spikeloop session; `run` and `replay` make them");
        // The path is made absolute so that SQLite never takes it for a URI.
        let db = Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .with_context(not_ours)?;
        db.execute_batch("BEGIN")?;
        let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        ensure!(pragma("application_id").with_context(not_ours)? == APPLICATION_ID, not_ours());
        let version = pragma("user_version")?;
        ensure!(
            version == FORMAT_VERSION,
            "{name} has format version {version} and this spikeloop reads {FORMAT_VERSION}; install a newer one"
        );
        Ok(Self { db, path: path.to_owned() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn for_each_row(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let read = || {
            let mut statement = self.db.prepare(sql)?;
            let mut rows = statement.query(params)?;
            while let Some(row) = rows.next()? {
                visit(row)?;
            }
            anyhow::Ok(())
        };
        read().with_context(|| format!("while reading {}", self.path.display()))
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each_row(sql, params, |row| read(row).map(|item| all.push(item)))?;
        Ok(all)
    }

    fn setup_part<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        let parsed = self
            .rows("SELECT body FROM setup WHERE name = ?", [name], |row| parse(row.get_ref(0)?.as_str()?));
        parsed?
            .pop()
            .with_context(|| format!("{} is damaged: its {name} part is missing", self.path.display()))
    }

    pub fn config(&self) -> Result<Config> {
        self.setup_part("rig", |text| Ok(toml::from_str(text)?))
    }

    pub fn stimuli(&self) -> Result<Arc<Stimuli>> {
        self.setup_part("stimuli", |text| Ok(serde_json::from_str(text)?))
    }

    pub fn setup(&self) -> Result<Setup> {
        let earlier = self.setup_part("earlier", |text| Ok(serde_json::from_str(text)?))?;
        Ok(Setup { config: self.config()?, stimuli: self.stimuli()?, earlier })
    }

    /// Every record in order, with the Unix time at which it was made.
    pub fn for_each_record(&self, mut visit: impl FnMut(f64, Record) -> Result<()>) -> Result<()> {
        self.for_each_row("SELECT json, unix_s FROM records ORDER BY id", [], |row| {
            visit(row.get(1)?, serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })
    }

    /// What the records of one kind hold. Kinds are named as in their JSON, such as `clock`.
    pub fn bodies<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.rows("SELECT json FROM records WHERE kind = ? ORDER BY id", [kind], parse_body)
    }

    pub fn last_body<T: DeserializeOwned>(&self, kind: &str) -> Result<Option<T>> {
        Ok(self
            .rows("SELECT json FROM records WHERE kind = ? ORDER BY id DESC LIMIT 1", [kind], parse_body)?
            .pop())
    }

    /// The Unix time of the first record.
    pub fn started_unix_s(&self) -> Result<f64> {
        Ok(self.db.query_row("SELECT unix_s FROM records ORDER BY id LIMIT 1", [], |row| row.get(0))?)
    }

    /// Whether the stored presentations are final, and not those of a run that goes on or was killed.
    pub fn is_finished(&self) -> Result<bool> {
        let sql = "SELECT kind FROM records WHERE kind IN ('opened', 'finished') ORDER BY id DESC LIMIT 1";
        Ok(self.rows(sql, [], |row| Ok(row.get::<_, String>(0)? == "finished"))?.pop().unwrap_or(false))
    }

    /// A recording's number is its index.
    pub fn recordings(&self) -> Result<Vec<RecordingStart>> {
        self.bodies("recording_started")
    }

    pub fn actions(&self) -> Result<Vec<Timed>> {
        self.bodies("action")
    }

    pub fn block_ends(&self) -> Result<Vec<BlockEnd>> {
        self.bodies("block_end")
    }

    pub fn heard(&self) -> Result<Vec<Heard>> {
        self.bodies("heard")
    }

    pub fn task_events(&self) -> Result<Vec<TaskEvent>> {
        let inputs = self.heard()?.into_iter().map(|heard| heard.input);
        Ok(inputs
            .filter_map(|input| if let Input::Task(event) = input { Some(event) } else { None })
            .collect())
    }

    /// The time of the last gaze sample stored.
    pub fn last_gaze_s(&self) -> Result<Option<f64>> {
        let last = |row: &Row| Ok(gaze_codec::decode(row.get_ref(0)?.as_blob()?)?.pop());
        let rows = self.rows("SELECT data FROM gaze ORDER BY id DESC LIMIT 1", [], last)?;
        Ok(rows.into_iter().flatten().next().map(|sample| sample.time_s))
    }

    /// The reports as they were shown.
    pub fn shift_reports(&self) -> Result<Vec<ShiftReport>> {
        self.bodies("shift")
    }

    /// Each recording without its spikes.
    pub fn recording_evidence(&self) -> Result<Vec<RecordingEvidence>> {
        self.read_recordings(true)
    }

    pub fn recording_evidence_up_to_checkpoint(&self) -> Result<Vec<RecordingEvidence>> {
        self.read_recordings(false)
    }

    fn read_recordings(&self, with_last_tail: bool) -> Result<Vec<RecordingEvidence>> {
        let empty = |start: &RecordingStart| RecordingEvidence {
            sample_rate_hz: start.info.sample_rate_hz,
            channels: start.info.channels.len(),
            signal: Signal::default(),
        };
        let mut recordings: Vec<_> = self.recordings()?.iter().map(empty).collect();
        let sql = "SELECT recording, start, end, marks FROM stretches WHERE ? OR NOT tail OR recording + 1 < ? ORDER BY id";
        self.for_each_row(sql, (with_last_tail, recordings.len() as i64), |row| {
            let Marks { pulses, lights, clipped, gaps } = serde_json::from_str(row.get_ref(3)?.as_str()?)?;
            let span = Span { start: row.get(1)?, end: row.get(2)? };
            let recording =
                recordings.get_mut(usize::from(row.get::<_, u16>(0)?)).context("a recording is missing")?;
            recording.signal.append(&Signal { span, pulses, lights, clipped, gaps, ..Signal::default() });
            Ok(())
        })?;
        Ok(recordings)
    }

    pub fn evidence(&self) -> Result<Evidence> {
        Ok(Evidence { recordings: self.recording_evidence()?, heard: self.heard()? })
    }

    pub fn spikes(&self) -> Result<StoredSpikes<'_>> {
        StoredSpikes::new(&self.db, self.recordings()?.iter().map(|start| start.info.channels.len()))
    }

    /// As last stored. Counts are in the channel order of each one's own recording.
    pub fn presentations(&self) -> Result<Vec<Decoded>> {
        self.read_presentations(true)
    }

    pub fn presentations_without_counts(&self) -> Result<Vec<Decoded>> {
        self.read_presentations(false)
    }

    fn read_presentations(&self, with_counts: bool) -> Result<Vec<Decoded>> {
        self.rows("SELECT json, counts, x_deg, y_deg FROM presentations ORDER BY id", [], |row| {
            let counts =
                if with_counts { postcard::from_bytes(row.get_ref(1)?.as_blob()?)? } else { Vec::new() };
            let presentation = Presentation { counts, ..serde_json::from_str(row.get_ref(0)?.as_str()?)? };
            let position_deg = row.get::<_, Option<f64>>(2)?.zip(row.get(3)?).map(<[f64; 2]>::from);
            Ok(Decoded { presentation, position_deg })
        })
    }

    /// Gaze in degrees on the task's clock, in order of arrival, a second or two at a time.
    pub fn for_each_gaze(&self, mut visit: impl FnMut(&[GazeSample]) -> Result<()>) -> Result<()> {
        self.for_each_row("SELECT data FROM gaze ORDER BY id", [], |row| {
            visit(&gaze_codec::decode(row.get_ref(0)?.as_blob()?)?)
        })
    }

    /// The tracker's analog outputs, with their recording.
    pub fn for_each_eye_volts(
        &self,
        mut visit: impl FnMut(u16, &[(i64, [f32; 2])]) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT recording, data FROM eye_volts JOIN stretches ON id = stretch ORDER BY id";
        self.for_each_row(sql, [], |row| {
            visit(row.get(0)?, &postcard::from_bytes::<Vec<(i64, [f32; 2])>>(row.get_ref(1)?.as_blob()?)?)
        })
    }

    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let read = |row: &Row| Ok(Checkpoint { recording: row.get(0)?, state: row.get(1)? });
        Ok(self.db.query_row("SELECT recording, state FROM checkpoint", [], read).optional()?)
    }
}

fn parse_body<T: DeserializeOwned>(row: &Row) -> Result<T> {
    #[derive(Deserialize)]
    struct Wrapped<T> {
        body: T,
    }
    Ok(serde_json::from_str::<Wrapped<T>>(row.get_ref(0)?.as_str()?)?.body)
}

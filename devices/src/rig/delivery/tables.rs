//! Task events and gaze as the tables that `replay` reads.

use super::outlet::{Outlet, position};
use crate::events::GazeSample;
use crate::rig::{Cue, CueKind, Fault, Showing};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

pub struct TextFile {
    path: PathBuf,
    file: BufWriter<File>,
}

impl TextFile {
    pub fn create(path: &Path, heading: &str) -> Result<Self> {
        let file = File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
        let mut text = Self { path: path.to_owned(), file: BufWriter::new(file) };
        text.line(format_args!("{heading}"))?;
        Ok(text)
    }

    pub fn line(&mut self, line: std::fmt::Arguments) -> Result<()> {
        writeln!(self.file, "{line}").with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub struct EventsTable {
    file: TextFile,
    verdicts: bool,
    trial: i64,
    /// Its row is written once its verdict is known.
    shown: Option<Showing>,
}

impl EventsTable {
    /// Without `verdicts`, only the gaze tells that fixation broke.
    pub fn create(path: &Path, verdicts: bool) -> Result<Self> {
        let file = TextFile::create(path, "time_s,event,trial,stimulus,condition,block,valid")?;
        Ok(Self { file, verdicts, trial: 0, shown: None })
    }
}

impl Outlet for EventsTable {
    fn cue(&mut self, Cue { time_s, kind }: &Cue) -> Result<()> {
        let (event, condition) = match *kind {
            CueKind::Acquired(trial) => {
                self.trial = trial;
                ("trial_start", "")
            }
            CueKind::TrialEnd(_) => ("trial_end", ""),
            CueKind::AdapterOn(direction) => ("adapter", direction.name()),
            CueKind::Fault(Fault::ClockRestart) => ("clock_restart", ""),
            CueKind::ImageOn(ref showing) => {
                self.shown = Some(showing.clone());
                return Ok(());
            }
            CueKind::Verdict { presentation_s, fixated } => {
                let shown = self.shown.take().context("a verdict came before its image")?;
                let valid = (fixated || !self.verdicts) && !shown.adapter_was_short;
                let block = shown.block.map(|block| block.to_string()).unwrap_or_default();
                let (trial, name, condition) = (self.trial, &shown.image.name, shown.condition());
                return self.file.line(format_args!(
                    "{presentation_s},presentation,{trial},{name},{condition},{block},{valid}"
                ));
            }
            _ => return Ok(()),
        };
        self.file.line(format_args!("{time_s},{event},{},,{condition},,", self.trial))
    }

    fn finish(&mut self) -> Result<()> {
        self.file.flush()
    }
}

pub struct GazeTable(TextFile);

impl GazeTable {
    pub fn create(path: &Path) -> Result<Self> {
        TextFile::create(path, "time_s,x_deg,y_deg").map(Self)
    }
}

impl Outlet for GazeTable {
    fn gaze(&mut self, sample: &GazeSample) -> Result<()> {
        match position(sample) {
            Some([x, y]) => self.0.line(format_args!("{},{x},{y}", sample.time_s)),
            None => self.0.line(format_args!("{},,", sample.time_s)),
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.0.flush()
    }
}

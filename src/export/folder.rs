//! The folder that an export goes into.

use crate::output::{draft, put_in_place};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub const PRESENTATIONS: &str = "presentations.csv";
pub const COUNTS: &str = "counts.csv";
pub const STIMULI: &str = "stimuli.csv";
pub const SPIKES: &str = "spikes.npy";
pub const CHANNELS: &str = "channels.csv";
pub const GAZE: &str = "gaze.npy";
pub const SHIFTS: &str = "shifts.json";
pub const SESSION: &str = "session.json";
/// The key in `session.json` that marks a folder as an export.
pub const VERSION_KEY: &str = "spikeloop_export";

pub type Output<'a> = BufWriter<&'a mut File>;

pub struct Folder {
    path: PathBuf,
    /// The files of an earlier export, which may be replaced.
    replaced: Vec<String>,
    drafts: Vec<(String, TempPath)>,
}

impl Folder {
    /// Only an export's own files are ever replaced: a `stimuli.csv` beside a rig file is the lab's.
    pub fn open<'a>(path: &Path, overwrite: bool, psth_files: impl Iterator<Item = &'a str>) -> Result<Self> {
        ensure!(
            path.is_dir() || path.symlink_metadata().is_err(),
            "{} is not a folder; name one",
            path.display()
        );
        let fixed = [PRESENTATIONS, COUNTS, STIMULI, SPIKES, CHANNELS, GAZE, SHIFTS, SESSION];
        let earlier = read_description(&path.join(SESSION));
        ensure!(
            overwrite || earlier.is_none(),
            "an export exists in {}; choose another folder, or add --overwrite to replace it",
            path.display()
        );
        let mut replaced = Vec::new();
        if let Some(earlier) = earlier {
            let arrays = earlier["psth"]["files"].as_object().into_iter().flat_map(|files| files.values());
            let arrays = arrays.filter_map(Value::as_str).filter(|name| super::psth::is_file_name(name));
            replaced.extend(fixed.into_iter().chain(arrays).map(str::to_owned));
        }
        for name in fixed.into_iter().chain(psth_files) {
            let file = path.join(name);
            ensure!(
                file.symlink_metadata().is_err() || replaced.iter().any(|other| other == name),
                "{} exists and is not part of an export; choose another folder",
                file.display()
            );
        }
        Ok(Self { path: path.to_owned(), replaced, drafts: Vec::new() })
    }

    pub fn write<T>(&mut self, name: &str, fill: impl FnOnce(&mut Output) -> Result<T>) -> Result<T> {
        let path = self.path.join(name);
        let mut file = draft(&path, true)?;
        let mut output = BufWriter::with_capacity(1 << 18, file.as_file_mut());
        let filled = fill(&mut output).and_then(|value| Ok(output.flush().map(|()| value)?));
        drop(output);
        self.drafts.push((name.to_owned(), file.into_temp_path()));
        filled.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Puts the files in place and returns their names.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, draft) in self.drafts {
            put_in_place(draft, &self.path.join(&name), self.replaced.contains(&name))?;
            names.push(name);
        }
        // An array left over from another export would pass for part of this one.
        self.replaced.retain(|name| !names.contains(name));
        for stale in self.replaced.iter().map(|name| self.path.join(name)).filter(|path| path.exists()) {
            std::fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
        }
        Ok(names)
    }
}

fn read_description(path: &Path) -> Option<Value> {
    let description: Value = serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?;
    description.get(VERSION_KEY).is_some().then_some(description)
}

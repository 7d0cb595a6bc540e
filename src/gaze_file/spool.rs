//! Gaze that waits on disk, since a day of it is too much for memory.

use crate::fixation::{GazeSink, RecordedGaze};
use crate::store::gaze_codec;
use anyhow::{Context, Result};
use spikeloop_devices::events::GazeSample;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const PIECE_SAMPLES: usize = 8000;

/// Its file has no name, and goes with the process however that ends.
pub struct Spool {
    folder: PathBuf,
    file: Option<File>,
    /// The bytes of each piece in the file.
    sizes: Vec<usize>,
    latest: Vec<GazeSample>,
}

impl Spool {
    /// On the disk that is to hold `output`, since the system's temporary folder may be in memory.
    pub fn near(output: Option<&Path>) -> Self {
        let output = output.and_then(|output| std::path::absolute(output).ok());
        let folder = output.iter().flat_map(|output| output.ancestors()).find(|folder| folder.is_dir());
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        Self { folder, file: None, sizes: Vec::new(), latest: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none() && self.latest.is_empty()
    }

    #[inline]
    pub fn push(&mut self, sample: GazeSample) -> Result<()> {
        self.latest.push(sample);
        if self.latest.len() < PIECE_SAMPLES {
            return Ok(());
        }
        self.spill()
            .with_context(|| format!("cannot keep gaze in a temporary file in {}", self.folder.display()))
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let piece = gaze_codec::encode(&self.latest)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&piece)?;
        self.sizes.push(piece.len());
        self.latest.clear();
        Ok(())
    }
}

impl RecordedGaze for Spool {
    fn for_each(&self, sink: &mut GazeSink) -> Result<()> {
        if let Some(mut file) = self.file.as_ref() {
            file.rewind()?;
            let mut piece = Vec::new();
            for &size in &self.sizes {
                piece.resize(size, 0);
                file.read_exact(&mut piece)
                    .with_context(|| format!("cannot read a temporary file in {}", self.folder.display()))?;
                sink(&gaze_codec::decode(&piece)?)?;
            }
        }
        sink(&self.latest)
    }
}

//! Positioned reads of files that another program may still be writing.

use anyhow::{Context, Result};
use bytemuck::Pod;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

const _: () = assert!(cfg!(target_endian = "little"), "Intan's words are read in place");

pub(super) struct DataFile {
    path: PathBuf,
    /// `None` if it is opened for each use, to stay within the limit on open files.
    held: Option<File>,
}

impl DataFile {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), held: Some(open(path)?) })
    }

    pub fn unheld(path: PathBuf) -> Self {
        Self { path, held: None }
    }

    pub fn switch_to(&mut self, path: &Path) -> Result<()> {
        self.held = Some(open(path)?);
        self.path.as_mut_os_string().clear();
        self.path.push(path);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Asks a handle, since a directory can report a stale size for a file that is being written.
    pub fn bytes(&self) -> Result<u64> {
        self.with(|file| Ok(file.metadata()?.len()))
    }

    pub fn read_at<T: Pod>(&self, offset: u64, into: &mut [T]) -> Result<()> {
        self.with(|file| read_exact_at(file, bytemuck::cast_slice_mut(into), offset))
    }

    fn with<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        match &self.held {
            Some(file) => action(file),
            None => action(&open(&self.path)?),
        }
        .with_context(|| format!("cannot read {}", self.path.display()))
    }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot open {}, which the recording needs", path.display()))
}

#[cfg(unix)]
fn read_exact_at(file: &File, into: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, into, offset)
}

#[cfg(not(unix))]
fn read_exact_at(mut file: &File, into: &mut [u8], offset: u64) -> io::Result<()> {
    use io::{Read, Seek};
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(into)
}

/// How many files one recording may keep open; the rest are opened for each read, at half the speed.
/// The usual limits (256 on macOS, 1,024 on Linux) are soft, so this first raises them.
#[cfg(unix)]
pub(super) fn holdable_files() -> usize {
    /// The most that macOS grants.
    const WANTED: libc::rlim_t = 10240;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing throughout the call.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } == 0 && limit.rlim_cur < WANTED {
        let raised = libc::rlimit { rlim_cur: WANTED.min(limit.rlim_max), ..limit };
        // SAFETY: `raised` is valid for reading throughout the call.
        if unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0 {
            limit = raised;
        }
    }
    // A follower opens the next recording before it closes the last, and sockets need their share.
    (limit.rlim_cur.min(WANTED).saturating_sub(128) / 2) as usize
}

/// Windows has no limit that matters.
#[cfg(not(unix))]
pub(super) fn holdable_files() -> usize {
    usize::MAX
}

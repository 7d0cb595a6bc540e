//! Builds the stand-in library, and plays its tracker.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Tracker {
    folder: tempfile::TempDir,
}

impl Tracker {
    /// Each has a library of its own, since a library has global state.
    pub fn new(state: &str) -> Self {
        let tracker = Self { folder: tempfile::tempdir().unwrap() };
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["-", "--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "-o"])
            .arg(tracker.library())
            .env("FOLDER", tracker.folder.path())
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        rustc.stdin.take().unwrap().write_all(include_bytes!("library.rs")).unwrap();
        assert!(rustc.wait().unwrap().success());
        tracker.set_state(state);
        tracker
    }

    pub fn library(&self) -> PathBuf {
        self.folder.path().join("stand_in").with_extension(std::env::consts::DLL_EXTENSION)
    }

    pub fn set_state(&self, state: &str) {
        std::fs::write(self.folder.path().join("state"), state).unwrap();
    }

    pub fn send(&self, items: &str) {
        let queue =
            std::fs::OpenOptions::new().create(true).append(true).open(self.folder.path().join("queue"));
        queue.unwrap().write_all(items.as_bytes()).unwrap();
    }

    /// With `idle` for each look at an empty queue.
    pub fn calls(&self) -> Vec<String> {
        let calls = std::fs::read_to_string(self.folder.path().join("calls")).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }
}

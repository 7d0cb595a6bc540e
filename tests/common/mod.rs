//! Driving the binary, for every test target.

// Each target uses its own part of this.
#![allow(dead_code)]

use serde_json::Value;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

pub fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path)
}

/// The binary, working in `folder`.
pub fn spikeloop(folder: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spikeloop"));
    command.current_dir(folder).args(args);
    command
}

/// Runs a command that must succeed with `--json`, and returns its document.
pub fn json(folder: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
    let output = spikeloop(folder, args).arg("--json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs a command that must be refused, and returns what it said.
pub fn refusal(folder: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let output = spikeloop(folder, args).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {said}", output.status);
    said
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let since = Instant::now();
    while !done() {
        assert!(since.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A `run` that is under way. Dropping it kills it.
pub struct Running {
    pub child: Child,
    /// By the word that `run` prints before each: `Task`, `Gaze`, `Publishing`, `Dashboard`.
    pub addresses: BTreeMap<String, String>,
    log: Arc<Mutex<String>>,
}

impl Running {
    /// Returns once it is listening.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (stderr, written) = (child.stderr.take().unwrap(), log.clone());
        let reader = std::thread::spawn(move || {
            for line in BufReader::new(stderr).lines().map_while(Result::ok) {
                *written.lock().unwrap() += &format!("{line}\n");
            }
        });
        let mut running = Self { child, addresses: BTreeMap::new(), log };
        wait_until("run has started", || running.log().contains("Ctrl-C") || reader.is_finished());
        let log = running.log();
        assert!(log.contains("Ctrl-C"), "{log}");
        running.addresses =
            log.lines().filter_map(|line| line.split_once(": ")).map(|(a, b)| (a.into(), b.into())).collect();
        running
    }

    /// All that it has written to stderr.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn signal(&mut self, name: &str) -> ExitStatus {
        assert!(
            Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success()
        );
        self.child.wait().unwrap()
    }

    /// Ends it as Ctrl-C does, which must go well.
    pub fn stop(mut self) {
        assert!(self.signal("INT").success(), "{}", self.log());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

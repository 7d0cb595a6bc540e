//! Running the binary, and reading what it leaves.

use crate::common;
use serde_json::Value;
use spikeloop::signal::Spike;
use spikeloop::store::{Session, SessionAudit};
use spikeloop::trials::Presentation;
use spikeloop_devices::rig::{Audit, Truth};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// Few channels and short trials. The tests add the numbers of blocks.
pub const SMALL: &str = "--channels 24 --sample-rate-hz 10000 --images 12 --adapter-ms 450 --between-trials-ms 400 \
                         --gaze-rate-hz 250";

/// A folder to run the binary in.
pub struct Lab(TempDir);

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Its temporary files go into the folder too.
    pub fn command(&self, words: &str) -> Command {
        let mut command = common::spikeloop(self.0.path(), words.split_whitespace());
        command.envs(["TMPDIR", "TMP"].map(|name| (name, self.0.path())));
        command
    }

    pub fn json(&self, words: &str) -> Value {
        common::json(self.0.path(), words.split_whitespace())
    }

    pub fn refusal(&self, words: &str) -> String {
        common::refusal(self.0.path(), words.split_whitespace())
    }

    /// A demo that leaves `live.spikeloop` and the folder `rig`.
    pub fn demo(&self, options: &str) -> Value {
        self.json(&format!("demo --headless --out live.spikeloop --keep-rig rig {options}"))
    }

    pub fn truth(&self) -> Truth {
        serde_json::from_slice(&std::fs::read(self.path("rig/truth.json")).unwrap()).unwrap()
    }

    pub fn session(&self, name: &str) -> Session {
        Session::open(&self.path(name)).unwrap()
    }

    pub fn presentations(&self, session: &str) -> Vec<Presentation> {
        self.session(session)
            .presentations()
            .unwrap()
            .into_iter()
            .map(|decoded| decoded.presentation)
            .collect()
    }

    pub fn spikes(&self, session: &str) -> Vec<(u16, Spike)> {
        let mut all = Vec::new();
        let gather = |recording, spikes: &[Spike]| {
            all.extend(spikes.iter().map(|&spike| (recording, spike)));
            Ok(())
        };
        self.session(session).spikes().unwrap().for_each(gather).unwrap();
        all
    }

    /// Fails if a kept presentation is wrong, one is missing, or more than `share` of the untouched ones are lost.
    pub fn assert_true_to_the_rig(&self, session: &str, share: f64) -> Audit {
        let SessionAudit { claims, lost_reasons, unreported, .. } =
            self.session(session).audit(&self.truth()).unwrap();
        assert_eq!(claims.wrong, [""; 0]);
        assert_eq!(unreported, [0; 0]);
        assert!(
            claims.untouched > 0 && lost_reasons.len() as f64 <= share * claims.untouched as f64,
            "of {} untouched presentations, these were lost: {lost_reasons:?}",
            claims.untouched
        );
        claims
    }
}

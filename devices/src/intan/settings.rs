//! The `[amplifier]` table of the rig file.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    #[default]
    IntanFolder,
    IntanTcp,
}

/// What to do if RHX is stopped when the stream is first set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartMode {
    /// Leave it to the operator.
    #[default]
    Wait,
    Run,
    Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AmplifierSettings {
    pub source: SourceKind,
    /// `intan-folder`: where RHX records.
    pub folder: Option<PathBuf>,
    /// `intan-tcp`: RHX's command port.
    pub address: String,
    /// `intan-tcp`: channels (`A-003`) or whole ports (`A`) to stream. Empty means all that RHX saves.
    pub channels: Vec<String>,
    /// `intan-tcp`: whether to start RHX. It is never stopped.
    pub start: StartMode,
    /// `intan-tcp`: the stream is closed when it is this far behind. RHX ends its recording at 15 s.
    pub max_lag_s: f64,
}

impl Default for AmplifierSettings {
    fn default() -> Self {
        Self {
            source: SourceKind::default(),
            folder: None,
            address: "127.0.0.1:5000".into(),
            channels: Vec::new(),
            start: StartMode::default(),
            max_lag_s: 5.0,
        }
    }
}

impl AmplifierSettings {
    /// A missing folder passes, since a replay needs none; see [`Self::live_folder`].
    pub fn validate(&self) -> Result<()> {
        ensure!(
            (0.5..=10.0).contains(&self.max_lag_s),
            "amplifier.max_lag_s is {}; use 0.5 to 10, since RHX ends its recording at a lag of 15 s",
            self.max_lag_s
        );
        let port = self.address.rsplit_once(':').filter(|(host, _)| !host.is_empty()).map(|(_, port)| port);
        ensure!(
            port.is_some_and(|port| port.parse::<u16>().is_ok()),
            "amplifier.address is {:?}; write it as host:port, such as \"127.0.0.1:5000\"",
            self.address
        );
        ensure!(
            self.source == SourceKind::IntanTcp
                || (self.channels.is_empty() && self.start == StartMode::Wait),
            "amplifier.channels and amplifier.start work only with source = \"intan-tcp\"; remove them"
        );
        Ok(())
    }

    pub fn live_folder(&self) -> Result<&PathBuf> {
        self.folder.as_ref().context("amplifier.folder is not set; name the folder that RHX records into")
    }
}

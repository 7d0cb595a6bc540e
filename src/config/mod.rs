//! The rig file.

mod overrides;

pub use overrides::Override;

use crate::analysis::{AnalysisSettings, Counting};
use crate::arrays::ArraySettings;
use crate::fixation::{AbortSettings, FixationSettings, GazeSettings, GazeSource};
use crate::signal::{DetectorSettings, OnsetSettings};
use crate::stimuli::Stimuli;
use crate::tables::{read_stimuli, read_text};
use crate::trials::{Alignment, Context as TrialContext, TrialSettings};
use crate::web::DashboardSettings;
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::intan::{AmplifierSettings, SourceKind};
use spikeloop_devices::mworks::MworksSettings;
use std::path::{Path, PathBuf};

const MAX_RIG_FILE_BYTES: u64 = 1 << 20;
const MAX_QUOTED_CHARS: usize = 1_000;
/// The `address` that turns an output off.
pub const OFF: &str = "none";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub stimuli: Option<PathBuf>,
    pub subject: Option<String>,
    pub amplifier: AmplifierSettings,
    pub arrays: Vec<ArraySettings>,
    pub detector: DetectorSettings,
    pub onsets: OnsetSettings,
    pub task: TaskSettings,
    pub trials: TrialSettings,
    pub gaze: GazeSettings,
    pub fixation: FixationSettings,
    pub abort: AbortSettings,
    pub analysis: AnalysisSettings,
    pub publish: PublishSettings,
    pub dashboard: DashboardSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskSettings {
    pub source: TaskSource,
    pub address: Option<String>,
    pub mworks: MworksSettings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskSource {
    #[default]
    None,
    Zmq,
    Mworks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublishSettings {
    pub address: String,
}

impl Default for PublishSettings {
    fn default() -> Self {
        Self { address: "tcp://127.0.0.1:5552".into() }
    }
}

impl Config {
    /// The rig file, or the defaults without one, and then the `--set` overrides. Paths in the
    /// file are relative to it; paths in overrides to the working directory.
    pub fn load(path: Option<&Path>, overrides: &[Override]) -> Result<Self> {
        let mut config = Self::default();
        if let Some(path) = path {
            let text = read_text(path, MAX_RIG_FILE_BYTES)?;
            let place = || format!("in {}", path.display());
            config = toml::from_str(&text).map_err(explain).with_context(place)?;
            config.resolve_paths(path.parent().unwrap_or(Path::new(""))).with_context(place)?;
            // An override may be what puts the file right.
            if overrides.is_empty() {
                config.validate().with_context(place)?;
            }
        }
        config.with(overrides)
    }

    pub fn with(&self, overrides: &[Override]) -> Result<Self> {
        let mut config = self.clone();
        for change in overrides {
            config = change.apply(&config).with_context(|| format!("in --set {change}"))?;
        }
        config.resolve_paths(Path::new(""))?;
        config.validate()?;
        Ok(config)
    }

    fn resolve_paths(&mut self, folder: &Path) -> Result<()> {
        let maps = self.arrays.iter_mut().map(|array| &mut array.map);
        let paths = [&mut self.stimuli, &mut self.amplifier.folder, &mut self.gaze.calibration];
        // A bare library name is for the system's loader to find.
        let library = self.gaze.library.as_mut().filter(|path| path.components().count() > 1);
        for path in paths.into_iter().chain(maps).flatten().chain(library) {
            ensure!(!path.as_os_str().is_empty(), "a path is empty; fill it in or remove its line");
            ensure!(
                !path.to_string_lossy().contains(char::is_control),
                "the path {path:?} holds a control character; write it with / or in 'single quotes'"
            );
            *path = std::path::absolute(folder.join(&*path))?;
        }
        Ok(())
    }

    fn validate(&self) -> Result<()> {
        self.amplifier.validate().context("[amplifier]")?;
        self.detector.validate().context("[detector]")?;
        self.onsets.validate().context("[onsets]")?;
        self.task.mworks.validate().context("[task.mworks]")?;
        self.trials.validate().context("[trials]")?;
        self.gaze.validate().context("[gaze]")?;
        self.fixation.validate().context("[fixation]")?;
        self.abort.validate().context("[abort]")?;
        self.analysis.validate().context("[analysis]")?;
        self.dashboard.validate().context("[dashboard]")
    }

    /// What only a live run needs.
    pub fn validate_live(&self) -> Result<()> {
        if self.amplifier.source == SourceKind::IntanFolder {
            self.amplifier.live_folder()?;
        }
        let with_mworks = self.task.source == TaskSource::Mworks;
        ensure!(
            !with_mworks || self.task.address.is_some(),
            "[task] needs the `address` of the MWorks server, such as \"192.168.1.20:19989\""
        );
        ensure!(
            with_mworks || (self.gaze.source != GazeSource::Mworks && self.abort.mworks_variable.is_none()),
            "gaze from MWorks and `abort.mworks_variable` need `task.source = \"mworks\"`"
        );
        ensure!(
            self.gaze.source == GazeSource::None || self.task.source != TaskSource::None,
            "gaze needs a `task.source`, which says when the animal must fixate"
        );
        ensure!(
            !self.abort.is_configured() || self.gaze.can_abort(),
            "[abort] needs a `gaze.source` of \"mworks\", \"eyelink\" or \"zmq\"; analog gaze comes too late to abort a trial"
        );
        Ok(())
    }

    pub fn trial_context(&self) -> TrialContext {
        TrialContext {
            photodiode: self.onsets.photodiode.is_some(),
            task_verdict_decides: !self.abort.is_configured(),
            gaze: self.gaze.source != GazeSource::None,
        }
    }

    pub fn counting(&self) -> Counting {
        let from_light = match self.trials.alignment {
            Alignment::Auto => self.trial_context().photodiode,
            alignment => alignment == Alignment::Photodiode,
        };
        Counting { window_ms: self.trials.window_ms, from_light, detector: self.detector.clone() }
    }

    /// Empty if no table is named.
    pub fn read_stimuli(&self) -> Result<Stimuli> {
        Ok(self.stimuli.as_deref().map(read_stimuli).transpose()?.unwrap_or_default())
    }
}

/// Adds the remedy to the parser's message, which already shows the line.
fn explain(error: toml::de::Error) -> anyhow::Error {
    let message = error.message();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let remedy = if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        let typed = quoted.next().unwrap_or("").to_lowercase();
        let nearest =
            quoted.max_by(|a, b| strsim::jaro_winkler(&typed, a).total_cmp(&strsim::jaro_winkler(&typed, b)));
        nearest.map(|name| format!("\nDid you mean `{name}`?"))
    } else if message.contains("escape") || message.contains("unicode") {
        Some("\nWrite a Windows path with / or in 'single quotes'.".to_owned())
    } else {
        None
    };
    let shortened = |line: &str| line.chars().take(MAX_QUOTED_CHARS).collect::<String>();
    let lines: Vec<String> = error.to_string().trim_end().lines().map(shortened).collect();
    anyhow!("{}{}", lines.join("\n"), remedy.unwrap_or_default())
}

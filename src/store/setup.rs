//! What a session starts from.

use super::Session;
use crate::analysis::{Analyst, Day};
use crate::config::Config;
use crate::stimuli::Stimuli;
use crate::trials::Presentation;
use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub config: Config,
    pub stimuli: Arc<Stimuli>,
    /// Other days that serve as baseline or as the other direction.
    pub earlier: Vec<Day>,
}

impl Setup {
    /// Reads the stimulus table that `config` names, and the `earlier` sessions, counted in its window.
    pub fn read(config: Config, earlier: &[PathBuf]) -> Result<Self> {
        config.trials.validate_in(config.trial_context())?;
        let read_day = |path: &PathBuf| {
            let mut day = Session::open(path)?.results_like(&Default::default(), Some(&config))?.day;
            day.presentations.retain(Presentation::is_valid);
            ensure!(
                !day.presentations.is_empty(),
                "{} has no valid presentation to serve as a baseline",
                path.display()
            );
            Ok(day)
        };
        let earlier = earlier.iter().map(read_day).collect::<Result<_>>()?;
        let setup = Self { stimuli: Arc::new(config.read_stimuli()?), config, earlier };
        setup.check_earlier()?;
        Ok(setup)
    }

    /// Refuses another animal or image set now, not once RHX records. Today's channels are not yet
    /// known, so it is taken to have them all.
    fn check_fit(&self) -> Result<()> {
        let channels: BTreeSet<&String> = self.earlier.iter().flat_map(|day| &day.channels).collect();
        if !channels.is_empty() {
            let today = Day {
                name: "today".to_owned(),
                subject: self.config.subject.clone(),
                channels: channels.into_iter().cloned().collect(),
                stimuli: self.stimuli.clone(),
                ..Day::default()
            };
            Analyst::new(&self.config.analysis, today, self.earlier.clone())?;
        }
        Ok(())
    }

    fn check_earlier(&self) -> Result<()> {
        for day in &self.earlier {
            let Some(origin) = &day.origin else { continue };
            if let Some(difference) = origin.counting.compare(&day.name, &self.config.counting())? {
                bail!(
                    "{difference}; give today the same with --set, or `replay` that day with today's detector"
                );
            }
        }
        Ok(())
    }

    pub(super) fn write(&self, db: &Connection) -> Result<()> {
        // Days that were taken over from another session have not been through `read`.
        self.check_earlier()
            .context("an earlier day no longer fits; name it with --baseline to count it again")?;
        self.check_fit()?;
        let mut config = self.config.clone();
        // Session files are passed around; the dashboard's secret is not part of any result.
        config.dashboard = Default::default();
        let parts = [
            ("rig", toml::to_string(&config)?),
            ("stimuli", serde_json::to_string(&self.stimuli)?),
            ("earlier", serde_json::to_string(&self.earlier)?),
        ];
        for part in parts {
            db.execute("INSERT INTO setup VALUES (?, ?)", part)?;
        }
        Ok(())
    }
}

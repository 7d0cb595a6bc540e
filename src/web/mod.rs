//! The dashboard.

use crate::engine::{Observer, Operator, Tap};
use crate::store::Session;
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardSettings {
    pub address: String,
}

impl Default for DashboardSettings {
    fn default() -> Self {
        Self { address: "127.0.0.1:7878".into() }
    }
}

impl DashboardSettings {
    pub fn validate(&self) -> Result<()> {
        Ok(())
    }
}

/// Serves until it is dropped.
pub struct Dashboard {
    url: String,
}

impl Dashboard {
    pub fn url(&self) -> &str {
        &self.url
    }
}

pub struct Live {
    pub dashboard: Dashboard,
    pub observer: Box<dyn Observer>,
    pub tap: Box<dyn Tap>,
}

/// `None` if the address is `config::OFF`. `session` is what has been stored so far.
pub fn start(_settings: &DashboardSettings, _session: &Session, _operator: Operator) -> Result<Option<Live>> {
    Ok(None)
}

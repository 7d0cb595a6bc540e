//! The `[dashboard]` table of the rig file.

use crate::config::OFF;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardSettings {
    pub address: String,
    /// Needed on any address but loopback, where a random one is made if none is given.
    pub token: Option<String>,
}

impl Default for DashboardSettings {
    fn default() -> Self {
        Self { address: "127.0.0.1:7878".into(), token: None }
    }
}

impl DashboardSettings {
    pub fn validate(&self) -> Result<()> {
        if let Some(token) = &self.token {
            let is_plain = token.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            ensure!(
                is_plain && (16..=128).contains(&token.len()),
                "dashboard.token needs 16 to 128 letters, digits, - or _; leave it out to get a random one"
            );
        }
        self.socket_address().map(drop)
    }

    /// `None` if the dashboard is off.
    pub(super) fn socket_address(&self) -> Result<Option<SocketAddr>> {
        let parse = || {
            self.address.replace("localhost:", "127.0.0.1:").parse().with_context(|| {
                format!(
                    "the dashboard's address is {:?}; give an IP address and a port, such as \
                     \"127.0.0.1:7878\", or \"{OFF}\"",
                    self.address
                )
            })
        };
        (self.address != OFF).then(parse).transpose()
    }
}

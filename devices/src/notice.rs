//! News for the operator.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// A state worth knowing. It also ends a warning or alarm with the same key.
    Info,
    Warning,
    Alarm,
}

/// The latest word on one subject: it replaces any earlier notice with the same `key`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The subject, such as `amplifier.lag`.
    pub key: String,
    pub level: Level,
    /// What has happened and, if it is trouble, what to do.
    pub message: String,
}

impl Notice {
    pub fn new(level: Level, key: &str, message: impl Into<String>) -> Self {
        Self { key: key.to_owned(), level, message: message.into() }
    }

    pub fn info(key: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Info, key, message)
    }

    pub fn warning(key: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Warning, key, message)
    }

    pub fn alarm(key: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Alarm, key, message)
    }
}

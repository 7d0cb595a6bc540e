//! `--set table.key=value`.

use super::{Config, explain};
use anyhow::{Context, Result, ensure};
use std::fmt;
use std::str::FromStr;
use toml::{Table, Value};

const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    key: String,
    value: String,
}

impl FromStr for Override {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').context("write it as table.key=value")?;
        ensure!(key.split('.').count() <= MAX_DEPTH, "no setting is nested that deeply");
        Ok(Self { key: key.trim().to_owned(), value: value.trim().to_owned() })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl Override {
    /// The table that it changes, or the top-level key.
    pub fn table(&self) -> &str {
        self.key.split('.').next().unwrap_or("")
    }

    /// A shell strips quotes, so a value that does not fit as TOML is tried as text. An empty
    /// value restores the default.
    pub(super) fn apply(&self, config: &Config) -> Result<Config> {
        if self.value.is_empty() {
            // The attempt with text only serves to refuse a misspelt key.
            return match self.with_value(config, Some(Value::String(String::new()))) {
                Err(error) if error.to_string().contains("unknown field") => Err(error),
                _ => self.with_value(config, None),
            };
        }
        let as_text = || self.with_value(config, Some(Value::String(self.value.clone())));
        match self.value.parse::<Value>() {
            Ok(typed) => self.with_value(config, Some(typed)).or_else(|error| as_text().map_err(|_| error)),
            Err(_) => as_text(),
        }
    }

    fn with_value(&self, config: &Config, value: Option<Value>) -> Result<Config> {
        let mut root = Table::try_from(config)?;
        let mut table = &mut root;
        let mut path = self.key.split('.');
        let key = path.next_back().unwrap_or("");
        for name in path {
            let entry = table.entry(name).or_insert_with(|| Value::Table(Table::new()));
            table = entry.as_table_mut().with_context(|| format!("`{name}` is not a table"))?;
        }
        match value {
            Some(value) => table.insert(key.to_owned(), value),
            None => table.remove(key),
        };
        root.try_into().map_err(explain)
    }
}

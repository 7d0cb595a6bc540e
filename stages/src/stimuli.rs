//! The stimulus table, and how an image is recognised in it.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::StimulusId;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stimulus {
    pub name: String,
    /// Degrees from the image centre. A normalizer image has none.
    pub position_deg: Option<[f64; 2]>,
    pub normalizer: bool,
    pub file: Option<String>,
    pub sha1: Option<String>,
    /// The table's other cells that are not empty, `object` among them, by lower-case header.
    pub columns: BTreeMap<String, String>,
}

impl Stimulus {
    pub fn id(&self) -> StimulusId {
        StimulusId { sha1: self.sha1.clone(), file: self.file.clone(), name: Some(self.name.clone()) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Stimulus>", into = "Vec<Stimulus>")]
pub struct Stimuli {
    rows: Vec<Stimulus>,
    by_name: HashMap<String, usize>,
    /// `None` where several rows share the key, which then identifies none of them.
    by_file: HashMap<String, Option<usize>>,
    by_sha1: HashMap<String, Option<usize>>,
}

impl Stimuli {
    pub fn new(rows: Vec<Stimulus>) -> Result<Self> {
        let mut table = Self::default();
        for (index, row) in rows.iter().enumerate() {
            if table.by_name.insert(name_key(&row.name), index).is_some() {
                bail!("stimulus `{}` is listed twice; give each row its own name", row.name);
            }
            let keys = [
                (&mut table.by_file, row.file.as_deref().map(file_key)),
                (&mut table.by_sha1, row.sha1.as_deref().map(str::to_lowercase)),
            ];
            for (map, key) in keys {
                if let Some(key) = key {
                    map.entry(key).and_modify(|shared| *shared = None).or_insert(Some(index));
                }
            }
        }
        table.rows = rows;
        Ok(table)
    }

    pub fn rows(&self) -> &[Stimulus] {
        &self.rows
    }

    /// The row with this name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.by_name.get(&name_key(name)).copied()
    }

    /// The row of an announced image: by hash, then file name, then name. A weaker match never
    /// overrules a stronger mismatch, since number 7 differs between image sets.
    pub fn identify(&self, id: &StimulusId) -> Option<usize> {
        let sha1 = id.sha1.as_deref().map(str::to_lowercase);
        let file = id.file.as_deref().map(file_key);
        let hash_fits = |&index: &usize| match (&self.rows[index].sha1, &sha1) {
            (Some(listed), Some(seen)) => listed.eq_ignore_ascii_case(seen),
            _ => true,
        };
        let file_fits = |&index: &usize| match (&self.rows[index].file, &file) {
            (Some(listed), Some(seen)) => file_key(listed) == *seen,
            _ => true,
        };
        let by_hash = sha1.as_ref().and_then(|key| *self.by_sha1.get(key)?);
        let by_file = file.as_ref().and_then(|key| *self.by_file.get(key)?);
        // A table without a `file` column may name its images after their files.
        let file_name = id.file.as_deref().map(last_part);
        let stem = file_name.and_then(|name| Some(name.rsplit_once('.')?.0));
        let mut by_name = [file_name, stem, id.name.as_deref()]
            .into_iter()
            .flatten()
            .filter_map(|name| self.index_of(name));
        by_hash
            .or(by_file.filter(hash_fits))
            .or_else(|| by_name.find(|index| hash_fits(index) && file_fits(index)))
    }
}

impl TryFrom<Vec<Stimulus>> for Stimuli {
    type Error = anyhow::Error;

    fn try_from(rows: Vec<Stimulus>) -> Result<Self> {
        Self::new(rows)
    }
}

impl From<Stimuli> for Vec<Stimulus> {
    fn from(table: Stimuli) -> Self {
        table.rows
    }
}

/// Spreadsheets turn `007` into `7` and data frames turn `7` into `7.0`: all are one name.
pub fn name_key(name: &str) -> String {
    let name = name.trim();
    let (whole, fraction) = name.split_once(['.', ',']).unwrap_or((name, ""));
    if !whole.is_empty() && whole.bytes().all(|b| b.is_ascii_digit()) && fraction.bytes().all(|b| b == b'0') {
        let digits = whole.trim_start_matches('0');
        return if digits.is_empty() { "0" } else { digits }.to_owned();
    }
    name.to_owned()
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn file_key(path: &str) -> String {
    last_part(path).trim().to_lowercase()
}

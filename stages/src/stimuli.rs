//! The stimulus table, and how an image is recognised in it.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::{StimulusId, file_name};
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

    /// By name or by hash.
    pub fn lists_files(&self) -> bool {
        !(self.by_file.is_empty() && self.by_sha1.is_empty())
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
        by_hash.or(by_file.filter(hash_fits)).or_else(|| {
            let named = self.named(id).map(|row| row.filter(|row| hash_fits(row) && file_fits(row)));
            match named {
                [None, Some(by_stem), Some(by_number)] if by_stem != by_number => None,
                [by_file_name, by_stem, by_number] => by_file_name.or(by_stem).or(by_number),
            }
        })
    }

    /// The rows called like its file, like that file's stem, and like its announced name. A table
    /// without a `file` column may name its images in any of these ways.
    fn named(&self, id: &StimulusId) -> [Option<usize>; 3] {
        let file = id.file.as_deref().map(file_name);
        let stem = file.and_then(|name| Some(name.rsplit_once('.')?.0));
        [file, stem, id.name.as_deref()].map(|name| self.index_of(name?))
    }

    /// Why an image that [`identify`](Self::identify) does not know is unknown.
    pub fn why_unknown(&self, id: &StimulusId) -> String {
        let called = called(id).unwrap_or_default();
        let lists_files = self.lists_files();
        match (self.named(id), &id.name) {
            ([_, Some(by_stem), Some(by_number)], Some(name)) if by_stem != by_number && !lists_files => {
                format!(
                    "`{called}` was announced as `{name}`, and the stimulus table has rows of both names; give it a \
                 `file` column"
                )
            }
            (_, None) if id.file.is_some() && !lists_files => {
                format!(
                    "`{called}` came without its number, and the stimulus table lists no files; give it a `file` column"
                )
            }
            _ => format!("`{called}` is not in the stimulus table"),
        }
    }
}

/// The most telling of the task's names for an image.
pub fn called(id: &StimulusId) -> Option<&str> {
    let names = [id.file.as_deref().map(file_name), id.name.as_deref(), id.sha1.as_deref()];
    names.into_iter().flatten().find(|name| !name.is_empty())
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

fn file_key(path: &str) -> String {
    file_name(path).trim().to_lowercase()
}

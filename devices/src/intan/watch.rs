//! Notices which files in a folder RHX begins or extends, and which are left from earlier.

use super::directory::{AMPLIFIER_FILE, TIME_FILE};
use super::names::{Entry, MAX_DEPTH, has_stamp, is_info_file, list, walk};
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// How many of the old recordings are watched for growth: the newest by name, then by date.
const WATCHED_BY_NAME: usize = 4;
const WATCHED: usize = 16;

/// A recording's size and last change. Only growth proves that it is live: clocks can be wrong.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub bytes: u64,
    pub modified: SystemTime,
}

impl Footprint {
    pub fn of(entry: &Entry) -> Self {
        let others = if is_info_file(&entry.path) { &[TIME_FILE, AMPLIFIER_FILE][..] } else { &[] };
        let paths = others.iter().map(|name| entry.path.with_file_name(name)).chain([entry.path.clone()]);
        let mut footprint = Self { bytes: 0, modified: SystemTime::UNIX_EPOCH };
        for metadata in paths.filter_map(|path| File::open(path).and_then(|file| file.metadata()).ok()) {
            footprint.bytes += metadata.len();
            footprint.modified = footprint.modified.max(metadata.modified().unwrap_or(footprint.modified));
        }
        footprint
    }
}

pub(super) struct Watch {
    pub folder: PathBuf,
    seen: HashSet<PathBuf>,
    /// Directories of finished recordings, which are not listed again: a folder may hold years of them.
    closed: HashSet<PathBuf>,
    dormant: Vec<(Entry, Footprint)>,
}

impl Watch {
    /// Also returns what is in the folder now, which counts as old until it grows.
    pub fn new(folder: PathBuf) -> (Self, Vec<Entry>) {
        let mut watch = Self { folder, seen: HashSet::new(), closed: HashSet::new(), dormant: Vec::new() };
        // A folder that cannot be listed yet is reported by `scan`.
        let present = watch.unseen(None).unwrap_or_default();
        watch.seen.extend(present.iter().map(|entry| entry.path.clone()));
        watch.set_aside(&present);
        (watch, present)
    }

    /// Entries that have appeared or come alive, in `directory` or anywhere. One that was last
    /// written before `not_before` has been moved or copied here, and is old.
    pub fn scan(
        &mut self,
        directory: Option<&Path>,
        not_before: impl Fn() -> SystemTime,
    ) -> Result<Vec<Entry>> {
        let mut fresh = Vec::new();
        if let Some(newest) = self.unseen(directory)?.pop() {
            // A listing can miss a file created while it runs and still see a later one.
            fresh = self.unseen(directory)?;
            fresh.retain(|entry| *entry <= newest);
            self.seen.extend(fresh.iter().map(|entry| entry.path.clone()));
            let not_before = not_before();
            let old = fresh.extract_if(.., |entry| Footprint::of(entry).modified < not_before);
            self.set_aside(&old.collect::<Vec<_>>());
        }
        let grown = self.dormant.extract_if(.., |(entry, was)| Footprint::of(entry).bytes > was.bytes);
        fresh.extend(grown.map(|(entry, _)| entry));
        Ok(fresh)
    }

    /// The caller reads this entry, so its growth is no news.
    pub fn claim(&mut self, entry: &Entry) {
        self.dormant.retain(|(dormant, _)| dormant != entry);
        self.seen.insert(entry.path.clone());
        if is_info_file(&entry.path) {
            self.closed.insert(entry.directory().to_owned());
        } else {
            self.closed.remove(entry.directory());
        }
    }

    fn unseen(&self, directory: Option<&Path>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        match directory {
            Some(directory) => match list(directory) {
                // An old recording may be cleared away; the next one is found by the wide look.
                Err(_) if directory != self.folder && !directory.exists() => {}
                listing => entries = listing?.entries,
            },
            None => {
                let enter = |folder: &Path| !self.closed.contains(folder);
                walk(&self.folder, MAX_DEPTH, &enter, &mut |found| entries.extend(found))?;
            }
        }
        entries.retain(|entry| !self.seen.contains(&entry.path));
        entries.sort();
        Ok(entries)
    }

    /// `old` is in time order.
    fn set_aside(&mut self, old: &[Entry]) {
        let mut directories = HashSet::new();
        let newest = |entry: &&Entry| {
            directories.insert(entry.directory().to_owned()) || !has_stamp(entry.directory())
        };
        self.dormant
            .extend(old.iter().rev().filter(newest).map(|entry| (entry.clone(), Footprint::of(entry))));
        self.dormant.sort_by(|a, b| b.0.cmp(&a.0));
        if let Some(others) = self.dormant.get_mut(WATCHED_BY_NAME..) {
            others.sort_by_key(|(_, footprint)| Reverse(footprint.modified));
        }
        let finished = self.dormant.split_off(self.dormant.len().min(WATCHED));
        let directories = finished.iter().map(|(entry, _)| entry.directory());
        let own = |directory: &&Path| {
            has_stamp(directory) && self.dormant.iter().all(|(entry, _)| entry.directory() != *directory)
        };
        self.closed.extend(directories.filter(own).map(Path::to_owned));
    }
}

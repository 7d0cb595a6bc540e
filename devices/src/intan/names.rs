//! What the names of RHX's files and directories tell, and how a folder of them is searched.

use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// How many levels of folders are searched below the one named.
pub(super) const MAX_DEPTH: usize = 4;

/// A file with a header: a traditional file, or the `info` file of a directory. Ordered by time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Entry {
    /// `YYMMDDHHMMSS` in the rig's local time, from the name of its directory, or else its own.
    pub stamp: Option<u64>,
    own_stamp: Option<u64>,
    /// The number that ends a name without a stamp, so that `part10` follows `part9`.
    numbering: (PathBuf, Option<u64>),
    pub path: PathBuf,
}

impl Entry {
    pub fn new(path: PathBuf) -> Self {
        let (base, stamp) = split_name(if is_info_file(&path) { parent(&path) } else { &path });
        let stem = base.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let numbering = match stamp {
            Some(_) => (path.with_file_name(&base), None),
            None => (path.with_file_name(stem), base[stem.len()..].parse().ok()),
        };
        Self { stamp: split_name(parent(&path)).1.or(stamp), own_stamp: stamp, numbering, path }
    }

    /// The entry of the recording with this [`origin`](Self::origin), which may have been deleted.
    pub fn of_origin(origin: &Path) -> Self {
        let info = |extension| origin.join("info").with_extension(extension);
        Self::new(match (is_header_file(origin), info("rhs").exists()) {
            (true, _) => origin.to_owned(),
            (false, true) => info("rhs"),
            (false, false) => info("rhd"),
        })
    }

    pub fn directory(&self) -> &Path {
        parent(&self.path)
    }

    /// What a recording that starts here is called.
    pub fn origin(&self) -> &Path {
        if is_info_file(&self.path) { self.directory() } else { &self.path }
    }

    /// Whether the two are named like files of one split recording.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.numbering.0 == other.numbering.0 && !is_info_file(&self.path) && !is_info_file(&other.path)
    }

    pub fn day(&self) -> Option<u64> {
        self.own_stamp.map(|stamp| stamp / 1_000_000)
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The name before its last `_YYMMDD_HHMMSS`, and those digits.
fn split_name(path: &Path) -> (String, Option<u64>) {
    let name = if is_header_file(path) { path.file_stem() } else { path.file_name() };
    let name = name.unwrap_or_default().to_string_lossy();
    let is_stamp = |text: &[u8]| {
        text.iter()
            .enumerate()
            .all(|(k, byte)| if k % 7 == 0 { *byte == b'_' } else { byte.is_ascii_digit() })
    };
    match name.as_bytes().windows(14).rposition(is_stamp) {
        Some(at) => (name[..at].to_owned(), name[at..at + 14].replace('_', "").parse().ok()),
        None => (name.into_owned(), None),
    }
}

pub(super) fn has_stamp(path: &Path) -> bool {
    split_name(path).1.is_some()
}

fn is(text: Option<&OsStr>, word: &str) -> bool {
    text.is_some_and(|text| text.eq_ignore_ascii_case(word))
}

fn is_header_file(path: &Path) -> bool {
    is(path.extension(), "rhd") || is(path.extension(), "rhs")
}

pub(super) fn is_info_file(path: &Path) -> bool {
    is(path.file_stem(), "info") && is_header_file(path)
}

#[derive(Default)]
pub(super) struct Listing {
    /// In time order.
    pub entries: Vec<Entry>,
    pub folders: Vec<PathBuf>,
}

pub(super) fn list(directory: &Path) -> Result<Listing> {
    let context = || format!("cannot list {}", directory.display());
    let mut listing = Listing::default();
    for item in directory.read_dir().with_context(context)? {
        let item = item.with_context(context)?;
        let (path, Ok(kind)) = (item.path(), item.file_type()) else { continue };
        // Hidden names include the `._*.rhd` companions that macOS leaves on shared disks.
        if item.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
            listing.folders.push(path);
        } else if is_header_file(&path) {
            listing.entries.push(Entry::new(path));
        }
    }
    listing.entries.sort();
    Ok(listing)
}

/// Calls `visit` with the entries of `directory` and of each folder below it that `enter` accepts.
pub(super) fn walk(
    directory: &Path,
    depth: usize,
    enter: &dyn Fn(&Path) -> bool,
    visit: &mut dyn FnMut(Vec<Entry>),
) -> Result<()> {
    let listing = list(directory)?;
    visit(listing.entries);
    for folder in listing.folders.iter().filter(|folder| depth > 0 && enter(folder)) {
        // A disk's system folders are unreadable; one named like a recording must not be missed.
        if let Err(error) = walk(folder, depth - 1, enter, visit)
            && has_stamp(folder)
            && folder.exists()
        {
            return Err(error);
        }
    }
    Ok(())
}

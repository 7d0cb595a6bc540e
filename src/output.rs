//! Output files that appear whole or not at all, and never replace one unasked.

use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::Path;
use tempfile::{NamedTempFile, TempPath};

/// Refuses a path that exists, unless it may be overwritten.
pub fn check_free(path: &Path, overwrite: bool) -> Result<()> {
    ensure!(
        overwrite || path.symlink_metadata().is_err(),
        "{} exists; choose another name, or add --overwrite to replace it",
        path.display()
    );
    Ok(())
}

/// A temporary file in the folder of `path`, which is made if need be.
pub fn draft(path: &Path, overwrite: bool) -> Result<NamedTempFile> {
    check_free(path, overwrite)?;
    ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let create = || {
        std::fs::create_dir_all(folder)?;
        // `make_in` gives it a new file's usual permissions, so that the rest of the lab can read it.
        tempfile::Builder::new()
            .prefix(".spikeloop-")
            .suffix(".part")
            .make_in(folder, |path| std::fs::File::create_new(path))
    };
    create().with_context(|| format!("cannot write in {}", folder.display()))
}

pub fn put_in_place(draft: TempPath, path: &Path, overwrite: bool) -> Result<()> {
    std::fs::File::options().write(true).open(&draft)?.sync_all()?;
    let moved = if overwrite { draft.persist(path) } else { draft.persist_noclobber(path) };
    moved.with_context(|| format!("cannot create {}", path.display()))
}

pub fn write_file(path: &Path, overwrite: bool, contents: &[u8]) -> Result<()> {
    let mut file = draft(path, overwrite)?;
    file.write_all(contents).with_context(|| format!("cannot write {}", path.display()))?;
    put_in_place(file.into_temp_path(), path, overwrite)
}

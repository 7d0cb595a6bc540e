//! What a folder tells about the rig before a session.

use super::Format;
use super::names::{Entry, MAX_DEPTH, walk};
use super::recording::{Recording, join};
use super::watch::Footprint;
use anyhow::Result;
use std::path::Path;
use std::time::{Duration, Instant};

/// The newest recording in a folder.
#[derive(Debug)]
pub struct FolderSurvey {
    /// Tells the channels and inputs saved and unsaved, and can be read to look for pulses.
    pub recording: Recording,
    pub growing: bool,
    /// How far the files run behind the amplifier at most, at RHX's default write latency.
    pub delay_s: f64,
    /// Which setting of RHX would shorten that, if it is long.
    pub remedy: Option<String>,
}

/// Finds the newest recording with samples, and blocks until it grows or for as long as its format can
/// pause, but no longer than `patience`.
pub fn survey_folder(folder: &Path, patience: Duration) -> Result<Option<FolderSurvey>> {
    let start = Instant::now();
    let Some((mut recording, entry)) = newest(folder)? else { return Ok(None) };
    let frame_bytes = recording.bytes_per_second() / recording.info().sample_rate_hz;
    let delay_s = recording.format().delay_s(recording.info(), frame_bytes);
    // Timestamps are twice as wide as the narrowest file, so they are written twice as often.
    let patience = patience.min(Duration::from_secs_f64(0.5 + delay_s * 0.75));
    let before = Footprint::of(&entry).bytes;
    while Footprint::of(&entry).bytes == before && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut growing = Footprint::of(&entry).bytes > before;
    if let Some(now) = newest(folder)? {
        growing |= now.1 != entry;
        recording = now.0;
    }
    let remedy = (delay_s > 0.5).then(|| {
        let latency = "set Write to Disk Latency to Lowest in RHX's Performance menu";
        match recording.format() {
            Format::Traditional => latency.to_owned(),
            _ => format!("{latency} (about 0.4 s), or save in the traditional Intan format (about 0.1 s)"),
        }
    });
    Ok(Some(FolderSurvey { recording, growing, delay_s, remedy }))
}

/// The recording that was written to last, and its last file.
fn newest(folder: &Path) -> Result<Option<(Recording, Entry)>> {
    let mut directories = Vec::new();
    walk(folder, MAX_DEPTH, &|_| true, &mut |entries| {
        if let Some(last) = entries.last() {
            directories.push((Footprint::of(last).modified, entries));
        }
    })?;
    directories.sort();
    while let Some((_, mut entries)) = directories.pop() {
        let day = entries.last().and_then(Entry::day);
        entries.retain(|entry| entry.day() == day);
        if let Some(recording) = join(&entries)?.pop() {
            return Ok(entries.pop().map(|entry| (recording, entry)));
        }
    }
    Ok(None)
}

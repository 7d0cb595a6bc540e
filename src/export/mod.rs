//! A session as plain files.

mod channels;
mod folder;
mod gaze;
mod npy;
mod psth;
mod tables;

pub use psth::PsthWindow;
pub use tables::text as spreadsheet_text;

use crate::record::RecordingStart;
use crate::store::{Reanalysis, Results, Session};
use crate::trials::RecordingEvidence;
use anyhow::Result;
use channels::Channels;
use folder::Folder;
use psth::Psth;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt;
use std::path::{Path, PathBuf};

/// Raise it when a file changes in a way that its readers would notice.
const EXPORT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub reanalysis: Reanalysis,
    /// `None` leaves the binned arrays out.
    pub psth: Option<PsthWindow>,
    /// Replace an earlier export in the folder.
    pub overwrite: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exported {
    pub folder: PathBuf,
    pub files: Vec<String>,
    pub presentations: usize,
    pub valid_presentations: usize,
    pub channels: usize,
    pub spikes: u64,
    pub gaze_samples: u64,
    pub warnings: Vec<String>,
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            folder, files, presentations, valid_presentations, channels, spikes, gaze_samples, ..
        } = self;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}."))?;
        writeln!(f, "{}: {}", folder.display(), files.join(", "))?;
        write!(f, "  {valid_presentations} of {presentations} presentations valid, ")?;
        write!(f, "{spikes} spikes on {channels} channels, {gaze_samples} gaze samples")
    }
}

/// No file appears, and none is replaced, until all have been written.
pub fn export(session: &Session, out: &Path, options: &Options) -> Result<Exported> {
    let results = session.results(&options.reanalysis)?;
    let day = &results.day;
    let psth = options.psth.map(|window| Psth::plan(day, window)).transpose()?;
    let mut channels = Channels::new(&results, !options.reanalysis.channels.is_empty())?;
    let mut folder = Folder::open(out, options.overwrite, psth.iter().flat_map(Psth::files))?;
    let recordings = describe_recordings(session, &results, &channels)?;

    folder.write(folder::PRESENTATIONS, |file| tables::presentations(file, day))?;
    folder.write(folder::COUNTS, |file| tables::counts(file, day))?;
    folder.write(folder::STIMULI, |file| tables::stimuli(file, &day.stimuli))?;
    let spikes = folder.write(folder::SPIKES, |file| channels.write_spikes(file, session))?;
    folder.write(folder::CHANNELS, |file| channels.write_table(file, session))?;
    let gaze_samples = folder.write(folder::GAZE, |file| gaze::write(file, session, &results))?;
    folder.write(folder::SHIFTS, |file| Ok(serde_json::to_writer(file, &session.shift_reports()?)?))?;
    psth.iter().try_for_each(|psth| psth.write(&mut folder, session, &results))?;

    let summary = session.summary()?;
    let description = json!({
        folder::VERSION_KEY: EXPORT_VERSION,
        "session": day.name,
        "software": summary.software,
        "started": summary.started,
        "finished": summary.finished,
        "subject": day.subject,
        "notes": summary.notes,
        "alarms": summary.alarms,
        "warnings": day.warnings,
        "recordings": recordings,
        "sites": day.channels,
        "psth": psth.as_ref().map(Psth::describe),
        "settings": results.config,
    });
    folder.write(folder::SESSION, |file| Ok(serde_json::to_writer_pretty(file, &description)?))?;
    Ok(Exported {
        folder: out.to_owned(),
        files: folder.finish()?,
        presentations: day.presentations.len(),
        valid_presentations: day.presentations.iter().filter(|one| one.is_valid()).count(),
        channels: channels.len(),
        spikes,
        gaze_samples,
        warnings: day.warnings.clone(),
    })
}

fn describe_recordings(session: &Session, results: &Results, channels: &Channels) -> Result<Vec<Value>> {
    let recordings = results.recordings.iter().zip(session.recording_evidence()?).enumerate();
    let describe = |(index, (start, evidence)): (usize, (&RecordingStart, RecordingEvidence))| {
        let gaps: Vec<_> = evidence.signal.gaps.iter().map(|gap| [gap.start, gap.end]).collect();
        json!({
            "recording": index,
            "origin": start.info.origin,
            "sample_rate_hz": start.info.sample_rate_hz,
            "first_sample": evidence.signal.span.start,
            "end_sample": evidence.signal.span.end,
            "gaps": gaps,
            "channels": channels.rows_of(index),
        })
    };
    Ok(recordings.map(describe).collect())
}

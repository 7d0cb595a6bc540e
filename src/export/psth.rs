//! Counts as stimulus × repetition × 10 ms bin × site, one array for each condition.

use super::folder::{Folder, Output};
use crate::analysis::Day;
use crate::store::{Results, Session, StoredSpikes};
use anyhow::{Context, Result, ensure};
use npyz::WriterBuilder;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

const BIN_MS: i32 = 10;
const MAX_OFFSET_MS: i32 = 10_000;
/// A day of 640 images, 36 repetitions and 288 sites takes 1 GB.
const MAX_BYTES: f64 = 100e9;
const MAX_CONDITIONS: usize = 1000;

/// Milliseconds from onset, in whole bins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PsthWindow {
    start_ms: i32,
    bins: usize,
}

impl std::str::FromStr for PsthWindow {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let edge =
            |edge: &str| edge.trim().parse().ok().filter(|ms| (-MAX_OFFSET_MS..=MAX_OFFSET_MS).contains(ms));
        let edges = text.split_once(',').and_then(|(start, end)| edge(start).zip(edge(end)));
        let (start_ms, end_ms): (i32, i32) =
            edges.filter(|(start, end)| start < end && (end - start) % BIN_MS == 0).with_context(|| {
                format!(
                    "give START,END within ±{MAX_OFFSET_MS} and a multiple of {BIN_MS} apart, such as 0,300"
                )
            })?;
        Ok(Self { start_ms, bins: ((end_ms - start_ms) / BIN_MS) as usize })
    }
}

/// A recording, and a sample of it.
type Onset = (u16, i64);

pub(super) struct Psth<'a> {
    window: PsthWindow,
    /// The same for every condition, so that the arrays line up.
    stimuli: Vec<&'a str>,
    conditions: Vec<Condition<'a>>,
}

struct Condition<'a> {
    name: &'a str,
    file: String,
    onsets: BTreeMap<&'a str, Vec<Onset>>,
    repetitions: usize,
}

/// Lower case only, since some file systems ignore case.
fn is_plain(name: &str) -> bool {
    let is_plain_byte =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    (1..=64).contains(&name.len()) && name.bytes().all(is_plain_byte)
}

pub(super) fn is_file_name(name: &str) -> bool {
    name.strip_prefix("psth_").and_then(|rest| rest.strip_suffix(".npy")).is_some_and(is_plain)
}

impl<'a> Psth<'a> {
    pub fn plan(day: &'a Day, window: PsthWindow) -> Result<Self> {
        let mut onsets = BTreeMap::<&str, BTreeMap<&str, Vec<Onset>>>::new();
        for one in day.presentations.iter().filter(|one| one.is_valid()) {
            let own = onsets.entry(&one.condition).or_default().entry(&one.stimulus).or_default();
            own.extend(one.recording.zip(one.onset_sample));
        }
        let shown: BTreeSet<&str> = onsets.values().flat_map(BTreeMap::keys).copied().collect();
        let mut stimuli = Vec::from_iter(shown);
        stimuli.sort_by_key(|name| day.stimuli.index_of(name));
        let condition = |(index, (name, onsets)): (usize, (&'a str, BTreeMap<_, Vec<_>>))| {
            let is_usable = is_plain(name) && !name.starts_with('_');
            let file = if is_usable { format!("psth_{name}.npy") } else { format!("psth__{index}.npy") };
            Condition { name, file, repetitions: onsets.values().map(Vec::len).max().unwrap_or(0), onsets }
        };
        let conditions: Vec<_> = onsets.into_iter().enumerate().map(condition).collect();
        let repetitions = conditions.iter().map(|condition| condition.repetitions).sum();
        let factors = [stimuli.len(), repetitions, window.bins, day.channels.len(), size_of::<f32>()];
        let bytes: f64 = factors.iter().map(|&factor| factor as f64).product();
        ensure!(
            bytes <= MAX_BYTES && conditions.len() <= MAX_CONDITIONS,
            "the binned counts would take {:.0} GB in {} files; narrow --psth-ms or --channels, or add --no-psth",
            bytes / 1e9,
            conditions.len()
        );
        Ok(Self { window, stimuli, conditions })
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.conditions.iter().map(|condition| condition.file.as_str())
    }

    pub fn describe(&self) -> Value {
        let file = |condition: &Condition| (condition.name.to_owned(), condition.file.as_str().into());
        json!({
            "axes": ["stimulus", "repetition", "bin", "site"],
            "stimuli": self.stimuli,
            "start_ms": self.window.start_ms,
            "bin_ms": BIN_MS,
            "files": self.conditions.iter().map(file).collect::<Map<_, _>>(),
        })
    }

    pub fn write(&self, folder: &mut Folder, session: &Session, results: &Results) -> Result<()> {
        let mut spikes = session.spikes()?;
        for condition in &self.conditions {
            folder
                .write(&condition.file, |file| self.write_condition(file, condition, results, &mut spikes))?;
        }
        Ok(())
    }

    fn write_condition(
        &self,
        file: &mut Output,
        condition: &Condition,
        results: &Results,
        spikes: &mut StoredSpikes,
    ) -> Result<()> {
        let (bins, sites) = (self.window.bins, results.day.channels.len());
        let shape = [self.stimuli.len(), condition.repetitions, bins, sites].map(|length| length as u64);
        let dtype =
            npyz::DType::new_scalar(if cfg!(target_endian = "little") { "<f4" } else { ">f4" }.parse()?);
        let file = npyz::WriteOptions::new_header_only()
            .dtype(dtype)
            .shape(&shape)
            .writer(file)
            .write_header_only()?;
        let mut cells = vec![0.0; bins * sites];
        for stimulus in &self.stimuli {
            let onsets = condition.onsets.get(stimulus).map_or(&[][..], Vec::as_slice);
            for repetition in 0..condition.repetitions {
                cells.fill(f32::NAN);
                if let Some(&onset) = onsets.get(repetition) {
                    count(&mut cells, onset, self.window, results, spikes)?;
                }
                file.write_all(bytemuck::cast_slice(&cells))?;
            }
        }
        Ok(())
    }
}

/// Fills the bins that were recorded, and leaves those that touch a gap as they are.
fn count(
    cells: &mut [f32],
    onset: Onset,
    window: PsthWindow,
    results: &Results,
    spikes: &mut StoredSpikes,
) -> Result<()> {
    let PsthWindow { start_ms, bins } = window;
    if let Some(counts) = results.bins(spikes, onset, start_ms.into(), BIN_MS.into(), bins)? {
        cells.iter_mut().zip(&counts).for_each(|(cell, &count)| *cell = count.into());
    } else if bins > 1 {
        let half = bins / 2;
        let (early, late) = cells.split_at_mut(cells.len() / bins * half);
        count(early, onset, PsthWindow { start_ms, bins: half }, results, spikes)?;
        count(
            late,
            onset,
            PsthWindow { start_ms: start_ms + half as i32 * BIN_MS, bins: bins - half },
            results,
            spikes,
        )?;
    }
    Ok(())
}

//! The channels of all recordings, and their spikes.

use super::folder::Output;
use super::npy::Row;
use super::tables::{optional, text};
use crate::signal::Thresholds;
use crate::store::{Results, Session};
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::HashMap;

const SPIKE_DTYPE: &str = "[('recording', '<u2'), ('sample', '<i8'), ('channel', '<u2')]";

pub struct Channels<'a> {
    results: &'a Results,
    rows: Vec<ChannelRow>,
    /// For each channel of each recording, its row if it is exported.
    row_of: Vec<Vec<Option<u16>>>,
}

struct ChannelRow {
    /// The first recording that has it, and its place there.
    origin: (usize, usize),
    spikes: u64,
}

#[derive(Deserialize)]
struct StoredThresholds {
    recording: usize,
    thresholds: Thresholds,
}

impl<'a> Channels<'a> {
    /// Every channel of every recording or, if `only_sites`, those that the results count.
    pub fn new(results: &'a Results, only_sites: bool) -> Result<Self> {
        let (mut rows, mut row_of, mut by_name) = (Vec::new(), Vec::new(), HashMap::new());
        for (recording, start) in results.recordings.iter().enumerate() {
            let mut own = vec![None; start.info.channels.len()];
            for (index, channel) in start.info.channels.iter().enumerate() {
                if !only_sites || results.day.channels.contains(&channel.name) {
                    let row = *by_name.entry(&channel.name).or_insert_with(|| {
                        rows.push(ChannelRow { origin: (recording, index), spikes: 0 });
                        rows.len() - 1
                    });
                    own[index] =
                        Some(u16::try_from(row).context("too many channels; choose some with --channels")?);
                }
            }
            row_of.push(own);
        }
        Ok(Self { results, rows, row_of })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rows_of(&self, recording: usize) -> Vec<u16> {
        self.row_of[recording].iter().flatten().copied().collect()
    }

    /// Returns how many there were.
    pub fn write_spikes(&mut self, file: &mut Output, session: &Session) -> Result<u64> {
        let mut array = Row::<12>::begin(file, SPIKE_DTYPE)?;
        session.spikes()?.for_each(|recording, spikes| {
            let row_of = &self.row_of[usize::from(recording)];
            for spike in spikes {
                if let Some(&Some(row)) = row_of.get(usize::from(spike.channel)) {
                    self.rows[usize::from(row)].spikes += 1;
                    array.push(&Row::of(&[
                        &recording.to_le_bytes(),
                        &spike.sample.to_le_bytes(),
                        &row.to_le_bytes(),
                    ]))?;
                }
            }
            Ok(())
        })?;
        array.finish()?;
        Ok(self.rows.iter().map(|row| row.spikes).sum())
    }

    /// The spikes must have been written, since that is when they are counted.
    pub fn write_table(&self, file: &mut Output, session: &Session) -> Result<()> {
        let mut thresholds_uv = vec![None; self.rows.len()];
        if let Some(StoredThresholds { recording, thresholds }) = session.last_body("thresholds")? {
            for (row, microvolts) in
                self.row_of.get(recording).into_iter().flatten().zip(thresholds.microvolts)
            {
                row.iter().for_each(|&row| thresholds_uv[usize::from(row)] = Some(microvolts));
            }
        }
        let mut table = csv::Writer::from_writer(file);
        let place = ["name", "custom_name", "array", "row", "column"];
        table.write_record(place.iter().chain(&[
            "impedance_ohms",
            "threshold_uv",
            "spikes",
            "counted",
            "excluded",
        ]))?;
        let day = &self.results.day;
        for (&ChannelRow { origin: (recording, index), spikes }, threshold_uv) in
            self.rows.iter().zip(thresholds_uv)
        {
            let start = &self.results.recordings[recording];
            let (channel, electrode) = (&start.info.channels[index], start.electrodes.get(index));
            table.write_record([
                text(&channel.name),
                text(&channel.custom_name),
                optional(electrode.map(|electrode| text(&electrode.array))),
                optional(electrode.map(|electrode| electrode.row)),
                optional(electrode.map(|electrode| electrode.column)),
                optional(channel.impedance_ohms),
                optional(threshold_uv),
                spikes.to_string(),
                day.channels.contains(&channel.name).to_string(),
                day.excluded.contains(&channel.name).to_string(),
            ])?;
        }
        Ok(table.flush()?)
    }
}

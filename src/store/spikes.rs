//! Reading stored spikes by time.

use super::spike_codec;
use crate::signal::{Span, Spike};
use crate::trials::SpikeSource;
use anyhow::Result;
use rusqlite::Connection;
use std::collections::VecDeque;

/// Overlapping windows step back over the border between stretches.
const STRETCHES_KEPT: usize = 4;

pub struct StoredSpikes<'a> {
    db: &'a Connection,
    /// Per recording, its channel count and each stretch's row and span, in time order.
    recordings: Vec<(usize, Vec<(i64, Span)>)>,
    decoded: VecDeque<(i64, Vec<Spike>)>,
}

impl<'a> StoredSpikes<'a> {
    pub(super) fn new(db: &'a Connection, channels: impl Iterator<Item = usize>) -> Result<Self> {
        let mut recordings: Vec<_> = channels.map(|count| (count, Vec::new())).collect();
        let mut statement = db.prepare("SELECT id, recording, start, end FROM stretches ORDER BY id")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if let Some((_, stretches)) = recordings.get_mut(usize::from(row.get::<_, u16>(1)?)) {
                stretches.push((row.get(0)?, Span { start: row.get(2)?, end: row.get(3)? }));
            }
        }
        Ok(Self { db, recordings, decoded: VecDeque::new() })
    }

    /// Every spike of the session in time order, a stretch at a time, with its recording.
    pub fn for_each(&mut self, mut visit: impl FnMut(u16, &[Spike]) -> Result<()>) -> Result<()> {
        for recording in 0..self.recordings.len() {
            for index in 0..self.recordings[recording].1.len() {
                visit(recording as u16, self.stretch(recording, index)?)?;
            }
        }
        Ok(())
    }

    fn stretch(&mut self, recording: usize, index: usize) -> Result<&[Spike]> {
        let (channels, stretches) = &self.recordings[recording];
        let (id, span) = stretches[index];
        if let Some(kept) = self.decoded.iter().position(|(kept, _)| *kept == id) {
            return Ok(&self.decoded[kept].1);
        }
        let oldest = self.decoded.len().ge(&STRETCHES_KEPT).then(|| self.decoded.pop_back()).flatten();
        let (_, mut spikes) = oldest.unwrap_or_default();
        spikes.clear();
        self.db.prepare_cached("SELECT data FROM spikes WHERE stretch = ?")?.query_row([id], |row| {
            Ok(spike_codec::decode(row.get_ref(0)?.as_blob()?, span.start, *channels, &mut spikes))
        })??;
        self.decoded.push_front((id, spikes));
        Ok(&self.decoded[0].1)
    }
}

impl SpikeSource for StoredSpikes<'_> {
    fn spikes(&mut self, recording: u16, span: Span, into: &mut Vec<Spike>) -> Result<()> {
        let recording = usize::from(recording);
        let Some((_, stretches)) = self.recordings.get(recording) else { return Ok(()) };
        let first = stretches.partition_point(|(_, stretch)| stretch.end <= span.start);
        let last = stretches.partition_point(|(_, stretch)| stretch.start < span.end);
        for index in first..last {
            let spikes = self.stretch(recording, index)?;
            let before = |sample| spikes.partition_point(|spike| spike.sample < sample);
            into.extend_from_slice(&spikes[before(span.start)..before(span.end).max(before(span.start))]);
        }
        Ok(())
    }
}

//! Counts from recordings whose channels differ, brought into one order.

use crate::record::RecordingStart;
use crate::trials::Presentation;
use std::collections::{BTreeSet, HashMap};

/// The channels that every recording with a valid presentation has, and `also` too. Without any
/// such recording, those of the last one.
pub fn common_channels(
    recordings: &[RecordingStart],
    presentations: &[Presentation],
    also: Option<u16>,
) -> Vec<String> {
    let valid = presentations.iter().filter(|presentation| presentation.is_valid());
    let used: BTreeSet<u16> = valid.filter_map(|presentation| presentation.recording).chain(also).collect();
    let mut used = recordings.iter().filter(|start| used.contains(&start.recording));
    let first = used.next().or(recordings.last()).map_or(&[][..], |start| &start.info.channels);
    let in_all = |name: &&String| {
        used.clone().all(|start| start.info.channels.iter().any(|channel| channel.name == **name))
    };
    first.iter().map(|channel| &channel.name).filter(in_all).cloned().collect()
}

/// Puts counts in the order of `channels`, and returns for each recording where those are in it.
/// Counts from a recording that lacks one are emptied, never filled with zeros.
pub fn keep_channels(
    recordings: &[RecordingStart],
    channels: &[String],
    presentations: &mut [Presentation],
) -> Vec<Option<Vec<usize>>> {
    let columns: Vec<Option<Vec<usize>>> = recordings
        .iter()
        .map(|start| {
            let own: HashMap<&str, usize> =
                start.info.channels.iter().map(|channel| &*channel.name).zip(0..).collect();
            channels.iter().map(|name| own.get(name.as_str()).copied()).collect()
        })
        .collect();
    for presentation in presentations {
        keep_columns(presentation, &columns);
    }
    columns
}

/// `columns` are by recording, from [`keep_channels`].
pub fn keep_columns(presentation: &mut Presentation, columns: &[Option<Vec<usize>>]) {
    let Presentation { recording, counts, .. } = presentation;
    let own = recording.and_then(|recording| columns.get(usize::from(recording))?.as_ref());
    if !own.is_some_and(|own| own.iter().copied().eq(0..counts.len())) {
        let kept = own.and_then(|own| own.iter().map(|&column| counts.get(column).copied()).collect());
        *counts = kept.unwrap_or_default();
    }
}

//! Which channels are flagged as bad, from repeated checks of their voltage.

use crate::arrays;
use crate::record::{Record, RecordingStart};
use crate::signal::{Quality, channel_quality};
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::notice::Notice;
use std::collections::{BTreeMap, BTreeSet};

/// How much voltage one check looks at.
pub const JUDGED_S: f64 = 0.25;
/// A check costs as much as replaying a second or two.
const REPLAY_EVERY_S: f64 = 120.0;

#[derive(Default)]
pub struct Flags {
    /// By name, as the session has them.
    pub faults: BTreeMap<String, String>,
    /// From the last check of this recording.
    pub qualities: Vec<Quality>,
    failed_arrays: BTreeSet<String>,
}

impl Flags {
    /// Returns what is news. A flag changes when two checks in a row agree, so that chewing sets none.
    pub fn judge(&mut self, start: &RecordingStart, qualities: Vec<Quality>) -> Vec<Record> {
        let (previous, channels) = (std::mem::replace(&mut self.qualities, qualities), &start.info.channels);
        let flag = |(index, quality): (usize, &Quality)| {
            let name = &channels.get(index)?.name;
            let is_steady = previous.get(index).is_none_or(|before| before.fault() == quality.fault());
            let fault = if is_steady { quality.fault() } else { self.faults.get(name).map(String::as_str) };
            Some((name.clone(), fault?.to_owned()))
        };
        let faults: BTreeMap<_, _> = self.qualities.iter().enumerate().filter_map(flag).collect();

        let mut news = Vec::new();
        for group in arrays::groups(&start.electrodes) {
            let array = &start.electrodes[group[0]].array;
            let flagged = group.iter().filter(|&&index| faults.contains_key(&channels[index].name)).count();
            let key = format!("channels.{array}");
            if 2 * flagged <= group.len() {
                news.extend(self.failed_arrays.remove(array).then(|| Record::Notice(Notice::info(&key, ""))));
            } else if self.failed_arrays.insert(array.clone()) {
                let message = format!(
                    "{array}: {flagged} of {} channels carry no usable signal. Check its headstage, cable, reference and ground.",
                    group.len()
                );
                news.push(Record::Notice(Notice::alarm(&key, message)));
            }
        }
        if faults != self.faults {
            self.faults.clone_from(&faults);
            news.push(Record::ChannelFaults(faults));
        }
        news
    }
}

/// Checks a saved recording now and then as it goes by.
pub struct Excerpts {
    start: RecordingStart,
    excerpt: Block,
    due: i64,
}

impl Excerpts {
    pub fn new(start: RecordingStart, flags: &mut Flags) -> Self {
        flags.qualities.clear();
        Self { start, excerpt: Block::default(), due: i64::MIN }
    }

    pub fn take(&mut self, block: &Block, flags: &mut Flags) -> Vec<Record> {
        let (excerpt, RecordingStart { info, electrodes, .. }) = (&mut self.excerpt, &self.start);
        if block.first_sample < self.due {
            return Vec::new();
        }
        if excerpt.end() != block.first_sample {
            excerpt.reshape(info, block.first_sample, 0);
        }
        excerpt.amplifier.extend(&block.amplifier);
        excerpt.digital.extend(&block.digital);
        if (excerpt.frames() as f64) < JUDGED_S * info.sample_rate_hz {
            return Vec::new();
        }
        self.due = block.end() + (REPLAY_EVERY_S * info.sample_rate_hz) as i64;
        flags.judge(&self.start, channel_quality(excerpt, info.sample_rate_hz, &arrays::groups(electrodes)))
    }
}

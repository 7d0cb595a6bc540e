//! What is known of each channel of the latest recording.

use super::round;
use crate::flags::Flags;
use crate::record::{Record, RecordingStart};
use crate::signal::{Quality, Thresholds};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const RATE_MEMORY_S: f64 = 0.7;

#[derive(Default)]
pub struct Channels {
    pub multiplier: f32,
    pub flags: Flags,
    start: Option<RecordingStart>,
    excluded: BTreeSet<String>,
    thresholds: Thresholds,
    /// The mean over channels, from each recording and sample on.
    mean_thresholds_uv: BTreeMap<(u16, i64), f32>,
    /// Spikes and the seconds that they fell in, both fading.
    spikes: Vec<f32>,
    seconds: f32,
}

impl Channels {
    pub fn new(multiplier: f32) -> Self {
        Self { multiplier, ..Self::default() }
    }

    pub fn current(&self) -> Option<&RecordingStart> {
        self.start.as_ref()
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.start.iter().flat_map(|start| &start.info.channels).map(|channel| &channel.name)
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names().position(|own| own == name)
    }

    pub fn is_sound(&self, name: &str) -> bool {
        !self.excluded.contains(name) && !self.flags.faults.contains_key(name)
    }

    pub fn begin(&mut self, start: RecordingStart) {
        (self.spikes, self.seconds) = (vec![0.0; start.info.channels.len()], 0.0);
        self.flags.qualities.clear();
        self.thresholds = Thresholds::default();
        self.start = Some(start);
    }

    pub fn inherit(&mut self, live: &Self) {
        self.flags.qualities.clone_from(&live.flags.qualities);
    }

    pub fn exclude(&mut self, name: String, excluded: bool) {
        match excluded {
            true => self.excluded.insert(name),
            false => self.excluded.remove(&name),
        };
    }

    pub fn thresholds(&mut self, recording: u16, thresholds: Thresholds) {
        let finite = thresholds.microvolts.iter().filter(|uv| uv.is_finite());
        let mean_uv = finite.clone().sum::<f32>() / finite.count().max(1) as f32;
        self.mean_thresholds_uv.insert((recording, thresholds.from_sample), mean_uv);
        self.thresholds = thresholds;
    }

    pub fn mean_threshold_uv(&self, onset: (u16, i64)) -> Option<f32> {
        self.mean_thresholds_uv.range((onset.0, i64::MIN)..=onset).next_back().map(|(_, uv)| *uv)
    }

    pub fn count(&mut self, seconds: f64, channels: impl Iterator<Item = u16>) {
        let kept = (-seconds / RATE_MEMORY_S).exp() as f32;
        // A silent channel's count would otherwise fade into subnormals, which are slow.
        self.spikes.iter_mut().for_each(|spikes| *spikes = (*spikes * kept).max(1e-9));
        self.seconds = self.seconds * kept + seconds as f32;
        channels.for_each(|channel| {
            self.spikes.get_mut(usize::from(channel)).into_iter().for_each(|spikes| *spikes += 1.0)
        });
    }

    pub fn judged(&mut self, qualities: Vec<Quality>) -> Vec<Record> {
        self.start.as_ref().map_or(Vec::new(), |start| self.flags.judge(start, qualities))
    }

    pub fn show_recording(&self) -> Value {
        let Some(RecordingStart { recording, info, electrodes }) = &self.start else { return Value::Null };
        let channels = info.channels.iter().zip(electrodes).map(|(channel, electrode)| {
            json!({
                "name": channel.name,
                "custom_name": channel.custom_name,
                "impedance_ohms": channel.impedance_ohms,
                "array": electrode.array,
                "row": electrode.row,
                "column": electrode.column,
            })
        });
        json!({
            "number": recording,
            "origin": info.origin,
            "sample_rate_hz": info.sample_rate_hz,
            "channels": channels.collect::<Vec<_>>(),
        })
    }

    pub fn show_rates(&self) -> Value {
        self.spikes
            .iter()
            .filter(|_| self.seconds > 0.0)
            .map(|spikes| round(spikes / self.seconds, 1))
            .collect()
    }

    pub fn show_sites(&self) -> Value {
        let of_quality =
            |pick: fn(&Quality) -> Value| self.flags.qualities.iter().map(pick).collect::<Vec<_>>();
        json!({
            "multiplier": round(self.multiplier, 3),
            "threshold_multiplier": self.thresholds.multiplier,
            "thresholds_uv": self.thresholds.microvolts.iter().map(|&uv| round(uv, 2)).collect::<Vec<_>>(),
            "noise_uv": of_quality(|quality| round(quality.noise_uv, 2).into()),
            "hum_uv": of_quality(|quality| round(quality.hum_uv, 1).into()),
            "bridged_with": of_quality(|quality| quality.bridged_with.into()),
            "faults": self.names().map(|name| self.flags.faults.get(name)).collect::<Vec<_>>(),
            "excluded": self.excluded,
        })
    }
}

//! Cuts stretches out of the gaze stream, whether they are asked for before or after they happen.

use super::{CLOCK_JUMP_S, HISTORY_SAMPLES, MAX_GAZE_DEG, MAX_WAITING_EVENTS};
use spikeloop_devices::events::{Eye, GazeSample};
use std::collections::VecDeque;

/// How long an image is shown.
pub const PRESENTATION_S: f64 = 0.1;

#[derive(Debug)]
pub struct Windows<Tag> {
    history: VecDeque<GazeSample>,
    wanted: VecDeque<(f64, f64, Tag)>,
}

impl<Tag> Windows<Tag> {
    pub fn new() -> Self {
        Self { history: VecDeque::with_capacity(HISTORY_SAMPLES), wanted: VecDeque::new() }
    }

    pub fn push(&mut self, sample: GazeSample) {
        let last_s = self.history.back().map_or(f64::NEG_INFINITY, |last| last.time_s);
        if sample.time_s < last_s - CLOCK_JUMP_S {
            self.history.clear();
        } else if sample.time_s < last_s || !sample.time_s.is_finite() {
            return;
        } else if self.history.len() == HISTORY_SAMPLES {
            self.history.pop_front();
        }
        self.history.push_back(sample);
    }

    pub fn request(&mut self, start_s: f64, end_s: f64, tag: Tag) {
        if self.wanted.len() == MAX_WAITING_EVENTS {
            self.wanted.pop_front();
        }
        if start_s <= end_s {
            self.wanted.insert(self.wanted.partition_point(|other| other.1 <= end_s), (start_s, end_s, tag));
        }
    }

    /// Lets every stretch that is asked for end with the samples that there are.
    pub fn cut_short(&mut self) {
        let last_s = self.history.back().map_or(f64::NEG_INFINITY, |last| last.time_s);
        self.wanted.iter_mut().for_each(|(_, end_s, _)| *end_s = end_s.min(last_s));
    }

    pub fn clear(&mut self) {
        self.history.clear();
        self.wanted.clear();
    }

    /// The next stretch that the gaze has reached the end of.
    pub fn ready(&mut self) -> Option<(Tag, impl Iterator<Item = &GazeSample> + Clone)> {
        let last_s = self.history.back()?.time_s;
        let (start_s, end_s, tag) = self.wanted.pop_front_if(|(_, end_s, _)| *end_s <= last_s)?;
        let index = |time_s: f64| self.history.partition_point(|sample| sample.time_s < time_s);
        Some((tag, self.history.range(index(start_s.min(end_s))..index(end_s))))
    }
}

/// The mean over samples and eyes, in degrees.
pub fn mean_gaze<'a>(samples: impl Iterator<Item = &'a GazeSample>) -> Option<[f64; 2]> {
    let (mut sum, mut count) = ([0.0; 2], 0.0);
    for eye in samples.flat_map(|sample| sample.eyes) {
        if let Eye::At(position) = eye
            && position.iter().all(|value| f64::from(value.abs()) <= MAX_GAZE_DEG)
        {
            sum = [0, 1].map(|axis| sum[axis] + f64::from(position[axis]));
            count += 1.0;
        }
    }
    (count > 0.0).then(|| sum.map(|sum| sum / count))
}

/// The median of each coordinate.
pub fn median_point(points: impl Iterator<Item = [f64; 2]> + Clone) -> [f64; 2] {
    use statrs::statistics::{Data, Median};
    [0, 1].map(|axis| Data::new(points.clone().map(|point| point[axis]).collect::<Vec<_>>()).median())
}

pub fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

//! The common average reference of each array, from the channels that are sound in each block.

use super::{BLOCK, RAIL};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A channel that moves this many times as much as its array's median is left out of the mean.
const ROARING: u32 = 3;
/// What is left after each block of the offset that hides a change of members.
const OFFSET_LEAK: f32 = 0.999;

#[derive(Serialize, Deserialize)]
pub(super) struct ReferenceState {
    last_frame: Vec<i16>,
    /// Each array's reference at that frame.
    last_value: Vec<f32>,
}

impl ReferenceState {
    /// Whether saved state can take the place of `own`.
    pub fn fits(&self, own: &Self) -> bool {
        self.last_frame.len() == own.last_frame.len() && self.last_value.len() == own.last_value.len()
    }
}

pub(super) struct Reference {
    arrays: Vec<Array>,
    /// For each channel in this block: the sum of its steps' sizes, and its largest size.
    travel: Vec<u32>,
    peak: Vec<u16>,
    /// 1 where a channel is part of the mean, and 1.0 where the mean is taken from it.
    member: Vec<i16>,
    corrected: Vec<f32>,
    sorting: Vec<u32>,
    pub state: ReferenceState,
}

/// An array's channels as runs of neighbours, which vectorise.
struct Array(Vec<Range<usize>>);

impl Array {
    fn new(channels: &[usize]) -> Self {
        let mut channels = channels.to_vec();
        channels.sort_unstable();
        Self(channels.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect())
    }

    fn channels(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }

    #[inline(always)]
    fn sum(&self, frame: &[i16], member: &[i16]) -> f32 {
        let mut sum = 0i32;
        for run in &self.0 {
            for (&word, &member) in frame[run.clone()].iter().zip(&member[run.clone()]) {
                sum = sum.wrapping_add(i32::from(word) * i32::from(member));
            }
        }
        sum as f32
    }
}

impl Reference {
    pub fn new(arrays: &[Vec<usize>], channels: usize) -> Self {
        Self {
            arrays: arrays.iter().map(|array| Array::new(array)).collect(),
            travel: vec![0; channels],
            peak: vec![0; channels],
            member: vec![0; channels],
            corrected: vec![0.0; channels],
            sorting: Vec::with_capacity(channels),
            state: ReferenceState { last_frame: vec![0; channels], last_value: vec![0.0; arrays.len()] },
        }
    }

    /// Takes the reference from `values`, which holds `raw` in rows of `stride`.
    #[inline(always)]
    pub fn subtract(&mut self, raw: &[i16], starting: bool, values: &mut [f32], stride: usize) {
        let channels = self.travel.len();
        self.measure(raw);
        for (array, reference) in self.arrays.iter().zip(&mut self.state.last_value) {
            let in_range = |channel: usize| self.travel[channel] > 0 && self.peak[channel] < RAIL as u16;
            self.sorting.clear();
            self.sorting.extend(array.channels().filter(|&at| in_range(at)).map(|at| self.travel[at]));
            let limit = match self.sorting.len() {
                0 => 0,
                count => ROARING * *self.sorting.select_nth_unstable((count - 1) / 2).1,
            };
            let mut members = 0;
            for channel in array.channels() {
                self.member[channel] = i16::from(in_range(channel) && self.travel[channel] <= limit);
                // A flat channel would otherwise fire on the mean of the others.
                self.corrected[channel] = f32::from(self.travel[channel] > 0);
                members += self.member[channel];
            }
            // A lone member would cancel itself.
            let share = if members > 1 { 1.0 / f32::from(members) } else { 0.0 };
            // Channels differ in offset, so a change of members would be a step on all of them.
            let before = array.sum(&self.state.last_frame, &self.member) * share;
            let offset = if starting { 0.0 } else { (*reference - before) * OFFSET_LEAK };
            let offset = if offset.abs() < 1e-3 { 0.0 } else { offset };
            for (frame, row) in raw.chunks_exact(channels).zip(values.chunks_exact_mut(stride)) {
                let mean = array.sum(frame, &self.member) * share + offset;
                for run in &array.0 {
                    for (value, corrected) in row[run.clone()].iter_mut().zip(&self.corrected[run.clone()]) {
                        *value -= mean * corrected;
                    }
                }
                *reference = mean;
            }
        }
        self.state.last_frame.copy_from_slice(&raw[(BLOCK - 1) * channels..]);
    }

    #[inline(always)]
    fn measure(&mut self, raw: &[i16]) {
        let channels = self.travel.len();
        self.travel.fill(0);
        self.peak.fill(0);
        let mut before = &raw[..channels];
        for frame in raw.chunks_exact(channels) {
            let sums = self.travel.iter_mut().zip(&mut self.peak);
            for ((travel, peak), (&word, &before)) in sums.zip(frame.iter().zip(before)) {
                *travel = travel.wrapping_add(u32::from(word.abs_diff(before)));
                *peak = word.unsigned_abs().max(*peak);
            }
            before = frame;
        }
    }
}

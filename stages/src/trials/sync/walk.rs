//! Scoring one guess at the alignment: that a certain image made a certain pulse.

use super::surprise::surprises;
use super::{Mark, between};
use crate::trials::track::Track;
use std::ops::Range;

/// The gate widens by this share of the time since the last match.
const DRIFT_ALLOWANCE: f64 = 250e-6;
/// The gate in tolerances: both ends of an interval have jitter.
const GATE: f64 = 1.5;

/// How finely intervals are told apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    /// Differences within the tolerance say nothing.
    Coarse,
    /// For clocks that prove far more precise than the tolerance.
    Fine,
}

/// A run of events, ready to be laid against pulses.
pub(super) struct Pattern<'a> {
    pub marks: &'a [Mark],
    /// The surprise of the interval from the previous image, by mark.
    pub bits: Vec<f64>,
    pub scale: Scale,
    pub tolerance_s: f64,
    /// Two intervals this close are the same interval.
    pub agreement_s: f64,
    /// The median interval between images.
    usual_s: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Score {
    /// The surprise of the intervals found among the pulses, less penalties for what does not fit.
    pub bits: f64,
    /// Images that fall within the recording.
    pub images: u32,
    pub hits: u32,
    pub adapter_hits: u32,
    pub extras: u32,
    /// Intervals with a pulse at both ends, yet of another length.
    pub loose: u32,
    /// It was given up on one side or both.
    pub abandoned: bool,
    /// The task and amplifier seconds of its earliest and latest matches.
    pub ends: [(f64, f64); 2],
}

/// An image and the pulse that it met.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub mark: usize,
    pub pulse: usize,
    /// It ends a surprising interval that the pulses have too.
    pub telling: bool,
}

impl<'a> Pattern<'a> {
    pub fn new(marks: &'a [Mark], scale: Scale, tolerance_s: f64) -> Self {
        let (alike_s, agreement_s) = match scale {
            Scale::Coarse => (2.0 * tolerance_s, GATE * tolerance_s),
            Scale::Fine => (tolerance_s / 5.0, tolerance_s / 10.0),
        };
        let times: Vec<f64> = marks.iter().filter(|mark| mark.is_image()).map(|mark| mark.time_s).collect();
        let mut by_image = surprises(&times, alike_s).into_iter();
        let bits = marks.iter().map(|mark| mark.image.and_then(|_| by_image.next()).unwrap_or(0.0)).collect();
        let mut intervals: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        intervals.sort_by(f64::total_cmp);
        let usual_s = intervals.get(intervals.len() / 2).copied().unwrap_or(0.0);
        Self { marks, bits, scale, tolerance_s, agreement_s, usual_s }
    }

    /// Walks outward from the guess until the events or the recording end, or too little fits.
    pub fn walk(&self, track: &Track, start: usize, pulse: usize, hits: &mut Vec<Hit>) -> Score {
        let pair = (self.marks[start].time_s, track.seconds(track.pulses[pulse]));
        let mut score = Score { images: 1, hits: 1, ends: [pair; 2], ..Score::default() };
        hits.clear();
        hits.push(Hit { mark: start, pulse, telling: false });
        for step in [-1, 1] {
            self.walk_one_way(track, start, pulse, step, &mut score, hits);
        }
        score
    }

    fn walk_one_way(
        &self,
        track: &Track,
        start: usize,
        pulse: usize,
        step: isize,
        score: &mut Score,
        hits: &mut Vec<Hit>,
    ) {
        let mut matched_s = self.marks[start].time_s;
        let mut offset_s = track.seconds(track.pulses[pulse]) - matched_s;
        // The previous image, and its own offset if it had a pulse.
        let mut previous = (start, Some(offset_s));
        let mut gate = pulse..pulse + 1;
        let (mut seen, mut missed, mut extras) = (0_u32, 0, 0);
        let mut index = start;
        while let Some((next, mark)) =
            index.checked_add_signed(step).and_then(|i| Some((i, self.marks.get(i)?)))
        {
            index = next;
            let slack_s = DRIFT_ALLOWANCE * (mark.time_s - matched_s).abs();
            let expected_s = mark.time_s + offset_s;
            let span = track.around(expected_s, GATE * self.tolerance_s + slack_s);
            let near = seek(&track.pulses, gate.start, span.start)..seek(&track.pulses, gate.start, span.end);
            if near.is_empty() && (span.start < track.span.start || span.end > track.span.end) {
                return;
            }
            extras += between(&gate, &near) as u32;
            gate = near.clone();
            if !mark.is_image() {
                score.adapter_hits += u32::from(!near.is_empty());
                continue;
            }
            seen += 1;
            score.images += 1;
            score.extras += extras;
            score.bits -= f64::from(extras.saturating_sub(1).min(4));
            let bits = self.bits[index.max(previous.0)];
            let found = nearest(track, near, expected_s);
            let own_offset_s = found.map(|pulse| track.seconds(track.pulses[pulse]) - mark.time_s);
            let agrees =
                own_offset_s.zip(previous.1).map(|(a, b)| (a - b).abs() <= self.agreement_s + slack_s);
            score.loose += u32::from(agrees == Some(false));
            let is_hole = || {
                own_offset_s.zip(previous.1).is_some_and(|(own_s, other_s)| {
                    self.is_hole(track, mark.time_s + own_s, self.marks[previous.0].time_s + other_s)
                })
            };
            let confirmed =
                agrees == Some(true) && (extras == 0 || (extras <= 2 && bits > 0.0 && !is_hole()));
            score.bits += match (confirmed, agrees, self.scale) {
                (true, ..) => bits,
                (_, Some(false), Scale::Fine) => -bits,
                _ => -bits / 4.0,
            };
            if let Some((pulse, own_offset_s)) = found.zip(own_offset_s) {
                score.hits += 1;
                score.ends[usize::from(step > 0)] = (mark.time_s, mark.time_s + own_offset_s);
                hits.push(Hit { mark: index, pulse, telling: confirmed && bits > 0.0 });
                // After a pause, drift has made the old offset worth less.
                let gain = (1.0 / f64::from(seen + 1)).max(0.25).max(slack_s / self.tolerance_s).min(1.0);
                offset_s += gain * (own_offset_s - offset_s);
                matched_s = mark.time_s;
            } else {
                missed += 1;
                score.bits -= if previous.1.is_none() { 1.0 } else { 0.0 };
                if missed > 4 + seen / 4 {
                    score.abandoned = true;
                    return;
                }
            }
            previous = (index, own_offset_s);
            extras = 0;
        }
    }

    /// Whether a pulse between two others carries on their train. Its announcement is then merely
    /// missing, and the long interval would be found under any shift.
    fn is_hole(&self, track: &Track, one_s: f64, other_s: f64) -> bool {
        let (first_s, last_s) = (one_s.min(other_s), one_s.max(other_s));
        let has_pulse = |at_s| !track.pulses_in(track.around(at_s, 2.0 * self.tolerance_s)).is_empty();
        last_s - first_s > 1.5 * self.usual_s
            && (has_pulse(first_s + self.usual_s) || has_pulse(last_s - self.usual_s))
    }
}

/// The first pulse at or after `sample`, which is known to be near `from`.
pub(super) fn seek(pulses: &[i64], from: usize, sample: i64) -> usize {
    const NEAR: usize = 4;
    let (low, high) = (from.saturating_sub(NEAR), (from + NEAR).min(pulses.len()));
    match pulses[low..high].iter().filter(|&&pulse| pulse < sample).count() {
        count if count > 0 && low + count < high => low + count,
        _ => pulses.partition_point(|&pulse| pulse < sample),
    }
}

fn nearest(track: &Track, pulses: Range<usize>, seconds: f64) -> Option<usize> {
    let sample = track.sample(seconds);
    pulses.min_by_key(|&pulse| track.pulses[pulse].abs_diff(sample))
}

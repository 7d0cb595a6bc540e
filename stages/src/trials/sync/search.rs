//! Finding the one alignment of a run of events with the pulses, or declining to.

use super::line::Line;
use super::surprise::MOST_BITS;
use super::walk::{Hit, Pattern, Scale, Score, seek};
use super::{Mark, Seed};
use crate::trials::track::Track;
use std::ops::Range;

/// Bits required beyond those that the number of possible alignments would give by chance.
const MARGIN_BITS: f64 = 14.0;
/// Enough if the events arrived just as the stream passed their pulses, which leaves few alignments.
const IN_STEP_BITS: f64 = 12.0;
const IN_STEP_S: f64 = 2.0;
/// The share of images that must have pulses, and what counts as "all" of a file.
const MOST: f64 = 0.75;
/// A rival with more than this share of the best's bits makes the match ambiguous.
const RIVAL_SHARE: f64 = 0.6;
/// Rivals this near are sought without any shortcut: shifts by an image, an adapter or some trials.
const NEAR_RIVALS_S: f64 = 60.0;
/// Guesses start from this many intervals; from the larger number where a short file may be matched on little.
const STARTS: usize = 4;
const THOROUGH_STARTS: usize = 32;
const FEW_PULSES: usize = 2_000;
/// Fewer matches than this may lie on adapters' pulses unnoticed; the larger number holds if many pulses are left over.
const LEAST_HITS: u32 = 6;
const HITS_AMONG_EXTRAS: u32 = 12;

pub(super) struct Search<'a> {
    pub tracks: &'a [Track],
    /// The pulses that no lock has claimed, by index of track.
    pub free: &'a [(usize, Range<usize>)],
    pub tolerance_s: f64,
    /// The images of this run's clock, and of the session.
    pub era_images: usize,
    pub all_images: usize,
    /// No more data will come, and the run is a whole stretch of unplaced events.
    pub complete: bool,
}

struct Guess {
    track: usize,
    mark: usize,
    pulse: usize,
    score: Score,
}

impl Search<'_> {
    /// `work` is the number of steps left to spend, which bounds the time lost on files that do not belong together.
    pub fn run(&self, marks: &[Mark], work: &mut usize) -> Option<Seed> {
        [Scale::Coarse, Scale::Fine].into_iter().find_map(|scale| {
            *work = work.checked_sub(marks.len().pow(2) / 16)?;
            self.lock(&Pattern::new(marks, scale, self.tolerance_s), work)
        })
    }

    /// Whether every alignment is tried, so that the true one is among them.
    fn is_thorough(&self) -> bool {
        self.complete && self.free.iter().map(|(_, pulses)| pulses.len()).sum::<usize>() <= FEW_PULSES
    }

    fn lock(&self, pattern: &Pattern, work: &mut usize) -> Option<Seed> {
        let least_bits = match (pattern.scale, self.is_thorough()) {
            (Scale::Fine, _) => MARGIN_BITS,
            (Scale::Coarse, true) => MOST_BITS,
            (Scale::Coarse, false) => IN_STEP_BITS,
        };
        if pattern.bits.iter().sum::<f64>() < least_bits {
            return None;
        }
        let mut hits = Vec::new();
        let guesses = self.guesses(pattern, &mut hits, work)?;
        let rank = |guess: &Guess| guess.score.bits + 2.0 * f64::from(guess.score.adapter_hits);
        let best = guesses.iter().max_by(|a, b| rank(a).total_cmp(&rank(b)))?;
        let track = &self.tracks[best.track];
        pattern.walk(track, best.mark, best.pulse, &mut hits);
        hits.sort_by_key(|hit| hit.mark);
        let Score { bits, images, loose, .. } = best.score;
        let precise = pattern.scale == Scale::Coarse || loose * 10 <= images;
        let enough = bits >= self.bits_needed(pattern, track, &best.score, &hits);
        let least_hits = match (leaves_many(&best.score), self.is_thorough()) {
            _ if 2 * best.score.adapter_hits >= best.score.hits => 0,
            (true, _) => HITS_AMONG_EXTRAS,
            (false, false) => LEAST_HITS,
            (false, true) => 0,
        };
        let enough = enough && best.score.hits >= least_hits;
        if !(precise && enough && hits.len() as f64 >= MOST * f64::from(images)) {
            return None;
        }

        let pair = |hit: &Hit| (pattern.marks[hit.mark].time_s, track.seconds(track.pulses[hit.pulse]));
        let pairs: Vec<_> = hits.iter().map(pair).collect();
        let line = Line::through(&pairs);
        let contests = |on_track: usize, rival: &Score| {
            let (time_s, pulse_s) = rival.ends[1];
            let same =
                on_track == best.track && (line.pulse_at(time_s) - pulse_s).abs() <= 2.0 * self.tolerance_s;
            // Other events on other pulses are another recording, or the far side of a jump.
            let is_within = (best.score.ends[0].0..=best.score.ends[1].0).contains(&time_s);
            let competes = (is_within && rival.adapter_hits > best.score.adapter_hits)
                || shares(&best.score, rival, |end| end.0)
                || (on_track == best.track && shares(&best.score, rival, |end| end.1));
            !same && competes && !beats(&best.score, rival)
        };
        if guesses.iter().any(|guess| contests(guess.track, &guess.score)) {
            return None;
        }
        // The true alignment may have lost its pulse at each start tried so far.
        let mut scratch = Vec::new();
        for hit in hits.iter().step_by(hits.len().div_ceil(2 * STARTS)) {
            for pulse in track.pulses_in(track.around(pair(hit).1, NEAR_RIVALS_S)) {
                let rival = pattern.walk(track, hit.mark, pulse, &mut scratch);
                *work = work.checked_sub(rival.images as usize)?;
                if contests(best.track, &rival) {
                    return None;
                }
            }
        }

        let telling: Vec<_> = hits.iter().filter(|hit| hit.telling).collect();
        Some(Seed {
            recording: track.recording,
            start_s: pair(telling.get(telling.len() / 2)?).0,
            pairs,
            provisional: bits < self.bits_beyond_chance(pattern, &best.score),
            lost: images - best.score.hits,
            extras: best.score.extras,
        })
    }

    /// Every alignment that has one of the most surprising intervals among its pulses.
    fn guesses(&self, pattern: &Pattern, hits: &mut Vec<Hit>, work: &mut usize) -> Option<Vec<Guess>> {
        let mut guesses = Vec::new();
        for (first, second) in starts(pattern, if self.is_thorough() { THOROUGH_STARTS } else { STARTS }) {
            let interval_s = pattern.marks[second].time_s - pattern.marks[first].time_s;
            let reach_s = pattern.agreement_s + interval_s * 250e-6;
            for (index, pulses) in self.free {
                let track = &self.tracks[*index];
                let wanted = track.around(interval_s, reach_s);
                let crowd = track.sample(8.0 * 2.0 * self.tolerance_s);
                let mut partner = pulses.start;
                *work = work.checked_sub(pulses.len() / 2)?;
                for pulse in pulses.clone() {
                    let sample = track.pulses[pulse];
                    partner = seek(&track.pulses, partner, sample.saturating_add(wanted.start));
                    let within =
                        |other: usize, reach| track.pulses.get(other).is_some_and(|p| p - sample < reach);
                    // A chattering line fits anything.
                    if within(partner, wanted.end) && !within(pulse + 8, crowd) {
                        let score = pattern.walk(track, first, pulse, hits);
                        *work = work.checked_sub(score.images as usize)?;
                        if score.bits > 0.0 || !score.abandoned {
                            guesses.push(Guess { track: *index, mark: first, pulse, score });
                        }
                    }
                }
            }
        }
        Some(guesses)
    }

    fn pulses(&self) -> usize {
        self.tracks.iter().map(|track| track.pulses.len()).sum()
    }

    fn bits_beyond_chance(&self, pattern: &Pattern, score: &Score) -> f64 {
        let runs = (self.era_images as f64 / f64::from(score.images)).max(1.0);
        // An alignment that does not lay trials on trials finds no intervals at all.
        let surprising =
            pattern.bits.iter().filter(|&&bits| bits > 0.0).count() as f64 / pattern.bits.len() as f64;
        MARGIN_BITS + (self.pulses() as f64 * (2.0 * surprising).min(1.0) * runs).max(1.0).log2()
    }

    fn bits_needed(&self, pattern: &Pattern, track: &Track, score: &Score, hits: &[Hit]) -> f64 {
        let by_chance = self.bits_beyond_chance(pattern, score);
        if pattern.scale == Scale::Fine {
            return by_chance;
        }
        let in_step = |hit: &&Hit| {
            pattern.marks[hit.mark].heard_at.is_some_and(|(recording, sample)| {
                let apart_s = track.seconds(sample) - track.seconds(track.pulses[hit.pulse]);
                recording == track.recording && apart_s.abs() <= IN_STEP_S
            })
        };
        let live =
            if hits.iter().filter(in_step).count() * 10 >= hits.len() * 9 { IN_STEP_BITS } else { by_chance };
        // Files given together belong together, so one that is explained whole has only rivals to fear.
        let all_events = f64::from(score.hits) >= MOST * self.era_images as f64;
        let all_pulses = f64::from(score.hits + score.adapter_hits) >= MOST * track.pulses.len() as f64;
        let elsewhere =
            (self.pulses().max(self.all_images) as f64 / f64::from(score.hits + score.adapter_hits)).log2();
        let whole = match (self.is_thorough(), all_events, all_pulses) {
            (true, true, true) => MOST_BITS - 1.5 + elsewhere.floor().max(0.0),
            (true, true, _) | (true, _, true) => 2.0 * MOST_BITS + elsewhere.floor().max(0.0),
            _ => by_chance,
        };
        by_chance.min(live).min(whole)
    }
}

/// Whether the rival's matches span a good part of the best's, on one of the two clocks.
fn shares(best: &Score, rival: &Score, clock: fn((f64, f64)) -> f64) -> bool {
    let ([start, end], [rival_start, rival_end]) = (best.ends.map(clock), rival.ends.map(clock));
    3.0 * (end.min(rival_end) - start.max(rival_start)) >= end - start
}

fn leaves_many(score: &Score) -> bool {
    score.extras >= 2 && 3 * score.extras >= score.hits
}

fn beats(best: &Score, rival: &Score) -> bool {
    let explains_more = rival.abandoned || rival.hits + rival.adapter_hits < best.hits + best.adapter_hits;
    // Unannounced adapters echo every image's pulse, and losses alone would choose between the two.
    let is_echo = leaves_many(best)
        && !rival.abandoned
        && 2 * rival.hits >= best.hits.max(rival.images)
        && rival.bits > 0.0;
    let by_intervals = rival.bits <= RIVAL_SHARE * best.bits && !is_echo;
    // Images laid on their adapters' pulses have all the right intervals, but leave the adapters without.
    let by_adapters = best.adapter_hits >= 2 * rival.adapter_hits + 3;
    let loses_by_adapters =
        rival.adapter_hits > best.adapter_hits && 2 * rival.adapter_hits >= best.hits && !rival.abandoned;
    explains_more && !loses_by_adapters && (by_intervals || by_adapters)
}

/// The ends of the most surprising interval in each part of the pattern, since any part may lie outside the recording.
fn starts(pattern: &Pattern, parts: usize) -> Vec<(usize, usize)> {
    let surprising: Vec<usize> = (0..pattern.bits.len()).filter(|&mark| pattern.bits[mark] > 0.0).collect();
    surprising
        .chunks(surprising.len().div_ceil(parts).max(1))
        .filter_map(|part| {
            let second = *part.iter().max_by(|&&a, &&b| pattern.bits[a].total_cmp(&pattern.bits[b]))?;
            Some((pattern.marks[..second].iter().rposition(Mark::is_image)?, second))
        })
        .collect()
}

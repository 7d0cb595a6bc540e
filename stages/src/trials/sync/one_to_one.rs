//! Accepting a session whose events and pulses agree one to one throughout.

use super::line::Line;
use super::{Lane, Mark};
use crate::trials::track::Track;

/// An event arrives no later than this after its pulse, unless it has been paired with the wrong one.
const LATEST_ARRIVAL_S: f64 = 0.1;

#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub era: usize,
    pub mark: usize,
    pub track: usize,
    pub sample: i64,
}

impl Pair {
    pub fn shares_clocks(&self, other: &Self) -> bool {
        (self.era, self.track) == (other.era, other.track)
    }
}

/// The n-th event with the n-th pulse, with or without the adapters, if their times bear that out.
pub(super) fn pair_up(
    lanes: &[Lane],
    tracks: &[Track],
    tolerance_s: f64,
    light_search_ms: f64,
) -> Option<Vec<Pair>> {
    [false, true].into_iter().find_map(|adapters_pulse| {
        let events = lanes.iter().enumerate().flat_map(|(era, lane)| {
            let pulsing = move |&mark: &usize| adapters_pulse || lane.marks[mark].is_image();
            (0..lane.marks.len()).filter(pulsing).map(move |mark| (era, mark))
        });
        let pulses = tracks
            .iter()
            .enumerate()
            .flat_map(|(index, track)| track.pulses.iter().map(move |&p| (index, p)));
        if events.clone().count() != pulses.clone().count() {
            return None;
        }
        let pairs: Vec<_> = events
            .zip(pulses)
            .map(|((era, mark), (track, sample))| Pair { era, mark, track, sample })
            .collect();
        let agrees = |run: &[Pair]| {
            let track = &tracks[run[0].track];
            let run: Vec<_> =
                run.iter().map(|pair| (lanes[pair.era].marks[pair.mark], pair.sample)).collect();
            fits_best(&run, track, tolerance_s)
                && !light_is_shifted(&run, track, light_search_ms)
                && !arrived_too_late(&run, track)
        };
        pairs.chunk_by(Pair::shares_clocks).all(agrees).then_some(pairs)
    })
}

/// On one line, and not far better so when shifted by one, as jitter shows where a pulse is lost at
/// one end and gained at the other.
fn fits_best(run: &[(Mark, i64)], track: &Track, tolerance_s: f64) -> bool {
    let shifted = |events: usize, pulses: usize| -> Vec<_> {
        run[events..].iter().zip(&run[pulses..]).map(|(a, b)| (a.0.time_s, track.seconds(b.1))).collect()
    };
    let pairs = shifted(0, 0);
    let line = Line::through(&pairs);
    let improves =
        |pairs: Vec<_>| 4.0 * (Line::through(&pairs).residual_s() + track.seconds(1)) < line.residual_s();
    pairs.iter().all(|&(time_s, pulse_s)| (line.pulse_at(time_s) - pulse_s).abs() <= tolerance_s)
        && !(run.len() >= 8 && (improves(shifted(1, 0)) || improves(shifted(0, 1))))
}

/// A pulse without light at one end, and light without a pulse beyond the other.
fn light_is_shifted(run: &[(Mark, i64)], track: &Track, search_ms: f64) -> bool {
    let (first, last) = (run[0].1, run[run.len() - 1].1);
    let light = |pulse| track.light_after(pulse, search_ms);
    match (light(first), light(last)) {
        (Some(_), None) => track.lights[0] < first,
        (None, Some(lit)) => track.lights.last().is_some_and(|&latest| latest > lit),
        _ => false,
    }
}

/// A live session that joined late and stopped early can miss as many events as pulses.
fn arrived_too_late(run: &[(Mark, i64)], track: &Track) -> bool {
    let late = |&&(mark, pulse): &&(Mark, i64)| {
        let after_s = |sample| track.seconds(sample) - track.seconds(pulse);
        mark.heard_at
            .is_some_and(|(recording, at)| recording == track.recording && after_s(at) > LATEST_ARRIVAL_S)
    };
    2 * run.iter().filter(late).count() > run.len()
}

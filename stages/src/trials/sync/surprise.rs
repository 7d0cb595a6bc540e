//! How much each interval between images says about where in the day it lies.

/// No single interval is trusted further than this.
pub(super) const MOST_BITS: f64 = 4.5;
/// Less than this is within what jitter produces.
const LEAST_BITS: f64 = 1.0;
/// How many preceding intervals may help to predict one.
const LONGEST_CONTEXT: usize = 32;
const ENOUGH_RUNS: f64 = 12.0;

/// Bits for the interval that ends at each time; none for the first.
///
/// An interval is predicted from the others that follow a like run of intervals, by whichever length
/// of run predicts it best. So a schedule that repeats scores nothing, whatever its period, and one
/// that draws from three pauses scores log₂ 3 for each. Intervals within `alike_s` count as equal.
pub(super) fn surprises(times_s: &[f64], alike_s: f64) -> Vec<f64> {
    let intervals: Vec<f64> = times_s.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let mut bits = vec![0.0; times_s.len()];
    // `runs[j]`: how many intervals before the j-th are like those before the present one.
    let mut runs = vec![0_u8; intervals.len()];
    let mut since_surprise = 0;
    for (index, &interval) in intervals.iter().enumerate() {
        let mut by_run = [[0_u32; 2]; LONGEST_CONTEXT + 1];
        let mut carried = 0;
        for (other, (&other_interval, run)) in intervals.iter().zip(&mut runs).enumerate() {
            let alike = (other_interval - interval).abs() <= alike_s;
            by_run[usize::from(*run)][usize::from(alike)] += u32::from(other != index);
            let next = if alike { (*run + 1).min(LONGEST_CONTEXT as u8) } else { 0 };
            *run = std::mem::replace(&mut carried, next);
        }
        // With nothing to go by, an interval is taken to vary over half its length.
        let prior = (4.0 * alike_s / interval.max(alike_s)).min(1.0);
        let (mut alike, mut all, mut chance) = (0.0, 0.0, 0.0_f64);
        for (run, [unlike_here, alike_here]) in by_run.into_iter().enumerate().rev() {
            alike += f64::from(alike_here);
            all += f64::from(alike_here + unlike_here);
            // Runs that reach back past the last surprise are scarce, and a few agree by chance.
            let is_telling = run <= since_surprise || all >= ENOUGH_RUNS || (all >= 2.0 && alike == all);
            if is_telling && (all > 0.0 || intervals.len() == 1) {
                chance = chance.max((alike + prior * prior) / (all + prior));
            }
        }
        let surprise = -chance.log2();
        bits[index + 1] = if surprise < LEAST_BITS { 0.0 } else { surprise.min(MOST_BITS) };
        since_surprise = if surprise < LEAST_BITS { since_surprise + 1 } else { 0 };
    }
    bits
}

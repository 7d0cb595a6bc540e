//! How alike two states of a population are: site by site, by CKA, and by distances between objects.

use super::random::{Folds, Splits};
use super::repeats::Repeats;
use super::stats::{
    ceiling, defined, mean, pearson, ranks, spearman, spearman_brown, standardise_columns, standardise_rows,
};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

/// Half a million pairs: more add next to nothing to a rank correlation.
const MOST_PAIRED: usize = 1024;

/// Per site, the correlation over images of two `[image, site]` arrays.
fn site_correlations(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Vec<f64> {
    a.columns().into_iter().zip(b.columns()).map(|(a, b)| pearson(&a.to_vec(), &b.to_vec())).collect()
}

/// Per site, the correlation of two conditions' means divided by its ceiling.
pub fn site_stability(conditions: [&Repeats; 2], splits: [&Splits; 2]) -> Vec<f64> {
    let [a, b] = [0, 1].map(|side| conditions[side].reliability(splits[side]));
    let raw = site_correlations(conditions[0].means().view(), conditions[1].means().view());
    (0..raw.len()).map(|site| raw[site] / ceiling(a[site], b[site])).collect()
}

/// Linear CKA of two `[image, site]` arrays: plain, then debiased.
pub fn cka(a: ArrayView2<f64>, b: ArrayView2<f64>) -> [f64; 2] {
    let [a, b] = [a.view(), b.view()].map(|means| standardise_columns(means, means));
    let n = a.nrows() as f64;
    // The inner products of the two Gram matrices, by way of whichever matrices are smaller.
    let plain = if a.nrows() <= a.ncols() {
        let [a, b] = [&a, &b].map(|scores| scores.dot(&scores.t()));
        [(&a, &b), (&a, &a), (&b, &b)].map(|(a, b)| (a * b).sum())
    } else {
        [(&a, &b), (&a, &a), (&b, &b)].map(|(a, b)| a.t().dot(b).pow2().sum())
    };
    // A centred Gram matrix's rows sum to zero, so debiasing needs only its diagonal.
    let [a, b] = [a, b].map(|scores| scores.pow2().sum_axis(Axis(1)));
    let bias = [(&a, &b), (&a, &a), (&b, &b)]
        .map(|(a, b)| (n * a.dot(b) - a.sum() * b.sum() / (n - 1.0)) / (n - 2.0));
    [plain, [0, 1, 2].map(|pair| plain[pair] - bias[pair])].map(|[ab, aa, bb]| ab / (aa * bb).sqrt())
}

/// The corrected CKA between a condition's halves: plain, then debiased.
pub fn cka_reliability(trials: &Repeats, splits: &Splits) -> [f64; 2] {
    let repeated = trials.repeated();
    let between = |order: &Vec<usize>| {
        let [first, second] = repeated.halves(order);
        cka(first.view(), second.view()).map(spearman_brown)
    };
    let values: Vec<[f64; 2]> = splits.0.iter().map(between).collect();
    [0, 1].map(|kind| mean(&values.iter().map(|value| value[kind]).collect::<Vec<_>>()))
}

/// The distances between all pairs of `[object, site]` patterns, each standardised first. Many
/// objects are first dealt into groups, always alike, and paired within those.
pub fn rdm(mut patterns: Array2<f64>) -> Vec<f64> {
    standardise_rows(&mut patterns);
    let objects = patterns.nrows();
    let groups = Folds::draw(0, objects, objects.div_ceil(MOST_PAIRED), 1);
    let within = |group: usize| {
        let members: Vec<usize> = (0..objects).filter(|&object| groups.0[0][object] == group).collect();
        let patterns = patterns.select(Axis(0), &members);
        let (gram, n) = (patterns.dot(&patterns.t()), members.len());
        let pairs = (0..n).flat_map(move |i| (i + 1..n).map(move |j| (i, j)));
        pairs.map(move |(i, j)| (gram[[i, i]] + gram[[j, j]] - 2.0 * gram[[i, j]]).max(0.0).sqrt())
    };
    (0..groups.count()).flat_map(within).collect()
}

/// The `count` sites whose odd and even repetitions agree best, ascending.
pub fn top_sites(trials: &Repeats, count: usize) -> Vec<usize> {
    let [odd, even] = trials.odd_and_even();
    let agreement = site_correlations(odd.view(), even.view());
    let mut sites: Vec<usize> = (0..agreement.len()).collect();
    let score = |site: usize| defined(agreement[site]).unwrap_or(-2.0);
    sites.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    sites.truncate(count);
    sites.sort_unstable();
    sites
}

/// Whether objects keep their relative distances from one state to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub raw: Option<f64>,
    pub reliability: Option<f64>,
    pub corrected: Option<f64>,
}

impl Tolerance {
    /// From each state's odd and even means, `[object, site]`.
    pub fn between(a: [Array2<f64>; 2], b: [Array2<f64>; 2]) -> Self {
        let [[a1, a2], [b1, b2]] = [a, b].map(|halves| halves.map(|half| ranks(&rdm(half)).0));
        let raw = (pearson(&a1, &b2) + pearson(&a2, &b1)) / 2.0;
        let steady = (pearson(&a1, &a2) + pearson(&b1, &b2)) / 2.0;
        let corrected = defined((raw / steady).clamp(-1.0, 1.0)).filter(|_| steady > 0.0);
        Self { raw: defined(raw), reliability: defined(steady), corrected }
    }

    /// For responses without noise, such as a network's.
    pub fn noiseless(a: Array2<f64>, b: Array2<f64>) -> Self {
        let raw = defined(spearman(&rdm(a), &rdm(b)));
        Self { raw, reliability: None, corrected: raw }
    }
}

/// The lower and upper bounds from `[subject, region]` profiles.
pub fn noise_ceiling(profiles: ArrayView2<f64>) -> [f64; 2] {
    let subjects = profiles.nrows();
    [false, true].map(|with_self| {
        let agreement = |subject: usize| {
            let group: Vec<usize> = (0..subjects).filter(|&other| with_self || other != subject).collect();
            spearman(
                &profiles.row(subject).to_vec(),
                &profiles.select(Axis(0), &group).sum_axis(Axis(0)).to_vec(),
            )
        };
        mean(&(0..subjects).map(agreement).collect::<Vec<_>>())
    })
}

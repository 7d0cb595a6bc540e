//! Descriptive statistics. Every SD divides by n.

use ndarray::{Array2, ArrayView2, Axis};

/// A spread this small beside the values themselves is rounding error.
pub(super) const ROUNDING: f64 = 1e-13;

/// What results hold in place of NaN, which JSON cannot carry.
pub fn defined(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn sd(values: &[f64]) -> f64 {
    covariance(values, values).sqrt()
}

/// The median of the values that are defined.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => f64::NAN,
        n => (sorted[(n - 1) / 2] + sorted[n / 2]) / 2.0,
    }
}

pub fn varies(values: &[f64]) -> bool {
    values.iter().any(|value| (value - values[0]).abs() > ROUNDING * values[0].abs())
}

fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (centre_a, centre_b) = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - centre_a) * (b - centre_b)).sum::<f64>() / a.len() as f64
}

pub fn pearson(a: &[f64], b: &[f64]) -> f64 {
    if varies(a) && varies(b) { (covariance(a, b) / (sd(a) * sd(b))).clamp(-1.0, 1.0) } else { f64::NAN }
}

/// The least-squares slope of `y` on `x`.
pub fn slope(y: &[f64], x: &[f64]) -> f64 {
    if varies(x) { covariance(x, y) / covariance(x, x) } else { f64::NAN }
}

/// Ranks from 1, ties averaged, and the size of each group of equal values.
pub(super) fn ranks(values: &[f64]) -> (Vec<f64>, Vec<usize>) {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranks, mut groups, mut below) = (vec![0.0; values.len()], Vec::new(), 0);
    for group in order.chunk_by(|a, b| a.0 == b.0) {
        for &(_, index) in group {
            ranks[index] = below as f64 + (group.len() + 1) as f64 / 2.0;
        }
        below += group.len();
        groups.push(group.len());
    }
    (ranks, groups)
}

pub fn spearman(a: &[f64], b: &[f64]) -> f64 {
    if a.iter().chain(b).any(|value| value.is_nan()) { f64::NAN } else { pearson(&ranks(a).0, &ranks(b).0) }
}

/// The reliability of a whole, from the correlation between its halves.
pub fn spearman_brown(r: f64) -> f64 {
    if r > -1.0 { 2.0 * r / (1.0 + r) } else { f64::NAN }
}

/// The highest correlation that two measures of these reliabilities can be expected to show.
pub fn ceiling(a: f64, b: f64) -> f64 {
    if a > 0.0 && b > 0.0 { (a * b).sqrt() } else { f64::NAN }
}

/// Fisher's 95 % interval.
pub fn correlation_interval(r: f64, n: usize) -> [f64; 2] {
    let reach = 1.959_963_984_540_054 / (n as f64 - 3.0).sqrt();
    [(r.atanh() - reach).tanh(), (r.atanh() + reach).tanh()]
}

/// Subtracts the mean and divides by the SD; a constant vector becomes zeros.
pub fn standardise(values: &mut [f64]) {
    let (centre, scale) = (mean(values), if varies(values) { sd(values).recip() } else { 0.0 });
    values.iter_mut().for_each(|value| *value = (*value - centre) * scale);
}

pub fn standardise_rows(values: &mut Array2<f64>) {
    for mut row in values.rows_mut() {
        let mut copy = row.to_vec();
        standardise(&mut copy);
        row.assign(&ndarray::aview1(&copy));
    }
}

/// Each column's mean, and the factor that gives it unit SD (zero for a constant column).
pub(crate) fn column_scales(values: ArrayView2<f64>) -> (ndarray::Array1<f64>, ndarray::Array1<f64>) {
    let n = values.nrows() as f64;
    let centre = values.sum_axis(Axis(0)) / n;
    let mut scale = ndarray::Array1::<f64>::zeros(values.ncols());
    for row in values.rows() {
        ndarray::azip!((sum in &mut scale, value in &row, centre in &centre) *sum += (value - centre).powi(2));
    }
    scale.zip_mut_with(&centre, |sum, centre| {
        let sd = (*sum / n).sqrt();
        *sum = if sd > ROUNDING * centre.abs() { sd.recip() } else { 0.0 };
    });
    (centre, scale)
}

/// `values` with each column standardised by the mean and SD that it has in `reference`.
pub fn standardise_columns(values: ArrayView2<f64>, reference: ArrayView2<f64>) -> Array2<f64> {
    let (centre, scale) = column_scales(reference);
    (&values - &centre) * &scale
}

//! The published tests across images: t, Shapiro–Wilk and Wilcoxon.

use super::stats::{defined, mean, ranks, sd, varies};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Whether per-image differences are centred on zero. Valid for one look, and blind to any error
/// that moves all images together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub mean: f64,
    pub sd: f64,
    pub sem: Option<f64>,
    pub t: Option<f64>,
    pub t_p: Option<f64>,
    pub shapiro_w: Option<f64>,
    pub shapiro_p: Option<f64>,
    pub wilcoxon_w: Option<f64>,
    pub wilcoxon_p: Option<f64>,
    /// The one that the paper would quote: Wilcoxon's if normality is rejected, else the t-test's.
    pub p: Option<f64>,
}

impl Tests {
    pub fn of(differences: &[f64]) -> Option<Self> {
        let centre = defined(mean(differences))?;
        let t = t_statistic(differences, 0.0);
        let t_p = defined(2.0 * t_cdf(-t.abs(), differences.len()));
        let (shapiro_w, shapiro_p) = shapiro_wilk(differences).unzip();
        let (wilcoxon_w, wilcoxon_p) = wilcoxon(differences).unzip();
        Some(Self {
            mean: centre,
            sd: sd(differences),
            sem: defined(sem(differences)),
            t: defined(t),
            t_p,
            shapiro_w,
            shapiro_p,
            wilcoxon_w,
            wilcoxon_p,
            p: if shapiro_p.is_some_and(|p| p < 0.05) { wilcoxon_p } else { t_p },
        })
    }
}

/// The one-tailed p that the mean of `values` lies below `level`.
pub fn t_test_below(values: &[f64], level: f64) -> f64 {
    t_cdf(t_statistic(values, level), values.len())
}

fn sem(values: &[f64]) -> f64 {
    sd(values) / (values.len() as f64 - 1.0).sqrt()
}

fn t_statistic(values: &[f64], level: f64) -> f64 {
    if varies(values) { (mean(values) - level) / sem(values) } else { f64::NAN }
}

fn t_cdf(t: f64, n: usize) -> f64 {
    match StudentsT::new(0.0, 1.0, n as f64 - 1.0) {
        Ok(distribution) if t.is_finite() => distribution.cdf(t),
        _ => f64::NAN,
    }
}

fn wilcoxon(differences: &[f64]) -> Option<(f64, f64)> {
    let signed: Vec<f64> = differences.iter().copied().filter(|&value| value != 0.0).collect();
    let n = signed.len();
    if n == 0 {
        return None;
    }
    let (ranks, ties) = ranks(&signed.iter().map(|value| value.abs()).collect::<Vec<_>>());
    let total = n * (n + 1) / 2;
    let positive: f64 = ranks.iter().zip(&signed).filter(|(_, value)| **value > 0.0).map(|(r, _)| r).sum();
    let w = positive.min(total as f64 - positive);
    let tail = if n <= 50 && ties.len() == differences.len() {
        let mut patterns = vec![0.0; total + 1];
        patterns[0] = 1.0;
        for rank in 1..=n {
            for sum in (rank..=total).rev() {
                patterns[sum] += patterns[sum - rank];
            }
        }
        patterns[..=w as usize].iter().sum::<f64>() / 2f64.powi(n as i32)
    } else {
        let tied: f64 = ties.iter().map(|&size| (size as f64).powi(3) - size as f64).sum();
        let variance = total as f64 * (2 * n + 1) as f64 / 12.0 - tied / 48.0;
        Normal::standard().cdf((w - total as f64 / 2.0) / variance.sqrt())
    };
    Some((w, (2.0 * tail).min(1.0)))
}

fn polynomial(coefficients: &[f64], at: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * at + coefficient)
}

/// Royston's approximation.
fn shapiro_wilk(values: &[f64]) -> Option<(f64, f64)> {
    const TAILS: [[f64; 6]; 2] = [
        [0.0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056],
        [0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
    ];
    let count = values.len();
    if count < 4 || !varies(values) {
        return None;
    }
    let (n, normal) = (count as f64, Normal::standard());
    // The coefficients are antisymmetric, so only the upper half is kept, largest first.
    let scores: Vec<f64> =
        (1..=count / 2).map(|i| -normal.inverse_cdf((i as f64 - 0.375) / (n + 0.25))).collect();
    let squares = |half: &[f64]| 2.0 * half.iter().map(|value| value * value).sum::<f64>();
    let tails = if count > 5 { 2 } else { 1 };
    let mut weights: Vec<f64> = (0..tails)
        .map(|i| scores[i] / squares(&scores).sqrt() + polynomial(&TAILS[i], n.sqrt().recip()))
        .collect();
    let scale = ((1.0 - squares(&weights)) / squares(&scores[tails..])).sqrt();
    weights.extend(scores[tails..].iter().map(|score| score * scale));

    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let sum: f64 = weights.iter().enumerate().map(|(i, a)| a * (sorted[count - 1 - i] - sorted[i])).sum();
    let w = ((sum / sd(values)).powi(2) / n).min(1.0 - f64::EPSILON);
    let (v, centre, log_sd) = if count >= 12 {
        (
            (1.0 - w).ln(),
            polynomial(&[-1.5861, -0.31082, -0.083751, 0.0038915], n.ln()),
            polynomial(&[-0.4803, -0.082676, 0.0030302], n.ln()),
        )
    } else {
        (
            -(0.459 * n - 2.273 - (1.0 - w).ln()).ln(),
            polynomial(&[0.544, -0.39978, 0.025054, -0.0006714], n),
            polynomial(&[1.3822, -0.77857, 0.062767, -0.0020322], n),
        )
    };
    Some((defined(w)?, normal.sf(defined((v - centre) / log_sd.exp())?)))
}

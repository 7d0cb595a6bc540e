//! Least-squares fits of y = c·exp(−k·t).

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1};

const LOWEST_RATE: f64 = -0.005;
const RATE_STEP: f64 = 0.0001;
const RATES: usize = 1051;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exponential {
    pub c: f64,
    pub k_per_ms: f64,
    pub r2: f64,
}

/// One fit for each column of `curves`, which is `[time, curve]`.
pub fn fit_exponentials(t_ms: &[f64], curves: ArrayView2<f64>) -> Vec<Exponential> {
    let t = aview1(t_ms);
    let rate = |step: usize| LOWEST_RATE + RATE_STEP * step as f64;
    let shapes = Array2::from_shape_fn((RATES, t.len()), |(step, at)| (-rate(step) * t[at]).exp());
    // The best amplitude leaves an error of Σy² less this.
    let explained = curves.t().dot(&shapes.t()).pow2() / shapes.pow2().sum_axis(Axis(1));
    let fit = |(y, explained): (ArrayView1<f64>, ArrayView1<f64>)| {
        let residuals = |k: f64| {
            let shape: Array1<f64> = t.mapv(|t| (-k * t).exp());
            let c = shape.dot(&y) / shape.dot(&shape);
            (c, &y - &(&shape * c), shape)
        };
        let slope = |k: f64| {
            let (c, residuals, shape) = residuals(k);
            c * (residuals * t).dot(&shape)
        };
        let best =
            (0..RATES).fold(0, |best, step| if explained[step] > explained[best] { step } else { best });
        let (mut low, mut high) = (rate(best.saturating_sub(1)), rate((best + 1).min(RATES - 1)));
        let (mut k_per_ms, at_low) = (rate(best), slope(low));
        if at_low * slope(high) < 0.0 {
            for _ in 0..44 {
                k_per_ms = (low + high) / 2.0;
                *(if slope(k_per_ms) * at_low > 0.0 { &mut low } else { &mut high }) = k_per_ms;
            }
        }
        let (c, residuals, _) = residuals(k_per_ms);
        let spread = (&y - y.sum() / y.len() as f64).pow2().sum();
        let r2 = if super::varies(&y.to_vec()) { 1.0 - residuals.dot(&residuals) / spread } else { f64::NAN };
        Exponential { c, k_per_ms, r2 }
    };
    curves.columns().into_iter().zip(explained.rows()).map(fit).collect()
}

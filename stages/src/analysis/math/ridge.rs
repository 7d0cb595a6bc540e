//! Ridge regression with a free intercept and a leave-one-out choice of penalty.
//!
//! For each penalty, G is the inverse of the penalised Gram matrix of *all* images, with the
//! constant vector projected out. The dual weights are then G·t, and the leave-one-out residuals
//! are those divided by G's diagonal. Holding an image out is one step of Cholesky elimination on
//! G, so a fold costs a few row operations instead of a new factorisation.

use super::bank::Basis;
use super::random::stream;
use super::stats::mean;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use rand::seq::SliceRandom;

const PENALTIES: [f64; 5] = [0.01, 0.1, 1.0, 10.0, 100.0];
const BATCH: usize = 100;
const LANES: usize = 8;

/// One ridge fit.
#[derive(Clone, Debug)]
pub struct Ridge {
    pub weights: Array1<f64>,
    pub intercept: f64,
    pub alpha: f64,
    pub loo_mse: [f64; 5],
}

impl Ridge {
    /// `features` is `[image, site]`.
    pub fn fit(features: ArrayView2<f64>, target: &[f64]) -> Self {
        let basis = Basis::new(features.to_owned());
        let solver = Solver::new(&basis.gram);
        let targets = [target];
        let mut fitter = solver.fitter(&targets);
        let fit = &fitter.fit_without(&[])[0];
        let weights = aview1(&fit.duals).dot(&basis.centred);
        let intercept = fit.intercept - weights.dot(&basis.centre);
        Self { weights, intercept, alpha: fit.alpha, loo_mse: fit.loo_mse }
    }
}

/// All that fits to one set of features have in common.
pub struct Solver<'a> {
    pub(super) gram: &'a Array2<f64>,
    penalties: [f64; 5],
    /// G for each penalty, its rows padded with zeros to whole vectors.
    inverses: [Array2<f64>; 5],
}

impl<'a> Solver<'a> {
    /// `gram` holds the dot products of the images' centred features.
    pub fn new(gram: &'a Array2<f64>) -> Self {
        let n = gram.nrows();
        let scale = gram.diag().sum() / n as f64;
        // A penalty that rounding would swallow could leave the matrix singular.
        let penalties = PENALTIES.map(|alpha| alpha.max(1e-10 * scale));
        let inverses = penalties.map(|alpha| {
            // Lifting the constant vector's eigenvalue to the others' size spares a cancellation.
            let mut lifted = gram + scale / n as f64;
            lifted.diag_mut().mapv_inplace(|value| value + alpha);
            let root = inverse_root(lifted.view());
            let inverse = root.t().dot(&root) - 1.0 / (n as f64 * (scale + alpha));
            let mut padded = Array2::zeros((n, n.next_multiple_of(LANES)));
            padded.slice_mut(s![.., ..n]).assign(&inverse);
            padded
        });
        Self { gram, penalties, inverses }
    }

    fn inverse(&self, penalty: usize) -> ArrayView2<'_, f64> {
        self.inverses[penalty].slice(s![.., ..self.gram.nrows()])
    }

    /// How often the target, dealt to the images at random, is predicted as well as it really is.
    /// From 100 to 2,000 deals are tried: the nearer the result is to 1 %, the more.
    pub fn permutation_p(&self, target: &[f64], seed: u64) -> f64 {
        let to_residuals: [_; 5] = std::array::from_fn(|penalty| {
            let inverse = self.inverse(penalty);
            &inverse / &inverse.diag()
        });
        let least_errors = |targets: ArrayView2<f64>| {
            let mut errors = vec![f64::INFINITY; targets.nrows()];
            for residuals in to_residuals.iter().map(|matrix| targets.dot(matrix)) {
                errors
                    .iter_mut()
                    .zip(residuals.rows())
                    .for_each(|(error, row)| *error = error.min(row.dot(&row)));
            }
            errors
        };
        let real = least_errors(aview1(target).insert_axis(Axis(0)))[0] * (1.0 + 1e-9);
        let (mut rng, mut dealt) = (stream(seed, "permutations"), target.to_vec());
        let mut batch = Array2::zeros((BATCH, target.len()));
        let (mut as_good, mut tried) = (0, 0);
        while as_good < 20 && tried < if as_good == 0 { 3 * BATCH } else { 20 * BATCH } {
            for mut row in batch.rows_mut() {
                dealt.shuffle(&mut rng);
                row.assign(&aview1(&dealt));
            }
            as_good += least_errors(batch.view()).into_iter().filter(|&error| error <= real).count();
            tried += BATCH;
        }
        (1 + as_good) as f64 / (1 + tried) as f64
    }

    pub(crate) fn fitter<'b>(&'b self, targets: &'b [&'b [f64]]) -> Fitter<'b> {
        let (n, width) = self.inverses[0].dim();
        let starts = std::array::from_fn(|penalty| {
            let inverse = self.inverse(penalty);
            let mut state = inverse.diag().to_vec();
            state.resize(width, 1.0);
            for target in targets {
                state.extend(inverse.dot(&(&aview1(target) - mean(target))));
                state.resize(state.len() + width - n, 0.0);
            }
            state
        });
        let fit = Fit { duals: vec![0.0; n], intercept: 0.0, alpha: 0.0, loo_mse: [0.0; 5] };
        Fitter {
            solver: self,
            targets,
            level: Level::new(),
            states: starts.clone(),
            starts,
            factor: Vec::new(),
            fits: vec![fit; targets.len()],
        }
    }
}

/// A prediction is `intercept` plus `duals` times the dot products with the centred images.
#[derive(Clone)]
pub(crate) struct Fit {
    pub duals: Vec<f64>,
    pub intercept: f64,
    pub alpha: f64,
    pub loo_mse: [f64; 5],
}

/// Fits several targets, fold after fold, reusing its memory.
pub(crate) struct Fitter<'a> {
    solver: &'a Solver<'a>,
    targets: &'a [&'a [f64]],
    level: Level,
    /// Per penalty: G's diagonal, then each target's dual weights, with no image held out.
    starts: [Vec<f64>; 5],
    states: [Vec<f64>; 5],
    factor: Vec<f64>,
    fits: Vec<Fit>,
}

impl Fitter<'_> {
    /// One fit per target, on all images but those `held` out.
    pub fn fit_without(&mut self, held: &[usize]) -> &[Fit] {
        let (n, width) = self.solver.inverses[0].dim();
        self.factor.resize(held.len() * width, 0.0);
        for (penalty, state) in self.states.iter_mut().enumerate() {
            state.copy_from_slice(&self.starts[penalty]);
            let inverse = self.solver.inverses[penalty].as_slice().expect("standard layout");
            let (factor, fits) = (&mut self.factor, &mut self.fits);
            dispatch!(self.level, simd => {
                eliminate(simd, inverse, width, held, factor, state);
                let (diagonal, duals) = state.split_at(width);
                for (fit, duals) in fits.iter_mut().zip(duals.chunks_exact(width)) {
                    fit.loo_mse[penalty] = squared_ratios(simd, duals, diagonal) / (n - held.len()) as f64;
                }
            });
        }
        let trained = (0..n).find(|image| !held.contains(image)).expect("some image is not held out");
        for (index, (fit, target)) in self.fits.iter_mut().zip(self.targets).enumerate() {
            let errors = fit.loo_mse;
            let best =
                (1..errors.len()).fold(0, |best, next| if errors[next] < errors[best] { next } else { best });
            fit.alpha = self.solver.penalties[best];
            fit.duals.copy_from_slice(&self.states[best][(1 + index) * width..][..n]);
            // A training image's residual is the penalty times its dual weight.
            let fitted = target[trained] - fit.alpha * fit.duals[trained];
            fit.intercept = fitted - self.solver.gram.row(trained).dot(&aview1(&fit.duals));
        }
        &self.fits
    }
}

/// Removes the `held` images from `state`, one Cholesky step each.
#[inline(always)]
fn eliminate<S: Simd>(
    simd: S,
    inverse: &[f64],
    width: usize,
    held: &[usize],
    factor: &mut [f64],
    state: &mut [f64],
) {
    let (diagonal, duals) = state.split_at_mut(width);
    for (step, &image) in held.iter().enumerate() {
        let (earlier, rest) = factor.split_at_mut(step * width);
        let row = &mut rest[..width];
        row.copy_from_slice(&inverse[image * width..][..width]);
        for earlier in earlier.chunks_exact(width) {
            subtract_scaled(simd, row, earlier, earlier[image]);
        }
        let scale = diagonal[image].sqrt().recip();
        for (row, diagonal) in row.chunks_exact_mut(LANES).zip(diagonal.chunks_exact_mut(LANES)) {
            let scaled = f64x8::from_slice(simd, row) * scale;
            scaled.store_slice(row);
            (f64x8::from_slice(simd, diagonal) - scaled * scaled).store_slice(diagonal);
        }
        for duals in duals.chunks_exact_mut(width) {
            subtract_scaled(simd, duals, row, duals[image] * scale);
        }
    }
    for &image in held {
        diagonal[image] = 1.0;
        duals.chunks_exact_mut(width).for_each(|duals| duals[image] = 0.0);
    }
}

#[inline(always)]
fn subtract_scaled<S: Simd>(simd: S, from: &mut [f64], values: &[f64], scale: f64) {
    for (from, values) in from.chunks_exact_mut(LANES).zip(values.chunks_exact(LANES)) {
        (f64x8::from_slice(simd, from) - f64x8::from_slice(simd, values) * scale).store_slice(from);
    }
}

#[inline(always)]
fn squared_ratios<S: Simd>(simd: S, top: &[f64], bottom: &[f64]) -> f64 {
    let mut sums = f64x8::splat(simd, 0.0);
    for (top, bottom) in top.chunks_exact(LANES).zip(bottom.chunks_exact(LANES)) {
        let ratio = f64x8::from_slice(simd, top) / f64x8::from_slice(simd, bottom);
        sums += ratio * ratio;
    }
    sums.as_slice().iter().sum()
}

/// The inverse of a positive definite matrix's Cholesky factor. Large matrices are halved, so that
/// nearly all the work is in matrix products, which are many times faster than the factorisation.
fn inverse_root(matrix: ArrayView2<f64>) -> Array2<f64> {
    let n = matrix.nrows();
    if n <= 48 {
        let factor = DMatrix::from_fn(n, n, |row, column| matrix[[row, column]]).cholesky();
        let root = factor.and_then(|factor| factor.l().solve_lower_triangular(&DMatrix::identity(n, n)));
        return Array2::from_shape_fn((n, n), |cell| root.as_ref().map_or(f64::NAN, |root| root[cell]));
    }
    let cut = n / 2;
    let upper = inverse_root(matrix.slice(s![..cut, ..cut]));
    let link = matrix.slice(s![cut.., ..cut]).dot(&upper.t());
    let lower = inverse_root((&matrix.slice(s![cut.., cut..]) - &link.dot(&link.t())).view());
    let mut root = Array2::zeros((n, n));
    root.slice_mut(s![cut.., ..cut]).assign(&-lower.dot(&link).dot(&upper));
    root.slice_mut(s![..cut, ..cut]).assign(&upper);
    root.slice_mut(s![cut.., cut..]).assign(&lower);
    root
}

//! Ridge regression with one unknown for each image, for when images are few.
//!
//! For each penalty, G is the inverse of the penalised Gram matrix of *all* images, with the
//! constant vector projected out. The dual weights are then G·t, and the leave-one-out residuals
//! are those divided by G's diagonal. Holding an image out is one step of Cholesky elimination on
//! G, so a fold costs a few row operations instead of a new factorisation.

use super::ridge::{Fits, Penalties, Solver, least};
use super::stats::mean;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2, aview1, s};

const LANES: usize = 8;

pub(super) struct ByImages {
    /// The dot products of the images' centred features.
    gram: Array2<f64>,
    penalties: Penalties,
    /// G for each penalty, its rows padded with zeros to whole vectors.
    inverses: [Array2<f64>; 5],
}

impl ByImages {
    pub fn new(centred: ArrayView2<f64>, penalties: Penalties) -> Self {
        let gram = centred.dot(&centred.t());
        let n = gram.nrows();
        let scale = gram.diag().sum() / n as f64;
        let inverses = penalties.map(|alpha| {
            // Lifting the constant vector's eigenvalue to the others' size spares a cancellation.
            let mut lifted = &gram + scale / n as f64;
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

    /// G's diagonal, then each target's dual weights, with no image held out.
    fn start(&self, penalty: usize, targets: &[&[f64]]) -> Vec<f64> {
        let ((n, width), inverse) = (self.inverses[penalty].dim(), self.inverse(penalty));
        let mut state = inverse.diag().to_vec();
        state.resize(width, 1.0);
        for target in targets {
            state.extend(inverse.dot(&(&aview1(target) - mean(target))));
            state.resize(state.len() + width - n, 0.0);
        }
        state
    }
}

impl Solver for ByImages {
    fn design(&self) -> ArrayView2<'_, f64> {
        self.gram.view()
    }

    fn is_dual(&self) -> bool {
        true
    }

    fn fit_without(&self, targets: &[&[f64]], held: &[Vec<usize>]) -> Vec<Fits> {
        let (n, width) = self.inverses[0].dim();
        let starts: [_; 5] = std::array::from_fn(|penalty| self.start(penalty, targets));
        let (mut states, mut factor, level) = (starts.clone(), Vec::new(), Level::new());
        let mut errors = vec![[0.0; 5]; targets.len()];
        let mut all = vec![Fits::new(n, held.len()); targets.len()];
        for held in held {
            factor.resize(held.len() * width, 0.0);
            for (penalty, state) in states.iter_mut().enumerate() {
                state.copy_from_slice(&starts[penalty]);
                let inverse = self.inverses[penalty].as_slice().expect("standard layout");
                dispatch!(level, simd => {
                    eliminate(simd, inverse, width, held, &mut factor, state);
                    let (diagonal, duals) = state.split_at(width);
                    for (errors, duals) in errors.iter_mut().zip(duals.chunks_exact(width)) {
                        errors[penalty] = squared_ratios(simd, duals, diagonal) / (n - held.len()) as f64;
                    }
                });
            }
            let trained = (0..n).find(|image| !held.contains(image)).expect("some image is not held out");
            for (index, (fits, &errors)) in all.iter_mut().zip(&errors).enumerate() {
                let best = least(errors);
                let (alpha, duals) =
                    (self.penalties[best], aview1(&states[best][(1 + index) * width..][..n]));
                // A training image's residual is the penalty times its dual weight.
                let fitted = targets[index][trained] - alpha * duals[trained];
                fits.push(duals, fitted - self.gram.row(trained).dot(&duals), alpha, errors);
            }
        }
        all
    }

    fn loo_errors(&self, targets: ArrayView2<f64>) -> Vec<[f64; 5]> {
        let errors: [_; 5] = std::array::from_fn(|penalty| {
            let inverse = self.inverse(penalty);
            targets.dot(&inverse).pow2().dot(&(inverse.diag().powi(-2) / self.gram.nrows() as f64))
        });
        (0..targets.nrows()).map(|target| errors.each_ref().map(|errors| errors[target])).collect()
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

//! Partial least squares, and network features sent through it into neural space and back.
//!
//! It works on dot products between images, so 100,000 units cost one Gram matrix.

use super::bank::Basis;
use super::ridge::Solver;
use super::stats::standardise_columns;
use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

const COMPONENTS: usize = 8;

/// The training images on one side of a map.
struct Side<'a> {
    values: ArrayView2<'a, f64>,
    scores: Array2<f64>,
    gram: Array2<f64>,
}

impl<'a> Side<'a> {
    fn new(values: ArrayView2<'a, f64>) -> Self {
        let scores = standardise_columns(values, values);
        Self { values, gram: scores.dot(&scores.t()), scores }
    }

    /// The dot products of new images with the training images.
    fn kernel(&self, new: ArrayView2<f64>) -> Array2<f64> {
        standardise_columns(new, self.values).dot(&self.scores.t())
    }
}

/// A fitted map. Each prediction is a weighted sum of the training outputs.
struct Pls {
    coefficients: Array2<f64>,
}

impl Pls {
    fn fit(from: &Side, to: &Side) -> Self {
        let n = from.gram.nrows();
        let (values, vectors) = eigen(&to.gram);
        let root = vectors * values.mapv(|value| value.max(0.0).sqrt());
        let mut gram = from.gram.clone();
        // What deflation has done so far to a new image's dot products.
        let mut deflation = Array2::<f64>::eye(n);
        let mut coefficients = Array2::zeros((n, n));
        let negligible = 1e-12 * from.gram.diag().sum() * to.gram.diag().sum();
        for _ in 0..COMPONENTS {
            let (values, vectors) = eigen(&root.t().dot(&gram).dot(&root));
            let leading = (0..n).fold(0, |best, next| if values[next] > values[best] { next } else { best });
            if values[leading] <= negligible {
                break;
            }
            let direction = root.dot(&vectors.column(leading)).insert_axis(Axis(1));
            let score = gram.dot(&direction);
            let length = score.pow2().sum().sqrt();
            let (score, new_score) = (score / length, deflation.dot(&direction) / length);
            coefficients += &new_score.dot(&score.t());
            let loading = score.t().dot(&gram);
            deflation -= &new_score.dot(&loading);
            gram -= &score.dot(&loading);
            for matrix in [&mut deflation, &mut gram] {
                *matrix -= &matrix.dot(&score).dot(&score.t());
            }
        }
        Self { coefficients }
    }

    /// `[new image, training image]`. The scores are centred, so each row sums to one.
    fn mixture(&self, kernel: &Array2<f64>) -> Array2<f64> {
        kernel.dot(&self.coefficients) + (kernel.ncols() as f64).recip()
    }
}

fn eigen(matrix: &Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    let n = matrix.nrows();
    let parts = DMatrix::from_fn(n, n, |row, column| matrix[[row, column]]).symmetric_eigen();
    (
        aview1(parts.eigenvalues.as_slice()).to_owned(),
        Array2::from_shape_fn((n, n), |cell| parts.eigenvectors[cell]),
    )
}

/// Held-out positions read from `features` that have passed through baseline neural space, each of
/// the neural `states`, and back. Returns `[state][target][image]`; `folds` labels each image.
pub fn neuralize(
    features: ArrayView2<f64>,
    baseline: ArrayView2<f64>,
    states: &[Array2<f64>],
    targets: &[&[f64]],
    folds: &[usize],
) -> Vec<Vec<Vec<f64>>> {
    let mut positions = vec![vec![vec![f64::NAN; folds.len()]; targets.len()]; states.len()];
    for fold in folds.iter().copied().collect::<std::collections::BTreeSet<_>>() {
        let (held, train): (Vec<usize>, Vec<usize>) =
            (0..folds.len()).partition(|&image| folds[image] == fold);
        let (units, sites) = (features.select(Axis(0), &train), baseline.select(Axis(0), &train));
        let (model, neural) = (Side::new(units.view()), Side::new(sites.view()));
        let inward = Pls::fit(&model, &neural).mixture(&model.kernel(features.select(Axis(0), &held).view()));
        let arrived = neural.kernel(inward.dot(&sites).view());
        let outward = Pls::fit(&neural, &model);

        // The decoder is linear, so a mixture of images decodes as the same mixture of their positions.
        let basis = Basis::new(units);
        let known: Vec<Vec<f64>> =
            targets.iter().map(|all| train.iter().map(|&image| all[image]).collect()).collect();
        let known: Vec<&[f64]> = known.iter().map(Vec::as_slice).collect();
        let solver = Solver::new(&basis.gram);
        let mut fitter = solver.fitter(&known);
        let fits = fitter.fit_without(&[]);
        for (state, positions) in states.iter().zip(&mut positions) {
            let adapted = state.select(Axis(0), &train);
            let moved = Pls::fit(&neural, &Side::new(adapted.view())).mixture(&arrived).dot(&adapted);
            let back = outward.mixture(&neural.kernel(moved.view())).dot(&basis.gram);
            for (fit, positions) in fits.iter().zip(positions) {
                for (&image, value) in held.iter().zip(back.dot(&aview1(&fit.duals))) {
                    positions[image] = value + fit.intercept;
                }
            }
        }
    }
    positions
}

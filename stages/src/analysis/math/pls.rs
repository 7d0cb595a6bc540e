//! Partial least squares, and network features sent through it into neural space and back.
//!
//! Components are found from products with single vectors, so nothing is ever decomposed that is as
//! large as the images or the units.

use super::random::stream;
use super::ridge::Basis;
use super::stats::column_scales;
use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::RngExt;

const COMPONENTS: usize = 8;

/// The training images on one side of a map, standardised.
struct Side {
    centre: Array1<f64>,
    scale: Array1<f64>,
    /// `[image, column]`
    scores: Array2<f64>,
    /// Their dot products, if multiplying by those is quicker than by the scores twice.
    gram: Option<Array2<f64>>,
    total: f64,
}

impl Side {
    fn new(values: ArrayView2<f64>) -> Self {
        let (centre, scale) = column_scales(values);
        let scores = (&values - &centre) * &scale;
        let gram = (scores.nrows() < 2 * scores.ncols()).then(|| scores.dot(&scores.t()));
        Self { centre, scale, gram, total: scores.fold(0.0, |sum, score| sum + score * score), scores }
    }

    /// The images' scores, weighted and summed.
    fn blend(&self, weights: &Array1<f64>) -> Array1<f64> {
        mix(&self.scores, weights)
    }

    /// Each image's dot product with that blend.
    fn spread(&self, weights: &Array1<f64>) -> Array1<f64> {
        self.gram.as_ref().map_or_else(|| self.scores.dot(&self.blend(weights)), |gram| gram.dot(weights))
    }
}

/// `weights.dot(rows)`, but row by row, which is several times faster.
fn mix(rows: &Array2<f64>, weights: &Array1<f64>) -> Array1<f64> {
    let mut sum = Array1::zeros(rows.ncols());
    rows.rows().into_iter().zip(weights).for_each(|(row, &weight)| sum.scaled_add(weight, &row));
    sum
}

/// A fitted map.
struct Pls<'a> {
    from: &'a Side,
    /// `[component, input column]`: they take standardised inputs to scores.
    rotations: Array2<f64>,
    /// `[component, training image]`, orthonormal.
    scores: Array2<f64>,
}

impl<'a> Pls<'a> {
    fn fit(from: &'a Side, to: &Side) -> Self {
        let images = from.scores.nrows();
        // Each score is the spread of one row of `blends`.
        let [mut scores, mut blends] = [(); 2].map(|()| Array2::zeros((0, images)));
        let inputs_are_fewer = from.scores.ncols() < to.scores.ncols();
        let (narrow, wide) = if inputs_are_fewer { (from, to) } else { (to, from) };
        for _ in 0..COMPONENTS {
            let deflated = |values: Array1<f64>| &values - &mix(&scores, &scores.dot(&values));
            let up = |weights: &Array1<f64>| deflated(narrow.scores.dot(weights));
            let across = |weights: &Array1<f64>| deflated(wide.spread(&up(weights)));
            let (value, weights) = leading(narrow.scores.ncols(), &|weights| narrow.blend(&across(weights)));
            if value <= 1e-12 * from.total * to.total {
                break;
            }
            let blend = if inputs_are_fewer { across(&weights) } else { up(&weights) };
            let spread = from.spread(&blend);
            let blend = blend - scores.dot(&spread).dot(&blends);
            let score = deflated(spread);
            let length = score.dot(&score).sqrt();
            blends.push_row((blend / length).view()).expect("a value for each image");
            scores.push_row((score / length).view()).expect("a value for each image");
        }
        Self { from, rotations: blends.dot(&from.scores), scores }
    }

    /// For `new` inputs, whatever linear function of the outputs has the `known` values in training.
    fn predict(&self, new: ArrayView2<f64>, known: ArrayView2<f64>) -> Array2<f64> {
        let scores = ((&new - &self.from.centre) * &self.from.scale).dot(&self.rotations.t());
        let mean = known.sum_axis(Axis(0)) / known.nrows() as f64;
        scores.dot(&self.scores.dot(&(&known - &mean))) + mean
    }
}

/// The largest eigenvalue and its vector, by Lanczos's method, of the positive semi-definite matrix
/// that `times` multiplies by.
fn leading(size: usize, times: &dyn Fn(&Array1<f64>) -> Array1<f64>) -> (f64, Array1<f64>) {
    let mut rng = stream(0, "lanczos");
    let mut next = Array1::from_shape_simple_fn(size, || rng.random::<f64>() - 0.5);
    let (mut length, mut basis) = (next.dot(&next).sqrt(), Array2::zeros((0, size)));
    let mut steps: Vec<(f64, f64)> = Vec::new();
    loop {
        let vector = next / length;
        next = times(&vector);
        let diagonal = next.dot(&vector);
        basis.push_row(vector.view()).expect("a value for each column");
        // Once leaves rounding errors along the basis that are as large as what remains.
        for _ in 0..2 {
            next -= &mix(&basis, &basis.dot(&next));
        }
        length = next.dot(&next).sqrt();
        steps.push((diagonal, length));
        let count = steps.len();
        let spent = count == size || length <= 1e-13 * steps[0].0.abs() || !length.is_normal();
        if spent || count.is_multiple_of(8) {
            let entry = |row: usize, column: usize| match row.abs_diff(column) {
                0 => steps[row].0,
                1 => steps[row.min(column)].1,
                _ => 0.0,
            };
            let parts = DMatrix::from_fn(count, count, entry).symmetric_eigen();
            let (index, value) = parts.eigenvalues.argmax();
            let weights = Array1::from_iter(parts.eigenvectors.column(index).iter().copied());
            if spent || length * weights[count - 1].abs() <= 1e-12 * value {
                return (value, weights.dot(&basis));
            }
        }
    }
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
        let arrived = Pls::fit(&model, &neural).predict(features.select(Axis(0), &held).view(), sites.view());
        let outward = Pls::fit(&neural, &model);

        // The decoder is linear, so it can be applied before the map back to features.
        let known: Vec<Vec<f64>> =
            targets.iter().map(|all| train.iter().map(|&image| all[image]).collect()).collect();
        let basis = Basis::new(units);
        let mut decoded = Array2::zeros((train.len(), 0));
        for ridge in basis.ridges(&known.iter().map(Vec::as_slice).collect::<Vec<_>>()) {
            let values =
                basis.centred.dot(&ridge.weights) + basis.centre.dot(&ridge.weights) + ridge.intercept;
            decoded.push_column(values.view()).expect("a value for each image");
        }
        for (state, positions) in states.iter().zip(&mut positions) {
            let adapted = state.select(Axis(0), &train);
            let moved = Pls::fit(&neural, &Side::new(adapted.view())).predict(arrived.view(), adapted.view());
            for ((row, target), value) in outward.predict(moved.view(), decoded.view()).indexed_iter() {
                positions[target][held[row]] = *value;
            }
        }
    }
    positions
}

//! Ridge regression with one unknown for each site, whose work is linear in the images.
//!
//! Each fold rotates the sites so that its scatter matrix is tridiagonal. A penalty keeps it so,
//! and then costs one pass over the images for their leverages, and one for each target.

use super::ridge::{Fits, Penalties, Solver, least};
use nalgebra::{DMatrix, DVector, SymmetricTridiagonal};
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};
use std::cell::OnceCell;

pub(super) struct BySites<'a> {
    centred: ArrayView2<'a, f64>,
    scatter: Array2<f64>,
    penalties: Penalties,
    /// The fold that holds nothing out.
    whole: OnceCell<Fold>,
}

impl<'a> BySites<'a> {
    pub fn new(centred: ArrayView2<'a, f64>, penalties: Penalties) -> Self {
        Self { centred, scatter: centred.t().dot(&centred), penalties, whole: OnceCell::new() }
    }

    fn fold(&self, held: &[usize]) -> Fold {
        let (images, sites) = self.centred.dim();
        let count = (images - held.len()) as f64;
        let mut trains = Array1::ones(images);
        held.iter().for_each(|&image| trains[image] = 0.0);
        let left_out = self.centred.select(Axis(0), held);
        let centre = left_out.sum_axis(Axis(0)) / -count;
        let scatter = &self.scatter - &left_out.t().dot(&left_out);
        let scatter = DMatrix::from_fn(sites, sites, |a, b| scatter[[a, b]] - count * centre[a] * centre[b]);
        let (axes, diagonal, beside) = match sites {
            0 => (scatter, DVector::zeros(0), DVector::zeros(0)),
            _ => SymmetricTridiagonal::new(scatter).unpack(),
        };
        let axes = Array2::from_shape_fn((sites, sites), |(axis, site)| axes[(site, axis)]);
        let mut rotated = axes.dot(&self.centred.t()).as_standard_layout().into_owned();
        rotated -= &axes.dot(&centre).insert_axis(Axis(1));
        let factors = self.penalties.map(|alpha| Factor::new(diagonal.as_slice(), beside.as_slice(), alpha));
        let shares = factors.each_ref().map(|factor| {
            let share = |(leverage, &trains): (f64, &f64)| match trains {
                0.0 => 0.0,
                _ => (1.0 - count.recip() - leverage).powi(-2) / count,
            };
            factor.leverages(&rotated).into_iter().zip(&trains).map(share).collect()
        });
        Fold { trains, centre, axes, rotated, factors, shares }
    }
}

struct Fold {
    /// One for each training image, and zero for the others.
    trains: Array1<f64>,
    /// Of the training images.
    centre: Array1<f64>,
    /// `[axis, site]`
    axes: Array2<f64>,
    /// `[axis, image]`, about that centre.
    rotated: Array2<f64>,
    factors: [Factor; 5],
    /// By penalty: what an image's squared residual adds to the leave-one-out error.
    shares: [Array1<f64>; 5],
}

/// Fits to several targets.
struct Solved {
    means: Array1<f64>,
    /// By penalty, `[target, axis]`.
    weights: [Array2<f64>; 5],
    errors: Vec<[f64; 5]>,
}

impl Fold {
    fn solve(&self, targets: ArrayView2<f64>) -> Solved {
        let means = targets.dot(&self.trains) / self.trains.sum();
        let centred = (&targets - &means.view().insert_axis(Axis(1))) * &self.trains;
        let products = centred.dot(&self.rotated.t());
        let weights = self.factors.each_ref().map(|factor| factor.solve(products.clone()));
        let stacked = ndarray::concatenate(Axis(0), &weights.each_ref().map(|weights| weights.view()));
        let fitted = stacked.expect("equal widths").dot(&self.rotated);
        let error = |target: usize, penalty: usize| {
            Zip::from(centred.row(target))
                .and(fitted.row(penalty * targets.nrows() + target))
                .and(&self.shares[penalty])
                .fold(0.0, |sum, value, fitted, share| sum + (value - fitted).powi(2) * share)
        };
        let errors = (0..targets.nrows()).map(|target| std::array::from_fn(|penalty| error(target, penalty)));
        Solved { errors: errors.collect(), means, weights }
    }
}

impl Solver for BySites<'_> {
    fn design(&self) -> ArrayView2<'_, f64> {
        self.centred.view()
    }

    fn is_dual(&self) -> bool {
        false
    }

    fn fit_without(&self, targets: &[&[f64]], held: &[Vec<usize>]) -> Vec<Fits> {
        let (images, sites) = self.centred.dim();
        let mut all = vec![Fits::new(sites, held.len()); targets.len()];
        let targets =
            Array2::from_shape_fn((targets.len(), images), |(target, image)| targets[target][image]);
        for held in held {
            let fold = self.fold(held);
            let Solved { means, weights, errors } = fold.solve(targets.view());
            for (target, (fits, errors)) in all.iter_mut().zip(errors).enumerate() {
                let best = least(errors);
                let weights = weights[best].row(target).dot(&fold.axes);
                let intercept = means[target] - weights.dot(&fold.centre);
                fits.push(weights.view(), intercept, self.penalties[best], errors);
            }
        }
        all
    }

    fn loo_errors(&self, targets: ArrayView2<f64>) -> Vec<[f64; 5]> {
        self.whole.get_or_init(|| self.fold(&[])).solve(targets).errors
    }
}

/// L·D·Lᵀ of a penalised tridiagonal matrix: for each row, L's entry left of the diagonal, and 1/D.
struct Factor(Vec<(f64, f64)>);

impl Factor {
    fn new(diagonal: &[f64], beside: &[f64], alpha: f64) -> Self {
        let mut inverse = 0.0;
        let row = |(diagonal, beside): (&f64, &f64)| {
            let link = beside * inverse;
            inverse = (diagonal + alpha - link * beside).recip();
            (link, inverse)
        };
        Self(diagonal.iter().zip([0.0].iter().chain(beside)).map(row).collect())
    }

    fn leverages(&self, rotated: &Array2<f64>) -> Array1<f64> {
        let [mut sums, mut whitened] = [(); 2].map(|()| Array1::<f64>::zeros(rotated.ncols()));
        for (row, &(link, inverse)) in rotated.rows().into_iter().zip(&self.0) {
            Zip::from(&mut sums).and(&mut whitened).and(row).for_each(|sum, whitened, value| {
                *whitened = value - link * *whitened;
                *sum += whitened.powi(2) * inverse;
            });
        }
        sums
    }

    fn solve(&self, mut sides: Array2<f64>) -> Array2<f64> {
        for mut side in sides.rows_mut() {
            let mut carried = 0.0;
            for (value, (link, inverse)) in side.iter_mut().zip(&self.0) {
                carried = *value - link * carried;
                *value = carried * inverse;
            }
            carried = 0.0;
            for (value, (link, _)) in side.iter_mut().zip(&self.0).rev() {
                *value -= carried;
                carried = link * *value;
            }
        }
        sides
    }
}

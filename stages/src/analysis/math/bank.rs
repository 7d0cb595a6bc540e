//! Cross-validated decoders: for each shuffle and image, the one that never saw that image.

use super::random::{Folds, Splits};
use super::repeats::Repeats;
use super::ridge::{Basis, Fits, Solver};
use super::stats::{mean, pearson, spearman_brown};
use ndarray::{Array1, Array2, ArrayView2, Axis, Slice, aview1};
use serde::{Deserialize, Serialize};

impl Basis {
    /// One bank for each target.
    pub fn fit(&self, targets: &[&[f64]], folds: &Folds) -> Vec<Bank> {
        Bank::fit(&*self.solver(folds.fits()), targets, folds)
    }
}

pub struct Bank {
    /// For each shuffle and fold, in that order.
    pub fits: Fits,
    /// Their coefficients weigh images, not sites.
    dual: bool,
    /// `[shuffle, image]`: the predictions for the training features.
    pub held_out: Array2<f64>,
    /// `[image, coefficient]`: each image's decoders averaged over the shuffles. A last row, for
    /// images outside the training set, averages them all.
    mean_coefficients: Array2<f64>,
    mean_intercepts: Array1<f64>,
}

impl Bank {
    pub fn fit(solver: &dyn Solver, targets: &[&[f64]], folds: &Folds) -> Vec<Self> {
        let (design, count, shuffles) = (solver.design(), folds.count(), folds.0.len());
        let n = design.nrows();
        let mut held = vec![Vec::new(); folds.fits()];
        // Each image's share in each decoder, for averaging.
        let mut shares = Array2::zeros((n + 1, held.len()));
        shares.row_mut(n).fill((held.len() as f64).recip());
        for (shuffle, labels) in folds.0.iter().enumerate() {
            for (image, fold) in labels.iter().enumerate() {
                held[shuffle * count + fold].push(image);
                shares[[image, shuffle * count + fold]] = (shuffles as f64).recip();
            }
        }
        let bank = |fits: Fits| {
            let fitted = fits.coefficients.dot(&design.t());
            let held_out = Array2::from_shape_fn((shuffles, n), |(shuffle, image)| {
                let row = shuffle * count + folds.0[shuffle][image];
                fitted[[row, image]] + fits.intercepts[row]
            });
            Self {
                dual: solver.is_dual(),
                held_out,
                mean_coefficients: shares.dot(&fits.coefficients),
                mean_intercepts: shares.dot(&aview1(&fits.intercepts)),
                fits,
            }
        };
        solver.fit_without(targets, &held).into_iter().map(bank).collect()
    }

    fn weights(&self, coefficients: &Array2<f64>, basis: &Basis, sites: Slice) -> Array2<f64> {
        match self.dual {
            true => coefficients.dot(&basis.centred.slice_axis(Axis(1), sites)),
            false => coefficients.slice_axis(Axis(1), sites).to_owned(),
        }
    }

    /// The readout's weights for some of the sites.
    pub fn mean_weights(&self, basis: &Basis, sites: Slice) -> Array2<f64> {
        self.weights(&self.mean_coefficients, basis, sites)
    }

    /// The held-out prediction for each training image.
    pub fn predictions(&self) -> Vec<f64> {
        (self.held_out.sum_axis(Axis(0)) / self.held_out.nrows() as f64).to_vec()
    }

    pub fn readout(&self, basis: &Basis) -> Readout {
        let weights = self.mean_weights(basis, (..).into());
        let intercepts = (&self.mean_intercepts - &weights.dot(&basis.centre)).to_vec();
        Readout { weights, intercepts }
    }

    fn correlations(&self, target: &[f64]) -> Vec<f64> {
        self.held_out.rows().into_iter().map(|shuffle| pearson(&shuffle.to_vec(), target)).collect()
    }

    /// The correlation of predictions with the truth, averaged over shuffles.
    pub fn accuracy(&self, target: &[f64]) -> f64 {
        mean(&self.correlations(target))
    }

    /// The same, each shuffle corrected by the reliability of its predictions for the training `trials`.
    pub fn corrected_accuracy(
        &self,
        target: &[f64],
        basis: &Basis,
        folds: &Folds,
        trials: &Repeats,
        splits: &Splits,
    ) -> f64 {
        let weights = self.weights(&self.fits.coefficients, basis, (..).into());
        let intercepts = &aview1(&self.fits.intercepts) - &weights.dot(&basis.centre);
        let count = folds.count();
        let predictions = trials.map(&|image, features| {
            let rows: Vec<usize> =
                folds.0.iter().enumerate().map(|(shuffle, labels)| shuffle * count + labels[image]).collect();
            features.dot(&weights.select(Axis(0), &rows).t()) + intercepts.select(Axis(0), &rows)
        });
        let pairs = self.correlations(target).into_iter().zip(predictions.reliability(splits));
        mean(
            &pairs
                .map(|(r, steady)| if steady > 0.0 { r / steady.sqrt() } else { f64::NAN })
                .collect::<Vec<_>>(),
        )
    }

    /// For each target, the reliability of predictions when each half trains its own decoders.
    /// Every image needs two repetitions.
    pub fn refit_reliability(
        trials: &Repeats,
        targets: &[&[f64]],
        folds: &Folds,
        splits: &Splits,
    ) -> Vec<f64> {
        let mut means = vec![0.0; targets.len()];
        for order in &splits.0 {
            let [first, second] = trials.halves(order).map(|half| Basis::new(half).fit(targets, folds));
            for ((mean, a), b) in means.iter_mut().zip(first).zip(second) {
                *mean += spearman_brown(pearson(&a.predictions(), &b.predictions())) / splits.0.len() as f64;
            }
        }
        means
    }
}

/// One weight vector and intercept for each training image, then one for any other image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readout {
    pub weights: Array2<f64>,
    pub intercepts: Vec<f64>,
}

impl Readout {
    pub fn predict(&self, image: usize, features: &[f64]) -> f64 {
        self.weights.row(image).dot(&aview1(features)) + self.intercepts[image]
    }

    /// From `[training image, site]`.
    pub fn predict_each(&self, features: ArrayView2<f64>) -> Vec<f64> {
        let rows = features.rows().into_iter().zip(self.weights.rows()).zip(&self.intercepts);
        rows.map(|((features, weights), intercept)| features.dot(&weights) + intercept).collect()
    }

    /// The predictions for every trial of the training images, as responses of one site.
    pub fn predict_trials(&self, trials: &Repeats) -> Repeats {
        trials.map(&|image, features| {
            (features.dot(&self.weights.row(image)) + self.intercepts[image]).insert_axis(Axis(1))
        })
    }
}

//! Cross-validated decoders: for each shuffle and image, the one that never saw that image.

use super::random::{Folds, Splits};
use super::repeats::Repeats;
use super::ridge::Solver;
use super::stats::{mean, pearson, spearman_brown};
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Serialize};

/// The training images' features, centred.
pub struct Basis {
    pub centre: Array1<f64>,
    pub centred: Array2<f64>,
    pub gram: Array2<f64>,
}

impl Basis {
    /// `features` is `[image, site]`.
    pub fn new(mut features: Array2<f64>) -> Self {
        let centre = features.sum_axis(Axis(0)) / features.nrows() as f64;
        features -= &centre;
        Self { centre, gram: features.dot(&features.t()), centred: features }
    }

    /// One bank for each target.
    pub fn fit(&self, targets: &[&[f64]], folds: &Folds) -> Vec<Bank> {
        Bank::fit(&Solver::new(&self.gram), targets, folds)
    }
}

pub struct Bank {
    /// `[shuffle × fold, training image]`
    duals: Array2<f64>,
    intercepts: Vec<f64>,
    /// The penalty chosen for each shuffle and fold, in that order.
    pub alphas: Vec<f64>,
    /// `[shuffle, image]`: the predictions for the training features.
    pub held_out: Array2<f64>,
    /// `[image, training image]`: each image's decoders averaged over the shuffles. A last row, for
    /// images outside the training set, averages them all.
    pub mean_duals: Array2<f64>,
    mean_intercepts: Vec<f64>,
}

impl Bank {
    pub fn fit(solver: &Solver, targets: &[&[f64]], folds: &Folds) -> Vec<Self> {
        let (n, count, shuffles) = (solver.gram.nrows(), folds.count(), folds.0.len());
        let empty = |_| Self {
            duals: Array2::zeros((shuffles * count, n)),
            intercepts: Vec::new(),
            alphas: Vec::new(),
            held_out: Array2::zeros((shuffles, n)),
            mean_duals: Array2::zeros((0, 0)),
            mean_intercepts: Vec::new(),
        };
        let mut banks: Vec<Self> = targets.iter().map(empty).collect();
        let mut fitter = solver.fitter(targets);
        let mut held = Vec::new();
        // Each image's share in each decoder, for averaging.
        let mut shares = Array2::zeros((n + 1, shuffles * count));
        shares.row_mut(n).fill(((shuffles * count) as f64).recip());
        for (shuffle, labels) in folds.0.iter().enumerate() {
            for fold in 0..count {
                held.clear();
                held.extend((0..n).filter(|&image| labels[image] == fold));
                let row = shuffle * count + fold;
                held.iter().for_each(|&image| shares[[image, row]] = (shuffles as f64).recip());
                for (bank, fit) in banks.iter_mut().zip(fitter.fit_without(&held)) {
                    bank.duals.row_mut(row).assign(&aview1(&fit.duals));
                    bank.intercepts.push(fit.intercept);
                    bank.alphas.push(fit.alpha);
                }
            }
        }
        for bank in &mut banks {
            let fitted = bank.duals.dot(solver.gram);
            for ((shuffle, image), value) in bank.held_out.indexed_iter_mut() {
                let row = shuffle * count + folds.0[shuffle][image];
                *value = fitted[[row, image]] + bank.intercepts[row];
            }
            bank.mean_duals = shares.dot(&bank.duals);
            bank.mean_intercepts = shares.dot(&aview1(&bank.intercepts)).to_vec();
        }
        banks
    }

    /// The held-out prediction for each training image.
    pub fn predictions(&self) -> Vec<f64> {
        (self.held_out.sum_axis(Axis(0)) / self.held_out.nrows() as f64).to_vec()
    }

    pub fn readout(&self, basis: &Basis) -> Readout {
        let weights = self.mean_duals.dot(&basis.centred);
        let intercepts = (&aview1(&self.mean_intercepts) - &weights.dot(&basis.centre)).to_vec();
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
        let weights = self.duals.dot(&basis.centred);
        let intercepts = &aview1(&self.intercepts) - &weights.dot(&basis.centre);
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

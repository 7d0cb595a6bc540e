//! The fast cross-validation against its definition.

use ndarray::{Array2, Axis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use spikeloop::analysis::math::{Basis, Folds, Repeats, Ridge, Splits, pearson, spearman_brown, stream};

fn uniform(seed: u64, rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = stream(seed, "test");
    Array2::from_shape_simple_fn((rows, columns), || rng.random())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn eliminating_a_fold_equals_fitting_without_it(seed: u64, images in 8..110usize, sites in 1..130usize, count in 2..7usize) {
        let features = uniform(seed, images, sites);
        let target = (&features.column(0) + &uniform(!seed, images, 1).column(0)).to_vec();
        let folds = Folds::draw(seed, images, count, 1);
        let basis = Basis::new(features.clone());
        let bank = &basis.fit(&[&target], &folds)[0];
        let predictions = bank.readout(&basis).predict_each(features.view());
        for fold in 0..count {
            let (held, train): (Vec<usize>, Vec<usize>) = (0..images).partition(|&image| folds.0[0][image] == fold);
            let known: Vec<f64> = train.iter().map(|&image| target[image]).collect();
            let training = features.select(Axis(0), &train);
            let fit = Ridge::fit(training.view(), &known);
            // At the least-squares optimum the gradient vanishes.
            let residuals = ndarray::arr1(&known) - training.dot(&fit.weights) - fit.intercept;
            let gradient = residuals.dot(&training) - &fit.weights * fit.alpha;
            prop_assert!(residuals.sum().abs() < 1e-8 && gradient.iter().all(|value| value.abs() < 1e-8));
            prop_assert_eq!(bank.alphas[fold], fit.alpha);
            for image in held {
                let direct = features.row(image).dot(&fit.weights) + fit.intercept;
                prop_assert!((predictions[image] - direct).abs() < 1e-8);
                prop_assert!((bank.held_out[[0, image]] - direct).abs() < 1e-8);
            }
        }
    }

    #[test]
    fn ragged_reliability_is_the_corrected_correlation_of_halves(seed: u64, images in 5..20usize) {
        let images: Vec<_> = (0..images).map(|image| uniform(seed ^ image as u64, 2 + image % 5, 3) + image as f64).collect();
        let repeats = Repeats { ids: (0..images.len()).collect(), images };
        let splits = Splits::draw(seed, 6, 1);
        let [a, b] = repeats.halves(&splits.0[0]);
        for (site, found) in repeats.reliability(&splits).into_iter().enumerate() {
            let direct = spearman_brown(pearson(&a.column(site).to_vec(), &b.column(site).to_vec()));
            prop_assert!((found - direct).abs() < 1e-10);
        }
    }
}

#[test]
fn huge_responses_on_few_sites_still_decode() {
    let features = uniform(1, 60, 3) * 1e9;
    let target = (&features.column(1) / 1e9).to_vec();
    let bank = &Basis::new(features).fit(&[&target], &Folds::draw(0, 60, 4, 3))[0];
    assert!(bank.accuracy(&target) > 0.999);
}

//! The fast cross-validation against its definition.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use spikeloop::analysis::math::{
    Bank, Basis, Folds, Repeats, Splits, Tolerance, cka, pearson, rdm, spearman_brown, stream,
};

fn uniform(seed: u64, rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = stream(seed, "test");
    Array2::from_shape_simple_fn((rows, columns), || rng.random())
}

fn close(a: &Array2<f64>, b: &Array2<f64>) -> bool {
    (a - b).iter().all(|difference| difference.abs() < 1e-8)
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
            let fit = Basis::new(training.clone()).ridges(&[&known]).remove(0);
            // At the least-squares optimum the gradient vanishes.
            let residuals = ndarray::arr1(&known) - training.dot(&fit.weights) - fit.intercept;
            let gradient = residuals.dot(&training) - &fit.weights * fit.alpha;
            prop_assert!(residuals.sum().abs() < 1e-8 && gradient.iter().all(|value| value.abs() < 1e-8));
            prop_assert_eq!(bank.fits.alphas[fold], fit.alpha);
            for image in held {
                let direct = features.row(image).dot(&fit.weights) + fit.intercept;
                prop_assert!((predictions[image] - direct).abs() < 1e-8);
                prop_assert!((bank.held_out[[0, image]] - direct).abs() < 1e-8);
            }
        }
    }

    /// Sites that are zero change no fit, but enough of them make it solve by images.
    #[test]
    fn solving_by_sites_equals_solving_by_images(seed: u64, images in 60..120usize, sites in 0..9usize) {
        let mut features = uniform(seed, images, sites) * 3.0;
        if sites > 2 {
            // As after normalisation, one site follows from others; another responds to one image.
            let sum = &features.column(0) + &features.column(1);
            features.column_mut(2).assign(&sum);
            features.column_mut(sites - 1).assign(&ndarray::Array1::from_shape_fn(images, |image| f64::from(image == 5)));
        }
        let padded = ndarray::concatenate![Axis(1), features, Array2::zeros((images, 200))];
        let noise = uniform(!seed, 2, images);
        let targets = [(&noise.row(0) + &features.sum_axis(Axis(1)) * 0.03).to_vec(), noise.row(1).to_vec()];
        let folds = Folds::draw(seed, images, 3, 1);
        let [narrow, wide] = [features, padded].map(Basis::new);
        let solvers = [&narrow, &wide].map(|basis| basis.solver(folds.fits()));
        prop_assert!(!solvers[0].is_dual() && solvers[1].is_dual());
        let [ours, theirs] = solvers.each_ref().map(|solver| Bank::fit(&**solver, &[&targets[0], &targets[1]], &folds));
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let errors = [ours, theirs].map(|bank| ndarray::arr2(&bank.fits.loo_mse));
            prop_assert!(close(&errors[0], &errors[1]));
            prop_assert!(close(&ours.held_out, &theirs.held_out));
            let (ours, theirs) = (ours.readout(&narrow), theirs.readout(&wide));
            prop_assert!(close(&ours.weights, &theirs.weights.slice(s![.., ..sites]).to_owned()));
        }
        if sites > 0 {
            prop_assert_eq!(solvers[0].permutation_p(&targets[0], seed), solvers[1].permutation_p(&targets[0], seed));
        }
    }

    #[test]
    fn cka_is_the_same_by_sites_and_by_images(seed: u64, images in 10..30usize, sites in 2..9usize) {
        let [a, b] = [seed, !seed].map(|seed| uniform(seed, images, sites));
        let [wide_a, wide_b] = [&a, &b].map(|means| ndarray::concatenate![Axis(1), *means, Array2::zeros((images, 40))]);
        prop_assert!(close(&ndarray::arr2(&[cka(a.view(), b.view())]), &ndarray::arr2(&[cka(wide_a.view(), wide_b.view())])));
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

#[test]
fn many_objects_are_paired_within_groups_to_the_same_effect() {
    let a = uniform(1, 1100, 6);
    let b = &a + &uniform(2, 1100, 6);
    assert_eq!(rdm(a.clone()).len(), 2 * 550 * 549 / 2);
    let [all, paired_in_full] = [1100, 1000].map(|objects| {
        let [a, b] = [&a, &b].map(|patterns| patterns.slice(s![..objects, ..]).to_owned());
        Tolerance::noiseless(a, b).raw.unwrap()
    });
    assert!(paired_in_full > 0.3 && (all - paired_in_full).abs() < 0.02, "{all} {paired_in_full}");
}

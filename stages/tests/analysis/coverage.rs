//! Promises that hold over many experiments.

use crate::scenarios::{
    covers, false_shifts, forecast_error, interval_forecast, noise_passes, reliability_forecast,
};
use spikeloop_stages::analysis::math::sd;

#[test]
fn the_live_interval_covers_the_truth_at_all_looks() {
    let covered = (0..160).filter(|&seed| covers(seed, 48)).count();
    assert!(covered >= 152, "{covered} of 160");
}

#[test]
fn the_interval_forecast_is_within_a_quarter_in_the_median_run() {
    let outcomes: Vec<_> = (0..41).map(|seed| interval_forecast(seed, 48)).collect();
    let ([remaining, _], [_, whole]) = (forecast_error(&outcomes, 0.0), forecast_error(&outcomes, 20.0));
    assert!((remaining - 1.0).abs() <= 0.25 && whole <= 0.25, "{outcomes:?}");
}

#[test]
fn the_reliability_forecast_is_within_a_quarter_in_the_median_run() {
    let outcomes: Vec<_> = (0..11).map(|seed| reliability_forecast(seed, 96)).collect();
    assert!(forecast_error(&outcomes, 0.0)[1] <= 0.25, "{outcomes:?}");
}

#[test]
fn pure_noise_rarely_has_signal() {
    let passed = (0..200).filter(|&seed| noise_passes(seed, 64)).count();
    assert!(passed <= 8, "{passed} of 200");
}

#[test]
fn normalizers_remove_most_of_a_false_shift() {
    let (raw, corrected): (Vec<f64>, Vec<f64>) =
        (0..24).map(|seed| false_shifts(seed, 64, 0.2).into()).unzip();
    assert!(sd(&corrected) < 0.5 * sd(&raw), "{} against {}", sd(&corrected), sd(&raw));
}

//! The whole analysis, on populations with known truth.

use crate::live::trained;
use crate::population::Lab;
use ndarray::Array2;
use spikeloop::analysis::offline::{AdapterCounts, ColumnDecoding, Features, TimeConstant, scale_features};
use spikeloop::analysis::{Analysis, AnalysisSettings, Method, Normalisation, Options, analyze};

fn adapted(seed: u64) -> Lab {
    let mut lab = trained(seed);
    lab.raggedness = 0.1;
    lab.pairs(6, 1.0, -1.0, 0.0);
    lab
}

fn quick() -> AnalysisSettings {
    AnalysisSettings { shuffles: Some(10), ..AnalysisSettings::default() }
}

#[test]
fn results_repeat_with_their_seed_and_survive_json() {
    let days = [adapted(1).day];
    let run = |seed| analyze(&AnalysisSettings { seed, ..quick() }, &days, &Options::default()).unwrap();
    let result = run(7);
    assert!(result == run(7) && result.decoder.accuracy != run(8).decoder.accuracy);
    let json = serde_json::to_value(&result).unwrap();
    assert!(json["seed"] == 7 && json["sites_kept"].is_u64() && json["accuracy"]["x"]["r"].is_f64());
    assert!(json["gain"]["y"].is_f64() && json["shifts"]["right-baseline"]["y"]["mean"].is_f64());
    assert!(serde_json::from_value::<Analysis>(json).unwrap() == result);

    let (few, many) = (&result.site_curve[0], result.site_curve.last().unwrap());
    assert!(few.sites == 10 && few.accuracy.x.mean < many.accuracy.x.mean);
    assert!(few.shifts["left-right"].x.mean < many.shifts["left-right"].x.mean);
    assert!(result.prediction_reliability.refit.x.unwrap() > 0.6);
    assert!((result.geometry["left"].median_site_stability.unwrap() - 1.0).abs() < 0.15);
    assert!(result.tolerance["condition"].mean.unwrap() > 0.8);
    assert!(result.shifts["left-right"].x.tests.as_ref().unwrap().p.unwrap() < 1e-6);
}

#[test]
fn the_published_method_uses_patterns_and_the_control_erases_the_shift() {
    let days = [adapted(2).day];
    let run = |settings| analyze(&settings, &days, &Options::default()).unwrap();
    let published = run(AnalysisSettings { method: Method::Published, ..Default::default() });
    assert_eq!(published.decoder.normalisation, Normalisation::Pattern);
    assert!(published.shifts["left-right"].x.mean.unwrap() > 0.7);
    let control = run(AnalysisSettings { normalisation: Some(Normalisation::SiteOwn), ..quick() });
    assert!(control.shifts["left-right"].x.mean.unwrap().abs() < 0.1);
}

#[test]
fn visual_drive_tells_tuned_sites_from_untuned_and_both_from_a_blank() {
    let mut lab = Lab::new(3, 40, 1, 64, 4.0);
    lab.rates[40].iter_mut().for_each(|rate| *rate /= 10.0);
    lab.blocks(20, "baseline", 0.0);
    let run = |settings| analyze(&settings, &[lab.day.clone()], &Options::default()).unwrap().decoder.sites;
    let sites = run(AnalysisSettings { min_reliability: -1000.0, min_visual_drive: Some(0.5), ..quick() });
    assert!(sites.iter().zip(&lab.slopes).all(|(site, &slope)| site.kept == (slope != 0.0)));
    let sites = run(AnalysisSettings { blank_stimulus: Some("im40".to_owned()), ..quick() });
    assert!(sites.iter().all(|site| site.visual_drive.unwrap() > 0.7));
}

#[test]
fn other_columns_are_decoded() {
    let options = Options { decode: vec!["object".to_owned(), "x_deg".to_owned()], ..Options::default() };
    let result = analyze(&quick(), &[adapted(4).day], &options).unwrap();
    let ColumnDecoding::Categorical { correct, chance, has_signal, .. } = &result.columns["object"] else {
        panic!()
    };
    assert!(*has_signal && *chance == 0.125 && correct["left"].unwrap() > 0.6);
    let ColumnDecoding::Numeric { accuracy, shifts, .. } = &result.columns["x_deg"] else { panic!() };
    assert!((accuracy.r.unwrap() - result.decoder.accuracy.x.r.unwrap()).abs() < 1e-9);
    assert!((shifts["left-right"].mean - result.shifts["left-right"].x.mean.unwrap()).abs() < 1e-9);

    let mut noise = Lab::new(4, 40, 0, 64, 0.0);
    noise.blocks(6, "baseline", 0.0);
    let result = analyze(&quick(), &[noise.day], &options).unwrap();
    assert!(matches!(result.columns["object"], ColumnDecoding::Categorical { has_signal: false, .. }));
}

#[test]
fn fitted_decay_drives_the_suppression_and_neuralization_carries_the_shift() {
    let lab = adapted(5);
    let decaying = |condition: &str, tau: f64| AdapterCounts {
        source: "today".to_owned(),
        condition: condition.to_owned(),
        sites: lab.day.channels.clone(),
        trials: 10,
        sums: Array2::from_shape_fn((100, 96), |(bin, _)| 30.0 * (-10.0 * bin as f64 / tau).exp()),
    };
    let features = Features {
        name: "layer".to_owned(),
        stimuli: lab.day.stimuli.clone(),
        images: (0..40).collect(),
        values: scale_features(Array2::from_shape_fn((40, 96), |(image, unit)| lab.rates[image][unit].ln())),
    };
    let mut options = Options {
        adapter_counts: vec![decaying("left", 2000.0), decaying("right", 500.0)],
        features: Some(features),
        ..Options::default()
    };
    let days = [lab.day];
    let result = analyze(&quick(), &days, &options).unwrap();
    let decay = &result.decay["right"];
    assert!(
        (decay.tau_ms.unwrap().mean - 500.0).abs() < 1e-3
            && (decay.population.amplitude.unwrap() - 3.0).abs() < 1e-6
    );
    assert_eq!(decay.sites.len(), result.decoder.sites_kept);
    let network = result.network.unwrap();
    assert!(
        network.accuracy.x.has_signal && network.neuralization["left-right"].x.as_ref().unwrap().mean > 0.2
    );
    // With one time constant for all units, the shift is proportional to what has been lost.
    let shift = |name: &str| network.suppression[20].shifts[name].x.mean.unwrap();
    let lost = |tau: f64| 1.0 - (-1000.0 / tau).exp();
    assert!((shift("left-baseline") / shift("right-baseline") - lost(2000.0) / lost(500.0)).abs() < 1e-6);

    options.time_constants.insert("left".to_owned(), TimeConstant { mean: -1.0, sd: 0.0 });
    assert!(analyze(&quick(), &days, &options).unwrap_err().to_string().contains("positive mean"));
}

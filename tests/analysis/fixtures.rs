//! Every value of the reference implementation's fixtures. Each test builds the same tree as the
//! fixture's, and the comparison fails on any entry that is missing.

use crate::common::shared;
use ndarray::{Array2, Array3, Axis, s};
use serde_json::{Value, json};
use spikeloop::analysis::math::*;
use spikeloop::analysis::offline::{compare_profiles, scale_features, suppress};

pub fn fixture(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(shared(&format!("oracle/fixtures/{name}.json"))).unwrap()).unwrap()
}

fn counts(path: &str) -> Array3<f64> {
    let file =
        npyz::NpyFile::new(std::io::BufReader::new(std::fs::File::open(shared(path)).unwrap())).unwrap();
    let shape = [0, 1, 2].map(|axis| file.shape()[axis] as usize);
    Array3::from_shape_vec(shape, file.into_vec::<u8>().unwrap()).unwrap().mapv(f64::from)
}

fn get<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn floats(value: &Value) -> Vec<f64> {
    get(value)
}

fn matrix(value: &Value) -> Array2<f64> {
    let rows: Vec<Vec<f64>> = get(value);
    Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().unwrap().iter()
}

fn assert_matches(path: &str, found: &Value, expected: &Value) {
    match expected {
        Value::Object(expected) => {
            for (key, expected) in expected {
                let found = found.get(key).unwrap_or_else(|| panic!("{path}.{key} is missing"));
                assert_matches(&format!("{path}.{key}"), found, expected);
            }
        }
        Value::Array(expected) => {
            assert_eq!(found.as_array().map(Vec::len), Some(expected.len()), "{path}");
            (0..)
                .zip(expected)
                .for_each(|(i, expected)| assert_matches(&format!("{path}[{i}]"), &found[i], expected));
        }
        Value::Number(expected) => {
            let (found, expected) = (found.as_f64().unwrap_or(f64::NAN), expected.as_f64().unwrap());
            let tolerance = match path.rsplit('.').next().unwrap() {
                "shapiro_w" | "shapiro_p" => 1e-7,
                "k_per_ms" => 1e-6 * expected.abs(),
                "t_p" | "wilcoxon_p" => (1e-6 * expected).min(1e-8),
                _ => 1e-8 * expected.abs().max(1.0),
            };
            assert!((found - expected).abs() <= tolerance, "{path}: {found} is not {expected}");
        }
        _ => assert_eq!(found, expected, "{path}"),
    }
}

fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

fn sequence(differences: &[f64]) -> Value {
    let (mean, half_width): (Vec<f64>, Vec<f64>) = confidence_sequence(differences).into_iter().unzip();
    json!({"differences": differences, "mean": mean, "half_width": half_width})
}

#[test]
#[ignore = "needs ../shared"]
fn single_ridge_fits() {
    for (name, case) in entries(&fixture("ridge")) {
        let fit = Basis::new(matrix(&case["x"])).ridges(&[&floats(&case["y"])]).remove(0);
        let found = json!({
            "weights": fit.weights.to_vec(), "intercept": fit.intercept, "alpha": fit.alpha, "loo_mse": fit.loo_mse,
            "prediction": (matrix(&case["x_new"]).dot(&fit.weights) + fit.intercept).to_vec(),
        });
        assert_matches(name, &found, &case["expected"]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn statistics() {
    let all = fixture("statistics");
    for (name, case) in entries(&all["tests"]) {
        assert_matches(name, &json!(Tests::of(&floats(&case["delta"]))), &case["expected"]);
    }
    for (name, case) in entries(&all["decay"]) {
        let curve = ndarray::arr1(&floats(&case["y"])).insert_axis(Axis(1));
        let fit = fit_exponentials(&floats(&case["t_ms"]), curve.view())[0];
        assert_matches(name, &json!({"c": fit.c, "k_per_ms": fit.k_per_ms, "r2": fit.r2}), &case["expected"]);
    }
    assert_matches("sequence", &sequence(&floats(&all["sequence"]["d"])), &all["sequence"]["expected"]);

    let case = &all["profiles"];
    let models = [("model".to_owned(), floats(&case["model"]))].into();
    let result = compare_profiles(Vec::new(), matrix(&case["subjects"]).view(), &models).unwrap();
    let found = json!({
        "lower": result.ceiling_lower, "upper": result.ceiling_upper,
        "model_correlations": result.models["model"].correlations, "p_below_lower": result.models["model"].p_below_ceiling,
    });
    assert_matches("profiles", &found, &case["expected"]);

    let case = &all["observers"];
    let clicks =
        ["before", "after"].map(|key| Repeats::from_dense(matrix(&case[key]).insert_axis(Axis(2)).view()));
    let splits = ["splits_before", "splits_after"].map(|key| Splits(get(&case[key])));
    let [before, after] = clicks.each_ref().map(|clicks| clicks.means().column(0).to_vec());
    let r = pearson(&before, &after);
    let found = json!({
        "reliability_before": clicks[0].reliability(&splits[0])[0], "reliability_after": clicks[1].reliability(&splits[1])[0],
        "r": r, "r_interval": correlation_interval(r, before.len()),
        "r_over_ceiling": site_stability(clicks.each_ref(), splits.each_ref())[0],
        "after-before": Tests::of(&minus(&after, &before)),
    });
    assert_matches("observers", &found, &case["expected"]);
}

/// The baseline comes first.
fn shift_analysis(conditions: &[(&str, Repeats)], axes: &[&str], inputs: &Value) -> Value {
    let folds = Folds(get(&inputs["folds"]));
    let splits: Vec<Splits> =
        conditions.iter().map(|(name, _)| Splits(get(&inputs["splits"][name]))).collect();
    let steady = conditions[0].1.reliability(&splits[0]);
    let included: Vec<usize> = (0..steady.len()).filter(|&site| steady[site] > 0.2).collect();
    let kept: Vec<Repeats> = conditions.iter().map(|(_, counts)| counts.select_sites(&included)).collect();
    let mut tree = json!({"site_reliability": steady, "included": included});
    for name in ["share", "pattern", "site_baseline", "site_own", "none"] {
        let normalisation: Normalisation = get(&json!(name));
        let normalise = |counts: &Repeats| {
            Scaler::new(normalisation, if name == "site_own" { counts } else { &kept[0] })
                .apply_to_all(counts.clone())
        };
        let trials: Vec<Repeats> = kept.iter().map(normalise).collect();
        tree[name]["baseline_features_image0"] = json!(trials[0].means().row(0).to_vec());
        let basis = Basis::new(trials[0].means());
        for axis in axes {
            let target = floats(&inputs[axis]);
            let bank = &basis.fit(&[&target], &folds)[0];
            let readout = bank.readout(&basis);
            let guesses: Vec<Vec<f64>> =
                trials.iter().map(|trials| readout.predict_each(trials.means().view())).collect();
            let mut result = json!({
                "alphas": bank.fits.alphas.chunks(4).collect::<Vec<_>>(),
                "baseline_shuffle0": bank.held_out.row(0).to_vec(),
                "gain": slope(&bank.predictions(), &target),
                "accuracy": {
                    "r": bank.accuracy(&target),
                    "r_corrected": bank.corrected_accuracy(&target, &basis, &folds, &trials[0], &splits[0]),
                },
                "refit_reliability": Bank::refit_reliability(&trials[0], &[&target], &folds, &splits[0])[0],
            });
            for (index, (condition, _)) in conditions.iter().enumerate() {
                result["predictions"][condition] = json!(guesses[index]);
                result["frozen_reliability"][condition] =
                    json!(readout.predict_trials(&trials[index]).reliability(&splits[index])[0]);
                for (earlier, (other, _)) in conditions[..index].iter().enumerate() {
                    result["deltas"][format!("{condition}-{other}")] =
                        json!(Tests::of(&minus(&guesses[index], &guesses[earlier])));
                }
            }
            tree[name][axis] = result;
        }
    }
    tree
}

#[test]
#[ignore = "needs ../shared"]
fn the_synthetic_experiment() {
    let inputs = fixture("synthetic_inputs");
    let names = ["baseline", "right", "left"];
    let conditions = names.map(|name| {
        (name, Repeats::from_dense(counts(&format!("oracle/fixtures/synthetic_{name}.npy")).view()))
    });
    let mut tree = shift_analysis(&conditions, &["x", "y"], &inputs);
    let included: Vec<usize> = get(&tree["included"]);
    let kept = conditions.map(|(_, counts)| counts.select_sites(&included));
    let splits = names.map(|name| Splits(get(&inputs["splits"][name])));
    let (x, folds) = (floats(&inputs["x"]), Folds(get(&inputs["folds"])));

    for index in [1, 2] {
        let alignment = cka(kept[0].means().view(), kept[index].means().view());
        let [a, b] = [0, index].map(|index| cka_reliability(&kept[index], &splits[index]));
        tree[format!("geometry_{}", names[index])] = json!({
            "site_correlation": site_stability([&kept[0], &kept[index]], [&splits[0], &splits[index]]),
            "cka": alignment[0], "cka_ceiling": ceiling(a[0], b[0]),
            "cka_debiased": alignment[1], "cka_debiased_ceiling": ceiling(a[1], b[1]),
        });
    }

    let readout = |baseline: Array2<f64>| {
        let basis = Basis::new(baseline);
        basis.fit(&[&x], &folds)[0].readout(&basis)
    };
    let patterns = kept.clone().map(|counts| Scaler::Pattern.apply_to_all(counts).means());
    let subset_shift = |sites: Vec<usize>| {
        let [baseline, right, left] = patterns.each_ref().map(|means| means.select(Axis(1), &sites));
        let readout = readout(baseline);
        mean(&minus(&readout.predict_each(left.view()), &readout.predict_each(right.view())))
    };
    tree["pattern_subset_left-right"] =
        get::<Vec<Vec<usize>>>(&inputs["subsets"]).into_iter().map(subset_shift).collect();

    let [baseline, right, left] = kept.map(|counts| Scaler::Share.apply_to_all(counts));
    let live = readout(baseline.means());
    let [right, left] = [right, left].map(|trials| live.predict_trials(&trials).images);
    let block = |block: usize| {
        mean(&left.iter().zip(&right).map(|(l, r)| l[[block, 0]] - r[[block, 0]]).collect::<Vec<_>>())
    };
    tree["live_left-right"] = sequence(&(0..10).map(block).collect::<Vec<_>>());

    let network = &inputs["network"];
    let scaled = scale_features(matrix(&network["features"]));
    let labels: Vec<usize> = get(&network["fold_labels"]);
    let moved = neuralize(scaled.view(), patterns[0].view(), &patterns, &[&x], &labels);
    tree["network"] = json!({
        "scaled_image0": scaled.row(0).to_vec(),
        "suppressed_3000ms_image0": (suppress(&floats(&network["tau_ms"]), 3000.0) * scaled.row(0)).to_vec(),
        "neuralized_x": {"baseline": moved[0][0], "right": moved[1][0], "left": moved[2][0]},
    });
    assert_matches("synthetic", &tree, &fixture("synthetic_expected"));
}

#[test]
#[ignore = "needs ../shared"]
fn the_recorded_it_set() {
    let inputs = fixture("zd_inputs");
    for (window, expected) in entries(&fixture("zd_expected")) {
        let all = counts(&format!("data/it/zd_counts_{window}.npy"));
        let (early, late) = all.view().split_at(Axis(0), 10);
        let conditions = [("baseline", Repeats::from_dense(early)), ("late", Repeats::from_dense(late))];
        let mut tree = shift_analysis(&conditions, &["y"], &inputs);
        let best = top_sites(&Repeats::from_dense(all.view()), 75);
        let states =
            [0, 1, 2].map(|state| Repeats::from_dense(all.slice(s![.., state..;3, ..])).select_sites(&best));
        tree["top_sites"] = json!(best);
        tree["rdm_upper_all_repetitions"] = json!(rdm(states[0].means()));
        for (name, a, b) in [("upper-middle", 0, 1), ("upper-lower", 0, 2), ("middle-lower", 1, 2)] {
            tree["tolerance"][name] =
                json!(Tolerance::between(states[a].odd_and_even(), states[b].odd_and_even()));
        }
        assert_matches(window, &tree, expected);
    }
}

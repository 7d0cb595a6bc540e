//! Times the analysis on one core and measures its promises by simulation. Prints JSON.
//!
//! `bench_analysis fits FILE` times the 800 fits of the problem in FILE (see tools/bench/analysis.py).
//! The other parts are `sessions`, `features`, `neuralization` and `simulation RUNS`.

#[path = "../tests/analysis/population.rs"]
mod population;
#[path = "../tests/analysis/scenarios.rs"]
mod scenarios;

use anyhow::{Result, bail};
use ndarray::Array2;
use population::{Lab, follow};
use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};
use spikeloop_stages::analysis::math::{Basis, Folds, sd};
use spikeloop_stages::analysis::offline::{Features, TimeConstant, analyze_features, scale_features};
use spikeloop_stages::analysis::{AnalysisSettings, Day, Options, analyze};
use std::hint::black_box;
use std::time::Instant;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fits", path] => fits(&serde_json::from_slice(&std::fs::read(path)?)?)?,
        ["sessions"] => sessions(),
        ["features"] => features()?,
        ["neuralization"] => [40, 640].map(neuralization).into_iter().collect(),
        ["simulation", runs] => simulation(runs.parse()?),
        _ => bail!("name a part: fits FILE, sessions, features, neuralization or simulation RUNS"),
    };
    println!("{result}");
    Ok(())
}

fn best_of<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}

#[derive(Deserialize)]
struct Problem {
    /// `[condition][image][site]`; the first condition trains.
    means: Vec<Vec<Vec<f64>>>,
    targets: [Vec<f64>; 2],
    folds: Vec<Vec<usize>>,
}

fn fits(problem: &Problem) -> Result<Value> {
    let array = |rows: &Vec<Vec<f64>>| Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat());
    let means = problem.means.iter().map(array).collect::<Result<Vec<_>, _>>()?;
    let folds = Folds(problem.folds.clone());
    let predict = || -> Vec<Vec<Vec<f64>>> {
        let basis = Basis::new(means[0].clone());
        let banks = basis.fit(&[&problem.targets[0], &problem.targets[1]], &folds);
        let readouts = banks.iter().map(|bank| bank.readout(&basis));
        readouts
            .map(|readout| means.iter().map(|means| readout.predict_each(means.view())).collect())
            .collect()
    };
    Ok(json!({"seconds": best_of(200, predict), "predictions": predict()}))
}

fn day(images: usize, sites: usize, baseline: usize, pairs: usize) -> Day {
    let mut lab = Lab::new(1, images, 0, sites, 1.0);
    lab.blocks(baseline, "baseline", 0.0);
    lab.pairs(pairs, 0.14, -0.71, 0.0);
    lab.day
}

fn sessions() -> Value {
    let settings = AnalysisSettings::default();
    let sized = |[images, sites, baseline, pairs]: [usize; 4], work: &dyn Fn(&[Day])| {
        let days = [day(images, sites, baseline, pairs)];
        let seconds = best_of(if images > 40 { 1 } else { 3 }, || work(&days));
        json!({"images": images, "sites": sites, "baseline_blocks": baseline, "pairs": pairs, "seconds": seconds})
    };
    let offline = |size| sized(size, &|days| drop(analyze(&settings, days, &Options::default()).unwrap()));
    let live = |size| sized(size, &|days| drop(follow(&settings, &days[0], Vec::new())));
    let published = day(40, 288, 36, 1);
    let findings = follow(&settings, &published, Vec::new());
    let decoder = population::decoders(&findings).pop().unwrap();
    let shown = &published.presentations;
    json!({
        "complete_analysis": offline([40, 192, 36, 10]),
        "by_sites": ([768, 3072].map(|sites| offline([40, sites, 36, 10]))),
        "by_repetitions": ([4, 16].map(|times| offline([40, 192, 36 * times, 10 * times]))),
        "by_images": ([640, 6400].map(|images| offline([images, 288, 10, 2]))),
        "live_days": ([[40, 288, 36, 10], [40, 288, 100, 150], [40, 288, 200, 300], [640, 288, 36, 10]].map(live)),
        "decode_seconds": best_of(5, || shown.iter().filter_map(|p| black_box(decoder.decode(p))).count()) / shown.len() as f64,
    })
}

fn layer(lab: &mut Lab, units: usize) -> Features {
    let images = lab.rates.len();
    let values = Array2::from_shape_fn((images, units), |(image, unit)| {
        lab.rates[image][unit % 100].ln() + lab.rng.random::<f64>()
    });
    let (name, stimuli) = ("layer".to_owned(), lab.day.stimuli.clone());
    Features { name, stimuli, images: (0..images).collect(), values: scale_features(values) }
}

fn neuralization(images: usize) -> Value {
    let (mut lab, units) = (Lab::new(1, images, 0, 288, 1.0), 4096);
    lab.blocks(10, "baseline", 0.0);
    lab.pairs(2, 0.14, -0.71, 0.0);
    let options = Options { features: Some(layer(&mut lab, units)), ..Options::default() };
    let days = [lab.day];
    let seconds = best_of(1, || analyze(&AnalysisSettings::default(), &days, &options).unwrap());
    json!({"images": images, "units": units, "seconds": seconds})
}

fn features() -> Result<Value> {
    let (images, units) = (640, 100_000);
    let mut lab = Lab::new(1, images, 0, 100, 3.0);
    let taus =
        ["left", "right"].map(|name| (name.to_owned(), TimeConstant { mean: 1900.0, sd: 500.0 })).into();
    let features = layer(&mut lab, units);
    let start = Instant::now();
    let result = analyze_features(&AnalysisSettings::default(), &features, &taus)?;
    Ok(
        json!({"images": images, "units": units, "seconds": start.elapsed().as_secs_f64(), "r": result.accuracy.x.r}),
    )
}

fn simulation(runs: u64) -> Value {
    const SITES: usize = 192;
    let rate = |happens: fn(u64, usize) -> bool| {
        (0..runs).filter(|&seed| happens(seed, SITES)).count() as f64 / runs as f64
    };
    let few = || 0..runs.div_ceil(4);
    let forecast = |scenario: fn(u64, usize) -> [f64; 2], done: f64| {
        let outcomes: Vec<_> = few().map(|seed| scenario(seed, SITES)).collect();
        let [remaining, whole] = [0.0, done].map(|done| {
            let [ratio, error] = scenarios::forecast_error(&outcomes, done);
            json!({"median_ratio": ratio, "median_error": error})
        });
        json!({"remaining_blocks": remaining, "all_blocks": whole})
    };
    let correction = [0.0, 0.05, 0.1, 0.2].map(|drift| {
        let (raw, corrected): (Vec<f64>, Vec<f64>) =
            few().map(|seed| scenarios::false_shifts(seed, SITES, drift).into()).unzip();
        json!({"drift": drift, "false_shift_sd_deg": sd(&raw), "corrected_sd_deg": sd(&corrected)})
    });
    json!({
        "runs": runs,
        "covered_at_all_looks": rate(scenarios::covers),
        "noise_passes_as_signal": rate(scenarios::noise_passes),
        "interval_forecast": forecast(scenarios::interval_forecast, 20.0),
        "reliability_forecast": forecast(scenarios::reliability_forecast, 8.0),
        "normalizer_correction": correction,
    })
}

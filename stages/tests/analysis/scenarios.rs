//! Single simulated experiments, which the tests and the benchmark repeat over seeds.

use super::population::{Lab, advice, decoders, follow, reports};
use spikeloop_stages::analysis::AnalysisSettings;
use spikeloop_stages::analysis::math::{half_width, median};
use spikeloop_stages::trials::Presentation;

fn quick() -> AnalysisSettings {
    AnalysisSettings { shuffles: Some(10), ..AnalysisSettings::default() }
}

/// A ragged baseline as one block, which spares the refits that these scenarios do not look at.
fn with_baseline(mut lab: Lab, blocks: usize) -> Lab {
    lab.raggedness = 0.15;
    lab.blocks(blocks, "baseline", 0.0);
    lab.day.presentations.iter_mut().for_each(|presentation| presentation.block = 1);
    lab
}

/// Whether the left − right interval covers the truth at every look of 20 ragged pairs, with drift
/// since the baseline. There is either a planted shift or gains that wander.
pub fn covers(seed: u64, sites: usize) -> bool {
    let mut lab = with_baseline(Lab::new(seed, 40, 0, sites, 1.5), 12);
    lab.drift(0.1);
    let (left, right, wander) = if seed.is_multiple_of(2) { (0.14, -0.71, 0.0) } else { (0.0, 0.0, 0.03) };
    lab.pairs(20, left, right, wander);
    let findings = follow(&quick(), &lab.day, Vec::new());
    let decoder = *decoders(&findings).last().unwrap();
    // Shares are unbiased, so the rates themselves, scaled up to spare rounding, decode as the truth.
    let decoded = |image: usize, shift: f64| {
        let peak = lab.expected(image, shift).fold(0.0, f64::max);
        let counts = lab.expected(image, shift).map(|rate| (rate * 60_000.0 / peak).round() as u16).collect();
        decoder
            .decode(&Presentation { stimulus: format!("im{image}"), counts, ..Default::default() })
            .unwrap()[0]
    };
    let truth = (0..40).map(|image| decoded(image, left) - decoded(image, right)).sum::<f64>() / 40.0;
    let intervals: Vec<_> =
        reports(&findings).iter().filter_map(|r| r.shifts.get("left-right")?.x.interval).collect();
    assert!(intervals.len() >= 25, "only {} looks", intervals.len());
    intervals.iter().all(|interval| (interval.low..=interval.high).contains(&truth))
}

/// Blocks still needed after `made_after` pieces of advice: as forecast then, and as it turned out.
/// Either is infinite if the target is out of reach.
fn outcome(needed: &[Option<u32>], made_after: usize) -> [f64; 2] {
    let really = needed[made_after..].iter().position(|&blocks| blocks == Some(0));
    [needed[made_after].map(f64::from), really.map(|blocks| blocks as f64)]
        .map(|n| n.unwrap_or(f64::INFINITY))
}

/// Over runs, the median of forecast ÷ real, and the median of its distance from 1. With `done`, the
/// blocks recorded before the forecast, it compares whole sessions instead of what remained.
pub fn forecast_error(outcomes: &[[f64; 2]], done: f64) -> [f64; 2] {
    let ratio = |&[forecast, real]: &[f64; 2]| match (forecast + done, real + done) {
        (0.0, 0.0) => 1.0,
        (forecast, real) if real.is_finite() => forecast / real,
        _ => 0.0,
    };
    let errors: Vec<f64> = outcomes.iter().map(|outcome| (ratio(outcome) - 1.0).abs()).collect();
    [median(&outcomes.iter().map(ratio).collect::<Vec<_>>()), median(&errors)]
}

/// After 10 pairs, for an interval that takes about 25.
pub fn interval_forecast(seed: u64, sites: usize) -> [f64; 2] {
    let trained = || with_baseline(Lab::new(seed, 40, 0, sites, 2.5), 12);
    let mut lab = trained();
    lab.pairs(45, 0.14, -0.71, 0.0);
    // Populations differ in noise, so other pairs of the same one set the target.
    let mut pilot = trained();
    pilot.pairs(6, 0.0, 0.0, 0.0);
    let noise = reports(&follow(&quick(), &pilot.day, Vec::new()))[11].shifts["left-right"].x.trial_noise_sd;
    let settings = AnalysisSettings { target_half_width_deg: half_width(25, noise.unwrap()), ..quick() };
    let findings = follow(&settings, &lab.day, Vec::new());
    let needed: Vec<_> = advice(&findings).iter().map(|a| a.interval.as_ref()?.blocks_needed).collect();
    outcome(&needed, advice(&findings).iter().position(|advice| advice.block == 21).unwrap())
}

/// After 8 baseline blocks, for a reliability that takes about 20.
pub fn reliability_forecast(seed: u64, sites: usize) -> [f64; 2] {
    let mut lab = Lab::new(seed, 40, 0, sites, 1.3);
    lab.raggedness = 0.15;
    lab.blocks(36, "baseline", 0.0);
    let findings =
        follow(&AnalysisSettings { shuffles: Some(1), splits: 2, ..quick() }, &lab.day, Vec::new());
    let advice = advice(&findings);
    let needed: Vec<_> = advice.iter().map(|a| a.reliability.as_ref()?.blocks_needed).collect();
    outcome(&needed, advice.iter().position(|advice| advice.block == 8).unwrap())
}

/// The shift that gains drifting between days fake, without and with the normalizer correction. Both
/// days show 25 normalizer images in each of 20 blocks.
pub fn false_shifts(seed: u64, sites: usize, drift: f64) -> [f64; 2] {
    let mut lab = with_baseline(Lab::new(seed, 40, 25, sites, 1.5), 20);
    let monday = lab.end_day("monday");
    lab.drift(drift);
    let tuesday = with_baseline(lab, 20).day;
    [false, true].map(|normalizer_correction| {
        let findings =
            follow(&AnalysisSettings { normalizer_correction, ..quick() }, &tuesday, vec![monday.clone()]);
        advice(&findings)[0].drift.as_ref().and_then(|drift| drift.x.mean).unwrap_or(0.0)
    })
}

/// Whether a decoder trained on untuned sites claims signal on either axis.
pub fn noise_passes(seed: u64, sites: usize) -> bool {
    let lab = with_baseline(Lab::new(seed, 40, 0, sites, 0.0), 6);
    decoders(&follow(&quick(), &lab.day, Vec::new()))[0].summary.has_signal
}

//! From raw voltage to the shift.

use crate::support::Lab;
use serde_json::Value;

const DAY: &str = "demo --headless --channels 96 --sample-rate-hz 10000 --adapter-ms 200 --blank-ms 150 \
                   --between-trials-ms 200 --calibration-targets 0 --gaze none --break-rate 0";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_planted_shift_comes_back_as_gain_times_shift() {
    let outcome =
        Lab::new().json(&format!("{DAY} --adapter-blocks 5 --shift-left-deg 0.4 --shift-right-deg -0.7"));
    let report = &outcome["session"]["last_report"];
    let gain = number(&report["gain"]["x"]);
    assert!(gain > 0.7 && number(&report["accuracy"]["x"]["r"]) > 0.9, "{report}");
    for (contrast, planted) in [("left-baseline", 0.4), ("right-baseline", -0.7), ("left-right", 1.1)] {
        let [x, y] = ["x", "y"].map(|axis| number(&report["shifts"][contrast][axis]["mean"]));
        assert!((x - gain * planted).abs() < 0.15 && y.abs() < 0.15, "{contrast}: {x}, {y} at gain {gain}");
    }
    let interval = &report["shifts"]["left-right"]["x"]["interval"];
    assert!((0.0..gain * 1.1).contains(&number(&interval["low"])) && number(&interval["high"]) > gain * 1.1);
}

#[test]
fn no_planted_shift_gives_none() {
    let outcome =
        Lab::new().json(&format!("{DAY} --adapter-blocks 5 --shift-left-deg 0 --shift-right-deg 0"));
    let shifts = &outcome["session"]["last_report"]["shifts"];
    for contrast in ["left-baseline", "right-baseline", "left-right"] {
        assert!(number(&shifts[contrast]["x"]["mean"]).abs() < 0.15, "{}", shifts[contrast]);
    }
    let interval = &shifts["left-right"]["x"]["interval"];
    assert!(number(&interval["low"]) < 0.0 && number(&interval["high"]) > 0.0, "{interval}");
}

#[test]
fn one_direction_alone_gets_a_report_after_every_block_even_unnamed() {
    let lab = Lab::new();
    lab.json(&format!("{DAY} --design right --adapter-blocks 2 --unnamed-blocks --out live.spikeloop"));
    let reports = lab.session("live.spikeloop").shift_reports().unwrap();
    let mut blocks = Vec::from_iter(reports.iter().map(|report| report.block));
    blocks.dedup();
    assert_eq!(blocks, [11, 12]);
    assert!(reports.iter().all(|report| report.shifts["right-baseline"].x.mean.unwrap() < -0.3));
}

//! `analyze` on sessions replayed from the virtual rig's raw voltage.

use crate::command::{number, words};
use crate::common::{json, refusal};
use std::path::Path;

fn record(folder: &Path, name: &str, design: &str, earlier: &[&str]) {
    let small = "--channels 16 --sample-rate-hz 10000 --no-bad-channels --images 16 --objects 4 --calibration-targets 0";
    let brisk = "--adapter-ms 1200 --between-trials-ms 300 --break-rate 0 --gaze none";
    let simulated = json(folder, words(&format!("simulate --offline --out {name} {small} {brisk} {design}")));
    let replay: Vec<&str> =
        simulated["replay"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let out = format!("{name}.spikeloop");
    json(folder, [&replay[..replay.len() - 1], &[&out], earlier].concat());
}

#[test]
fn sessions_are_analysed_recounted_and_joined() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    record(here, "monday", "--baseline-blocks 10 --adapter-blocks 2", &[]);
    let whole = json(here, words("analyze monday.spikeloop --over-time=-130,70,200"));
    let tau = number(&whole, "/decay/left/population/tau_ms");
    assert!((1200.0..6000.0).contains(&tau), "{tau}");
    assert!(number(&whole, "/over_time/0/sites_kept") < number(&whole, "/sites_kept") / 2.0);
    assert_eq!(whole["over_time"][1]["accuracy"], whole["accuracy"]);

    json(here, words("export monday.spikeloop --out plain"));
    let table = json(here, words("analyze plain/counts.csv --stimuli monday/stimuli.csv"));
    for path in ["/sites_kept", "/accuracy/y/r", "/gain/x", "/shifts/left-right/x/mean"] {
        assert_eq!(number(&table, path), number(&whole, path), "{path}");
    }
    let early = json(here, words("analyze monday.spikeloop --set trials.window_ms=[-130,-30]"));
    assert_eq!(early["accuracy"], whole["over_time"][0]["accuracy"]);
    let some = json(here, words("analyze monday.spikeloop --channels A-000..A-007"));
    assert_eq!(some["sites"].as_array().unwrap().len(), 8);

    let adapter_only = "--day 2 --baseline-blocks 0 --adapter-blocks 1 --design right";
    record(here, "tuesday", adapter_only, &["--baseline", "monday.spikeloop"]);
    let stored = json(here, words("analyze tuesday.spikeloop"));
    let named = json(here, words("analyze monday.spikeloop tuesday.spikeloop"));
    assert!(stored["shifts"] == named["shifts"] && named["shifts"]["right-baseline"]["across_days"] == true);
    assert_eq!(named["trained_on"]["days"][0], "monday.spikeloop");
    assert!(refusal(here, words("analyze tuesday.spikeloop --alone")).contains("no `baseline`"));
    assert!(
        refusal(here, words("analyze tuesday.spikeloop --set trials.window_ms=[0,50]"))
            .contains("name those sessions")
    );
    let pooled =
        json(here, words("analyze monday.spikeloop plain/counts.csv --stimuli monday/stimuli.csv --pool"));
    assert_eq!(number(&pooled, "/sites_kept"), 2.0 * number(&whole, "/sites_kept"));
}

//! `analyze` on sessions replayed from the virtual rig's raw voltage.

use crate::command::{number, words};
use crate::common::{json, refusal};
use serde_json::Value;
use spikeloop::stimuli::Stimulus;
use spikeloop::store::{Session, Setup, Writer};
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
    assert_eq!(stored["shifts"]["right-baseline"]["days"][0][1], "tuesday.spikeloop");
    earlier_days_follow_the_changes(here, &stored);
    let pooled =
        json(here, words("analyze monday.spikeloop plain/counts.csv --stimuli monday/stimuli.csv --pool"));
    assert_eq!(number(&pooled, "/sites_kept"), 2.0 * number(&whole, "/sites_kept"));
}

/// `stored` is the analysis of Tuesday, which was run with Monday.
fn earlier_days_follow_the_changes(here: &Path, stored: &Value) {
    let analyze = |line: &str| json(here, words(&format!("analyze {line}")));
    let later = "--set trials.window_ms=[100,200]";
    let recounted = analyze(&format!("monday.spikeloop {later}"));
    assert_ne!(recounted["accuracy"], stored["accuracy"]);
    assert_eq!(analyze(&format!("tuesday.spikeloop {later}"))["accuracy"], recounted["accuracy"]);

    let design = "--day 3 --baseline-blocks 2 --adapter-blocks 1 --design left";
    record(here, "wednesday", design, &words(&format!("--baseline monday.spikeloop {later}")));
    for line in [
        "wednesday.spikeloop",
        "monday.spikeloop wednesday.spikeloop",
        "tuesday.spikeloop wednesday.spikeloop",
    ] {
        let found = analyze(line);
        assert_eq!(found["trained_on"], recounted["trained_on"], "{line}");
        assert_eq!(found["accuracy"], recounted["accuracy"], "{line}");
        assert_eq!(found["drift"]["wednesday.spikeloop"]["across_days"], true, "{line}");
    }
    let exported = analyze("plain/counts.csv tuesday.spikeloop --stimuli monday/stimuli.csv");
    assert_eq!(exported["inputs"].as_array().unwrap().len(), 2, "Monday counts once");

    let mut rows = Session::open(&here.join("monday.spikeloop")).unwrap().stimuli().unwrap().rows().to_vec();
    rows[0].position_deg = Some([3.25, 0.0]);
    let line = |row: &Stimulus| row.position_deg.map(|[x, y]| format!("{},{x},{y}\n", row.name));
    let table: String = rows.iter().filter_map(line).collect();
    std::fs::write(here.join("corrected.csv"), format!("stimulus,x_deg,y_deg\n{table}")).unwrap();
    assert_eq!(number(&analyze("tuesday.spikeloop --stimuli corrected.csv"), "/images/0/true_deg/0"), 3.25);

    let monday = here.join("monday.spikeloop");
    let config = Session::open(&monday).unwrap().config().unwrap();
    let mut other = config.clone();
    other.detector.multiplier = 4.5;
    let refused = |config| format!("{:#}", Setup::read(config, std::slice::from_ref(&monday)).unwrap_err());
    assert!(refused(other).contains("detector.multiplier 3, not 4.5"));
    let mut blind = config.clone();
    assert!(blind.onsets.photodiode.take().is_some());
    assert!(refused(blind.clone()).contains("--set trials.alignment=pulse"));
    let mended = blind.with(&["trials.alignment=pulse".parse().unwrap()]).unwrap();
    let day = Setup::read(mended, std::slice::from_ref(&monday)).unwrap().earlier.remove(0);
    assert!(day.presentations.iter().all(|shown| shown.onset_sample == shown.pulse_sample));

    let mut taken_over = Session::open(&here.join("tuesday.spikeloop")).unwrap().setup().unwrap();
    taken_over.config.trials.window_ms = [0.0, 50.0];
    let error = Writer::draft(&here.join("again.spikeloop"), false, &taken_over).err().unwrap();
    assert!(format!("{error:#}").contains("--baseline"));

    std::fs::rename(&monday, here.join("away")).unwrap();
    let said = refusal(here, words(&format!("analyze tuesday.spikeloop {later}")));
    assert!(said.contains("--set \"trials.window_ms=[70,170]\"") && said.contains("--alone"), "{said}");
    let alone = json(here, words(&format!("report tuesday.spikeloop --out t.html --alone {later}")));
    assert!(alone["no_analysis"].as_str().unwrap().contains("no `baseline`"));
    std::fs::rename(here.join("away"), &monday).unwrap();
}

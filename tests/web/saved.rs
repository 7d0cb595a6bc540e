use crate::client::{Page, numbers};
use crate::common::{Running, json, refusal, spikeloop};
use crate::stage::{Recorded, idle_engine};
use serde_json::{Value, json};
use spikeloop::engine::Opening;
use spikeloop::record::Action;
use spikeloop::store::Session;
use std::path::Path;

/// What a report's scripts are given.
fn embedded(report: &Path) -> Value {
    let page = std::fs::read_to_string(report).unwrap();
    let (_, rest) = page.split_once("id=\"data\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn view_and_report_agree_with_the_session() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let day = "demo --headless --out s.spikeloop --channels 32 --images 16 --baseline-blocks 4 --adapter-blocks 1 --adapter-ms 1200";
    json(folder, day.split(' '));
    let session = Session::open(&folder.join("s.spikeloop")).unwrap();
    let presentations = session.presentations().unwrap();
    let view = Running::start(spikeloop(folder, ["view", "s.spikeloop"]));
    let mut page = Page::open(&view.addresses["Dashboard"]);
    page.watch("A-005");
    let is_whole = |model: &Value| {
        let curves = [&model["raster"]["psth"], &model["population"]["image"]].map(|psth| &psth["curves"][0]);
        curves.into_iter().chain([&model["fixation"]["summary"]["conditions"][0]]).all(|part| !part.is_null())
    };
    let model = page.until("the spikes and the gaze have been read", is_whole).clone();
    assert_eq!(model["alarms"], json!([]));

    for (index, condition) in ["baseline", "left", "right"].into_iter().enumerate() {
        let own = presentations
            .iter()
            .map(|decoded| &decoded.presentation)
            .filter(|shown| shown.condition == condition);
        let counts: Vec<f64> =
            own.clone().filter(|shown| shown.is_valid()).map(|shown| shown.counts[5].into()).collect();
        let row = &model["status"]["tally"]["conditions"][index];
        assert_eq!([&row["announced"], &row["valid"]], [&json!(own.count()), &json!(counts.len())]);
        // The bins from 70 to 170 ms hold just the spikes that were counted.
        let rates = numbers(&model["raster"]["psth"]["curves"][index]["rates_hz"]);
        let mean = counts.iter().sum::<f64>() / counts.len() as f64;
        assert!(
            (rates[12..22].iter().sum::<f64>() * 0.01 - mean).abs() < 1e-3,
            "{condition}: {rates:?} against {mean}"
        );
    }
    let stored_gaze: Value = session.last_body("gaze_by_condition").unwrap().unwrap();
    assert_eq!(model["fixation"]["summary"], stored_gaze);
    assert!(page.act(json!({ "type": "close_block" })).is_some());
    view.stop();

    json(folder, ["report", "s.spikeloop", "--out", "r.html"]);
    let report = embedded(&folder.join("r.html"));
    assert_eq!(report["analysis"], json(folder, ["analyze", "s.spikeloop"]));
    assert_eq!(report["topics"]["population"], model["population"]);
    assert!(refusal(folder, ["report", "s.spikeloop", "--out", "r.html"]).contains("--overwrite"));
    assert!(
        refusal(folder, ["report", "s.spikeloop", "--out", "s.spikeloop", "--overwrite"])
            .contains("is a session")
    );
    assert!(refusal(folder, ["view", "r.html"]).contains("not a spikeloop session"));

    json(
        folder,
        ["report", "s.spikeloop", "--out", "r.html", "--overwrite", "--set", "trials.window_ms=[100,200]"],
    );
    let recounted = embedded(&folder.join("r.html"));
    assert_eq!(recounted["topics"]["session"]["window_ms"], json!([100.0, 200.0]));
    assert_ne!(recounted["analysis"]["accuracy"], report["analysis"]["accuracy"]);

    // The page is served before the spikes are read, and so also if they cannot be.
    drop(session);
    rusqlite::Connection::open(folder.join("s.spikeloop"))
        .unwrap()
        .execute("UPDATE spikes SET data = x''", [])
        .unwrap();
    let view = Running::start(spikeloop(folder, ["view", "s.spikeloop"]));
    let mut page = Page::open(&view.addresses["Dashboard"]);
    let outline =
        page.until("it says so", |model| model["alarms"].to_string().contains("spikes are damaged"));
    assert_eq!(outline["alarms"].as_array().unwrap().len(), 1);
    assert_eq!(outline["status"]["tally"], model["status"]["tally"]);
    view.stop();
}

#[test]
fn an_empty_day_has_a_report_and_its_note_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let text = "</script><!-- head --><script>alert(1)</script>";
    let engine = idle_engine(folder.path(), Opening::New, "none", Recorded::default());
    engine.operator().act(Action::Note { text: text.into() }).unwrap();
    engine.stop().unwrap();
    let outcome = json(folder.path(), ["report", "s.spikeloop", "--out", "r.html"]);
    assert!(outcome["no_analysis"].as_str().unwrap().starts_with("s.spikeloop has"), "{outcome}");
    let report = embedded(&folder.path().join("r.html"));
    assert!(report["topics"]["log"].as_array().unwrap().iter().any(|entry| entry["text"] == text));
}

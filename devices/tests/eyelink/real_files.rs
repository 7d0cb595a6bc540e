//! Real recordings, against figures that awk computed from them.

use serde_json::{Value, json};
use spikeloop_devices::eyelink::asc::{self, Record, Sample};
use spikeloop_devices::eyelink::inspect;
use std::collections::HashMap;
use std::path::Path;

const EYES: [&str; 2] = ["left", "right"];

fn as_written(sample: Sample, time_ms: f64) -> Value {
    let mut written = json!({ "time_ms": time_ms });
    for (name, eye) in EYES.into_iter().zip(sample.eyes).filter_map(|(name, eye)| Some((name, eye?))) {
        let [x, y] = [0, 1].map(|axis| eye.position.map(|position| position[axis]));
        written[name] = json!({ "x": x, "y": y, "pupil": eye.pupil });
    }
    written
}

fn check_records(path: &Path, expected: &Value) {
    let (mut samples, mut per_block, mut lines) = (Vec::new(), Vec::new(), HashMap::new());
    let mut display = None;
    asc::read(path, &mut |record| {
        let keyword = match record {
            Record::Sample(sample) => {
                samples.push(sample);
                *per_block.last_mut().unwrap() += 1;
                return Ok(());
            }
            Record::Format(_) => "SAMPLES",
            Record::Start { .. } => {
                per_block.push(0);
                "START"
            }
            Record::End { .. } => "END",
            Record::Input { .. } => "INPUT",
            Record::Event { keyword } => str::from_utf8(keyword)?,
            Record::Message { text, .. } => {
                display = display.or(asc::coordinates(text, "DISPLAY_COORDS"));
                "MSG"
            }
        };
        *lines.entry(keyword.to_owned()).or_insert(0) += 1;
        Ok(())
    })
    .unwrap();
    assert_eq!(json!(per_block), expected["samples_per_block"]);
    assert_eq!(json!(display), expected["first_display_coords"]);
    for (keyword, count) in expected["line_counts"].as_object().unwrap() {
        assert_eq!(lines.get(keyword).unwrap_or(&0), count, "{keyword}");
    }
    assert!(samples.windows(2).all(|pair| pair[0].time_ms < pair[1].time_ms));
    let repeats = expected["repeated_timestamps"] != 0;
    let halves = samples.iter().filter(|sample| repeats && sample.time_ms.fract() == 0.5).count();
    assert_eq!(halves, expected["repeated_timestamps"]);
    for (key, sample) in [("first_sample", samples[0]), ("last_sample", samples[samples.len() - 1])] {
        assert_eq!(
            as_written(sample, if repeats { sample.time_ms.floor() } else { sample.time_ms }),
            expected[key]
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_file_gives_its_expected_figures() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/eyelink");
    let all: HashMap<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert_eq!(all.len(), 14);
    for (name, expected) in all {
        println!("{name}");
        check_records(&folder.join(&name), &expected);
        let summary = json!(inspect(&folder.join(&name)).unwrap());
        for (ours, theirs) in [
            ("sample_rate_hz", "rate_hz"),
            ("sample_count", "samples"),
            ("missing", "missing"),
            ("screen", "first_gaze_coords"),
            ("resolution", "first_end_res"),
        ] {
            assert_eq!(summary[ours], expected[theirs], "{ours}");
        }
        assert_eq!(summary["position"].as_str().unwrap().to_uppercase(), expected["position_type"]);
        for (eye, means) in expected["mean_of_valid"].as_object().unwrap() {
            for (index, key) in ["x", "y", "pupil"].into_iter().enumerate() {
                let error = summary["mean"][eye][index].as_f64().unwrap() - means[key].as_f64().unwrap();
                assert!(error.abs() < 1e-4, "{eye} {key}");
            }
        }
    }
}

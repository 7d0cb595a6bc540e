//! `replay` and `calibrate`, against the virtual rig's truth.

use crate::common::{json, refusal};
use crate::support::*;
use serde_json::Value;
use spikeloop::fixation::Break;
use spikeloop::store::Session;
use spikeloop::trials::Input;
use std::path::Path;

const SHORT_DAY: &str = "--channels 4 --no-bad-channels --sample-rate-hz 10000 --images 8 --images-per-trial 3 \
                         --between-trials-ms 300 --duration-s 40 --break-rate 0.4";

/// The breaks that a session found, and those that its stored events and gaze give now.
pub fn stored_breaks(path: &Path) -> (Vec<Break>, Vec<Break>) {
    let session = Session::open(path).unwrap();
    let (mut events, mut found, mut gaze) = (Vec::new(), Vec::new(), Vec::new());
    for heard in session.heard().unwrap() {
        match heard.input {
            Input::Task(event) => events.push(event),
            Input::Break(broken) => found.push(broken),
            _ => {}
        }
    }
    let keep = |samples: &[_]| {
        gaze.extend_from_slice(samples);
        Ok(())
    };
    session.for_each_gaze(keep).unwrap();
    (found, judge(&session.config().unwrap().fixation, &events, &gaze))
}

fn assert_planted(found: &[Break], day: &Path, tolerance_s: f64) {
    let truth: Value = serde_json::from_slice(&std::fs::read(day.join("truth.json")).unwrap()).unwrap();
    let planted = truth["breaks"].as_array().unwrap();
    assert!(planted.len() > 3 && planted.len() == found.len(), "{found:?} {planted:?}");
    for (found, planted) in found.iter().zip(planted) {
        let error_s = found.time_s - planted["time_s"].as_f64().unwrap();
        assert!(planted["trial"] == found.trial && error_s.abs() <= tolerance_s, "{found:?} {planted}");
    }
}

fn assert_nine_good_targets(calibration: &Value, units: &str) {
    let targets = calibration["eyes"][0]["targets"].as_array().unwrap();
    assert!(calibration["units"] == units && targets.len() == 9, "{calibration}");
    assert!(
        targets.iter().all(|target| target["used"] == true && target["error_deg"].as_f64().unwrap() < 0.5)
    );
}

#[test]
fn replay_finds_the_planted_breaks_in_each_kind_of_gaze_file() {
    for (options, tolerance_s) in [("--gaze csv", 1e-6), ("--gaze asc", 0.003), ("--task mworks", 0.003)] {
        let folder = tempfile::tempdir().unwrap();
        let command = format!("simulate --offline --out day {SHORT_DAY} {options}");
        let replay = json(folder.path(), command.split_whitespace())["replay"].take();
        json(folder.path(), replay.as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        let day = folder.path().join("day");
        assert_planted(&stored_breaks(&day.join("replay.spikeloop")).0, &day, tolerance_s);
        if options.contains("mworks") {
            assert_nine_good_targets(&json(&day, ["calibrate", "events.mwk2"]), "degrees");
        }
    }
}

#[test]
fn a_live_day_finds_the_planted_breaks_and_gives_its_calibration() {
    // Analog gaze goes through a calibration that the eye's own scatter leaves a little off.
    for (gaze, units, tolerance_s) in [("zmq", "degrees", 1e-6), ("analog", "volts", 0.006)] {
        let folder = tempfile::tempdir().unwrap();
        let command =
            format!("demo --headless --keep-rig day --out live.spikeloop --gaze {gaze} {SHORT_DAY}");
        json(folder.path(), command.split_whitespace());
        let (live, again) = stored_breaks(&folder.path().join("live.spikeloop"));
        assert_planted(&live, &folder.path().join("day"), tolerance_s);
        assert_eq!(live, again);
        assert_nine_good_targets(&json(folder.path(), ["calibrate", "live.spikeloop"]), units);
    }
}

#[test]
fn a_saved_calibration_turns_a_raw_file_into_degrees() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let line = |ms| Some(camera(grid_gaze(ms))).map(|[x, y]| format!("{} {x:.1} {y:.1} 900\n", 5000 + ms));
    let samples: String = (0..10_000).filter_map(line).collect();
    std::fs::write(path("raw.asc"), format!("START 1 LEFT\nSAMPLES PUPIL LEFT\n{samples}")).unwrap();
    let rows: String = GRID.iter().zip(0..).map(|([x, y], second)| format!("{second},{x},{y}\n")).collect();
    std::fs::write(path("targets.csv"), format!("time_s,x_deg,y_deg\n{rows}")).unwrap();

    assert!(refusal(folder.path(), ["calibrate", "raw.asc"]).contains("--targets"));
    let unaligned = ["calibrate", "raw.asc", "--targets", "targets.csv", "--out", "eye.json"];
    assert!(refusal(folder.path(), unaligned).contains("gaze.clock_offset_s"));
    let aligned = [&unaligned[..], &["--set", "gaze.clock_offset_s=-5"]].concat();
    assert_nine_good_targets(&json(folder.path(), &aligned), "pupil");
    assert!(refusal(folder.path(), &aligned).contains("--overwrite"));

    let settings = spikeloop::fixation::GazeSettings {
        calibration: Some(path("eye.json")),
        clock_offset_s: Some(-5.0),
        ..Default::default()
    };
    let gaze = read_gaze(&path("raw.asc"), &settings, &[]).unwrap();
    assert_near(gaze[3500].eyes[0], GRID[3], 0.05);
}

#[test]
fn gaze_by_condition_covers_every_run_of_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let day = SHORT_DAY.replace("--duration-s 40", "--duration-s 150 --baseline-blocks 100");
    let command = format!(
        "simulate --offline --out day {day} --task mworks --fault clock-restart=0.02,mworks-reload=0.1"
    );
    let replay = json(folder.path(), command.split_whitespace())["replay"].take();
    let summary = json(folder.path(), replay.as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let session = Session::open(&folder.path().join("day/replay.spikeloop")).unwrap();
    assert!(session.task_events().unwrap().windows(2).any(|pair| pair[1].time_s < pair[0].time_s - 10.0));
    let gaze: Value = session.last_body("gaze_by_condition").unwrap().unwrap();
    assert_eq!(gaze["conditions"][0]["presentations"], summary["presentations"]["baseline"]["valid"]);
}

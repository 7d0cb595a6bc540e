//! RHX's own files, judged by the values that an independent reader found in them.

use crate::support::*;
use serde_json::{Value, json};
use spikeloop_devices::amplifier::MICROVOLTS_PER_STEP;
use spikeloop_devices::intan::{Recording, find_recordings};

fn check_words(words: Vec<i64>, expected: &Value, what: &str) {
    assert_eq!(json!(words[..8]), expected["first8_raw"], "{what}");
    assert_eq!(json!(words.last()), expected["last_raw"], "{what}");
    assert_eq!(json!(words.iter().sum::<i64>()), expected["sum_raw"], "{what}");
}

fn check(mut recording: Recording, expected: &Value) {
    let (info, header) = (recording.info().clone(), recording.header());
    let names = |kind: &str| expected["channel_names"].get(kind).cloned().unwrap_or(json!([]));
    let found = json!({
        "format": recording.format(),
        "header_version": header.version,
        "board_mode": header.board_mode,
        "notes": header.notes,
        "sample_rate_hz": info.sample_rate_hz,
        "sample_count": recording.sample_count(),
        "last_timestamp": recording.end_timestamp() - 1,
    });
    for (key, value) in found.as_object().unwrap() {
        assert_eq!(value, &expected[key], "{key} of {}", info.origin);
    }
    assert_eq!(recording.trailing_bytes(), expected["trailing_bytes"].as_u64().unwrap_or(0));
    assert_eq!(recording.first_timestamp(), expected["first8_timestamps"][0]);
    assert_eq!(
        json!(info.channels.iter().map(|channel| &channel.name).collect::<Vec<_>>()),
        names("amplifier")
    );
    assert_eq!(json!(info.analog_inputs), names("analog_in"));
    assert_eq!(
        json!(info.digital_inputs.iter().map(|line| &line.name).collect::<Vec<_>>()),
        names("digital_in")
    );

    let [all] = &read_rest(&mut recording)[..] else { panic!("{} has gaps", info.origin) };
    let mut compared = 0;
    for (column, channel) in info.channels.iter().enumerate() {
        assert_eq!(
            channel.custom_name,
            expected["custom_names"][&channel.name].as_str().unwrap_or(&channel.name)
        );
        let Some(values) = expected["channels"].get(&channel.name) else { continue };
        let zero = if values["stored_as"] == "uint16" { 32768 } else { 0 };
        let words = all.amplifier[column..].iter().step_by(info.channels.len());
        check_words(words.map(|&word| i64::from(word) + zero).collect(), values, &channel.name);
        let microvolts = f64::from(all.amplifier[column]) * MICROVOLTS_PER_STEP;
        assert!((microvolts - values["first8_uv"][0].as_f64().unwrap()).abs() < 1e-3);
        compared += 1;
    }
    assert!(compared > 0);
    for (column, name) in info.analog_inputs.iter().enumerate() {
        let words = all.analog[column..].iter().step_by(info.analog_inputs.len());
        check_words(words.map(|&word| word.into()).collect(), &expected["channels"][name], name);
        let volts = f64::from(info.analog_scale.volts(all.analog[column]));
        assert!((volts - expected["channels"][name]["first8_volts"][0].as_f64().unwrap()).abs() < 1e-3);
    }
    for line in &info.digital_inputs {
        let high = all.digital.iter().filter(|&word| word >> line.bit & 1 == 1).count();
        assert_eq!(json!({"bit": line.bit, "high_samples": high}), expected["channels"][&line.name]);
        check_words(
            all.digital.iter().map(|&word| word.into()).collect(),
            &expected["digital_in_words"],
            "words",
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_recording_gives_its_expected_values() {
    let sets = [sample_data(), sample_data().join("external")].map(|folder| folder.read_dir().unwrap());
    let mut checked = 0;
    for set in sets.into_iter().flatten().map(|item| item.unwrap().path()) {
        if set.join("expected.json").exists() {
            for expected in json(set.join("expected.json"))["recordings"].as_array().into_iter().flatten() {
                check(Recording::open(set.join(expected["file"].as_str().unwrap())).unwrap(), expected);
                checked += 1;
            }
        }
    }
    assert_eq!(checked, 17);
}

#[test]
#[ignore = "needs ../shared"]
fn split_files_join_and_other_runs_stay_apart() {
    let mut split = Recording::open(sample_data().join("rhd_split")).unwrap();
    assert_eq!((split.files().len(), split.sample_count()), (2, 62976));
    assert_eq!(read_rest(&mut split).len(), 1);
    assert_eq!(find_recordings(sample_data()).unwrap().len(), 16);
}

//! The bytes on the wire, and input that is not what it should be.

use crate::files;
use crate::lab::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spikeloop_devices::events::TaskEventKind as Kind;
use spikeloop_devices::messages::{read_gaze, read_task};
use spikeloop_devices::mworks::{Event, Interpreter, MworksSettings, Server, Value, draw, inspect};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn damage() -> impl Strategy<Value = (Vec<(usize, u8)>, Option<usize>)> {
    (prop::collection::vec(any::<(usize, u8)>(), 0..6), prop::option::weighted(0.3, any::<usize>()))
}

fn damaged(mut bytes: Vec<u8>, (changes, cut): &(Vec<(usize, u8)>, Option<usize>)) -> Vec<u8> {
    let length = bytes.len();
    changes.iter().for_each(|&(place, byte)| bytes[place % length] = byte);
    bytes.truncate(cut.map_or(length, |cut| cut % length));
    bytes
}

fn codec() -> Event {
    let builtin = ["#state_system_mode", "#stimDisplayUpdate", "#serverName", "#experimentLoadProgress"];
    let names = builtin.into_iter().chain(Server::lab_variables().into_iter().map(|(name, _)| name));
    let entry = |(name, code): (&str, i32)| (code.into(), Value::Map(vec![("tagname".into(), name.into())]));
    Event { code: 0, time_us: 0, data: Value::Map(names.zip(4..).map(entry).collect()) }
}

/// Bytes made by Python's `msgpack` package.
#[test]
fn events_have_the_documented_bytes() {
    assert_eq!(Event { code: 42, time_us: 0, data: 1.into() }.encode(), [vec![0, 0x2a], vec![0, 1]]);
    let body = [0xce, 0x01, 0xb4, 0x6e, 0x7b, 0xcb, 0xbf, 0xf8, 0, 0, 0, 0, 0, 0];
    let event = Event { code: 30, time_us: 28_601_979, data: (-1.5).into() };
    assert_eq!(Event::decode(&[0, 0x1e], &body).unwrap(), event);
    assert_eq!(event.encode()[1], body);
}

#[test]
fn a_malformed_message_is_reported_and_skipped() {
    let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
    lab.run(&Server::lab_variables());
    let deep = [&[0], &[0x91; 100_000][..]].concat();
    let endless_list = [0, 0xdd, 0xff, 0xff, 0xff, 0xff];
    let huge = vec![0; 9 << 20];
    let system: &[u8] = &[0, 1];
    let messages: [&[&[u8]]; 8] = [
        &[system],
        &[&[1], &[0, 0]],
        &[system, &[0, 0], &[]],
        &[system, &[0, 0, 0]],
        &[system, &[0xc0, 0]],
        &[system, &deep],
        &[system, &endless_list],
        &[system, &huge],
    ];
    messages.iter().for_each(|frames| lab.server.send_frames(frames).unwrap());
    lab.trial(None);
    let mut heard = Heard::default();
    heard.until(&mut client, |heard| !heard.verdicts().is_empty());
    assert_eq!(heard.malformed().len(), messages.len());
    assert_labels(&heard, &["baseline"]);
}

fn any_value() -> impl Strategy<Value = Value> {
    let stimuli = [image(1), image(2), grating(0.0), grating(45.0), draw::fixation_point([0.0; 2])];
    prop_oneof![
        4 => (-1..4i64).prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => prop::num::f64::ANY.prop_map(Value::from),
        4 => prop::sample::subsequence(stimuli.to_vec(), 0..3).prop_map(Value::from),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damaged_events_never_panic(damage in damage(), has_codec: bool) {
        let mut interpreter = Interpreter::new(&MworksSettings::default(), BOTH).unwrap();
        let screen = vec![image(1), grating(0.0), draw::fixation_point([0.0; 2])];
        if has_codec {
            interpreter.interpret(&codec(), &mut |_| ());
        }
        for event in [Event { code: 5, time_us: 1, data: screen.into() }, codec()] {
            let [code, body] = event.encode();
            Event::decode(&code, &damaged(body, &damage)).iter().for_each(|event| interpreter.interpret(event, &mut |_| ()));
        }
    }

    /// Whatever comes, the guard is armed only inside a trial and is left disarmed.
    #[test]
    fn trials_and_arming_always_nest(
        events in prop::collection::vec((prop_oneof![Just(5u16), 0..20u16], -40_000..200_000i64, any_value()), 0..300),
    ) {
        let mut interpreter = Interpreter::new(&MworksSettings::default(), BOTH).unwrap();
        let (mut heard, mut time_us) = (Heard::default(), 0);
        for (code, step_us, data) in events {
            time_us += step_us;
            let event = if code == 0 { Event { time_us, ..codec() } } else { Event { code, time_us, data } };
            interpreter.interpret(&event, &mut |incoming| heard.0.push(incoming));
        }
        interpreter.disconnect(&mut |incoming| heard.0.push(incoming));
        let (mut open, mut is_armed, mut is_paused) = (None, false, false);
        for kind in heard.kinds(|_| true) {
            match kind {
                Kind::TrialStart { trial } => prop_assert_eq!(open.replace(trial), None),
                Kind::TrialEnd { trial } => prop_assert!(open.take() == Some(trial) && !is_armed),
                Kind::Arm { trial, .. } => {
                    prop_assert!(open == Some(trial) && !is_paused && !std::mem::replace(&mut is_armed, true));
                }
                Kind::Disarm => prop_assert!(std::mem::take(&mut is_armed)),
                Kind::Paused => prop_assert!(!is_armed && !std::mem::replace(&mut is_paused, true)),
                Kind::Resumed => prop_assert!(std::mem::take(&mut is_paused)),
                _ => {}
            }
        }
        prop_assert!(open.is_none() && !is_armed);
    }

    #[test]
    fn damaged_json_never_panics(damage in damage()) {
        let task = br#"{"type": "presentation", "time_s": 12.5, "stimulus": 7, "condition": "left", "valid": true}"#;
        let gaze = br#"{"time_s": 9.2, "x_deg": 1e30, "y_deg": -0.3}"#;
        let events = read_task(&damaged(task.to_vec(), &damage)).map(|(events, _)| events).unwrap_or_default();
        prop_assert!(events.iter().all(|event| event.time_s.is_finite()));
        prop_assert!(read_gaze(&damaged(gaze.to_vec(), &damage)).iter().all(|sample| sample.time_s.is_finite()));
    }
}

#[test]
fn damaged_files_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("day.mwk2");
    files::record(&path).server.close_data_file(200.0).unwrap();
    let whole = std::fs::read(&path).unwrap();
    proptest!(seeded(150), |(damage in damage())| {
        std::fs::write(&path, damaged(whole.clone(), &damage)).unwrap();
        for error in [files::read(&path).err(), inspect(&path).err()].into_iter().flatten() {
            prop_assert!(error.to_string().contains("day.mwk2"));
        }
    });
}

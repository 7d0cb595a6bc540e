//! The live engine, in this process.

use crate::common::{json, wait_until};
use crate::day::{Day, spikes};
use spikeloop::config::Config;
use spikeloop::engine::{Engine, Health, Observer, Opening, Options};
use spikeloop::record::Action;
use spikeloop::signal::Signal;
use spikeloop::store::Session;
use spikeloop_devices::amplifier::{Block, RecordingInfo};
use spikeloop_devices::clock::Clock;
use spikeloop_devices::intan::{Format, Writer, WriterOptions, controller_info};
use std::sync::{Arc, Mutex};

fn start(day: &Day, opening: Opening, observers: Vec<Box<dyn Observer>>) -> Engine {
    let config = Config::load(Some(&day.path("live.toml")), &[]).unwrap();
    let options = Options {
        out: day.path("s.spikeloop"),
        opening,
        clock: Clock::real(),
        earlier: Vec::new(),
        observers,
    };
    Engine::start(config, options).unwrap()
}

#[test]
fn a_panic_stops_the_run_loudly_and_the_session_can_be_resumed() {
    struct Faulty;
    impl Observer for Faulty {
        fn signal(&mut self, _: u16, signal: &Signal) {
            assert!(signal.span.end < 100_000, "a planted fault");
        }
    }
    let day = Day::short();
    let engine = start(&day, Opening::New, vec![Box::new(Faulty)]);
    day.play(Format::PerSignal, |_| {});
    wait_until("the engine has failed", || engine.has_failed());
    let error = format!("{:#}", engine.stop().err().unwrap());
    assert!(error.contains("a planted fault") && error.contains("--resume"), "{error}");
    assert!(json(day.folder(), ["inspect", "s.spikeloop"])["alarms"].to_string().contains("a planted fault"));

    start(&day, Opening::Resume, Vec::new()).stop().unwrap();
    assert!(
        spikes(&Session::open(&day.path("s.spikeloop")).unwrap()) == spikes(&day.replay("r.spikeloop", ""))
    );
}

#[test]
fn a_dead_array_is_an_alarm_even_without_the_dashboard() {
    let day = Day::short();
    let engine = start(&day, Opening::New, Vec::new());
    let info = controller_info(20_000.0, 16, 16);
    let mut writer =
        Writer::create(&day.path("live"), &info, WriterOptions::new(Format::Traditional)).unwrap();
    let mut flat = Block::default();
    wait_until("the alarm is stored", || {
        flat.reshape(&info, flat.end(), 512);
        writer.write(&flat).unwrap();
        let alarms = Session::open(&day.path("s.spikeloop")).unwrap().summary().unwrap().alarms;
        alarms.iter().any(|alarm| alarm.contains("16 of 16 channels"))
    });
    engine.stop().unwrap();
}

#[test]
fn the_operators_actions_are_recorded_and_replay() {
    let day = Day::short();
    let engine = start(&day, Opening::New, Vec::new());
    assert!(engine.operator().act(Action::Threshold { multiplier: f32::NAN }).is_err());
    let mut actions = vec![
        Action::Threshold { multiplier: 4.0 },
        Action::Exclude { channel: "A-003".into(), excluded: true },
        Action::Note { text: "sleepy".into() },
    ];
    day.play(Format::Traditional, |end| {
        if end > 100_000 && !actions.is_empty() {
            wait_until("the voltage is in", || engine.progress().voltage == Some((0, end)));
            actions.drain(..).for_each(|action| engine.operator().act(action).unwrap());
            wait_until("they are stored", || {
                Session::open(&day.path("s.spikeloop")).unwrap().actions().unwrap().len() == 3
            });
        }
    });
    engine.stop().unwrap();

    let summary =
        json(day.folder(), ["replay", "live", "--events", "s.spikeloop", "--out", "again.spikeloop"]);
    assert_eq!(summary["notes"][0], "sleepy");
    let [live, again] =
        ["s.spikeloop", "again.spikeloop"].map(|name| Session::open(&day.path(name)).unwrap());
    assert!(spikes(&live) == spikes(&again));
    assert!(spikes(&live).len() < spikes(&day.replay("plain.spikeloop", "")).len());
    assert_eq!(again.day(&Default::default()).unwrap().excluded, ["A-003"]);
}

#[test]
fn a_recording_that_is_put_right_ends_the_warning_about_the_last_one() {
    struct Standing(Arc<Mutex<Vec<String>>>);
    impl Observer for Standing {
        fn health(&mut self, health: &Health) {
            *self.0.lock().unwrap() = health.alarms.iter().map(|alarm| alarm.notice.key.clone()).collect();
        }
    }
    let (day, keys) = (Day::short(), Arc::new(Mutex::new(Vec::new())));
    let engine = start(&day, Opening::New, vec![Box::new(Standing(keys.clone()))]);
    let sound = controller_info(20_000.0, 16, 16);
    let without_lines = RecordingInfo { digital_inputs: Vec::new(), ..sound.clone() };
    for (name, info, warns) in [("a", without_lines, true), ("b", sound, false)] {
        let options = WriterOptions { base_name: name.into(), ..WriterOptions::new(Format::Traditional) };
        let (mut writer, mut flat) =
            (Writer::create(&day.path("live"), &info, options).unwrap(), Block::default());
        wait_until("the warning has come or gone", || {
            flat.reshape(&info, flat.end(), 512);
            writer.write(&flat).unwrap();
            keys.lock().unwrap().contains(&"onsets.digital_line".to_owned()) == warns
        });
        writer.finish().unwrap();
    }
    engine.stop().unwrap();
}

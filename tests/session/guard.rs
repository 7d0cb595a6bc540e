//! Fixation when the task, or spikeloop itself, does not behave.

use crate::common::{Running, spikeloop, wait_until};
use serde_json::json;
use serialport::SerialPort;
use spikeloop::fixation::{Break, BreakReason, Calibration};
use spikeloop::store::Session;
use spikeloop::trials::Input;
use spikeloop_devices::messages::Sender;
use std::io::Read;
use std::time::Duration;
use tempfile::TempDir;

struct Bench {
    folder: TempDir,
    task: Sender,
    gaze: Sender,
}

impl Bench {
    fn new(more: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [task, gaze] =
            ["task", "gaze"].map(|name| format!("ipc://{}", folder.path().join(name).display()));
        let rig = format!(
            "amplifier.folder = '.'\npublish.address = 'none'\ndashboard.address = 'none'\nfixation.silence_ms = 5000\n\
             task = {{ source = 'zmq', address = '{task}' }}\ngaze = {{ source = 'zmq', address = '{gaze}' }}\n{more}"
        );
        std::fs::write(folder.path().join("rig.toml"), rig).unwrap();
        Self { task: Sender::connect(&task).unwrap(), gaze: Sender::connect(&gaze).unwrap(), folder }
    }

    fn run(&self, more: &[&str]) -> Running {
        Running::start(spikeloop(self.folder.path(), ["run", "rig.toml", "--out", "s"].iter().chain(more)))
    }

    fn say(&self, kind: &str, time_s: f64, trial: i64) {
        let mut message = json!({ "type": kind, "time_s": time_s, "trial": trial });
        if kind == "presentation" {
            message = json!({ "type": kind, "time_s": time_s, "stimulus": "a" });
        }
        self.task.raw(message.to_string().as_bytes()).unwrap();
    }

    fn session(&self) -> Session {
        Session::open(&self.folder.path().join("s")).unwrap()
    }

    fn breaks(&self) -> Vec<Break> {
        let inputs = self.session().heard().unwrap().into_iter().map(|heard| heard.input);
        inputs
            .filter_map(|input| if let Input::Break(broken) = input { Some(broken) } else { None })
            .collect()
    }
}

#[test]
fn a_trial_that_is_over_is_not_aborted_on_a_line_that_cannot_name_it() {
    let (mut line, port) = serialport::TTYPort::pair().unwrap();
    let bench = Bench::new(&format!("abort.serial.port = '{}'", port.name().unwrap()));
    let running = bench.run(&[]);
    wait_until("the port is open", || running.log().contains("aborts go to"));
    bench.say("trial_start", 1.0, 1);
    bench.say("trial_end", 1.5, 1);
    bench.say("trial_start", 2.0, 2);
    wait_until("the task is heard", || bench.session().task_events().unwrap().len() == 6);
    for step in 90..220 {
        let x_deg = if step == 120 || step == 210 { 9.0 } else { 0.0 };
        bench.gaze.gaze(f64::from(step) / 100.0, Some([x_deg, 0.0])).unwrap();
    }
    wait_until("both breaks are stored", || bench.breaks().len() == 2);
    line.set_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!(line.read(&mut [0; 8]).unwrap(), 1);
    running.stop();
}

#[test]
fn the_rest_of_an_interrupted_trial_is_not_vouched_for() {
    let bench = Bench::new("");
    let running = bench.run(&[]);
    bench.say("trial_start", 1.0, 7);
    (90..=130).for_each(|step| bench.gaze.gaze(f64::from(step) / 100.0, Some([0.0; 2])).unwrap());
    wait_until("the trial is stored", || {
        bench.session().last_gaze_s().unwrap() == Some(1.3) && !bench.session().heard().unwrap().is_empty()
    });
    drop(running);
    bench.run(&["--resume"]).stop();
    assert_eq!(
        bench.breaks(),
        [Break { trial: 7, reason: BreakReason::TrackerSilent, time_s: 1.3, decided_s: 1.3 }]
    );
}

#[test]
fn images_outside_trials_and_gaze_on_another_clock_are_alarms() {
    let bench = Bench::new("");
    let running = bench.run(&[]);
    let mut time_s = 0.0;
    wait_until("both alarms have come", || {
        time_s += 0.2;
        bench.gaze.gaze(time_s + 1000.0, Some([0.0; 2])).unwrap();
        bench.say("presentation", time_s, 0);
        ["ALARM: Fixation is not being checked", "ALARM: Gaze and task events are on different clocks"]
            .iter()
            .all(|alarm| running.log().contains(alarm))
    });
    running.stop();
}

#[test]
fn a_resumed_session_takes_up_a_calibration_that_was_repeated() {
    let bench = Bench::new("");
    for (options, scale) in [(&[][..], 1.0), (&["--resume"], 2.0)] {
        let weights = [[0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]];
        let eye = json!({ "centre": [0, 0], "scale": [scale, scale], "weights": weights, "targets": [] });
        let saved = json!({ "units": "degrees", "eyes": [eye, null] }).to_string();
        std::fs::write(bench.folder.path().join("eye.json"), saved).unwrap();
        bench.run(&[options, &["--set", "gaze.calibration=eye.json"]].concat()).stop();
        let in_force: Calibration = bench.session().last_body("calibration").unwrap().unwrap();
        assert_eq!(in_force.eyes[0].as_ref().unwrap().scale, [scale; 2]);
    }
}

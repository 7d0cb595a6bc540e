//! Aborts out of `spikeloop run`.

use crate::commands::stored_breaks;
use crate::common::{Running, spikeloop, wait_until};
use crate::stand_in::Tracker;
use crate::task::{Task, connect, serial_device};
use serde_json::Value;
use spikeloop_devices::mworks::Server;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

const ZMQ_TASK: &str = "task = { source = 'zmq', address = 'tcp://127.0.0.1:*' }";
const ZMQ_GAZE: &str = "gaze = { source = 'zmq', address = 'tcp://127.0.0.1:*' }";

struct Loop {
    run: Running,
    context: zmq::Context,
    aborts: zmq::Socket,
}

impl Loop {
    fn start(folder: &Path, settings: &[&str], silence_ms: u32) -> Self {
        let common = format!(
            "amplifier.folder = '.'\npublish.address = 'tcp://127.0.0.1:*'\ndashboard.address = 'none'\n\
             stimuli = 'stimuli.csv'\nfixation.silence_ms = {silence_ms}\n"
        );
        std::fs::write(folder.join("stimuli.csv"), "stimulus,file,x_deg,y_deg\n1,1.png,0,0\n").unwrap();
        std::fs::write(folder.join("rig.toml"), common + &settings.join("\n")).unwrap();
        let run = Running::start(spikeloop(folder, ["run", "rig.toml", "--out", "live.spikeloop"]));
        let context = zmq::Context::new();
        let aborts = connect(&context, zmq::SUB, &run.addresses["Publishing"]).unwrap();
        // Subscriptions take effect in order, so a health message proves the first one.
        aborts.set_subscribe(b"abort").unwrap();
        aborts.set_subscribe(b"health").unwrap();
        aborts.recv_multipart(0).unwrap();
        aborts.set_unsubscribe(b"health").unwrap();
        Self { run, context, aborts }
    }

    fn task(&self) -> Task {
        let push = |name| {
            let address = self.run.addresses.get(name).unwrap_or(&self.run.addresses["Task"]);
            connect(&self.context, zmq::PUSH, address).unwrap()
        };
        Task::Zmq { events: push("Task"), gaze: push("Gaze") }
    }

    #[track_caller]
    fn expect_abort(&self, trial: i64, reason: &str) {
        let mut messages = std::iter::repeat_with(|| self.aborts.recv_multipart(0).expect(reason));
        let abort: Value =
            serde_json::from_slice(&messages.find(|frames| frames[0] == b"abort").unwrap()[1]).unwrap();
        assert!(abort["trial"] == trial && abort["reason"] == reason, "{abort}");
    }
}

/// Trial `n` takes second `n`. For its second half the eye is at `y_deg`.
fn play_trial(task: &mut Task, trial: i64, y_deg: Option<f64>) {
    let time = |step: i32| trial as f64 + f64::from(step) / 100.0;
    task.gaze(time(0), Some(0.0)).unwrap();
    task.start(time(1), trial).unwrap();
    (2..40).for_each(|step| task.gaze(time(step), Some(1.9)).unwrap());
    task.show(time(40), Some(1)).unwrap();
    (40..80).for_each(|step| task.gaze(time(step), y_deg).unwrap());
}

#[test]
fn zeromq_gaze_aborts_on_the_topic_and_the_serial_port_and_replays_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let (mut device, port) = serial_device().unwrap();
    let serial = format!("abort.serial = {{ port = '{port}', byte = 88 }}");
    let closed = Loop::start(folder.path(), &[ZMQ_TASK, ZMQ_GAZE, &serial], 60_000);
    let mut task = closed.task();
    let plan = [(Some(2.0), "left_window"), (None, "eye_lost"), (Some(4e3), "absurd_gaze")];
    for (trial, (y_deg, reason)) in (1..).zip(plan) {
        play_trial(&mut task, trial, y_deg);
        closed.expect_abort(trial, reason);
        task.end(trial as f64 + 0.8, trial).unwrap();
    }
    closed.run.stop();
    let mut bytes = Vec::new();
    // The port's closing reads as an error on Linux, and as the end elsewhere.
    device.read_to_end(&mut bytes).ok();
    assert_eq!(bytes, b"XXX");
    let (live, again) = stored_breaks(&folder.path().join("live.spikeloop"));
    assert_eq!((live.len(), &live), (3, &again));
}

#[test]
fn a_tracker_that_says_nothing_aborts() {
    let folder = tempfile::tempdir().unwrap();
    let closed = Loop::start(folder.path(), &[ZMQ_TASK, ZMQ_GAZE], 100);
    let mut task = closed.task();
    task.start(9.1, 31).unwrap();
    closed.expect_abort(31, "tracker_silent");
}

#[test]
fn mworks_gets_the_trial_s_number_in_its_variable() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::bind(0).unwrap();
    let task = format!("task = {{ source = 'mworks', address = '{}' }}", server.address());
    let closed = Loop::start(
        folder.path(),
        &[&task, "gaze.source = 'mworks'", "abort.mworks_variable = 'abort_trial'"],
        60_000,
    );
    assert!(server.wait_for_subscribers(1, Duration::from_secs(60)).unwrap());
    server.load(0.0, &Server::lab_variables()).unwrap();
    wait_until("the greeting comes", || {
        server.serve(0.1, Duration::ZERO).is_ok() && server.messages_from_clients() > 0
    });
    server.start(0.2, "main").unwrap();
    let mut task = Task::Mworks(Box::new(server));
    play_trial(&mut task, 1, Some(0.5));
    task.end(1.8, 1).unwrap();
    play_trial(&mut task, 2, Some(-3.0));
    closed.expect_abort(2, "left_window");
    let Task::Mworks(mut server) = task else { unreachable!() };
    let mut set = Vec::new();
    wait_until("the variable is set", || {
        set.extend(server.serve(2.8, Duration::ZERO).unwrap());
        !set.is_empty()
    });
    assert_eq!(set, [("abort_trial".to_owned(), 2.into())]);
    closed.run.stop();
}

#[test]
fn the_link_s_samples_are_judged_on_the_task_s_clock() {
    let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::new("owned"));
    let gaze = format!(
        "gaze = {{ source = 'eyelink', address = '127.0.0.1', field = 'gaze_degrees', library = '{}' }}",
        tracker.library().display()
    );
    let closed = Loop::start(folder.path(), &[ZMQ_TASK, &gaze], 60_000);
    let mut task = closed.task();
    task.start(12.0, 5).unwrap();
    let (start, mut y) = (std::time::Instant::now(), 0.0);
    wait_until("the abort comes", || {
        y = f64::min(y + 0.02, 1.0);
        tracker.send(&format!("200 {} {} 0 {y} 900\n", 7_000_000 + start.elapsed().as_millis(), 0xA500));
        closed.aborts.poll(zmq::POLLIN, 0).unwrap() > 0 && y == 1.0
    });
    closed.expect_abort(5, "left_window");
    closed.run.stop();
    let calls = tracker.calls();
    assert_eq!(calls.last().unwrap(), "close_eyelink_connection()");
    assert!(
        !calls
            .iter()
            .any(|call| call.contains("recording") || call.contains("command") || call.contains("THREAD"))
    );
}

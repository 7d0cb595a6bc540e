//! The abort variable.

use crate::lab::*;
use spikeloop_devices::events::{AbortOutput, EventSource};
use spikeloop_devices::mworks::{Client, Event, MworksSettings, Server, Value};
use spikeloop_devices::notice::{Level, Notice};
use std::time::{Duration, Instant};

struct Loop {
    lab: Lab,
    client: Client,
    output: Box<dyn AbortOutput>,
    start: Instant,
    is_serving: bool,
    written: Vec<(String, Value)>,
    notice: Option<Notice>,
}

impl Loop {
    fn new(variables: Option<&[(&str, Value)]>) -> Self {
        let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
        variables.into_iter().for_each(|variables| lab.run(variables));
        let output = client.abort_output("abort_trial").unwrap();
        Self {
            lab,
            client,
            output,
            start: Instant::now(),
            is_serving: true,
            written: Vec::new(),
            notice: None,
        }
    }

    fn ready() -> Self {
        let mut ready = Self::new(Some(&Server::lab_variables()));
        ready.until_told(Level::Info, "MWorks answers");
        ready
    }

    fn until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            assert!(self.start.elapsed() < DEADLINE, "{:?}, {:?}", self.notice, self.written);
            if self.is_serving {
                self.written.extend(self.lab.server.serve(self.lab.now_s, Duration::ZERO).unwrap());
            }
            self.client.poll(STEP, &mut |_| ()).unwrap();
            self.output.tend(self.start.elapsed().as_secs_f64(), &mut |notice| self.notice = Some(notice));
        }
    }

    fn until_told(&mut self, level: Level, part: &str) {
        self.until(|all| {
            all.notice.as_ref().is_some_and(|last| last.level == level && last.message.contains(part))
        });
    }

    fn abort(&mut self, trial: i64) {
        self.output.abort(trial, self.start.elapsed().as_secs_f64());
    }

    /// Aborts one more trial, and checks that the server has had these aborts and nothing else.
    fn finish(mut self, trials: &[i64]) {
        self.until_told(Level::Info, "MWorks answers");
        self.abort(trials[trials.len() - 1]);
        self.until(|all| all.written.len() >= trials.len());
        assert_eq!(
            self.written,
            trials.iter().map(|&trial| ("abort_trial".to_owned(), trial.into())).collect::<Vec<_>>()
        );
        assert!(!self.lab.server.is_deaf());
    }
}

#[test]
fn an_abort_from_another_thread_sets_the_variable() {
    let mut all = Loop::ready();
    std::thread::scope(|scope| _ = scope.spawn(|| all.output.abort(31, 0.0)));
    all.until(|all| all.written.len() == 1);
    // One hello, and the abort.
    assert_eq!(all.lab.server.messages_from_clients(), 2);
    all.finish(&[31, i64::MAX]);
}

#[test]
fn a_missing_echo_is_an_alarm_until_one_comes() {
    let mut all = Loop::ready();
    all.is_serving = false;
    all.abort(5);
    all.until_told(Level::Alarm, "did not acknowledge the abort of trial 5");
    all.is_serving = true;
    all.abort(6);
    all.finish(&[5, 6, 7]);
}

#[test]
fn nothing_is_sent_without_a_current_codec() {
    let mut all = Loop::new(None);
    all.until(|all| all.client.is_connected());
    all.abort(1);
    all.until_told(Level::Alarm, "trial 1 could not be aborted: MWorks' variables are not known");
    all.lab.run(&variables_without(&["abort_trial"]));
    all.until(|all| all.client.has_codec());
    all.abort(2);
    all.until_told(Level::Alarm, "no variable abort_trial");
    all.lab.run(&Server::lab_variables());
    all.until_told(Level::Info, "MWorks answers");
    // The codes change as a load begins, long before its codec is sent.
    all.lab.set("#experimentLoadProgress", 0.1);
    all.until(|all| !all.client.has_codec());
    all.abort(3);
    all.until_told(Level::Alarm, "trial 3");
    all.lab.run(&[&[("reward", 0.into())], &Server::lab_variables()[..]].concat());
    all.finish(&[4]);
}

#[test]
fn a_stale_code_never_reaches_a_restarted_server() {
    let mut all = Loop::ready();
    all.lab.server.restart(all.lab.now_s).unwrap();
    // The reward line now has the abort variable's old code, and the listener has not been polled.
    let variables =
        [variables_without(&["abort_trial"]), vec![("reward", 0.into()), ("abort_trial", 0.into())]].concat();
    all.lab.server.load(0.0, &variables).unwrap();
    while all.lab.server.messages_from_clients() < 2 {
        assert!(all.start.elapsed() < DEADLINE);
        all.abort(1);
        all.output.tend(0.0, &mut |notice| all.notice = Some(notice));
        all.written.extend(all.lab.server.serve(1.0, STEP).unwrap());
    }
    all.abort(2);
    all.until_told(Level::Alarm, "trial 2 could not be aborted");
    all.until(|all| !all.client.has_codec() && all.client.is_connected());
    assert!(all.lab.server.wait_for_subscribers(1, DEADLINE).unwrap());
    all.lab.server.announce_codec(all.lab.now_s).unwrap();
    all.finish(&[3]);
}

#[test]
fn one_malformed_message_deafens_the_server_and_we_say_so() {
    let mut all = Loop::ready();
    let other_client = zmq::Context::new().socket(zmq::PUSH).unwrap();
    other_client.connect(&format!("tcp://127.0.0.1:{}", all.lab.server.port() + 1)).unwrap();
    other_client.send_multipart(Event { code: 20, time_us: 0, data: Value::F32(1.0) }.encode(), 0).unwrap();
    all.until(|all| all.lab.server.is_deaf());
    all.abort(9);
    all.until_told(Level::Alarm, "restart MWServer");
    assert_eq!(all.written, []);
}

#[test]
fn a_variable_with_another_job_cannot_be_the_abort() {
    let (_lab, mut client) = Lab::with_client(&MworksSettings::default());
    for name in ["", "#state_system_mode", "correct_fixation", "trial_number"] {
        assert!(client.abort_output(name).is_err(), "{name}");
    }
}

#[test]
fn a_trial_number_of_our_own_is_never_sent() {
    let mut all = Loop::new(Some(&variables_without(&["trial_number"])));
    all.until(|all| all.client.has_codec());
    all.abort(1);
    all.until_told(Level::Alarm, "task.mworks.trial_number_variable");
    all.lab.run(&Server::lab_variables());
    all.finish(&[2]);
}

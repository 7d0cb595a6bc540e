//! Joining late, reloads, restarts, and leaving the server alone.

use crate::lab::*;
use spikeloop_devices::clock::{Clock, VirtualClock};
use spikeloop_devices::events::{EventSource, Incoming, TaskEventKind as Kind};
use spikeloop_devices::mworks::{
    Client, Event, Interpreter, MworksSettings, Server, StimulusFrom, Value, Wanted,
};
use spikeloop_devices::notice::Level;
use std::cell::RefCell;
use std::time::Duration;

/// A client that joins in the blank between an adapter and its image.
fn join_mid_trial(settings: &MworksSettings, clock: Clock) -> (Lab, Client) {
    let mut lab = Lab::new(Server::bind(0).unwrap());
    lab.run(&Server::lab_variables());
    lab.trial = 40;
    lab.begin_trial();
    lab.adapt(&grating(0.0), 3.0);
    let client = lab.join(settings, clock);
    lab.show(&[]);
    lab.wait(0.1);
    (lab, client)
}

fn reversed_variables() -> Vec<(&'static str, Value)> {
    Server::lab_variables().into_iter().rev().collect()
}

#[test]
fn without_a_codec_the_display_is_enough_and_verdicts_follow_when_it_comes() {
    let (mut lab, mut client) = join_mid_trial(&MworksSettings::default(), Clock::real());
    let mut onsets = vec![lab.present(1, true)];
    lab.end_trial();
    onsets.extend([lab.trial(Some(grating(180.0))), lab.trial(None)]);
    lab.begin_trial();
    lab.adapt(&grating(0.0), 3.0);
    onsets.push(lab.flash(2));
    lab.server.repeat_variables(lab.now_s).unwrap();
    lab.set("correct_fixation", 0);
    let mut heard = Heard::default();
    heard.until(&mut client, |heard| heard.presentations().len() == 4);
    assert_eq!((heard.verdicts().len(), heard.notices(Level::Warning).len()), (0, 1));

    lab.wait(0.2);
    lab.server.announce_codec(lab.now_s).unwrap();
    onsets.push(lab.present(3, true));
    lab.end_trial();
    onsets.push(lab.trial(None));
    lab.server.serve(lab.now_s, STEP).unwrap();
    assert_eq!(lab.server.messages_from_clients(), 0);
    lab.quit(&mut client, &mut heard);
    assert_labels(&heard, &["!not seen", "left", "baseline", "right", "right", "baseline"]);
    assert_eq!(
        heard.verdicts(),
        onsets.into_iter().zip([true, true, true, false, true, true]).collect::<Vec<_>>()
    );
    let arms = heard.kinds(|kind| matches!(kind, Kind::Arm { .. }));
    assert_eq!(arms, [Kind::Arm { trial: 45, centre_deg: [0.0; 2], acquired: true }]);
    let count = |is_it: fn(&Kind) -> bool| heard.kinds(is_it).len();
    assert_eq!(count(|kind| matches!(kind, Kind::TrialStart { .. })), 4);
    assert_eq!(count(|kind| matches!(kind, Kind::TrialEnd { .. })), 4);
}

#[test]
fn presentations_named_by_a_variable_wait_for_the_codec() {
    let settings = MworksSettings { stimulus_from: StimulusFrom::Variable, ..Default::default() };
    let (mut lab, mut client) = join_mid_trial(&settings, Clock::real());
    lab.present(1, true);
    lab.end_trial();
    lab.trial(Some(grating(180.0)));
    lab.server.announce_codec(lab.now_s).unwrap();
    lab.wait(1.0);
    lab.trial(None);
    let mut heard = Heard::default();
    lab.quit(&mut client, &mut heard);
    assert_labels(&heard, &["!not seen", "left", "baseline"]);
    assert_eq!(heard.verdicts().len(), 3);
}

#[test]
fn kept_events_are_not_read_with_another_experiments_codec() {
    let (mut lab, mut client) = join_mid_trial(&MworksSettings::default(), Clock::real());
    lab.end_trial();
    lab.trial(None);
    // The window flag's code now belongs to the verdict.
    let swap = |(name, value)| match name {
        "eye_in_window" => ("correct_fixation", value),
        "correct_fixation" => ("eye_in_window", value),
        _ => (name, value),
    };
    lab.run(&Server::lab_variables().into_iter().map(swap).collect::<Vec<_>>());
    let onset = lab.trial(None);
    let mut heard = Heard::default();
    lab.quit(&mut client, &mut heard);
    assert_labels(&heard, &["baseline", "baseline"]);
    assert_eq!(heard.verdicts(), [(onset, true)]);
}

#[test]
fn kept_events_are_bounded() {
    let mut interpreter = Interpreter::new(&MworksSettings::default(), BOTH).unwrap();
    let mut push = |count: i64, codes: i64, data: Value| {
        for time_us in 0..count {
            let event = Event { code: (20 + time_us % codes) as u16, time_us, data: data.clone() };
            interpreter.interpret(&event, &mut |_| ());
        }
        interpreter.kept_bytes()
    };
    assert!((1 << 20..3 << 20).contains(&push(200_000, 1, 0.5.into())));
    assert!((60 << 20..=64 << 20).contains(&push(100_000, 500, "x".repeat(1000).into())));
}

#[test]
fn reloads_and_restarts_change_the_codes_and_only_a_restart_the_clock() {
    let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
    let mut heard = Heard::default();
    lab.run(&Server::lab_variables());
    let mut onsets = vec![lab.trial(Some(grating(0.0)))];
    lab.run(&reversed_variables());
    onsets.push(lab.trial(None));
    lab.begin_trial();
    lab.restart(&mut client, &mut heard);
    assert!(!client.has_codec());
    assert!(matches!(
        heard.kinds(|_| true)[..],
        [.., Kind::Arm { trial: 3, .. }, Kind::Disarm, Kind::TrialEnd { .. }]
    ));
    lab.run(&Server::lab_variables());
    onsets.push(lab.trial(Some(grating(180.0))));
    lab.quit(&mut client, &mut heard);
    assert_labels(&heard, &["right", "baseline", "left"]);
    assert_eq!(heard.verdicts(), onsets.iter().map(|&onset| (onset, true)).collect::<Vec<_>>());
    let order = heard.kinds(|kind| matches!(kind, Kind::ClockRestart | Kind::Presentation(_)));
    assert!(matches!(order[..], [_, _, Kind::ClockRestart, _]), "{order:?}");
}

#[test]
fn events_wait_in_order_for_a_client_that_is_slow_to_poll() {
    let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
    lab.run(&Server::lab_variables());
    (0..30_000).for_each(|ms| lab.server.gaze(200.0 + f64::from(ms) / 1e3, Some([0.0; 2])).unwrap());
    let mut heard = Heard::default();
    heard.until(
        &mut client,
        |heard| matches!(heard.0.last(), Some(Incoming::Gaze(sample)) if ms(sample.time_s) == 229_999),
    );
    assert!(heard.gaze().into_iter().map(|(ms, _)| ms).eq(200_000..230_000));
}

#[test]
fn each_client_gives_only_what_is_wanted() {
    for wanted in [Wanted { task: true, gaze: false }, Wanted { task: false, gaze: true }] {
        let mut lab = Lab::new(Server::bind(0).unwrap());
        let mut client =
            Client::connect(&lab.server.address(), &Default::default(), wanted, Clock::real()).unwrap();
        assert!(lab.server.wait_for_subscribers(1, DEADLINE).unwrap());
        lab.run(&Server::lab_variables());
        lab.server.gaze(lab.now_s, Some([0.0; 2])).unwrap();
        lab.trial(None);
        let mut heard = Heard::default();
        lab.quit(&mut client, &mut heard);
        assert_eq!((heard.events().count() > 0, !heard.gaze().is_empty()), (wanted.task, wanted.gaze));
    }
}

#[test]
fn the_codec_is_requested_only_with_consent_and_only_once() {
    for request_codec in [false, true] {
        let clock = VirtualClock::default();
        let settings = MworksSettings { request_codec, ..Default::default() };
        let (lab, mut client) = join_mid_trial(&settings, Clock::Virtual(clock.clone()));
        let lab = RefCell::new(lab);
        let serve = || _ = lab.borrow_mut().server.serve(200.0, Duration::ZERO).unwrap();
        let mut heard = Heard::default();
        heard.until(&mut client, |heard| !heard.notices(Level::Warning).is_empty());
        for second in 1..20 {
            clock.set(second.into());
            client.poll(STEP, &mut |incoming| heard.0.push(incoming)).unwrap();
        }
        heard.until(&mut client, |heard| {
            serve();
            !request_codec || heard.notices(Level::Info).iter().any(|notice| notice.key == "mworks.codec")
        });
        let sent = lab.borrow().server.messages_from_clients();
        assert_eq!((sent, client.has_codec()), (usize::from(request_codec), request_codec));
    }
}

#[test]
fn an_absent_server_is_an_alarm_until_it_starts() {
    let port = Server::bind(0).unwrap().port();
    // Bound but not listening, so that the port refuses connections and stays ours.
    let placeholder = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    placeholder.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], port)).into()).unwrap();
    let clock = VirtualClock::default();
    let address = format!("127.0.0.1:{port}");
    let mut client =
        Client::connect(&address, &Default::default(), BOTH, Clock::Virtual(clock.clone())).unwrap();
    clock.set(10.0);
    let mut heard = Heard::default();
    heard.until(&mut client, |heard| !heard.notices(Level::Alarm).is_empty());
    assert!(heard.notices(Level::Alarm)[0].message.contains(&format!("cannot reach MWorks at {address}")));
    drop(placeholder);
    let _server = Server::bind(port).unwrap();
    heard.until(&mut client, |heard| !heard.notices(Level::Info).is_empty());
    assert_eq!(heard.notices(Level::Info)[0].key, heard.notices(Level::Alarm)[0].key);
}

#[test]
fn what_is_not_an_address_is_refused() {
    for address in
        ["", ":1", "a b", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65535", "127.0.0.1:x", "a\0", "ipc://x"]
    {
        let error = Client::connect(address, &Default::default(), BOTH, Clock::real()).err().unwrap();
        assert!(error.to_string().contains("not an MWorks address"), "{address}");
    }
}

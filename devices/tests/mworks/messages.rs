//! Task events and gaze as JSON over ZeroMQ.

use crate::lab::Heard;
use serde_json::{Value, json};
use spikeloop_devices::events::{Eye, Incoming, TaskEventKind as Kind};
use spikeloop_devices::messages::{Receiver, Sender, TaskMessage, read_task};
use spikeloop_devices::notice::Level;

/// What a receiver makes of whatever is sent.
fn hear(send: impl FnOnce(&Sender)) -> Heard {
    let mut receiver = Receiver::bind("tcp://127.0.0.1:0").unwrap();
    let sender = Sender::connect(receiver.address()).unwrap();
    send(&sender);
    sender.task(1e6, TaskMessage::Resume).unwrap();
    let mut heard = Heard::default();
    heard.until(&mut receiver, |heard| heard.events().any(|event| event.time_s == 1e6));
    heard.0.truncate(heard.0.len() - 2);
    heard
}

fn meaning(mut message: Value) -> Vec<Kind> {
    message["time_s"] = 1.5.into();
    let (events, unknown_keys) = read_task(message.to_string().as_bytes()).unwrap();
    assert!(unknown_keys.is_empty() && events.iter().all(|event| event.time_s == 1.5));
    events.into_iter().map(|event| event.kind).collect()
}

#[test]
fn a_trial_arms_and_disarms_the_guard() {
    let arm = |centre_deg, acquired| {
        [Kind::TrialStart { trial: 31 }, Kind::Arm { trial: 31, centre_deg, acquired }]
    };
    assert_eq!(meaning(json!({"type": "trial_start", "trial": 31})), arm([0.0; 2], true));
    let off_centre =
        json!({"type": "trial_start", "trial": 31, "x_deg": 1, "y_deg": -2.5, "acquired": false});
    assert_eq!(meaning(off_centre), arm([1.0, -2.5], false));
    assert_eq!(
        meaning(json!({"type": "trial_end", "trial": 31})),
        [Kind::Disarm, Kind::TrialEnd { trial: 31 }]
    );
}

#[test]
fn the_other_messages_mean_what_they_say() {
    assert_eq!(
        meaning(json!({"type": "adapter", "condition": "left"})),
        [Kind::Adapter { condition: "left".into() }]
    );
    let verdict = json!({"type": "verdict", "presentation_s": 1.25, "fixated": false});
    assert_eq!(meaning(verdict), [Kind::Verdict { presentation_s: 1.25, fixated: false }]);
    let target = json!({"type": "target", "x_deg": 5, "y_deg": 0});
    assert_eq!(meaning(target), [Kind::Target { position_deg: Some([5.0, 0.0]) }]);
    assert_eq!(meaning(json!({"type": "target"})), [Kind::Target { position_deg: None }]);
    assert_eq!(meaning(json!({"type": "pause"})), [Kind::Disarm, Kind::Paused]);
}

#[test]
fn presentations_arrive_with_their_defaults_and_are_kept_as_sent() {
    let numbered = br#"{"type": "presentation", "time_s": 2, "stimulus": 7.0, "block": 3, "valid": false, "file": "a.png"}"#;
    let heard = hear(|sender| {
        sender.task(1.0, TaskMessage::presentation("im07", "left")).unwrap();
        sender.raw(numbered).unwrap();
    });
    let [(1000, named), (2000, second)] = &heard.presentations()[..] else { panic!("{heard:?}") };
    assert_eq!(
        (named.stimulus.name.as_deref(), &*named.condition, &named.rejected),
        (Some("im07"), "left", &None)
    );
    assert_eq!(
        (second.stimulus.name.as_deref(), second.stimulus.file.as_deref()),
        (Some("7"), Some("a.png"))
    );
    assert_eq!(
        (&*second.condition, second.block.as_deref(), second.rejected.is_some()),
        ("baseline", Some("3"), true)
    );
    assert_eq!(heard.0.last(), Some(&Incoming::Raw(numbered.to_vec())));
}

#[test]
fn gaze_is_a_place_or_a_lost_eye() {
    let heard = hear(|sender| {
        sender.gaze(0.001, Some([0.1, -0.3])).unwrap();
        sender.gaze(0.002, None).unwrap();
        sender.raw(br#"{"time_s": 0.003, "x_deg": 1, "y_deg": null}"#).unwrap();
    });
    assert_eq!(heard.gaze(), [(1, Eye::At([0.1, -0.3])), (2, Eye::Lost), (3, Eye::Lost)]);
    assert_eq!(heard.0.len(), 3);
}

#[test]
fn a_malformed_message_is_reported_briefly_and_skipped() {
    let long = format!(r#"{{"type": "adapter", "time_s": 1, "condition": "{}"}}"#, "x".repeat(100_000));
    let deep = format!(r#"{{"type": "pause", "time_s": 1, "x": {}}}"#, "[".repeat(50_000));
    let cases = [
        ("", "not a JSON object"),
        ("[1, 2, 3]", "not a JSON object"),
        (r#"{"time_s": 1, "x": 0, "y": 0}"#, "x_deg"),
        (r#"{"type": "presentaton", "time_s": 1}"#, "unknown variant"),
        (r#"{"type": "presentation", "stimulus": 1}"#, "time_s"),
        (r#"{"type": "presentation", "time_s": 1}"#, "needs `stimulus`"),
        (r#"{"type": "presentation", "time_s": 1, "stimulus": [1]}"#, "text or a number"),
        (r#"{"type": "trial_start", "time_s": 1, "trial": 1, "x_deg": 2}"#, "give both"),
        (r#"{"type": "pause", "time_s": 1.7e12}"#, "cannot be in seconds"),
        (&long, "over the limit"),
        (&deep, "recursion limit"),
    ];
    let heard = hear(|sender| cases.iter().for_each(|(text, _)| sender.raw(text.as_bytes()).unwrap()));
    assert_eq!(heard.0.len(), cases.len());
    for (reason, (_, part)) in heard.malformed().into_iter().zip(cases) {
        assert!(reason.contains(part) && reason.len() < 600, "{reason}");
    }
}

#[test]
fn a_misspelt_key_is_pointed_out_once() {
    let message = br#"{"type": "presentation", "time_s": 1, "stimulus": 1, "colour": "red"}"#;
    let heard = hear(|sender| (0..3).for_each(|_| sender.raw(message).unwrap()));
    assert_eq!(heard.labels(), ["baseline"; 3]);
    let [warning] = heard.notices(Level::Warning)[..] else { panic!("{heard:?}") };
    assert!(warning.message.contains("`colour`"));
}

#[test]
fn an_address_in_use_is_refused_by_name() {
    let first = Receiver::bind("tcp://127.0.0.1:*").unwrap();
    assert!(Receiver::bind(first.address()).err().unwrap().to_string().contains(first.address()));
    assert!(Receiver::bind("tcp://\0").is_err() && Sender::connect("tcp://\0").is_err());
}

use crate::stand_in::Tracker;
use spikeloop_devices::events::{EventSource, Eye, GazeSample, Incoming};
use spikeloop_devices::eyelink::{Field, Link, LinkSettings, Role};
use spikeloop_devices::notice::Level;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

const LEFT: u16 = 0x8000;
const RIGHT: u16 = 0x4000;
/// Time, pupil, head-referenced, gaze and pupil size: what MWorks asks for.
const FIELDS: u16 = 0x2000 | 0x1000 | 0x0800 | 0x0400 | 0x0100;

fn settings(tracker: &Tracker, role: Role, field: Field) -> LinkSettings {
    LinkSettings { address: Ipv4Addr::LOCALHOST, library: Some(tracker.library()), role, field }
}

fn until(link: &mut Link, done: impl Fn(&[Incoming]) -> bool) -> Vec<Incoming> {
    let (start, mut heard) = (Instant::now(), Vec::new());
    while !done(&heard) {
        assert!(start.elapsed() < Duration::from_secs(60), "heard only {heard:?}");
        link.poll(Duration::from_millis(50), &mut |incoming| heard.push(incoming)).unwrap();
    }
    heard
}

fn says(heard: &[Incoming], level: Level, words: &str) -> bool {
    heard
        .iter()
        .any(|item| matches!(item, Incoming::Notice(n) if n.level == level && n.message.contains(words)))
}

fn gaze(heard: &[Incoming]) -> Vec<GazeSample> {
    heard
        .iter()
        .filter_map(|item| if let Incoming::Gaze(sample) = item { Some(*sample) } else { None })
        .collect()
}

fn commands(tracker: &Tracker) -> Vec<String> {
    tracker.calls().into_iter().filter(|call| call != "idle" && call != "eyelink_request_time()").collect()
}

#[test]
fn a_listener_follows_the_owner_and_never_commands_the_tracker() {
    let tracker = Tracker::new("off");
    let mut link = Link::open(&settings(&tracker, Role::Listener, Field::Pupil)).unwrap();
    until(&mut link, |heard| says(heard, Level::Alarm, "does not answer"));
    tracker.set_state("idle");
    until(&mut link, |heard| says(heard, Level::Warning, "is idle"));
    tracker.set_state("owned");

    let (one, two) = (RIGHT | FIELDS, LEFT | RIGHT | FIELDS);
    tracker.send(&format!(
        "15\n200 4000000001 {one} 0 0 0 10 -20 900\n200 4000000001 {} 0 0 0 11 -21 900\n3\n63\n\
         200 4000000002 {two} -32768 -32768 0 12 -22 900\n200 4000000003 {two} 1 2 800 13 -23 0\n",
        one | 2
    ));
    let heard = until(&mut link, |heard| gaze(heard).len() == 4 && says(heard, Level::Warning, "were lost"));
    let expected = [
        (4_000_000.001, [Eye::Untracked, Eye::At([10.0, -20.0])]),
        (4_000_000.001_5, [Eye::Untracked, Eye::At([11.0, -21.0])]),
        (4_000_000.002, [Eye::Lost, Eye::At([12.0, -22.0])]),
        (4_000_000.003, [Eye::At([1.0, 2.0]), Eye::Lost]),
    ];
    assert_eq!(gaze(&heard), expected.map(|(time_s, eyes)| GazeSample { time_s, eyes }));

    tracker.set_state("idle");
    until(&mut link, |heard| says(heard, Level::Alarm, "closed the link"));
    tracker.set_state("owned");
    tracker.send(&format!("200 5 {one} 0 0 0 1 1 900\n200 6 {} 0 0 0 1 1 900\n", one & !0x1000));
    let heard = until(&mut link, |heard| says(heard, Level::Alarm, "does not send gaze.field"));
    assert_eq!(gaze(&heard).len(), 1);
    drop(link);

    let start =
        ["set_eyelink_address(127.0.0.1)", "open_eyelink_connection(-1)", "eyelink_set_name(spikeloop)"];
    let join = [
        "eyelink_broadcast_open()",
        "eyelink_quiet_mode(1)",
        "eyelink_reset_data(1)",
        "eyelink_data_switch(12)",
    ];
    assert_eq!(commands(&tracker), [&start[..], &join, &join, &["close_eyelink_connection()"]].concat());
}

#[test]
fn an_owner_spares_a_busy_tracker_and_runs_a_free_one() {
    let tracker = Tracker::new("owned");
    let error = Link::open(&settings(&tracker, Role::Owner, Field::Gaze)).err().unwrap();
    assert!(format!("{error:#}").contains("another program is using the tracker"), "{error:#}");
    let refused =
        ["text_to_elinkaddr(127.0.0.1, node, 0)", "eyelink_open_node(node, 1)", "close_eyelink_connection()"];
    assert_eq!(commands(&tracker)[3..], refused);

    let tracker = Tracker::new("off");
    let mut link = Link::open(&settings(&tracker, Role::Owner, Field::Gaze)).unwrap();
    until(&mut link, |heard| says(heard, Level::Alarm, "timed out"));
    tracker.set_state("idle");
    tracker.send(&format!("200 7 {} 100 200 900 0 0 0\n", LEFT | FIELDS));
    let heard = until(&mut link, |heard| !gaze(heard).is_empty());
    assert_eq!(gaze(&heard)[0].eyes, [Eye::At([300.0, 600.0]), Eye::Untracked]);

    // Waiting neither returns early nor asks the library without a pause.
    let (start, before) = (Instant::now(), tracker.calls().len());
    link.poll(Duration::from_millis(200), &mut |incoming| panic!("{incoming:?}")).unwrap();
    let looks = tracker.calls().len() - before;
    assert!(start.elapsed() >= Duration::from_millis(200));
    assert!(looks as f64 <= 2.0 + 2000.0 * start.elapsed().as_secs_f64(), "{looks}");

    drop(link);
    let calls = commands(&tracker);
    assert!(calls.iter().filter(|call| call.contains("eyelink_open")).all(|call| call == refused[1]));
    let last = [
        "set_offline_mode()",
        "eyelink_reset_data(1)",
        "start_recording(0, 0, 1, 1)",
        "eyelink_wait_for_block_start(100, 1, 0)",
        "stop_recording()",
        "close_eyelink_connection()",
    ];
    assert_eq!(calls[calls.len() - last.len()..], last);
}

#[test]
fn head_referenced_positions_have_a_missing_value_of_their_own() {
    let tracker = Tracker::new("idle");
    let mut link = Link::open(&settings(&tracker, Role::Owner, Field::Href)).unwrap();
    tracker.send(&format!("200 7 {} 5 6 900 -3968 -3968 900\n", LEFT | RIGHT | FIELDS));
    let heard = until(&mut link, |heard| !gaze(heard).is_empty());
    assert_eq!(gaze(&heard)[0].eyes, [Eye::At([10.0, 12.0]), Eye::Lost]);
}

#[test]
fn a_missing_library_names_the_setting() {
    let folder = tempfile::tempdir().unwrap();
    let library = Some(folder.path().join("absent.so"));
    let settings =
        LinkSettings { address: Ipv4Addr::LOCALHOST, library, role: Role::Listener, field: Field::Pupil };
    let message = format!("{:#}", Link::open(&settings).err().unwrap());
    assert!(message.contains("absent.so") && message.contains("gaze.library"), "{message}");
}

use crate::common::{json, refusal};
use crate::day::{Day, presentations};
use spikeloop::record::{Action, Record, Timed};
use spikeloop::store::{Batch, Reanalysis, Session, Writer};
use spikeloop::trials::Presentation;
use spikeloop_devices::notice::Notice;

#[test]
fn counting_again_from_stored_spikes_equals_a_replay_with_that_setting() {
    let day = Day::short();
    let session = day.replay("s.spikeloop", "");
    for setting in ["trials.window_ms=[100,300]", "trials.alignment=pulse", "trials.first_image_only=true"] {
        let changed =
            session.day(&Reanalysis { set: vec![setting.parse().unwrap()], ..Default::default() }).unwrap();
        assert_ne!(changed.presentations, presentations(&session));
        assert_eq!(
            changed.presentations,
            presentations(&day.replay("r.spikeloop", &format!("--overwrite --set {setting}")))
        );
    }
    let set = vec!["detector.multiplier=4".parse().unwrap()];
    assert!(
        session.day(&Reanalysis { set, ..Default::default() }).unwrap_err().to_string().contains("replay")
    );

    let some =
        session.day(&Reanalysis { channels: vec!["A-002..A-004".into()], ..Default::default() }).unwrap();
    assert_eq!(some.channels, ["A-002", "A-003", "A-004"]);
    assert_eq!(some.presentations[0].counts, presentations(&session)[0].counts[2..5]);
}

#[test]
fn a_corrected_table_and_the_closed_event_file_fill_in_what_was_missed() {
    let day = Day::simulate("--baseline-blocks 3 --adapter-blocks 1 --gaze none --task mworks");
    let replay = |options: &str| {
        let fixed = "replay day/recordings --config day/rig.toml --out s.spikeloop --overwrite";
        crate::common::json(day.folder(), fixed.split(' ').chain(options.split_whitespace()));
        spikeloop::store::Session::open(&day.path("s.spikeloop")).unwrap()
    };
    let whole = presentations(&replay("--events day/events.mwk2"));
    assert!(whole.iter().filter(|shown| shown.is_valid()).count() >= 30);

    std::fs::write(day.path("wrong.csv"), "stimulus,x_deg,y_deg\nother,0,0\n").unwrap();
    let late = replay("--stimuli wrong.csv");
    assert_eq!(presentations(&late), []);
    let changes = Reanalysis {
        events: vec![day.path("day/events.mwk2")],
        stimuli: Some(day.path("day/stimuli.csv")),
        ..Default::default()
    };
    assert_eq!(late.day(&changes).unwrap().presentations, whole);
}

fn rejected(session: &spikeloop::store::Session) -> Vec<u32> {
    presentations(session).iter().filter(|shown| !shown.is_valid()).map(|shown| shown.id).collect()
}

#[test]
fn fixation_breaks_reject_the_same_presentations_however_the_events_are_given() {
    let day = Day::simulate("--baseline-blocks 8 --adapter-blocks 0 --gaze csv --break-rate 0");
    let events = std::fs::read_to_string(day.path("day/events.csv")).unwrap();
    let whole = presentations(&day.replay("plain.spikeloop", ""));
    // The eye leaves for 10 ms during the third image of every other trial.
    let leaves: Vec<f64> =
        whole.iter().filter(|shown| shown.id % 16 == 2).map(|shown| shown.time_s + 0.05).collect();
    let times = (0..).map(|step| whole[0].time_s - 2.0 + f64::from(step) * 0.005);
    let gaze = times.take_while(|&time_s| time_s < whole[63].time_s + 2.0).map(|time_s| {
        let is_away = leaves.iter().any(|left_s| (0.0..0.01).contains(&(time_s - left_s)));
        format!("{time_s},{},0\n", if is_away { 5 } else { 0 })
    });
    std::fs::write(day.path("gaze.csv"), "time_s,x_deg,y_deg\n".to_owned() + &gaze.collect::<String>())
        .unwrap();
    let replay = |options: &str| {
        let fixed = "replay day/recordings --config live.toml --out s.spikeloop --overwrite";
        crate::common::json(day.folder(), fixed.split(' ').chain(options.split_whitespace()));
        spikeloop::store::Session::open(&day.path("s.spikeloop")).unwrap()
    };
    let expected: Vec<u32> = (0..64).filter(|id| (2..8).contains(&(id % 16))).collect();
    assert_eq!(rejected(&replay("--gaze gaze.csv --events day/events.csv")), expected);
    assert_eq!(rejected(&replay("--events s.spikeloop")), expected);
    assert_eq!(rejected(&replay("--events s.spikeloop --set fixation.hold_deg=10")), [0; 0]);

    let header = events.lines().next().unwrap();
    let middle = events.match_indices("trial_end").nth(3).unwrap().0;
    let (first, second) = events.split_at(middle + events[middle..].find('\n').unwrap());
    std::fs::write(day.path("a.csv"), first).unwrap();
    std::fs::write(day.path("b.csv"), format!("{header}{second}")).unwrap();
    assert_eq!(rejected(&replay("--gaze gaze.csv --events a.csv --events b.csv")), expected);

    let rows = whole.iter().map(|shown| format!("{},{}\n", shown.time_s, shown.stimulus));
    std::fs::write(day.path("bare.csv"), "time_s,stimulus\n".to_owned() + &rows.collect::<String>()).unwrap();
    let bare = replay("--gaze gaze.csv --events bare.csv");
    assert_eq!(rejected(&bare), expected);
    assert!(presentations(&bare).iter().all(|shown| shown.position_in_trial == shown.id % 8 + 1));
}

#[test]
fn a_day_counts_as_detected_with_the_operators_threshold() {
    let day = Day::short();
    let shown = presentations(&day.replay("s.spikeloop", ""));
    let at = shown[4].recording.zip(shown[4].onset_sample);
    let change = Record::Action(Timed { action: Action::Threshold { multiplier: 4.0 }, at });
    let mut writer = Writer::resume(&day.path("s.spikeloop")).unwrap();
    writer.write(&Batch::of([change])).unwrap();
    writer.close().unwrap();
    let warnings = json(day.folder(), ["analyze", "s.spikeloop"])["warnings"].to_string();
    assert!(warnings.contains("threshold was changed") && warnings.contains(" at 4"), "{warnings}");
    let next = "replay day/recordings --config live.toml --baseline s.spikeloop --out next.spikeloop";
    assert!(refusal(day.folder(), next.split(' ')).contains("multiplier 4, not 3"));
    json(
        day.folder(),
        next.split(' ').chain(["--set", "detector.multiplier=4", "--events", "day/events.csv"]),
    );
    let warnings = json(day.folder(), ["analyze", "next.spikeloop"])["warnings"].to_string();
    assert!(warnings.contains("threshold was changed during s.spikeloop"), "{warnings}");
    assert!(notices(&day, "next.spikeloop").contains("threshold was changed during s.spikeloop"));
}

fn notices(day: &Day, session: &str) -> String {
    format!("{:?}", Session::open(&day.path(session)).unwrap().bodies::<Notice>("notice").unwrap())
}

#[test]
fn a_day_whose_fixation_was_never_checked_says_so() {
    let day = Day::simulate("--baseline-blocks 4 --adapter-blocks 0 --task mworks");
    let says_so = |options: &str| {
        let fixed =
            "replay day/recordings --config day/rig.toml --events day/events.mwk2 --out s --overwrite";
        json(day.folder(), fixed.split(' ').chain(options.split_whitespace()));
        let warnings = json(day.folder(), ["analyze", "s"])["warnings"].to_string();
        let exported = json(day.folder(), "export s --out e --overwrite".split(' '))["warnings"].to_string();
        [(warnings, "s"), (exported, "s"), (notices(&day, "s"), "this session")]
            .map(|(said, name)| said.contains(&format!("fixation was never checked in {name},")))
    };
    let (no_verdicts, no_gaze) = ("--set task.mworks.verdict_variable=''", "--set gaze.source=zmq");
    assert_eq!(says_so(no_verdicts), [false; 3]);
    assert_eq!(says_so(no_gaze), [false; 3]);
    assert_eq!(says_so(&format!("{no_verdicts} {no_gaze}")), [true; 3]);

    // Analog gaze that was never calibrated breaks every trial, which is a check of sorts.
    let silent = "replay day/recordings --config day/rig.toml --events day/events.mwk2 --out silent \
                  --set gaze.source=analog --set gaze.analog_inputs=['ANALOG-IN-2','ANALOG-IN-3']";
    json(day.folder(), silent.split_whitespace().chain(no_verdicts.split(' ')));
    assert!(!notices(&day, "silent").contains("never checked"));

    let verdicts = "analyze s --events day/events.mwk2 --set task.mworks.verdict_variable=correct_fixation";
    assert!(!json(day.folder(), verdicts.split(' '))["warnings"].to_string().contains("never checked"));
}

#[test]
fn the_tasks_file_does_not_vouch_for_trials_that_the_guard_missed() {
    let day = Day::simulate("--baseline-blocks 12 --adapter-blocks 0 --task mworks --break-rate 0.4");
    let options =
        "--config day/rig.toml --events day/events.mwk2 --set task.mworks.verdict_variable='' --out s";
    json(day.folder(), ["replay", "day/recordings"].into_iter().chain(options.split(' ')));
    let before = presentations(&Session::open(&day.path("s")).unwrap());
    // What a session holds if MWorks' variables were lost half way.
    let lost_s = before[before.len() / 2].time_s;
    let forget = "DELETE FROM records WHERE kind = 'heard' AND (json LIKE '%arm\"%' OR json LIKE '%decided_s%') \
                  AND (SELECT max(value) FROM json_tree(records.json) WHERE key = 'time_s') > ?";
    assert!(rusqlite::Connection::open(day.path("s")).unwrap().execute(forget, [lost_s]).unwrap() > 4);

    let changes = Reanalysis { events: vec![day.path("day/events.mwk2")], ..Default::default() };
    let after = Session::open(&day.path("s")).unwrap().day(&changes).unwrap().presentations;
    let later = |shown: &&Presentation| shown.time_s > lost_s + 3.0 && shown.is_valid();
    assert!(before.iter().filter(later).count() > 5 && after.iter().filter(later).count() == 0);
    assert_eq!(before[..before.len() / 3], after[..before.len() / 3]);
}

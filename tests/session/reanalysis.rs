use crate::day::{Day, presentations};
use spikeloop::store::Reanalysis;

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

//! Arming the guard, calibration targets and gaze.

use crate::lab::*;
use spikeloop_devices::events::{Eye, TaskEventKind as Kind};
use spikeloop_devices::mworks::{MworksSettings, draw};
use spikeloop_devices::notice::Level;

fn guard(heard: &Heard) -> Vec<Kind> {
    heard.kinds(|kind| matches!(kind, Kind::Arm { .. } | Kind::Disarm))
}

fn armed(trial: i64, centre_deg: [f64; 2], acquired: bool) -> [Kind; 2] {
    [Kind::Arm { trial, centre_deg, acquired }, Kind::Disarm]
}

#[test]
fn the_guard_is_armed_from_acquisition_until_the_point_goes() {
    let mut expected = Vec::new();
    let heard = play(|lab| {
        lab.set("trial_number", 412);
        lab.set("trial_start_line", 1);
        lab.screen(vec![draw::fixation_point([20.0, -12.0]), draw::fixation_point([1.0, -2.0])]);
        lab.wait(0.2);
        for (name, value) in
            [("saccade", 1), ("eye_in_window", 1), ("eye_in_window", 0), ("eye_in_window", 1)]
        {
            lab.set(name, value);
            lab.wait(0.01);
        }
        lab.set("saccade", 0);
        expected.push(ms(lab.now_s));
        lab.wait(0.5);
        lab.set("eye_in_window", 0);
        lab.wait(0.5);
        expected.push(ms(lab.now_s + LEAD_S));
        lab.end_trial();
    });
    assert_eq!(guard(&heard), armed(412, [1.0, -2.0], true));
    let times = heard.events().filter(|event| matches!(event.kind, Kind::Arm { .. } | Kind::Disarm));
    assert_eq!(times.map(|event| ms(event.time_s)).collect::<Vec<_>>(), expected);
}

#[test]
fn the_trial_number_is_the_experiments_whenever_it_is_stepped() {
    for step_after in ["start line", "image"] {
        let heard = play_with(&MworksSettings::default(), &variables_without(&["saccade"]), |lab| {
            lab.set("trial_number", if step_after == "image" { 7 } else { 6 });
            for trial in 7..10 {
                lab.set("trial_start_line", 1);
                if step_after == "start line" {
                    lab.set("trial_number", trial);
                }
                lab.show(&[]);
                lab.wait(0.2);
                lab.set("eye_in_window", 1);
                lab.present(1, true);
                if step_after == "image" {
                    lab.set("trial_number", trial + 1);
                }
                lab.end_trial();
            }
        });
        assert_eq!(
            guard(&heard),
            [7, 8, 9].map(|trial| armed(trial, [0.0; 2], true)).concat(),
            "{step_after}"
        );
    }
}

#[test]
fn without_a_window_flag_the_guard_judges_acquisition() {
    let variables = variables_without(&["eye_in_window"]);
    let heard = play_with(&MworksSettings::default(), &variables, |lab| _ = lab.trial(None));
    assert_eq!(guard(&heard), armed(1, [0.0; 2], false));
}

#[test]
fn a_pause_disarms_and_is_no_alarm() {
    let heard = play(|lab| {
        lab.begin_trial();
        lab.server.pause(lab.now_s).unwrap();
        for flag in [0, 1, 0] {
            lab.wait(20.0);
            lab.set("eye_in_window", flag);
        }
        lab.server.resume(lab.now_s + 0.5).unwrap();
        lab.wait(1.0);
        lab.end_trial();
    });
    let kinds = heard.kinds(|_| true);
    assert_eq!(kinds[3..7], [&armed(1, [0.0; 2], true)[..], &[Kind::Paused, Kind::Resumed]].concat());
    assert_eq!(guard(&heard).len(), 2);
    assert!(heard.notices(Level::Alarm).iter().all(|alarm| alarm.message.contains("lost MWorks")));
}

#[test]
fn a_calibration_gives_targets_and_never_arms() {
    let heard = play(|lab| {
        lab.server.stop(lab.now_s).unwrap();
        lab.start("Eye Calibration");
        for target in [[5.0, 0.0], [0.0, -5.0]] {
            lab.set("trial_start_line", 1);
            lab.screen(vec![draw::with(draw::fixation_point(target), "size_x", 0.0)]);
            lab.wait(0.1);
            lab.screen(vec![draw::fixation_point(target)]);
            lab.set("eye_in_window", 1);
            lab.wait(0.5);
            lab.end_trial();
        }
        lab.server.stop(lab.now_s).unwrap();
        lab.start("RSVP");
        lab.trial(None);
    });
    let targets =
        [Some([5.0, 0.0]), None, Some([0.0, -5.0]), None].map(|position_deg| Kind::Target { position_deg });
    assert_eq!(heard.kinds(|kind| matches!(kind, Kind::Target { .. })), targets);
    assert_eq!(guard(&heard), armed(1, [0.0; 2], true));
}

#[test]
fn coordinates_pair_by_time_and_a_wild_one_is_a_lost_eye() {
    let heard = play(|lab| {
        let server = &mut lab.server;
        server.set(200.000, "eye_v", 9.0).unwrap();
        server.gaze(200.001, Some([0.25, -0.5])).unwrap();
        server.set(200.002, "eye_h", 9.0).unwrap();
        server.set(200.003, "eye_v", 2).unwrap();
        server.set(200.003, "eye_h", 1).unwrap();
        server.gaze(200.004, None).unwrap();
        server.gaze(200.100, Some([0.0, 0.0])).unwrap();
        lab.now_s = 201.0;
    });
    let expected =
        [(1, Eye::At([0.25, -0.5])), (3, Eye::At([1.0, 2.0])), (4, Eye::Lost), (100, Eye::At([0.0; 2]))];
    assert_eq!(heard.gaze(), expected.map(|(ms, eye)| (200_000 + ms, eye)));
}

#[test]
fn a_blink_that_calibration_made_plausible_is_still_a_lost_eye() {
    let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
    lab.run(&variables_without(&[]));
    lab.server.gaze(199.997, Some([0.0; 2])).unwrap();
    lab.server.set(200.0, "eye_h_raw", -32768.0).unwrap();
    // The filter stamps each mean of five samples with the mean of their times.
    for time_s in [199.998, 200.019, 200.040, 200.061, 200.082] {
        lab.server.gaze(time_s, Some([-12.0, -12.0])).unwrap();
    }
    lab.server.gaze(200.103, Some([0.0; 2])).unwrap();
    let mut heard = Heard::default();
    lab.quit(&mut client, &mut heard);
    let eyes: Vec<_> = heard.gaze().into_iter().map(|(_, eye)| eye).collect();
    assert_eq!(eyes, [&[Eye::At([0.0; 2])], &[Eye::Lost; 5][..], &[Eye::At([0.0; 2])]].concat());
}

#[test]
fn the_trackers_clock_is_passed_on_once_a_second() {
    let heard = play(|lab| {
        for sample in 0..350 {
            lab.set("eye_time", 5000 + 10 * sample);
            lab.wait(0.01);
        }
    });
    let expected = [5.0, 6.0, 7.0, 8.0].map(|tracker_s| Kind::TrackerTime { tracker_s });
    assert_eq!(heard.kinds(|kind| matches!(kind, Kind::TrackerTime { .. })), expected);
}

#[test]
fn under_an_unknown_protocol_it_arms_only_once_a_stimulus_shows_that_it_is_no_calibration() {
    let (mut lab, mut client) = Lab::with_client(&MworksSettings::default());
    lab.server.load(lab.now_s, &variables_without(&[])).unwrap();
    lab.wait(1.0);
    lab.set("#state_system_mode", 2);
    lab.wait(1.0);
    lab.begin_trial();
    lab.end_trial();
    lab.trial(None);
    let mut heard = Heard::default();
    lab.quit(&mut client, &mut heard);
    assert_eq!(guard(&heard), armed(2, [0.0; 2], true));
}

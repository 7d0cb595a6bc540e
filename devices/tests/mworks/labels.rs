//! Which image, after which adapter, and with which verdict.

use crate::lab::*;
use spikeloop_devices::events::{Incoming, StimulusId, TaskEventKind as Kind};
use spikeloop_devices::mworks::{MworksSettings, Server, StimulusFrom, Value, draw};
use spikeloop_devices::notice::Level;

fn numbers(heard: &Heard) -> Vec<Option<String>> {
    heard.presentations().into_iter().map(|(_, one)| one.stimulus.name).collect()
}

#[test]
fn a_trial_gives_its_events_in_order() {
    let mut onset = 0;
    let heard = play(|lab| {
        lab.trial = 30;
        onset = lab.trial(Some(grating(180.0)));
    });
    let names: Vec<_> =
        heard.events().map(|event| serde_json::to_value(event).unwrap()["type"].clone()).collect();
    let trial = ["trial_start", "arm", "adapter", "presentation", "verdict", "disarm", "trial_end"];
    assert_eq!(names, [&["paused", "resumed"], &trial[..], &["paused", "resumed"]].concat());
    let (time, presentation) = heard.presentations().remove(0);
    let (sha1, file) = (Some(format!("{:040x}", 31)), Some("im31.png".to_owned()));
    assert_eq!(
        (time, presentation.stimulus),
        (onset, StimulusId { sha1, file, name: Some("31".to_owned()) })
    );
    assert_labels(&heard, &["left"]);
    assert_eq!(heard.verdicts(), [(onset, true)]);
    assert!(heard.events().any(|event| event.kind == Kind::TrialStart { trial: 31 }));
}

#[test]
fn repeated_frames_and_gaze_stay_out_of_the_record() {
    let raw_count = |seconds| {
        let heard = play(|lab| {
            lab.begin_trial();
            (0..seconds as i32)
                .for_each(|ms| lab.server.gaze(lab.now_s + f64::from(ms) / 1e3, Some([0.0; 2])).unwrap());
            lab.adapt(&grating(0.0), seconds);
        });
        heard.0.iter().filter(|incoming| matches!(incoming, Incoming::Raw(_))).count()
    };
    assert!(raw_count(1.0) > 5);
    assert_eq!(raw_count(1.0), raw_count(9.0));
}

#[test]
fn direction_is_that_on_the_screen() {
    let heard = play(|lab| {
        lab.trial(None);
        lab.trial(Some(grating(360.0)));
        lab.trial(Some(grating(-180.0)));
        lab.trial(Some(draw::with(grating(90.0), "rotation", 90.0)));
        lab.trial(Some(draw::with(grating(180.0), "speed", -8.0)));
        lab.trial(Some(draw::with(
            draw::with(draw::background(), "type", "layer"),
            "children",
            vec![grating(0.0)],
        )));
        lab.trial(None);
    });
    assert_labels(&heard, &["baseline", "right", "left", "left", "right", "right", "baseline"]);
}

#[test]
fn a_doubtful_adapter_is_a_rejection_and_never_a_baseline() {
    let heard = play(|lab| {
        lab.trial(Some(grating(90.0)));
        lab.trial(Some(draw::video("waves.mp4", 1.0)));
        lab.trial(Some(draw::with(grating(0.0), "type", "moving_dots")));
        lab.trial(Some(draw::with(grating(0.0), "start_time", -1)));
        for (seconds, blank_s) in [(1.5, 0.0), (3.0, 2.0)] {
            lab.begin_trial();
            lab.adapt(&grating(0.0), seconds);
            lab.wait(blank_s);
            lab.present(1, true);
            lab.present(2, true);
            lab.end_trial();
        }
        lab.begin_trial();
        lab.show(&[grating(0.0)]);
        lab.wait(3.0);
        lab.show(&[grating(0.0), image(1)]);
        lab.wait(0.1);
        lab.end_trial();
        lab.begin_trial();
        lab.show(&[grating(0.0)]);
        lab.wait(3.0);
        lab.adapt(&grating(180.0), 3.0);
        lab.present(1, true);
        lab.end_trial();
        lab.trial(None);
    });
    let unknown = ["!drifting at 90°", "!video waves.mp4", "!moving_dots", "!play for 0 ms"];
    let flawed = ["!1500 ms", "!1500 ms", "!2300 ms of blank", "!2300 ms of blank", "!still on", "!changed"];
    assert_labels(&heard, &[&unknown[..], &flawed, &["baseline"]].concat());
    assert!(
        heard.presentations().iter().all(|(_, one)| one.rejected.is_none() || one.condition != "baseline")
    );
}

#[test]
fn an_adapter_serves_its_own_trial_only() {
    let heard = play(|lab| {
        lab.begin_trial();
        lab.adapt(&grating(0.0), 3.0);
        (0..8).for_each(|number| _ = lab.present(number, true));
        lab.end_trial();
        // Aborted after its whole adapter.
        lab.begin_trial();
        lab.adapt(&grating(180.0), 3.0);
        lab.set("correct_fixation", 0);
        lab.end_trial();
        lab.trial(None);
        // The start line is pulsed between adapter and image.
        lab.adapt(&grating(180.0), 3.0);
        lab.trial(None);
    });
    assert_labels(&heard, &[&["right"; 8][..], &["baseline", "!before this trial"]].concat());
    assert!(heard.verdicts().iter().all(|&(_, fixated)| fixated));
}

#[test]
fn frames_announced_as_counts_keep_the_adapter_playing() {
    let heard = play(|lab| {
        lab.begin_trial();
        lab.show(&[draw::with(grating(180.0), "start_time", -1)]);
        for _ in 0..180 {
            lab.wait(1.0 / 60.0);
            lab.server.set(lab.now_s + LEAD_S, "#stimDisplayUpdate", 3).unwrap();
        }
        lab.show(&[]);
        lab.wait(0.3);
        lab.present(1, true);
    });
    assert_labels(&heard, &["left"]);
}

#[test]
fn movies_are_named_in_the_settings_and_their_frames_are_not_presentations() {
    let adapter_movies = [("l.mp4".into(), "left".into()), ("adapter".into(), "right".into())].into();
    let settings = MworksSettings { adapter_movies, ignore: vec!["im99.png".into()], ..Default::default() };
    let heard = play_with(&settings, &Server::lab_variables(), |lab| {
        lab.trial(Some(draw::video("l.mp4", 1.0)));
        lab.trial(Some(draw::with(
            draw::with(grating(0.0), "type", "frame_list"),
            "current_stimulus",
            image(5),
        )));
        lab.begin_trial();
        for screen in
            [[image(99), image(1)], [image(2), image(3)], [image(4), draw::with(image(5), "size_x", 0.0)]]
        {
            lab.show(&screen);
            lab.wait(0.2);
        }
    });
    assert_labels(&heard, &["left", "right", "baseline", "!several images", "baseline"]);
}

#[test]
fn variables_can_name_image_adapter_and_block() {
    let settings = MworksSettings {
        stimulus_from: StimulusFrom::Variable,
        adapter_variable: "direction".into(),
        adapter_values: [("0", "baseline"), ("1", "left")]
            .map(|(value, name)| (value.into(), name.into()))
            .into(),
        block_variable: "block".into(),
        ..Default::default()
    };
    let variables =
        [Server::lab_variables(), vec![("direction", 0.into()), ("block", "first".into())]].concat();
    let heard = play_with(&settings, &variables, |lab| {
        let movie = || Some(draw::video("unnamed.mp4", 1.0));
        for (direction, adapter) in
            [(0.0, None), (1.0, movie()), (1.0, Some(grating(0.0))), (0.0, movie()), (2.0, None)]
        {
            lab.set("direction", direction);
            lab.trial(adapter);
            lab.set("block", 2);
            lab.set("stimulus_presented", -1);
        }
    });
    assert_labels(&heard, &["baseline", "left", "!says left", "!says baseline", "!adapter_values lacks"]);
    assert_eq!(numbers(&heard), ["1", "2", "3", "4", "5"].map(|name| Some(name.to_owned())));
    let blocks: Vec<_> = heard.presentations().into_iter().map(|(_, one)| one.block.unwrap()).collect();
    assert_eq!(blocks, ["first", "2", "2", "2", "2"]);
}

#[test]
fn the_case_of_a_declared_condition_makes_no_difference() {
    let settings = MworksSettings { adapter_variable: "direction".into(), ..Default::default() };
    let variables = [Server::lab_variables(), vec![("direction", "none".into())]].concat();
    let heard = play_with(&settings, &variables, |lab| {
        for (name, adapter) in [("Left", grating(180.0)), ("Baseline", draw::video("unnamed.mp4", 1.0))] {
            lab.set("direction", name);
            lab.trial(Some(adapter));
        }
    });
    assert_labels(&heard, &["left", "!says baseline"]);
}

#[test]
fn a_missing_variable_that_is_needed_is_an_alarm() {
    let settings = MworksSettings { adapter_variable: "directoin".into(), ..Default::default() };
    let heard = play_with(&settings, &Server::lab_variables(), |lab| _ = lab.trial(None));
    assert_labels(&heard, &["!directoin"]);
    assert!(heard.notices(Level::Alarm)[0].message.contains("no variable directoin"));
}

#[test]
fn repeated_announcements_are_not_events() {
    for stimulus_from in [StimulusFrom::Display, StimulusFrom::Variable] {
        let settings = MworksSettings { stimulus_from, ..Default::default() };
        let heard = play_with(&settings, &Server::lab_variables(), |lab| {
            lab.begin_trial();
            lab.server.gaze(lab.now_s, Some([0.5, 0.5])).unwrap();
            lab.adapt(&grating(0.0), 3.0);
            lab.present(7, true);
            lab.show(&[image(7)]);
            lab.set("stimulus_presented", 7);
            lab.wait(0.06);
            // Twice at once, as when two clients answer one codec.
            lab.server.announce_codec(lab.now_s).unwrap();
            lab.server.repeat_variables(lab.now_s).unwrap();
            lab.wait(0.04);
            lab.set("correct_fixation", 0);
        });
        assert_labels(&heard, &["right", "right"]);
        let onsets: Vec<_> = heard.presentations().iter().map(|&(onset, _)| onset).collect();
        assert_eq!(heard.verdicts(), [(onsets[0], true), (onsets[1], false)]);
        assert_eq!(heard.kinds(|kind| matches!(kind, Kind::TrialStart { .. })).len(), 1);
        assert_eq!(heard.gaze().len(), 1);
    }
}

#[test]
fn verdicts_go_by_time_so_a_lost_or_surplus_one_harms_no_other() {
    let mut expected = Vec::new();
    let heard = play(|lab| {
        lab.begin_trial();
        lab.set("correct_fixation", 0);
        lab.wait(0.3);
        expected.push((lab.present(0, true), true));
        lab.flash(1);
        expected.push((lab.present(2, true), true));
        lab.set("correct_fixation", 1);
        // The eye leaves before the frame that has been sent is on the screen.
        expected.push((lab.show(&[image(3)]), false));
        lab.set("stimulus_presented", 3);
        lab.set("correct_fixation", 0.0);
        lab.wait(0.016);
        lab.end_trial();
    });
    assert_eq!(heard.verdicts(), expected);
    assert_eq!(numbers(&heard), ["0", "1", "2", "3"].map(|name| Some(name.to_owned())));
}

#[test]
fn a_number_is_never_given_to_another_image() {
    let heard = play(|lab| {
        let flash = |lab: &mut Lab, number: i64, before: &[i64], after: &[i64]| {
            before.iter().for_each(|&number| lab.set("stimulus_presented", number));
            lab.show(&[image(number)]);
            lab.wait(0.1);
            lab.show(&[]);
            lab.wait(0.1);
            after.iter().for_each(|&number| lab.set("stimulus_presented", number));
        };
        lab.begin_trial();
        flash(lab, 1, &[1], &[]);
        // Image 9 was announced and never drawn.
        flash(lab, 2, &[9, 2], &[]);
        lab.end_trial();
        // This experiment sets the number only as the next image is about to be drawn.
        lab.begin_trial();
        flash(lab, 3, &[], &[3]);
        flash(lab, 4, &[], &[4]);
    });
    assert_eq!(numbers(&heard), [Some("1".to_owned()), Some("2".to_owned()), None, None]);
}

#[test]
fn trials_are_found_without_the_conventional_variables() {
    let lacking: [&[&str]; 3] =
        [&["trial_start_line"], &["trial_number"], &["trial_start_line", "trial_number"]];
    for names in lacking {
        let heard = play_with(&MworksSettings::default(), &variables_without(names), |lab| {
            lab.trial(Some(grating(0.0)));
            lab.trial(None);
        });
        assert_labels(&heard, &["right", "baseline"]);
        let starts = heard.kinds(|kind| matches!(kind, Kind::TrialStart { .. }));
        assert_eq!(starts, [1, 2].map(|trial| Kind::TrialStart { trial }), "{names:?}");
    }
}

#[test]
fn an_unreadable_screen_spoils_its_trial_and_no_other() {
    let heard = play(|lab| {
        lab.begin_trial();
        lab.server.set(lab.now_s, "#stimDisplayUpdate", Value::from("garbled")).unwrap();
        lab.wait(3.3);
        lab.present(1, true);
        lab.end_trial();
        lab.trial(None);
    });
    assert_labels(&heard, &["!not seen", "baseline"]);
    assert_eq!(heard.malformed().len(), 1);
}

#[test]
fn absurd_settings_are_refused_by_name() {
    let usual = MworksSettings::default;
    let directions =
        |pairs: [(&str, f64); 2]| pairs.map(|(name, direction)| (name.to_owned(), direction)).into();
    usual().validate().unwrap();
    for (settings, key) in [
        (MworksSettings { adapter_min_ms: f64::NAN, ..usual() }, "adapter_min_ms"),
        (MworksSettings { eye_limit: 40000.0, ..usual() }, "eye_limit"),
        (
            MworksSettings { adapter_directions_deg: directions([("a", 0.0), ("b", 360.0)]), ..usual() },
            "deg.b",
        ),
        (
            MworksSettings { adapter_directions_deg: directions([("a", 0.0), ("baseline", 9.0)]), ..usual() },
            "baseline",
        ),
    ] {
        assert!(settings.validate().unwrap_err().to_string().contains(key), "{key}");
    }
}

#[test]
fn an_adapter_that_a_pause_froze_is_not_vouched_for() {
    let heard = play(|lab| {
        lab.begin_trial();
        lab.show(&[grating(180.0)]);
        lab.server.pause(lab.now_s + 0.5).unwrap();
        lab.wait(60.0);
        lab.server.resume(lab.now_s).unwrap();
        lab.adapt(&grating(180.0), 0.1);
        lab.present(1, true);
        lab.end_trial();
    });
    assert!(heard.presentations()[0].1.rejected.as_ref().unwrap().contains("paused"));
}

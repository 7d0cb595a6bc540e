//! Labels, trials and fixation.

use crate::scene::*;
use spikeloop_devices::events::{Announcement, TaskEventKind};
use spikeloop_devices::notice::Level;
use spikeloop_stages::fixation::{Break, BreakReason};
use spikeloop_stages::trials::RejectionKind::*;
use spikeloop_stages::trials::{Input, Presentation, RejectionKind};

const F: Option<RejectionKind> = Some(Fixation);
/// When the first trial's first image is shown.
const T: f64 = LOCKED_S + 0.3;

/// Trials 1 and 2, of four images each.
fn two_trials() -> Scene {
    let mut scene = Scene::locked(LOCKED_S + 10.0);
    for trial in 1..=2 {
        let start_s = LOCKED_S + 2.0 * (trial - 1) as f64;
        scene.say(start_s, TaskEventKind::TrialStart { trial });
        (0..4).for_each(|n| scene.show(start_s + 0.3 + 0.2 * f64::from(n), "a", "baseline"));
        scene.say(start_s + 1.2, TaskEventKind::TrialEnd { trial });
    }
    scene
}

fn broken(mut scene: Scene, time_s: f64, arrival_s: f64) -> Scene {
    let time_s = time_s + AHEAD_S;
    let broken = Break { trial: 1, reason: BreakReason::LeftWindow, time_s, decided_s: time_s };
    scene.inputs.push((arrival_s, Input::Break(broken)));
    scene
}

fn outcome(scene: &Scene) -> Vec<Option<RejectionKind>> {
    kinds(&scene.both()[LOCKING..])
}

#[test]
fn a_break_rejects_what_it_overlaps_and_the_rest_of_its_trial() {
    for (after_s, first_rejected) in [(-0.1, 0), (0.25, 1), (0.36, 1), (0.38, 2), (0.8, 4)] {
        let scene = broken(two_trials(), T + after_s, T + after_s);
        let expected: Vec<_> = (0..8).map(|n| F.filter(|_| (first_rejected..4).contains(&n))).collect();
        assert_eq!(outcome(&scene), expected, "a break after {after_s} s");
    }
}

#[test]
fn the_window_is_guarded_where_the_light_puts_it() {
    let mut scene = broken(two_trials(), T + 0.195, T + 0.2);
    assert_eq!(outcome(&scene)[0], None);
    scene.context.photodiode = true;
    scene.signal().lights = scene.signal().pulses.iter().map(|pulse| pulse + sample(0.04)).collect();
    assert_eq!(outcome(&scene)[0], F);
}

#[test]
fn late_news_of_a_break_revises() {
    let scene = broken(two_trials(), T + 0.45, T + 5.0);
    assert!(scene.live().first_word().iter().all(|first| first.1.is_valid()));
    assert_eq!(outcome(&scene), [None, None, F, F, None, None, None, None]);
    assert_eq!(scene.both()[LOCKING + 2].counts.len(), 4);
}

#[test]
fn a_setting_discards_the_whole_trial() {
    for after_s in [0.45, 0.85] {
        let mut scene = broken(two_trials(), T + after_s, T + after_s);
        scene.settings.discard_broken_trials = true;
        assert_eq!(outcome(&scene), [F, F, F, F, None, None, None, None]);
    }
}

#[test]
fn the_tasks_verdict_decides_if_it_may_and_disagreements_are_counted() {
    let mut scene = broken(two_trials(), T + 0.45, T + 0.45);
    for (after_s, fixated) in [(0.0, true), (0.4, true), (0.6, false), (2.0, false)] {
        scene.say(
            T + after_s + 0.3,
            TaskEventKind::Verdict { presentation_s: T + after_s + AHEAD_S, fixated },
        );
    }
    assert_eq!(outcome(&scene), [None, None, F, F, F, None, None, None]);
    scene.context.task_verdict_decides = true;
    assert_eq!(outcome(&scene), [None, None, None, F, F, None, None, None]);
    assert!(scene.settle().notices.iter().any(|notice| notice.message.contains("disagree on 2 ")));
    assert!(scene.live().notices("trials.verdicts").last().unwrap().message.contains(" 2 "));
}

#[test]
fn trials_that_nobody_watched_are_rejected_until_their_verdicts_come() {
    let verdict = |after_s| TaskEventKind::Verdict { presentation_s: T + after_s + AHEAD_S, fixated: true };
    let mut scene = two_trials();
    scene.say(LOCKED_S, TaskEventKind::Arm { trial: 1, centre_deg: [0.0; 2], acquired: true });
    assert_eq!(outcome(&scene), [None; 8], "nothing shows that fixation was ever judged");
    scene.say(T + 0.3, verdict(0.0));
    assert_eq!(outcome(&scene), [None, None, None, None, F, F, F, F]);
    scene.say(LOCKED_S + 1.2, TaskEventKind::Disarm);
    scene.say(T + 6.0, verdict(2.2));
    assert_eq!(outcome(&scene), [None, None, None, None, F, None, F, F]);
    scene.say(LOCKED_S + 2.0, TaskEventKind::Arm { trial: 2, centre_deg: [0.0; 2], acquired: true });
    assert_eq!(outcome(&scene), [None; 8]);
}

#[test]
fn trials_before_a_late_start_of_the_watch_are_rejected_in_the_end() {
    let mut scene = two_trials();
    scene.say(LOCKED_S + 2.0, TaskEventKind::Arm { trial: 2, centre_deg: [0.0; 2], acquired: true });
    // A table's `trial_end` disarms, whether or not anything was armed.
    scene.say(T + 0.65, TaskEventKind::Disarm);
    scene.context.gaze = true;
    assert_eq!(kinds(&scene.settle().presentations[LOCKING..]), [F, F, F, F, None, None, None, None]);
}

#[test]
fn only_first_images_can_be_kept() {
    let mut scene = two_trials();
    scene.settings.first_image_only = true;
    let e = Some(Excluded);
    assert_eq!(outcome(&scene), [None, e, e, e, None, e, e, e]);
}

fn places(presentations: &[Presentation]) -> Vec<(i64, u32)> {
    presentations.iter().map(|it| (it.trial.unwrap(), it.position_in_trial)).collect()
}

#[test]
fn a_late_announcement_takes_its_place_in_the_trial_and_a_duplicate_has_none() {
    let mut scene = two_trials();
    let second = scene.inputs.iter().position(|input| (input.0 - T - 0.2).abs() < 1e-9).unwrap();
    scene.inputs.push((T + 1.0, scene.inputs[second + 1].1.clone()));
    scene.inputs[second].0 = T + 6.0;
    let presentations = scene.both();
    assert_eq!(
        places(&presentations[LOCKING..]),
        [(1, 1), (1, 3), (1, 4), (2, 1), (2, 2), (2, 3), (2, 4), (1, 2)]
    );
    assert_eq!(rejected(&presentations), []);
}

#[test]
fn trials_are_inferred_from_pauses_and_adapters() {
    let mut scene = Scene::locked(LOCKED_S + 10.0);
    for start_s in [T, T + 0.55] {
        scene.say(start_s, TaskEventKind::Adapter { condition: "left".into() });
        scene.show(start_s + 0.2, "a", "left");
        scene.show(start_s + 0.4, "b", "left");
    }
    let presentations = scene.both();
    assert_eq!(places(&presentations[..4]), [(1, 1), (1, 2), (2, 1), (2, 2)]);
    assert_eq!(places(&presentations[LOCKING..]), [(13, 1), (13, 2), (14, 1), (14, 2)]);
    for (presentation, adapter_s) in presentations[LOCKING..].iter().zip([T, T, T + 0.55, T + 0.55]) {
        assert!((presentation.adapter_sample.unwrap() - sample(adapter_s)).abs() <= 1);
    }
}

#[test]
fn a_label_that_the_task_doubts_or_contradicts_is_rejected() {
    let mut scene = two_trials();
    scene.say(LOCKED_S + 0.1, TaskEventKind::Adapter { condition: "right".into() });
    scene.show_as(T + 5.0, Announcement { rejected: Some("cut short".into()), ..announcement("a", "left") });
    let presentations = scene.both();
    assert_eq!(rejected(&presentations), [(24, Task), (32, Task)]);
    assert_eq!(presentations[32].rejection.as_ref().unwrap().detail, "cut short");
}

#[test]
fn five_unknown_images_in_a_row_raise_an_alarm_that_names_them() {
    let mut scene = Scene::showing(&trials_of(8, 8));
    let unknown = [10, 11, 12, 13, 30, 31, 32, 33, 34, 35];
    scene.stimuli = table((0..64).filter(|n| !unknown.contains(n)).map(|n| format!("im{n}")));
    assert_eq!(rejected(&scene.both()), unknown.map(|id| (id, UnknownStimulus)));
    let log = scene.live();
    assert_eq!(log.levels("trials.stimuli"), [Level::Alarm, Level::Info]);
    assert!(log.notices("trials.stimuli")[0].message.contains("`im30`, `im31`, `im32`, `im33`, `im34`"));
    assert_eq!(scene.settle().notices, [log.notices("trials.stimuli")[0].clone()]);
}

#[test]
fn a_break_after_the_animal_was_released_counts_for_nothing() {
    for release in [TaskEventKind::Disarm, TaskEventKind::TrialEnd { trial: 1 }] {
        for (released_s, expected) in [(0.71, None), (0.76, F)] {
            let mut scene = broken(two_trials(), T + 0.75, T + 0.75);
            scene.settings.discard_broken_trials = true;
            scene.say_at(T + 1.5, T + released_s, release.clone());
            assert_eq!(outcome(&scene)[..4], [expected; 4]);
        }
    }
}

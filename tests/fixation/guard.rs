use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spikeloop::fixation::BreakReason::{self, *};
use spikeloop::fixation::{Break, Eyes, FixationSettings, Guard};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};

/// The trial, the reason, and both times in milliseconds.
type Verdict = (i64, BreakReason, i64, i64);

fn brief(found: Break) -> Verdict {
    (found.trial, found.reason, (found.time_s * 1e3).round() as i64, (found.decided_s * 1e3).round() as i64)
}

fn verdicts(settings: &FixationSettings, events: &[TaskEvent], gaze: &[GazeSample]) -> Vec<Verdict> {
    judge(settings, events, gaze).into_iter().map(brief).collect()
}

/// Trial 1, from 100 to 900 ms, with an image at 500 ms.
fn one_trial(settings: &FixationSettings, acquired: bool, eye: impl Fn(i64) -> Option<Eye>) -> Vec<Verdict> {
    verdicts(
        settings,
        &[&start(0.1, 1, acquired)[..], &[image(0.5), end(0.9, 1)]].concat(),
        &trace(0..1000, eye),
    )
}

fn armed(time_s: f64) -> Guard {
    let mut guard = Guard::new(&FixationSettings::default());
    assert!(start(time_s, 1, true).iter().all(|event| guard.task(event).is_none()));
    guard
}

#[test]
fn the_edge_is_outside_and_a_corner_is_inside_the_square() {
    let held = |x, y| one_trial(&FixationSettings::default(), true, |_| Some(at(x, y)));
    assert_eq!(held(1.99, -1.99), []);
    assert_eq!(held(0.0, -2.0), [(1, LeftWindow, 100, 100)]);
}

#[test]
fn the_eye_is_free_until_it_acquires_but_must_have_by_the_first_image() {
    let path = |steps: &'static [(i64, f64)]| {
        let x = |ms| steps.iter().rfind(|step| step.0 <= ms).unwrap().1;
        one_trial(&FixationSettings::default(), false, |ms| {
            Some(if x(ms) < 0.0 { Eye::Lost } else { at(x(ms), 0.0) })
        })
    };
    assert_eq!(path(&[(0, 9.0), (150, -1.0), (200, 1.5), (250, 9.0), (300, 0.9), (400, 1.9)]), []);
    assert_eq!(path(&[(0, 9.0), (300, 0.9), (400, 2.1)]), [(1, LeftWindow, 400, 400)]);
    assert_eq!(path(&[(0, 0.0), (100, 5.0)]), [(1, LeftWindow, 100, 100)]);
    assert_eq!(path(&[(0, 1.5)]), [(1, LeftWindow, 500, 500)]);
    assert_eq!(path(&[(0, -1.0)]), [(1, EyeLost, 500, 500)]);
}

#[test]
fn an_eye_that_is_shut_as_the_point_appears_is_not_a_silent_tracker() {
    let eye = |ms| match ms {
        50 => Some(Eye::Lost),
        51..350 => None,
        _ => Some(at(0.0, 0.0)),
    };
    assert_eq!(one_trial(&FixationSettings::default(), false, eye), []);
}

#[test]
fn an_allowed_blink_may_be_silent_and_may_end_outside_the_window() {
    let settings = FixationSettings { blink_ms: 250.0, ..Default::default() };
    let blink = |opens: i64, back: i64| {
        one_trial(&settings, true, move |ms| match ms {
            300 => Some(Eye::Lost),
            _ if (300..opens).contains(&ms) => None,
            _ => Some(at(0.0, if (opens..back).contains(&ms) { -7.0 } else { 0.0 })),
        })
    };
    assert_eq!(blink(500, 520), []);
    assert_eq!(blink(500, 600), [(1, LeftWindow, 300, 550)]);
    assert_eq!(blink(600, 600), [(1, EyeLost, 300, 550)]);
}

#[test]
fn each_choice_of_eyes() {
    let (good, away) = (at(0.0, 0.0), at(5.0, 0.0));
    for (eyes, reasons) in [
        ([good, away], [Some(LeftWindow), None, None, Some(LeftWindow)]),
        ([Eye::Lost, good], [Some(EyeLost), None, Some(EyeLost), None]),
        ([Eye::Untracked, good], [None, None, Some(EyeLost), None]),
        ([Eye::Untracked; 2], [Some(EyeLost); 4]),
    ] {
        let found = [Eyes::Both, Eyes::Either, Eyes::Left, Eyes::Right].map(|choice| {
            let settings = FixationSettings { eyes: choice, ..Default::default() };
            judge(&settings, &start(0.0, 1, true), &[GazeSample { time_s: 0.0, eyes }])
                .pop()
                .map(|found| found.reason)
        });
        assert_eq!(found, reasons);
    }
}

#[test]
fn it_rests_during_a_pause_or_a_target_and_then_watches_again() {
    let gaze =
        trace(0..1000, |ms| Some(at(if (200..450).contains(&ms) || ms >= 700 { 8.0 } else { 0.0 }, 0.0)));
    let paused = [event(0.2, TaskEventKind::Paused), event(0.4, TaskEventKind::Resumed)];
    let shown = target(0.2, Some([8.0, 0.0]));
    for rest in [paused, [shown.clone(), target(0.4, None)], [shown, image(0.5)]] {
        let events = [start(0.1, 1, true), rest].concat();
        assert_eq!(verdicts(&FixationSettings::default(), &events, &gaze), [(1, LeftWindow, 700, 700)]);
    }
}

#[test]
fn a_trial_breaks_once_even_if_it_is_armed_again_or_its_number_is_reused() {
    let [_, again] = start(0.3, 7, true);
    let events = [&start(0.1, 7, true)[..], &[again], &start(0.5, 7, true)].concat();
    let found = verdicts(&FixationSettings::default(), &events, &trace(0..1000, |_| Some(Eye::Lost)));
    assert_eq!(found, [(7, EyeLost, 100, 100), (7, EyeLost, 500, 500)]);
}

#[test]
fn silence_is_noticed_live_as_replay_would_date_it() {
    let gaze = trace(0..300, |_| Some(at(0.0, 0.0)));
    let mut guard = armed(0.1);
    let mut found = Vec::new();
    for ms in 0..1000 {
        found.extend(gaze.get(ms).and_then(|sample| guard.gaze(sample)).map(|found| (ms, brief(found))));
        found.extend(guard.tick(77.0 + ms as f64 / 1e3).map(|found| (ms, brief(found))));
    }
    assert!(matches!(found[..], [(399 | 400, (1, TrackerSilent, 299, 399))]), "{found:?}");
    assert_eq!(
        one_trial(&FixationSettings::default(), true, |ms| (ms < 300).then_some(at(0.0, 0.0))),
        [found[0].1]
    );
    assert_eq!(guard.gaze(&sample(1.0, at(9.0, 0.0))), None);
}

#[test]
fn a_stall_of_the_guard_is_not_the_tracker_s_silence() {
    let mut guard = armed(0.0);
    guard.gaze(&sample(0.0, at(0.0, 0.0)));
    assert_eq!([guard.tick(1.0), guard.tick(3.0)], [None; 2]);
    assert!(trace(1..2000, |_| Some(at(0.0, 0.0))).iter().all(|sample| guard.gaze(sample).is_none()));
    assert_eq!(guard.tick(3.001), None);
}

#[test]
fn gaze_on_another_clock_vouches_for_nothing() {
    for offset_ms in [-50_000, 50_000] {
        let gaze = trace(offset_ms..offset_ms + 200, |_| Some(at(0.0, 0.0)));
        let mut guard = armed(0.0);
        let live: Vec<_> = gaze
            .iter()
            .filter_map(|sample| guard.gaze(sample).or(guard.tick(sample.time_s + 60.0)))
            .collect();
        let replayed =
            judge(&FixationSettings::default(), &[&start(0.0, 1, true)[..], &[end(0.2, 1)]].concat(), &gaze);
        assert_eq!(live, replayed);
        assert_eq!(brief(live[0]), (1, TrackerSilent, 0, 100));
    }
}

#[test]
fn one_wild_time_does_not_blind_the_guard() {
    let mut gaze = trace(0..3000, |ms| Some(at(if ms == 2500 { 5.0 } else { 0.0 }, 0.0)));
    gaze[50].time_s = 1e12;
    gaze[60].time_s = f64::NAN;
    gaze[1950].time_s = 0.0;
    let events = [&start(0.1, 1, true)[..], &[end(0.9, 1)], &start(2.0, 2, true), &[end(2.9, 2)]].concat();
    assert_eq!(verdicts(&FixationSettings::default(), &events, &gaze), [(2, LeftWindow, 2500, 2500)]);
}

#[test]
fn each_run_of_the_clock_is_judged_with_its_own_gaze() {
    let run = |first: i64| {
        [
            &start(1.0, first, true)[..],
            &[end(2.0, first)],
            &start(4.0, first + 1, true),
            &[end(5.0, first + 1)],
        ]
        .concat()
    };
    let restart = [event(5.0, TaskEventKind::ClockRestart)];
    let events = [&run(1)[..], &restart, &run(3)].concat();
    let looks_away = |when| trace(0..5100, move |ms| Some(at(if ms == when { 5.0 } else { 0.0 }, 0.0)));
    let settings = FixationSettings::default();
    let gaze = [looks_away(4500), looks_away(1500)].concat();
    assert_eq!(
        verdicts(&settings, &events, &gaze),
        [(2, LeftWindow, 4500, 4500), (3, LeftWindow, 1500, 1500)]
    );
    let unseen = [(3, TrackerSilent, 1000, 1100), (4, TrackerSilent, 4000, 4100)];
    assert_eq!(verdicts(&settings, &events, &looks_away(0)), unseen);
}

#[test]
fn a_clock_that_restarts_unannounced_reopens_no_trial_and_leaves_none_unwatched() {
    let mut guard = Guard::new(&FixationSettings::default());
    let (mut live, mut all_events, mut all_gaze) = (Vec::new(), Vec::new(), Vec::new());
    for (first, away_ms) in [(1, 500..900), (3, 1500..1600)] {
        let events = [
            &start(1.0, first, true)[..],
            &[end(2.0, first)],
            &start(3.0, first + 1, true),
            &[end(4.0, first + 1)],
        ];
        let events = events.concat();
        let gaze = trace(0..4500, |ms| Some(at(if away_ms.contains(&ms) { 5.0 } else { 0.0 }, 0.0)));
        let mut late = events.iter().peekable();
        for sample in &gaze {
            live.extend(
                late.next_if(|event| event.time_s + 0.2 < sample.time_s).and_then(|event| guard.task(event)),
            );
            live.extend(guard.gaze(sample));
            live.extend(guard.tick(5.0 * first as f64 + sample.time_s));
        }
        all_events.extend(events);
        all_gaze.extend(gaze);
    }
    assert_eq!(judge(&FixationSettings::default(), &all_events, &all_gaze), live);
    assert!(live.into_iter().map(brief).eq([(3, LeftWindow, 1500, 1500)]));
}

#[test]
fn a_day_without_gaze_breaks_every_trial() {
    let events: Vec<_> = (0..5000).flat_map(|trial| start(trial as f64, trial, true)).collect();
    let found = judge(&FixationSettings::default(), &[&events[..], &[end(5000.0, 4999)]].concat(), &[]);
    assert!(found.iter().map(|found| found.trial).eq(0..5000));
}

#[test]
fn absurd_settings_are_refused() {
    FixationSettings::default().validate().unwrap();
    assert_refused(
        FixationSettings { hold_deg: f64::NAN, ..Default::default() }.validate(),
        "fixation.hold_deg",
    );
    assert_refused(FixationSettings { acquire_deg: 3.0, ..Default::default() }.validate(), "must fit");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::with_cases(300) })]

    #[test]
    fn any_input_gives_breaks_only_for_armed_trials(
        inputs in prop::collection::vec((0..9_u8, prop_oneof![9 => 0.0..30.0, 1 => prop::num::f64::ANY], 0..3_i64), 0..60),
    ) {
        let settings = FixationSettings::default();
        let mut guard = Guard::new(&settings);
        let (mut events, mut gaze, mut breaks) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (choice, time_s, trial)) in inputs.into_iter().enumerate() {
            let [begun, armed] = start(time_s, trial, trial > 0);
            let others = [end(time_s, trial), image(time_s), target(time_s, None), event(time_s, TaskEventKind::ClockRestart)];
            if let Some(event) = [begun, armed].into_iter().chain(others).nth(choice.into()) {
                breaks.extend(guard.task(&event));
                events.push(event);
            } else {
                gaze.push(sample(time_s, at(trial as f64 * 1.5, 0.0)));
                breaks.extend(guard.gaze(&gaze[gaze.len() - 1]));
            }
            breaks.extend(guard.tick(index as f64));
        }
        for found in breaks.into_iter().chain(judge(&settings, &events, &gaze)) {
            let arms = |event: &TaskEvent| matches!(event.kind, TaskEventKind::Arm { trial, .. } if trial == found.trial);
            prop_assert!(events.iter().any(arms) && found.time_s <= found.decided_s, "{:?}", found);
        }
    }
}

//! Which pulse each presentation is given, in cases written out by hand.

use crate::scene::*;
use crate::session::*;
use spikeloop_devices::events::TaskEventKind;
use spikeloop_devices::notice::Level;
use spikeloop_stages::signal::{Signal, Span};
use spikeloop_stages::trials::RejectionKind::*;
use spikeloop_stages::trials::{Anchor, Input, Output, Presentation};

fn evenly(count: u32) -> Vec<f64> {
    (0..count).map(|n| 1.0 + 0.2 * f64::from(n)).collect()
}

fn assert_true_onsets(presentations: &[Presentation]) {
    for presentation in presentations.iter().filter(|it| it.onset_sample.is_some()) {
        assert_eq!(
            presentation.onset_sample,
            Some(sample(presentation.time_s - AHEAD_S)),
            "{presentation:?}"
        );
    }
}

fn assert_all_ambiguous(scene: &Scene) {
    let settled = scene.settle();
    assert!(
        settled.presentations.iter().all(|it| kind(it) == Some(AmbiguousSync) && it.onset_sample.is_none())
    );
    assert!(settled.notices.iter().any(|notice| notice.key == "trials.sync"));
    assert!(!settled.clocks[0].locked);
}

#[test]
fn one_to_one_is_accepted_however_small_or_regular() {
    for count in [1, 2, 3, 40, 2_000] {
        let presentations = Scene::showing(&evenly(count)).settle().presentations;
        assert_eq!((presentations.len(), rejected(&presentations)), (count as usize, vec![]));
        assert_true_onsets(&presentations);
    }
}

#[test]
fn one_to_one_counts_adapters_that_pulse() {
    let mut scene = Scene::lasting(50.0);
    for trial in 0..10 {
        let start_s = 1.0 + 4.4 * f64::from(trial);
        scene.say(start_s, TaskEventKind::Adapter { condition: "left".into() });
        scene.pulse(start_s);
        scene.show(start_s + 3.3, "a", "left");
    }
    let presentations = scene.settle().presentations;
    assert_true_onsets(&presentations);
    assert!(
        presentations
            .iter()
            .all(|it| it.is_valid() && it.adapter_sample == Some(it.onset_sample.unwrap() - 66_000))
    );
}

#[test]
fn equal_numbers_are_not_enough() {
    let mut scene = Scene::showing(&[1.0, 1.3]);
    scene.signal().pulses[1] += 2_000;
    assert_all_ambiguous(&scene);
}

#[test]
fn evenly_spaced_images_with_a_lost_pulse_are_all_rejected() {
    for lost in [0, 17, 39] {
        let mut scene = Scene::showing(&evenly(40));
        scene.signal().pulses.remove(lost);
        assert_all_ambiguous(&scene);
    }
}

#[test]
fn a_pulse_lost_at_one_end_and_gained_at_the_other_is_caught_where_anything_shows_it() {
    let shifted = |times: &[f64]| {
        let mut scene = Scene::showing(times);
        scene.signal().pulses.remove(0);
        scene.pulse(times.last().unwrap() + 0.2);
        scene
    };
    let wobbling: Vec<f64> =
        evenly(40).iter().map(|time_s| time_s + 0.004 * (time_s * 12_345.678).sin()).collect();
    assert_all_ambiguous(&shifted(&wobbling));

    let mut lit = shifted(&evenly(40));
    lit.context.photodiode = true;
    lit.signal().lights = evenly(40).iter().map(|time_s| sample(time_s + 0.03)).collect();
    assert_all_ambiguous(&lit);

    let presentations = shifted(&trials_of(8, 5)).settle().presentations;
    assert_eq!(rejected(&presentations), [(0, NoPulse)]);
    assert_true_onsets(&presentations);
}

#[test]
fn any_one_lost_pulse_in_a_few_trials_costs_only_its_own_presentation() {
    for (images, trials) in [(8, 4), (4, 5), (1, 12)] {
        for lost in 0..images * trials {
            let mut scene = Scene::showing(&trials_of(images, trials));
            scene.signal().pulses.remove(lost);
            scene.pulse(0.1);
            let presentations = scene.settle().presentations;
            assert_eq!(rejected(&presentations), [(lost as u32, NoPulse)], "{trials} trials of {images}");
            assert_true_onsets(&presentations);
        }
    }
}

#[test]
fn precise_clocks_lock_on_slight_irregularity() {
    let times: Vec<f64> =
        (0..60).map(|n| 1.0 + 0.3 * f64::from(n) + 0.03 * (f64::from(n * n) * 7.77).sin()).collect();
    let mut scene = Scene::showing(&times);
    scene.signal().pulses.remove(30);
    let presentations = scene.both();
    assert_eq!(rejected(&presentations), [(30, NoPulse)]);
    assert_true_onsets(&presentations);
}

#[test]
fn an_anchor_settles_what_is_ambiguous() {
    let mut scene = Scene::showing(&evenly(300));
    [250, 100, 0].into_iter().for_each(|lost| _ = scene.signal().pulses.remove(lost));
    scene.settings.anchors = vec![Anchor { presentation: 10, pulse: 9, recording: 0 }];
    let presentations = scene.both();
    assert_eq!(rejected(&presentations), [(0, NoPulse), (100, NoPulse), (250, NoPulse)]);
    assert_true_onsets(&presentations);

    scene.settings.anchors[0].pulse = 1_000;
    assert!(scene.settle().notices.iter().any(|notice| notice.key == "trials.anchors"));
}

#[test]
fn an_anchor_that_the_data_refute_is_not_followed() {
    let mut scene = Scene::showing(&trials_of(8, 30));
    scene.settings.anchors = vec![Anchor { presentation: 100, pulse: 101, recording: 0 }];
    let presentations = scene.settle().presentations;
    assert_true_onsets(&presentations);
    assert_eq!(rejected(&presentations), []);
}

#[test]
fn two_pulses_for_one_image_or_two_images_for_one_pulse_are_not_guessed_between() {
    let times = trials_of(8, 12);
    let mut scene = Scene::showing(&times);
    scene.pulse(times[50] + 0.012);
    scene.say(times[95] + 0.01, TaskEventKind::Presentation(announcement("other", "baseline")));
    assert_eq!(rejected(&scene.both()), [(50, AmbiguousSync), (95, AmbiguousSync), (96, AmbiguousSync)]);
}

#[test]
fn a_pulse_one_frame_late_is_believed_only_on_a_clean_line() {
    let times = trials_of(8, 20);
    let mut scene = Scene::showing(&times);
    scene.signal().pulses[100] += sample(0.017);
    assert_eq!(rejected(&scene.both()), []);
    [10, 30, 50, 70].into_iter().for_each(|n| scene.pulse(times[n] + 0.1));
    assert_eq!(rejected(&scene.both()), [(100, AmbiguousSync)]);
}

#[test]
fn a_lock_outlasts_a_broken_cable_and_a_silent_task() {
    let times = trials_of(8, 60);
    let mut scene = Scene::showing(&times);
    scene.signal().pulses.drain(100..180);
    scene.inputs.drain(300..380);
    let presentations = scene.both();
    assert_eq!(rejected(&presentations), (100..180).map(|id| (id, NoPulse)).collect::<Vec<_>>());
    assert_true_onsets(&presentations);
    let log = scene.live();
    assert_eq!(log.levels("trials.pulses"), [Level::Alarm, Level::Info]);
    assert_eq!(log.levels("trials.events"), [Level::Alarm, Level::Info]);
}

/// The one recording of a scene, stopped and begun again at these times.
fn split(scene: &mut Scene, pause_s: [f64; 2]) {
    let whole = scene.signal().clone();
    let (resumed, end) = (sample(pause_s[1]), whole.span.end);
    let pulses = whole.pulses.iter().map(|pulse| pulse - resumed).filter(|&pulse| pulse >= 0).collect();
    let signal = Signal { span: Span { start: 0, end: end - resumed }, pulses, ..Signal::default() };
    scene.takes = vec![
        Take { start_s: 0.0, signal: slice(&whole, span(0.0, pause_s[0])) },
        Take { start_s: pause_s[1], signal },
    ];
}

#[test]
fn a_fault_at_the_end_of_a_recording_costs_only_its_own_presentation() {
    // The longer recording is locked first, whichever it is.
    for cut in [20, 100] {
        let times = trials_of(1, 120);
        for lost in [cut - 2, cut + 1] {
            let mut scene = Scene::showing(&times);
            scene.signal().pulses.remove(lost);
            split(&mut scene, [times[cut] - 0.4, times[cut] - 0.2]);
            assert_eq!(rejected(&scene.settle().presentations), [(lost as u32, NoPulse)]);
        }
    }
}

#[test]
fn a_recording_too_short_to_lock_is_not_said_to_be_missing() {
    let times = trials_of(1, 42);
    let mut scene = Scene::showing(&times);
    scene.signal().pulses.remove(5);
    split(&mut scene, [times[40] - 0.4, times[40] - 0.2]);
    assert_eq!(
        rejected(&scene.settle().presentations),
        [(5, NoPulse), (40, AmbiguousSync), (41, AmbiguousSync)]
    );
}

#[test]
fn what_a_new_lock_leaves_behind_raises_no_warning() {
    let times = trials_of(1, 60);
    let mut scene = Scene::showing(&times);
    split(&mut scene, [times[2] - 0.4, times[2] - 0.2]);
    let log = scene.live();
    assert_eq!(rejected(&log.last_word()), [(0, AmbiguousSync), (1, AmbiguousSync)]);
    assert!(!log.levels("trials.sync").contains(&Level::Warning), "{:?}", log.notices("trials.sync"));
}

#[test]
fn events_of_another_run_match_nothing() {
    for seed in 0..150 {
        let plan = Plan { recordings: 1, late_start: 0.0, ..Plan::random(seed) };
        let mut scene = plan.session().scene;
        scene.inputs = Plan { seed: seed + 10_000, ..plan }.session().scene.inputs;
        assert!(scene.settle().presentations.iter().all(|it| it.onset_sample.is_none()), "{plan:?}");
    }
}

#[test]
fn catching_up_with_an_old_recording_waits_for_the_right_pulses() {
    use spikeloop_stages::trials::{Heard, Trials};
    for seed in 0..6 {
        let plan =
            Plan { trials: 1_000, recordings: 1, late_start: 0.97, disorder: 0.0, ..Plan::random(seed) };
        let session = Plan { pauses: Pauses::Uniform(1.0), ..plan }.session();
        let (scene, signal) = (&session.scene, &session.scene.takes[0].signal);
        let mut trials = Trials::new(&scene.settings, scene.context, scene.stimuli.clone());
        trials.recording_started(0, RATE, 1);
        for (_, input) in &scene.inputs {
            trials.hear(Heard { input: input.clone(), at: Some((0, signal.span.start)) });
        }
        // Ten times real speed: far longer than the longest wait.
        for (second, start) in (signal.span.start..signal.span.end).step_by(200_000).enumerate() {
            trials.signal(&slice(
                signal,
                spikeloop_stages::signal::Span { start, end: signal.span.end.min(start + 200_000) },
            ));
            trials.tick(second as f64);
        }
        trials.finish();
        let log = Log { outputs: trials.drain().map(|output| (0.0, output)).collect() };
        let tally = session.tally(log.first_word().into_iter().map(|first| first.1));
        assert!(tally.wrong == 0 && tally.share_kept() > 0.95, "{tally:?} {plan:?}");
    }
}

#[test]
fn the_clocks_agree_to_a_millisecond_for_four_hours() {
    for drift in [-200e-6, 200e-6] {
        let plan = Plan {
            seed: 1,
            trials: 5_000,
            images: 8,
            pauses: Pauses::Uniform(1.0),
            adapters: Adapters::None,
            aborted: 0.0,
            lost: 0.05,
            spurious: 0.05,
            jitter_s: 0.004,
            drift,
            recordings: 1,
            late_start: 0.0,
            disorder: 0.0,
            lag_s: 0.1,
            jump: None,
        };
        let session = plan.session();
        let settled = session.scene.settle();
        let tally = session.tally(&settled.presentations);
        assert!(tally.wrong == 0 && tally.share_kept() > 0.999, "{tally:?}");
        let [fit] = &settled.clocks[..] else { panic!("{:?}", settled.clocks) };
        assert!((fit.drift_ppm - drift * 1e6).abs() < 0.1, "{fit:?}");
        assert!((fit.residual_ms - 4.0 / 3.0_f64.sqrt()).abs() < 0.1, "{fit:?}");
        assert!((1_800..2_200).contains(&fit.lost) && (1_800..2_200).contains(&fit.extra), "{fit:?}");

        // The jitter has no mean, so averaging it out gives the task clock's true origin.
        let task_time = |wall_s: f64| wall_s * (1.0 - drift);
        let origins = settled.presentations.iter().map(|it| it.time_s - task_time(session.truth(it).wall_s));
        let origin_s = origins.sum::<f64>() / settled.presentations.len() as f64;
        assert!(session.truths.last().unwrap().wall_s > 4.0 * 3_600.0);
        for truth in session.truths.iter().step_by(500) {
            let (time_s, (_, onset)) = (origin_s + task_time(truth.wall_s), truth.onset.unwrap());
            let fit = spikeloop_stages::trials::ClockFit::nearest(&settled.clocks, 0, onset).unwrap();
            assert!((fit.task_time(onset).unwrap() - time_s).abs() < 1e-3);
            assert!((fit.sample_at(time_s).unwrap() - onset).abs() < sample(1e-3));
        }

        let log = session.scene.live_with(0.5, f64::INFINITY);
        assert!(session.tally(&log.last_word()).share_kept() > 0.999);
        let fits = log
            .outputs
            .iter()
            .filter_map(|(_, it)| if let Output::Clock(fit) = it { Some(fit) } else { None });
        for fit in fits.filter(|fit| fit.matched > 200) {
            let true_s =
                origin_s + task_time((fit.span.end - session.scene.takes[0].signal.span.start) as f64 / RATE);
            assert!((fit.task_time(fit.span.end).unwrap() - true_s).abs() < 1e-3, "{fit:?}");
        }
    }
}

#[test]
fn absurd_times_reject_only_their_own_presentations() {
    let mut scene = Scene::showing(&trials_of(8, 12));
    for (n, time_s) in [f64::NAN, f64::INFINITY, -1e300].into_iter().enumerate() {
        scene.say_at(100.0 + n as f64, time_s, TaskEventKind::Presentation(announcement("odd", "baseline")));
        scene.say_at(10.0, time_s, TaskEventKind::TrialStart { trial: i64::MAX });
        scene.say_at(10.0, 10.0, TaskEventKind::Verdict { presentation_s: time_s, fixated: false });
    }
    scene.inputs.push((0.0, Input::CloseBlock));
    assert_eq!(rejected(&scene.both()), [(96, Task), (97, Task), (98, Task)]);
}

#[test]
fn a_chattering_line_matches_nothing() {
    let mut scene = Scene::showing(&trials_of(8, 100));
    scene.signal().pulses = (0..scene.signal().span.end).step_by(333).collect();
    assert_all_ambiguous(&scene);
}

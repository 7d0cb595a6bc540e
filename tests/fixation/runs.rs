//! Events, gaze and breaks where the task's clock has restarted.

use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spikeloop::fixation::{
    self, FixationSettings, Moment, PlacedBreak, arm_as_watched, carry_over, interleave,
};
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};

/// Trials 1 and 2, from 1 to 2 s and from 4 to 5 s, with an image `lead_s` into each.
fn two_trials(lead_s: f64) -> Vec<TaskEvent> {
    let trial = |time_s, number| {
        [&start(time_s, number, true)[..], &[image(time_s + lead_s), end(time_s + 1.0, number)]].concat()
    };
    [trial(1.0, 1), trial(4.0, 2)].concat()
}

fn joined(runs: &[Vec<TaskEvent>]) -> Vec<TaskEvent> {
    runs.join(&event(5.0, TaskEventKind::ClockRestart))
}

/// The eye leaves at 4.5 s in the second run.
fn second_run_breaks(events: &[TaskEvent]) -> Vec<PlacedBreak> {
    let looks_away = |when| trace(0..5100, move |ms| Some(at(if ms == when { 5.0 } else { 0.0 }, 0.0)));
    let gaze = [looks_away(0), looks_away(4500)].concat();
    fixation::judge(&FixationSettings::default(), events, &InPieces(&gaze, 1000)).unwrap()
}

fn places(breaks: &[PlacedBreak]) -> Vec<usize> {
    breaks.iter().map(|placed| placed.after).collect()
}

#[test]
fn a_break_stays_in_its_own_run_though_another_has_the_same_trial_at_the_same_time() {
    let events = joined(&[two_trials(0.2), two_trials(0.2)]);
    let breaks = second_run_breaks(&events);
    assert_eq!(places(&breaks), [15]);
    assert_eq!(carry_over(&breaks, &events, &events), breaks);
}

#[test]
fn a_break_is_carried_to_the_run_with_its_events_when_a_late_start_missed_another() {
    let heard = joined(&[two_trials(0.2), two_trials(0.3)]);
    let whole = joined(&[two_trials(0.1), two_trials(0.2), two_trials(0.3)]);
    assert_eq!(places(&carry_over(&second_run_breaks(&heard), &heard, &whole)), [24]);

    let alike = joined(&[two_trials(0.3), two_trials(0.3), two_trials(0.3)]);
    assert_eq!(places(&carry_over(&second_run_breaks(&heard), &heard, &alike)), [6, 15, 24]);
}

fn armings(heard: &[TaskEvent], file: &[TaskEvent]) -> Vec<(i64, f64)> {
    let arming = |event: TaskEvent| {
        if let TaskEventKind::Arm { trial, .. } = event.kind { Some((trial, event.time_s)) } else { None }
    };
    arm_as_watched(heard, file).into_iter().filter_map(arming).collect()
}

#[test]
fn another_record_is_armed_where_and_when_the_guard_was() {
    // The animal takes 0.7 s to acquire, and the second trial is heard but not armed.
    let [first, arm] = start(1.0, 1, true);
    let heard = [first, TaskEvent { time_s: 1.7, ..arm }, image(1.9), end(2.0, 1)];
    let heard = [&heard[..], &start(4.0, 2, true)[..1], &[image(4.9), end(5.0, 2)]].concat();
    assert_eq!(armings(&heard, &two_trials(0.9)), [(1, 1.7)]);

    // A table that only numbers its images' trials.
    let row = |time_s, trial| [event(time_s, TaskEventKind::TrialStart { trial }), image(time_s)];
    assert_eq!(armings(&heard, &[row(0.5, 6), row(1.9, 7), row(4.9, 8)].concat()), [(7, 1.9)]);
}

#[test]
fn a_run_that_a_late_start_missed_is_not_armed_by_the_trials_of_another() {
    let heard = two_trials(0.3);
    let whole = joined(&[two_trials(0.1), two_trials(0.3)]);
    let unarmed =
        two_trials(0.1).into_iter().filter(|event| !matches!(event.kind, TaskEventKind::Arm { .. }));
    assert_eq!(arm_as_watched(&heard, &whole), joined(&[unarmed.collect(), two_trials(0.3)]));
}

/// Events as `Err` and samples as `Ok`, each by the bits of its time.
fn order(events: &[TaskEvent], gaze: &[GazeSample], piece: usize) -> Vec<Result<u64, u64>> {
    let mut order = Vec::new();
    let note = |moment: Moment| {
        match moment {
            Moment::Task(event) => order.push(Err(event.time_s.to_bits())),
            Moment::Gaze(samples) | Moment::Stray(samples) => {
                order.extend(samples.iter().map(|sample| Ok(sample.time_s.to_bits())))
            }
        }
        Ok(())
    };
    interleave(events, &InPieces(gaze, piece), note).unwrap();
    order
}

#[test]
fn images_alone_show_a_restart_but_one_late_image_does_not() {
    let gaze = |times_s: &[f64]| Vec::from_iter(times_s.iter().map(|&time_s| sample(time_s, at(0.0, 0.0))));
    let times = |order: Vec<Result<u64, u64>>| {
        let times_s = order.into_iter().map(|(Ok(bits) | Err(bits))| f64::from_bits(bits));
        Vec::from_iter(times_s.filter(|time_s| time_s.is_finite()))
    };
    let restarted = order(&[1.0, 30.0, 2.0, 3.0].map(image), &gaze(&[0.5, 20.0, 31.0, 1.5, 2.5]), 2);
    assert_eq!(times(restarted), [0.5, 1.0, 20.0, 30.0, 31.0, 1.5, 2.0, 2.5, 3.0]);
    let late = order(&[1.0, 30.0, 2.0, 32.0].map(image), &gaze(&[0.5, 20.0, 31.0]), 2);
    assert_eq!(times(late), [0.5, 1.0, 2.0, 20.0, 30.0, 31.0, 32.0]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::with_cases(300) })]

    #[test]
    fn every_sample_is_visited_once_whatever_the_size_of_the_pieces(
        trials_s in prop::collection::vec(0.0..8.0, 0..8),
        runs in prop::collection::vec((0..3000_i64, 0..30_i64), 0..5),
        piece in 1..9_usize,
    ) {
        let events: Vec<_> = trials_s.iter().flat_map(|&time_s| start(time_s, 1, true)).collect();
        let times_ms = runs.iter().flat_map(|&(first, count)| (0..count).map(move |step| first + 250 * step));
        let gaze: Vec<_> = times_ms.map(|ms| sample(ms as f64 / 1e3, at(0.0, 0.0))).collect();
        let visited = order(&events, &gaze, piece);
        prop_assert!(visited.iter().flatten().copied().eq(gaze.iter().map(|sample| sample.time_s.to_bits())));
        prop_assert_eq!(visited, order(&events, &gaze, usize::MAX));
    }
}

//! Thousands of trials with planted breaks, whose right verdicts follow from how they were made.

use crate::counting::ALLOCATIONS;
use crate::support::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use spikeloop::fixation::{Break, BreakReason, FixationSettings, Guard, Shape};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};

#[derive(Default)]
struct Day {
    events: Vec<TaskEvent>,
    gaze: Vec<GazeSample>,
    planted: Vec<Break>,
}

fn simulate(settings: &FixationSettings, trials: i64, rate_hz: f64, random: &mut Pcg64Mcg) -> Day {
    let samples = |ms: f64| (ms / 1e3 * rate_hz).round() as i64;
    let time = |index: i64| 5000.0 + index as f64 / rate_hz;
    let (mut day, mut now) = (Day::default(), 0);
    for trial in 0..trials {
        let centre = [random.random_range(-3.0..3.0), random.random_range(-3.0..3.0)];
        let armed = now + samples(random.random_range(5.0..60.0));
        let ended = armed + samples(random.random_range(300.0..400.0));
        let onset = armed + samples(random.random_range(0.0..100.0));
        // Half of the lapses are just too short to count.
        let lapse =
            |reason, allowed_ms, counts| (Some(reason), samples(allowed_ms) + i64::from(counts), allowed_ms);
        let counts = random.random_bool(0.5);
        let (reason, length, allowed_ms) = match random.random_range(0..5) {
            0 => lapse(BreakReason::LeftWindow, settings.grace_ms, counts),
            1 => lapse(BreakReason::EyeLost, settings.blink_ms, counts),
            2 => lapse(BreakReason::AbsurdGaze, settings.blink_ms, counts),
            3 => (Some(BreakReason::TrackerSilent), samples(settings.silence_ms) - i64::from(!counts), 0.0),
            _ => (None, 0, 0.0),
        };
        if let Some(reason) = reason.filter(|_| counts) {
            let (time_s, decided_s) = if reason == BreakReason::TrackerSilent {
                let heard_s = time((onset - 1).max(armed));
                (heard_s, heard_s + settings.silence_ms / 1e3)
            } else {
                (time(onset), time(onset + samples(allowed_ms)))
            };
            if reason != BreakReason::TrackerSilent || onset > armed {
                day.planted.push(Break { trial, reason, time_s, decided_s });
            }
        }
        for index in now..ended {
            // The distance from the centre, as a share of the way to the window's edge.
            let mut toward_edge = |share: std::ops::Range<f64>| {
                let [x, y]: [f64; 2] = [random.random_range(-1.0..1.0), random.random_range(0.01..1.0)];
                let norm = if settings.shape == Shape::Square { x.abs().max(y) } else { x.hypot(y) };
                let scale = random.random_range(share) * 2.0 / norm * if index % 2 == 0 { 1.0 } else { -1.0 };
                at(centre[0] + scale * x, centre[1] + scale * y)
            };
            let eye = match reason.filter(|_| (onset..onset + length).contains(&index)) {
                _ if index < armed => toward_edge(0.0..9.0),
                None => toward_edge(0.0..0.9999),
                Some(BreakReason::LeftWindow) => toward_edge(1.0001..1.2),
                Some(BreakReason::EyeLost) => Eye::Lost,
                Some(BreakReason::AbsurdGaze) => {
                    at(0.0, [f64::NAN, -6553.6, f64::INFINITY][index as usize % 3])
                }
                Some(BreakReason::TrackerSilent) => continue,
            };
            day.gaze.push(sample(time(index), eye));
        }
        day.events.extend([
            event(time(now), TaskEventKind::TrialStart { trial }),
            event(time(armed), TaskEventKind::Arm { trial, centre_deg: centre, acquired: true }),
            image(time(armed + samples(150.0))),
            end(time(ended), trial),
        ]);
        now = ended;
    }
    day
}

/// Each event arrives early or late by a random time in `skew_s`. Returns the breaks that stand,
/// and how many were withdrawn.
fn live(
    settings: &FixationSettings,
    day: &Day,
    skew_s: [f64; 2],
    random: &mut Pcg64Mcg,
) -> (Vec<Break>, usize) {
    let mut guard = Guard::new(settings);
    let arrivals =
        day.events.iter().map(|event| (event.time_s + random.random_range(skew_s[0]..=skew_s[1]), event));
    let mut events = arrivals.peekable();
    let (mut breaks, mut withdrawn) = (Vec::with_capacity(day.events.len()), 0);
    let allocations = ALLOCATIONS.get();
    for sample in &day.gaze {
        while let Some((_, event)) = events.next_if(|(arrival_s, _)| *arrival_s <= sample.time_s) {
            breaks.extend(guard.task(event));
            while let Some(mistake) = guard.withdrawn() {
                breaks.remove(breaks.iter().rposition(|found| *found == mistake).unwrap());
                withdrawn += 1;
            }
        }
        let found = guard.gaze(sample);
        if let Some(found) =
            found.filter(|found| skew_s[1] <= 0.0 && found.reason != BreakReason::TrackerSilent)
        {
            assert_eq!(
                found.decided_s, sample.time_s,
                "the abort comes with the first sample that allows it"
            );
        }
        breaks.extend(found);
    }
    assert_eq!(ALLOCATIONS.get(), allocations);
    (breaks, withdrawn)
}

fn assert_same(found: &[Break], planted: &[Break]) {
    found.iter().zip(planted).for_each(|(found, planted)| assert_eq!(found, planted));
    assert_eq!(found.len(), planted.len());
}

fn check(settings: &FixationSettings, trials: i64, rate_hz: f64) {
    let mut random = Pcg64Mcg::seed_from_u64(4);
    let day = simulate(settings, trials, rate_hz, &mut random);
    assert!((0.35..0.45).contains(&(day.planted.len() as f64 / trials as f64)));
    assert_same(&judge(settings, &day.events, &day.gaze), &day.planted);
    for skew_s in [[0.0, 0.0], [-0.5, 0.0], [-0.03, 0.03]] {
        let (breaks, withdrawn) = live(settings, &day, skew_s, &mut random);
        assert_same(&breaks, &day.planted);
        assert!(skew_s[1] > 0.0 || withdrawn == 0);
    }
}

#[test]
fn ten_thousand_trials_by_the_published_rule() {
    check(&FixationSettings::default(), 10_000, 1000.0);
}

#[test]
fn with_a_circle_a_grace_time_and_blinks_at_two_kilohertz() {
    let settings =
        FixationSettings { shape: Shape::Circle, grace_ms: 30.0, blink_ms: 120.0, ..Default::default() };
    check(&settings, 2000, 2000.0);
}

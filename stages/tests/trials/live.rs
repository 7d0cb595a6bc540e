//! When the live stage speaks, and how it resumes.

use crate::scene::*;
use crate::session::*;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use spikeloop_devices::notice::Level;
use spikeloop_stages::signal::Spike;
use spikeloop_stages::trials::RejectionKind::*;
use spikeloop_stages::trials::{Heard, Input, Output, Trials};

#[test]
fn under_a_lock_the_call_that_closes_a_window_gives_its_presentation() {
    let mut scene = Scene::locked(LOCKED_S);
    scene.show(LOCKED_S + 0.1, "last", "baseline");
    let mut trials = Trials::new(&scene.settings, scene.context, scene.stimuli.clone());
    trials.recording_started(0, RATE, 4);
    scene.inputs.iter().for_each(|(_, input)| trials.hear(Heard { input: input.clone(), at: None }));
    let closes = sample(LOCKED_S + 0.27);
    trials.signal(&slice(scene.signal(), spikeloop_stages::signal::Span { start: 0, end: closes - 1 }));
    let is_presentation = |output: &Output| matches!(output, Output::Presentation(it) if it.is_valid());
    assert_eq!(trials.drain().filter(is_presentation).count(), LOCKING);
    assert!((trials.task_time(0, closes).unwrap() - (AHEAD_S + LOCKED_S + 0.27)).abs() < 1e-4);
    trials.signal(&slice(scene.signal(), spikeloop_stages::signal::Span { start: closes - 1, end: closes }));
    assert_eq!(trials.drain().filter(is_presentation).count(), 1);
}

#[test]
fn a_lock_takes_a_few_trials() {
    let times = trials_of(8, 12);
    let log = Scene::showing(&times).live();
    assert!(log.first_word()[0].0 < times[5 * 8]);
    assert!(log.first_word()[5 * 8..].iter().all(|(at_s, it)| at_s - (it.time_s - AHEAD_S) < 0.17 + 0.033));
    assert!(!log.outputs.iter().any(|(_, output)| matches!(output, Output::Notice(_) | Output::Revision(_))));
}

#[test]
fn waiting_is_bounded_and_the_final_result_recovers_what_timed_out() {
    let even = (0..600).map(|n| 1.0 + 0.2 * f64::from(n));
    let times: Vec<f64> = even.chain(trials_of(8, 12).iter().map(|time_s| time_s + 121.0)).collect();
    let mut scene = Scene { channels: 16, ..Scene::showing(&times) };
    scene.signal().spikes =
        (0..scene.signal().span.end).step_by(20).map(|at| Spike { sample: at, channel: 3 }).collect();
    scene.signal().pulses.pop();
    let log = scene.live();
    assert!(log.first_word().iter().all(|(at_s, it)| at_s - (it.time_s - AHEAD_S) < 63.0));
    assert_eq!(kind(log.first_word()[0].1), Some(AmbiguousSync));
    assert_eq!(log.levels("trials.sync"), [Level::Warning, Level::Alarm, Level::Info]);
    // Its spikes are gone by the time of the lock, which must not read as silence.
    assert_eq!(kind(&log.last_word()[0]), Some(Gap));
    assert!(log.last_word().iter().all(|it| !it.is_valid() || it.counts[3] == 100));
    assert_eq!(rejected(&scene.settle().presentations), [(695, NoPulse)]);
}

#[test]
fn a_dead_sync_line_is_an_alarm_within_seconds() {
    let mut scene = Scene::showing(&trials_of(8, 8));
    scene.signal().pulses.clear();
    let log = scene.live();
    let alarm = log
        .outputs
        .iter()
        .find(|(_, it)| matches!(it, Output::Notice(notice) if notice.key == "trials.pulses"));
    assert!(alarm.unwrap().0 < 12.0);
    assert!(scene.both().iter().all(|it| kind(it) == Some(NoPulse)));
    assert_eq!(scene.settle().notices[0].key, "trials.pulses");
}

#[test]
fn resuming_repeats_nothing_and_carries_on() {
    for seed in 0..25 {
        let plan =
            Plan { recordings: 1, late_start: 0.0, pauses: Pauses::Uniform(1.0), ..Plan::random(seed) };
        let session = plan.session();
        let crash_s = session.truths[session.truths.len() / 2].wall_s + 0.1;
        let whole = session.scene.live_with(0.05, f64::INFINITY);
        let resumed = session.scene.live_with(0.05, crash_s);
        assert_eq!(session.tally(&resumed.last_word()).wrong, 0);
        for (whole, resumed) in whole.last_word().iter().zip(&resumed.last_word()) {
            assert_eq!((whole.block, whole.trial), (resumed.block, resumed.trial));
            // Spikes from before the crash are not at hand, and the doubtful cases may differ.
            let is_excused = matches!(kind(resumed).or(kind(whole)), Some(Gap | AmbiguousSync));
            assert!(whole.onset_sample == resumed.onset_sample || is_excused, "{whole:?} {resumed:?}");
        }
        let kept = |log: &Log| session.tally(&log.last_word()).kept;
        assert!(kept(&resumed) + 3 >= kept(&whole), "{plan:?}");
        let blocks = |log: &Log| log.block_ends().into_iter().map(|end| end.1).collect::<Vec<_>>();
        assert_eq!(blocks(&whole), blocks(&resumed));
    }
}

#[test]
fn resuming_continues_a_pass() {
    let mut scene = Scene::lasting(150.0);
    scene.stimuli = table((0..20).map(|n| n.to_string()));
    trials_of(1, 80)
        .into_iter()
        .enumerate()
        .for_each(|(n, time_s)| scene.show(time_s, &(n % 20).to_string(), "left"));
    let log = scene.live_with(0.032, 75.0);
    assert!(log.last_word().iter().all(|it| it.block == it.id / 20 + 1));
    assert_eq!(log.block_ends(), scene.live().block_ends());
}

/// If each event's work grew with those before it, this would take hours.
#[test]
fn a_flood_of_presentations_is_rejected_block_by_block() {
    const EVENTS: u32 = 130_000;
    let mut scene = Scene::showing(&trials_of(1, 10));
    let mut trials = Trials::new(&scene.settings, scene.context, scene.stimuli.clone());
    trials.recording_started(0, RATE, scene.channels);
    trials.signal(scene.signal());
    for n in 0..EVENTS {
        let kind = TaskEventKind::Presentation(announcement(&(n % 2).to_string(), "baseline"));
        trials.hear(Heard { input: Input::Task(TaskEvent { time_s: f64::from(n) * 1e-3, kind }), at: None });
    }
    trials.finish();
    let log = Log { outputs: trials.drain().map(|output| (0.0, output)).collect() };
    assert_eq!(rejected(&log.last_word()).len(), EVENTS as usize);
    assert!(log.block_ends().iter().map(|end| end.1).eq(1..=EVENTS / 2));
}

#[test]
fn a_task_whose_clock_stands_still_is_not_heard_for_ever() {
    let mut scene = Scene::lasting(5.0);
    (0..1000)
        .for_each(|n| scene.say(1.0, TaskEventKind::Presentation(announcement(&n.to_string(), "baseline"))));
    assert_eq!(rejected(&scene.both()).len(), 256);
    assert!(scene.settle().notices.iter().any(|notice| notice.message.starts_with("744 announcements")));
}

//! Live thresholds against the exact statistics of the filtered signal.

use crate::support::{RATE, Recording, feed, gaussian, median, play, random, spikes_of};
use spikeloop_stages::signal::{DetectorSettings, NoiseRule, Signal, zero_phase};
use std::f64::consts::TAU;
use std::ops::Range;

/// Epochs are 78 blocks long, and the look-ahead leaves the first with 96 samples more.
fn epoch_end(count: i64) -> i64 {
    count * 78 * 128 + 96
}

fn exact(recording: &Recording, channel: usize, frames: Range<usize>, noise: NoiseRule) -> f64 {
    let trace = zero_phase(&DetectorSettings::default(), RATE, &recording.channel(channel));
    let sizes: Vec<f64> = trace[frames].iter().map(|y| f64::from(y.abs())).collect();
    -3.0 * match noise {
        NoiseRule::Median => median(sizes) / 0.6745,
        NoiseRule::Sd => (sizes.iter().map(|y| y * y).sum::<f64>() / sizes.len() as f64).sqrt(),
    }
}

fn assert_near(found: f32, expected: f64, tolerance: f64, what: impl std::fmt::Debug) {
    assert!((f64::from(found) / expected - 1.0).abs() < tolerance, "{what:?}: {found} against {expected}");
}

/// Ordinary, tiny, huge, heavy-tailed, and mostly one tone.
fn assorted(seconds: f64) -> Recording {
    let mut recording = Recording::synthetic(5, RATE, seconds);
    let mut random = random(3);
    recording.rewrite(1, |_, _| 2.0 * gaussian(&mut random));
    recording.rewrite(2, |_, _| 6000.0 * gaussian(&mut random));
    recording
        .rewrite(3, |frame, word| word + if frame % 500 < 120 { 600.0 * gaussian(&mut random) } else { 0.0 });
    recording.rewrite(4, |frame, word| word + 200.0 * (TAU * 1013.0 * frame as f64 / RATE).sin());
    recording
}

#[test]
fn the_first_thresholds_are_those_of_the_first_half_second_or_of_what_exists() {
    for noise in [NoiseRule::Median, NoiseRule::Sd] {
        for (seconds, frames) in [(0.9, epoch_end(1) as usize), (0.3, 6000)] {
            let recording = assorted(seconds);
            let found = recording.thresholds(&DetectorSettings { noise, ..DetectorSettings::default() });
            for (channel, &found) in found.iter().enumerate() {
                assert_near(
                    found,
                    exact(&recording, channel, 0..frames, noise),
                    0.003,
                    (noise, seconds, channel),
                );
            }
        }
    }
}

#[test]
fn later_thresholds_are_those_of_the_last_ten_seconds() {
    let mut recording = assorted(15.1);
    // The noise grows by a third, 4 s before the end.
    recording.rewrite(0, |frame, word| if frame > 220_000 { word * 1.33 } else { word });
    for noise in [NoiseRule::Median, NoiseRule::Sd] {
        let found = recording.thresholds(&DetectorSettings { noise, ..DetectorSettings::default() });
        for (channel, &found) in found.iter().enumerate() {
            let expected = exact(&recording, channel, epoch_end(10) as usize..epoch_end(30) as usize, noise);
            assert_near(found, expected, if channel == 0 { 0.005 } else { 0.002 }, (noise, channel));
        }
    }
}

#[test]
fn a_second_of_chewing_moves_the_threshold_no_more_than_it_moves_the_median() {
    let mut recording = Recording::synthetic(1, RATE, 10.1);
    let mut random = random(4);
    recording.rewrite(0, |frame, word| {
        word + if frame / 20_000 == 6 { 3000.0 * gaussian(&mut random) } else { 0.0 }
    });
    let expected = exact(&recording, 0, 0..epoch_end(20) as usize, NoiseRule::Median);
    assert_near(recording.thresholds(&DetectorSettings::default())[0], expected, 0.01, "chewing");
}

#[test]
fn a_new_multiplier_starts_at_the_same_sample_whenever_it_was_asked_for() {
    let recording = Recording::synthetic(4, RATE, 2.2);
    let (settings, blocks) = (DetectorSettings::default(), recording.chunks(1000));
    let (mut live, mut found) = (recording.extractor(&settings), Signal::default());
    assert!(live.thresholds().microvolts.is_empty());
    feed(&mut live, &blocks[..22], &mut found);
    assert_eq!((live.thresholds().from_sample, live.thresholds().multiplier), (epoch_end(2), 3.0));
    live.change_multiplier(22_000, 6.0).unwrap();
    feed(&mut live, &blocks[22..32], &mut found);
    assert_eq!((live.thresholds().from_sample, live.thresholds().multiplier), (epoch_end(3), 6.0));
    found.append(&play(&mut live, &blocks[32..]));

    let mut replay = recording.extractor(&settings);
    replay.change_multiplier(22_000, 6.0).unwrap();
    assert!(play(&mut replay, std::slice::from_ref(&recording.whole)) == found);
    let [low, high] = [3.0, 6.0]
        .map(|multiplier| recording.detect(&DetectorSettings { multiplier, ..settings.clone() }).spikes);
    let early = low.iter().filter(|spike| spike.sample < epoch_end(3));
    assert!(early.chain(high.iter().filter(|spike| spike.sample >= epoch_end(3))).eq(&found.spikes));
    assert!(high.len() < low.len() && replay.change_multiplier(0, f32::NAN).is_err());
}

#[test]
fn dead_time_drops_exactly_the_spikes_that_follow_a_kept_one_too_soon() {
    let recording = Recording::synthetic(3, RATE, 1.0);
    let settings = DetectorSettings { multiplier: 2.0, ..DetectorSettings::default() };
    let (all, found) =
        (recording.detect(&settings), recording.detect(&DetectorSettings { dead_time_ms: 1.5, ..settings }));
    for channel in 0..3 {
        let mut expected = spikes_of(&all, |at| at == channel);
        expected.dedup_by(|next, kept| next.sample - kept.sample < 30);
        assert_eq!(spikes_of(&found, |at| at == channel), expected);
    }
    assert!(found.spikes.len() < all.spikes.len() * 9 / 10);
}

//! The sync line, the photodiode and the analog eye inputs.

use crate::support::{RATE, Recording, VOLTS, gaussian, play, random, variants};
use spikeloop_stages::signal::DetectorSettings;
use std::f64::consts::TAU;

#[test]
fn pulses_are_first_high_samples_but_not_at_a_start_or_after_a_gap() {
    let recording = Recording::synthetic(1, RATE, 1.2);
    for settings in variants() {
        assert_eq!(recording.detect(&settings).pulses, [2000, 6000, 10_000, 14_000, 18_000, 22_000]);
        let blocks = recording.cut(&[2500..9000, 10_700..24_000], || 300);
        let found = play(&mut recording.extractor(&settings), &blocks);
        assert_eq!(found.pulses, [6000, 14_000, 18_000, 22_000]);
        // The last rise straddles two blocks, and the causal detector has reported the first of them.
        assert_eq!(found.lights, [6600, 14_600, 18_600, if settings.causal { 22_604 } else { 22_600 }]);
    }
}

#[test]
fn eye_volts_come_every_millisecond() {
    let mut recording = Recording::synthetic(1, RATE, 0.6);
    recording.whole.first_sample = -47;
    let expected = (7..12_000)
        .step_by(20)
        .map(|frame: u16| (i64::from(frame) - 47, [frame, !frame].map(|word| VOLTS.volts(word))));
    assert_eq!(recording.detect(&DetectorSettings::default()).eye_volts, expected.collect::<Vec<_>>());
}

/// The times in ms of the rises in a photodiode signal given as volts at each time in ms.
fn rises(rate_hz: f64, seconds: f64, mut volts: impl FnMut(f64) -> f64) -> Vec<f64> {
    let mut recording = Recording::from_words(1, rate_hz, vec![0; (seconds * rate_hz) as usize]);
    for (frame, word) in recording.whole.analog.iter_mut().step_by(3).enumerate() {
        *word = (32_768.0 + volts(frame as f64 * 1000.0 / rate_hz) / 0.0003125).round() as u16;
    }
    let lights = recording.detect(&DetectorSettings::default()).lights;
    lights.iter().map(|&sample| sample as f64 * 1000.0 / rate_hz).collect()
}

/// Start and length in ms: eight images, a 3 s adapter and its image, a long pause, four more images.
fn flashes() -> Vec<(f64, f64)> {
    let images = |first: f64, count| (0..count).map(move |index| (first + 200.0 * f64::from(index), 100.0));
    images(101.3, 8).chain([(2000.0, 3000.0)]).chain(images(5100.0, 1)).chain(images(9000.7, 4)).collect()
}

/// How long the flash that is on has been on.
fn lit_for(flashes: &[(f64, f64)], ms: f64) -> Option<f64> {
    flashes
        .iter()
        .find(|&&(start, length)| (start..start + length).contains(&ms))
        .map(|(start, _)| ms - start)
}

fn assert_rises(found: &[f64], delay_ms: std::ops::Range<f64>, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), flashes().len(), "{what:?}: {found:?}");
    for (found, (start, _)) in found.iter().zip(flashes()) {
        assert!(delay_ms.contains(&(found - start)), "{what:?}: {found} for {start}");
    }
}

#[test]
fn every_flash_is_found_once_whatever_the_screen_and_the_volts() {
    type Screen = fn(f64) -> f64;
    let screens: [(&str, Screen); 5] = [
        ("steady", |_| 1.0),
        ("rippling", |ms| 0.8 + 0.2 * (TAU * 0.12 * ms).cos()),
        ("dark between frames", |ms| 0.5 + 0.5 * (TAU * 0.06 * ms).cos()),
        ("tube", |ms| (-(ms % (1000.0 / 60.0)) / 1.5).exp()),
        ("tube dropping frames", |ms| {
            if (ms * 0.06) as u32 % 4 == 2 { 0.0 } else { (-(ms % (1000.0 / 60.0)) / 1.5).exp() }
        }),
    ];
    let flashes = flashes();
    for (name, screen) in screens {
        for (rate_hz, dark, height) in [(20_000.0, 0.1, 1.2), (30_000.0, -2.0, 0.06), (10_000.0, 1.5, 6.0)] {
            let mut random = random(7);
            let found = rises(rate_hz, 10.0, |ms| {
                let drift = 0.5 * (ms / 3000.0).sin();
                let noise = 0.02 * gaussian(&mut random) + 0.02 * (TAU * 0.05 * ms).sin();
                dark + height * (drift + noise + lit_for(&flashes, ms).map_or(0.0, screen))
            });
            assert_rises(&found, -0.11..0.11, (name, height));
        }
    }
}

#[test]
fn a_slow_screen_is_timed_at_half_height_once_that_is_known() {
    let (flashes, mut random, mut light) = (flashes(), random(8), 0.0);
    let found = rises(RATE, 10.0, |ms| {
        light += (lit_for(&flashes, ms).map_or(0.0, |_| 1.0) - light) * 0.05 / 5.0;
        light + 0.01 * gaussian(&mut random)
    });
    assert_rises(&found, 0.0..4.0, "slow");
    let half_ms = 5.0 * 2f64.ln();
    assert!(
        found.iter().zip(flashes).skip(1).all(|(found, (start, _))| (found - start - half_ms).abs() < 0.4)
    );
}

#[test]
fn an_unplugged_photodiode_never_rises() {
    let (mut random, mut wander) = (random(9), 0.0);
    assert_eq!(rises(RATE, 5.0, |_| 0.3), [0.0; 0]);
    for sd in [0.0003, 0.005, 0.5] {
        assert_eq!(rises(RATE, 30.0, |_| sd * gaussian(&mut random)), [0.0; 0]);
        assert_eq!(rises(RATE, 10.0, |ms| (TAU * 0.06 * ms).sin() + sd * gaussian(&mut random)), [0.0; 0]);
    }
    let floating = rises(RATE, 30.0, |ms| {
        wander += 0.0001 * gaussian(&mut random);
        wander + 0.002 * gaussian(&mut random) + if ms % 700.0 < 0.1 { 2.0 } else { 0.0 }
    });
    assert_eq!(floating, [0.0; 0]);
}

#[test]
fn stray_light_is_no_flash_but_a_dimmer_screen_is_learnt() {
    let flashes = flashes();
    let stray = |ms: f64| if (7000.0..7500.0).contains(&ms) { 0.1 } else { 0.0 };
    assert_rises(
        &rises(RATE, 10.0, |ms| stray(ms) + lit_for(&flashes, ms).map_or(0.0, |_| 1.0)),
        -0.1..0.1,
        "stray",
    );
    let dimmed = rises(RATE, 4.0, |ms| {
        if ms % 200.0 < 100.0 {
            0.0
        } else if ms < 2000.0 {
            1.0
        } else {
            0.2
        }
    });
    assert_eq!(dimmed[10..], [2700.0, 2900.0, 3100.0, 3300.0, 3500.0, 3700.0, 3900.0]);
}

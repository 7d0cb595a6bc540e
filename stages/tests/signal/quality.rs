use crate::support::{RATE, Recording, gaussian, random};
use spikeloop_devices::amplifier::Block;
use spikeloop_stages::signal::{Quality, channel_quality};
use std::f64::consts::TAU;

#[test]
fn each_fault_is_named_and_sound_channels_pass() {
    for (rate_hz, seconds) in [(RATE, 0.25), (30_000.0, 1.0)] {
        let mut recording = Recording::synthetic(64, rate_hz, seconds);
        let (twin, mut random) = (recording.channel(9), random(10));
        recording.rewrite(0, |_, _| 12.0);
        recording.rewrite(1, |_, _| 8.0 * gaussian(&mut random));
        recording.rewrite(2, |_, _| -32_768.0);
        recording.rewrite(3, |frame, word| word + 2000.0 * (TAU * 50.0 * frame as f64 / rate_hz).sin());
        recording.rewrite(4, |_, word| word + 600.0 * gaussian(&mut random));
        recording.rewrite(5, |frame, _| f64::from(twin[frame]) + 200.0 + 8.0 * gaussian(&mut random));
        // A poor reference makes the second array's channels alike, which is no bridge.
        for channel in 32..64 {
            let mut random = crate::support::random(11);
            recording.rewrite(channel, |_, word| word + 400.0 * gaussian(&mut random));
        }
        let found = channel_quality(&recording.whole, rate_hz, &[(0..32).collect(), (32..64).collect()]);
        let mut expected = [None; 64];
        expected[..6]
            .copy_from_slice(&["dead", "dead", "saturated", "humming", "noisy", "bridged"].map(Some));
        expected[9] = Some("bridged");
        assert_eq!(found.iter().map(Quality::fault).collect::<Vec<_>>(), expected);
        assert_eq!((found[5].bridged_with, found[9].bridged_with), (Some(9), Some(5)));
        assert!((found[3].hum_uv / 390.0 - 1.0).abs() < 0.02 && (found[10].hum_uv / 19.5 - 1.0).abs() < 0.1);
    }
}

#[test]
fn scraps_of_data_are_judged_without_trouble() {
    assert_eq!(channel_quality(&Block::default(), RATE, &[]), []);
    let recording = Recording::synthetic(3, RATE, 0.01);
    for frames in [1, 2, 200] {
        let found = channel_quality(&recording.part(0..frames), RATE, &[vec![], vec![1, 2, 99]]);
        assert!(found.len() == 3 && found.iter().all(|quality| quality.bridged_with.is_none()));
    }
}

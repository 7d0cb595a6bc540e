//! Windows, light, gaps and artefacts.

use crate::scene::*;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StandardNormal};
use rand_pcg::Pcg64;
use spikeloop_devices::notice::Level;
use spikeloop_stages::signal::{Span, Spike};
use spikeloop_stages::trials::RejectionKind::*;
use spikeloop_stages::trials::{Alignment, TrialSettings, count_bins, window_span};

/// Adds Poisson spikes on every channel.
fn fire(scene: &mut Scene, from_s: f64, to_s: f64, rate_hz: f64, rng: &mut Pcg64) {
    let mut time_s = from_s;
    loop {
        time_s += Distribution::<f64>::sample(&Exp1, rng) / (rate_hz * scene.channels as f64);
        if time_s >= to_s {
            return;
        }
        let channel = rng.random_range(0..scene.channels as u16);
        scene.signal().spikes.push(Spike { sample: sample(time_s), channel });
    }
}

fn tidy(scene: &mut Scene) {
    scene.signal().spikes.sort_unstable();
    scene.signal().spikes.dedup();
}

#[test]
fn the_window_takes_its_first_sample_and_leaves_its_last() {
    let mut scene = Scene::showing(&[1.0]);
    let at = [(1_399, 0), (1_400, 1), (3_399, 2), (3_400, 3)];
    scene.signal().spikes = at.map(|(after, channel)| Spike { sample: 20_000 + after, channel }).to_vec();
    assert_eq!(scene.both()[0].counts, [0, 1, 1, 0]);
    // At 12.5 kHz, 70.1 ms is 876.25 samples.
    assert_eq!(window_span(-5, [70.1, 170.0], 12_500.0), Span { start: 872, end: 2_120 });
}

#[test]
fn overlapping_windows_and_bins_equal_a_direct_count_at_any_chunk_size() {
    let mut scene = Scene { channels: 12, ..Scene::showing(&trials_of(8, 10)) };
    scene.settings.window_ms = [-50.0, 450.0];
    fire(&mut scene, 0.0, 32.0, 150.0, &mut Pcg64::seed_from_u64(1));
    tidy(&mut scene);
    let presentations = scene.both();
    let mut spikes = vec![scene.signal().spikes.clone()];
    for presentation in &presentations {
        let onset = presentation.onset_sample.unwrap();
        let mut expected = vec![0_u16; 12];
        for spike in spikes[0].iter().filter(|spike| (-1_000..9_000).contains(&(spike.sample - onset))) {
            expected[usize::from(spike.channel)] += 1;
        }
        assert_eq!(presentation.counts, expected);
        let bins = count_bins(onset, 0, RATE, 12, -50.0, 500.0 / 7.0, 7, &mut spikes).unwrap();
        assert_eq!(bins.sum_axis(ndarray::Axis(0)).to_vec(), expected);
    }
    for step_s in [0.0013, 0.0064, 3.7] {
        assert_eq!(scene.live_with(step_s, f64::INFINITY).last_word(), presentations);
    }
}

#[test]
fn a_window_that_touches_a_gap_or_the_end_is_rejected_not_zero() {
    let times = trials_of(8, 10);
    let mut scene = Scene::showing(&times);
    let after = |n: usize, start: i64, end: i64| Span {
        start: sample(times[n]) + start,
        end: sample(times[n]) + end,
    };
    scene.signal().gaps =
        vec![after(40, 100, 1_400), after(42, 3_399, 3_400), after(44, 3_400, 3_500), after(50, -400, 600)];
    scene.signal().pulses.remove(50);
    scene.signal().span.end = sample(times[79]) + 3_399;
    let presentations = scene.both();
    assert_eq!(rejected(&presentations), [(42, Gap), (50, Gap), (79, Gap)]);
    assert!(presentations.iter().all(|it| it.counts.is_empty() != it.is_valid()));
}

#[test]
fn the_onset_is_a_fresh_rise_soon_after_the_pulse() {
    let times = trials_of(8, 12);
    let mut scene = Scene::showing(&times);
    scene.context.photodiode = true;
    let lag_s = |n: usize| match n {
        50 => 0.081,
        51 => 0.079,
        52 => -0.01,
        _ => 0.03,
    };
    scene.signal().lights =
        (0..96).filter(|n| !(60..70).contains(n)).map(|n| sample(times[n] + lag_s(n))).collect();
    let presentations = scene.both();
    let unlit: Vec<_> = [50, 52].into_iter().chain(60..70).map(|id| (id, NoLight)).collect();
    assert_eq!(rejected(&presentations), unlit);
    assert_eq!(presentations[51].onset_sample, Some(sample(times[51] + 0.079)));
    assert_eq!(presentations[51].pulse_sample, Some(sample(times[51])));
    assert_eq!(scene.live().levels("trials.light"), [Level::Alarm, Level::Info]);

    scene.settings.alignment = Alignment::Pulse;
    let settled = scene.settle();
    assert!(settled.presentations.iter().all(|it| it.is_valid() && it.onset_sample == it.pulse_sample));
    assert!((settled.clocks[0].photodiode_lag_ms.unwrap() - (30.0 + 49.0 / 84.0)).abs() < 0.05);

    (scene.settings.alignment, scene.context.photodiode) = (Alignment::Photodiode, false);
    assert!(scene.try_settle().unwrap_err().to_string().contains("onsets.photodiode"));
}

#[test]
fn clicks_chewing_and_saturation_are_artefacts_and_keep_their_counts() {
    for channels in [16, 96, 288] {
        let times = trials_of(8, 8);
        let rng = &mut Pcg64::seed_from_u64(2);
        let mut scene = Scene { channels, ..Scene::showing(&times) };
        fire(&mut scene, 0.0, 25.0, 40.0, rng);
        let mut burst = |time_s: f64, reached: usize| {
            let spike = |channel| Spike { sample: sample(time_s) + rng.random_range(0..4), channel };
            scene.signal().spikes.extend((0..reached as u16).map(spike));
        };
        burst(times[40] + 0.1, channels);
        // On one array only.
        burst(times[42] + 0.0701, channels.min(90));
        (0..50).for_each(|cycle| burst(times[44] + 0.06 + 0.0023 * f64::from(cycle), channels));
        // Outside the window.
        burst(times[46] + 0.05, channels);
        tidy(&mut scene);
        scene.signal().clipped = vec![span(times[50] + 0.16, times[50] + 0.161)];
        let presentations = scene.both();
        assert_eq!(
            rejected(&presentations),
            [40, 42, 44, 50].map(|id| (id, Artefact)),
            "{channels} channels"
        );
        assert!(presentations.iter().all(|it| it.counts.len() == channels));

        scene.settings.reject_artefacts = false;
        let settled = scene.settle();
        assert_eq!(rejected(&settled.presentations), []);
        assert!(settled.notices.iter().any(|notice| notice.message.contains("shift: 4 baseline.")));
    }
}

#[test]
fn no_response_is_an_artefact_however_strong_or_on_however_few_channels() {
    for (channels, images) in [(1, 200), (4, 500), (8, 1_000), (16, 1_000), (32, 500), (96, 200), (1_024, 24)]
    {
        let times: Vec<f64> = (0..images).map(|n| 1.0 + 0.2 * f64::from(n)).collect();
        let rng = &mut Pcg64::seed_from_u64(3);
        let mut scene = Scene { channels, ..Scene::showing(&times) };
        for (n, time_s) in times.iter().enumerate() {
            fire(&mut scene, *time_s, time_s + 0.2, 30.0, rng);
            match n % 3 {
                0 => fire(&mut scene, time_s + 0.09, time_s + 0.15, 600.0, rng),
                1 => fire(&mut scene, time_s + 0.1, time_s + 0.106, 1_000.0, rng),
                // Two spikes on every channel, locked to the millisecond.
                _ => (0..2 * channels).for_each(|spike| {
                    let late_s = 0.1 + 1e-3 * rng.sample::<f64, _>(StandardNormal);
                    scene
                        .signal()
                        .spikes
                        .push(Spike { sample: sample(time_s + late_s), channel: spike as u16 / 2 });
                }),
            }
        }
        tidy(&mut scene);
        assert_eq!(rejected(&scene.settle().presentations), [], "{channels} channels");
    }
}

#[test]
fn absurd_settings_are_refused_by_name() {
    assert_eq!(toml::from_str::<TrialSettings>("window_ms = [70, 170]").unwrap(), TrialSettings::default());
    for bad in [
        "window_ms = [170, 70]",
        "image_ms = nan",
        "match_tolerance_ms = 0",
        "anchors = [{ presentation = 0, pulse = 1 }]",
    ] {
        let error = toml::from_str::<TrialSettings>(bad).unwrap().validate().unwrap_err().to_string();
        assert!(error.contains(bad.split(' ').next().unwrap()), "{error}");
    }
}

//! The voltage and the sync lines.

use crate::day::{Day, tiny};
use spikeloop_devices::rig::{Defect, Fault, Faults, Settings};

fn hostile() -> Settings {
    let mut faults = Faults::all();
    faults.0.values_mut().for_each(|chance| *chance = 0.1);
    Settings { faults, adapter_blocks: 3, break_rate: 0.1, ..tiny() }
}

/// The first difference, which leaves little of the field potential and the hum.
fn fast_part(trace: &[f64]) -> Vec<f64> {
    trace.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let dot = |a: &[f64], b: &[f64]| {
        let (mean_a, mean_b) = (mean(a), mean(b));
        a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>()
    };
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn a_day_depends_on_its_seeds_and_not_on_the_step_size() {
    let [fine, coarse] = [1, 977].map(|step_ms| Day::stepped(&hostile(), step_ms, |_, _| {}));
    assert!(fine.recordings.len() > 1);
    assert!(fine == coarse);
    assert!(Day::new(&Settings { day: 2, ..hostile() }).recordings[0] != fine.recordings[0]);
}

#[test]
fn the_true_onsets_are_the_edges_on_the_lines() {
    for (sample_rate_hz, adapter_pulses) in [(10_000, false), (30_000, true)] {
        let day = Day::new(&Settings { sample_rate_hz, adapter_pulses, ..tiny() });
        let shown = &day.truth.presentations;
        assert_eq!(day.recordings[0].lights(), Vec::from_iter(shown.iter().map(|p| p.onset_sample.unwrap())));
        let pulses = day.recordings[0].pulses();
        assert_eq!(pulses.len(), shown.len() + if adapter_pulses { 24 } else { 0 });
        for shown in shown {
            assert!(pulses.contains(&shown.pulse_sample.unwrap()));
            let lag = shown.onset_sample.unwrap() - shown.pulse_sample.unwrap();
            assert!((20.0..=50.0).contains(&(lag as f64 * 1e3 / f64::from(sample_rate_hz))));
        }
    }
}

#[test]
fn faults_show_on_the_lines_and_spare_the_untouched() {
    let day = Day::new(&hostile());
    assert_eq!(day.recordings.len(), day.truth.recordings);
    assert!(day.recordings.iter().all(|recording| recording.samples[0] == 0));
    let count = |fault| day.truth.faults.iter().filter(|struck| struck.fault == fault).count();
    let jumps =
        day.recordings.iter().flat_map(|r| r.samples.windows(2)).filter(|pair| pair[1] != pair[0] + 1);
    assert_eq!(jumps.count(), count(Fault::DroppedSamples));
    assert!(count(Fault::DroppedSamples) > 0 && count(Fault::LostPulse) > 0);
    let edges: Vec<_> =
        day.recordings.iter().map(|recording| (recording.pulses(), recording.lights())).collect();
    for shown in &day.truth.presentations {
        if shown.is_untouched() {
            let (pulses, lights) = &edges[shown.recording.unwrap()];
            assert!(
                pulses.contains(&shown.pulse_sample.unwrap())
                    && lights.contains(&shown.onset_sample.unwrap())
            );
        } else if shown.faults == [Fault::LostPulse] {
            assert!(!edges[shown.recording.unwrap()].0.contains(&shown.pulse_sample.unwrap()));
        }
    }
}

#[test]
fn noise_is_independent_across_channels_and_time() {
    let quiet =
        Settings { channels: 8, baseline_blocks: 0, adapter_blocks: 0, calibration_targets: 9, ..tiny() };
    let day = Day::new(&quiet);
    let traces: Vec<_> = (0..8).map(|channel| fast_part(&day.channel(channel))).collect();
    let length = 100_000;
    let lagged = (2..300).chain([4096, 8192]).map(|lag| (0, lag));
    for (other, lag) in (1..8).flat_map(|other| [(other, 0), (other, 1)]).chain(lagged) {
        let r = correlation(&traces[0][..length], &traces[other][lag..][..length]);
        assert!(r.abs() < 0.025, "channel {other} at lag {lag}: r = {r}");
    }
    assert!(correlation(&day.channel(0), &day.channel(1)) > 0.8, "the field potential is shared");
}

#[test]
fn bad_channels_are_as_the_truth_says() {
    let day = Day::new(&Settings { channels: 64, baseline_blocks: 0, adapter_blocks: 0, ..tiny() });
    assert_eq!(day.truth.bad_channels.len(), 4);
    for channel in 0..64 {
        let trace = day.channel(channel);
        let step_uv = fast_part(&trace).iter().map(|step| step.abs()).sum::<f64>() / trace.len() as f64;
        let as_said = match day.truth.bad_channels.get(&format!("A-{channel:03}")) {
            None => (6.0..16.0).contains(&step_uv),
            Some(Defect::Dead) => step_uv < 1.0,
            Some(Defect::Noisy) => step_uv > 100.0,
            Some(Defect::Saturated) => trace.iter().all(|&value| value > 6389.0),
            Some(Defect::Bridged) => trace == day.channel(channel - 1),
        };
        assert!(as_said, "channel {channel} moves by {step_uv} µV a sample");
    }
}

/// The troughs deeper than 40 µV against the half millisecond before, from `from_ms` to `to_ms`.
fn spikes(trace: &[f64], from_ms: f64, to_ms: f64) -> f64 {
    let low = |at: usize| trace[at] - trace[at - 7..at - 2].iter().sum::<f64>() / 5.0 < -40.0;
    ((from_ms * 10.0) as usize..(to_ms * 10.0) as usize).filter(|&at| low(at) && !low(at - 1)).count() as f64
}

#[test]
fn the_response_to_an_adapter_decays() {
    let day = Day::new(&Settings { channels: 8, baseline_blocks: 0, images: 6, adapter_ms: 3000, ..tiny() });
    let traces: Vec<_> = (0..8).map(|channel| day.channel(channel)).collect();
    let second = |before_ms: f64| -> f64 {
        let starts = day.truth.presentations.iter().map(|shown| shown.pulse_ms - before_ms);
        starts.flat_map(|start| traces.iter().map(move |trace| spikes(trace, start, start + 1000.0))).sum()
    };
    let ratio = second(1300.0) / second(3200.0);
    assert!((0.35..0.6).contains(&ratio), "the last second has {ratio} of the first one's spikes");
}

#[test]
fn an_animal_keeps_its_tuning_from_day_to_day() {
    let responses = |animal, day| {
        let day = Day::new(&Settings {
            animal,
            day,
            channels: 12,
            baseline_blocks: 10,
            adapter_blocks: 0,
            ..tiny()
        });
        let traces: Vec<_> = (0..12).map(|channel| day.channel(channel)).collect();
        let mut sums = vec![0.0; 12 * 12];
        for shown in &day.truth.presentations {
            let image: usize = shown.stimulus[2..].parse().unwrap();
            for (channel, trace) in traces.iter().enumerate() {
                sums[image * 12 + channel] += spikes(trace, shown.light_ms + 70.0, shown.light_ms + 170.0);
            }
        }
        sums
    };
    let first = responses(1, 1);
    assert!(correlation(&first, &responses(1, 2)) > 0.85);
    assert!(correlation(&first, &responses(2, 1)) < 0.5);
}

//! The detector judged by the lab's offline pipeline in `tools/reference`. `SPIKELOOP_PYTHON` names
//! a Python with SciPy. Run with `--nocapture` to see the figures.

use crate::support::{RATE, Recording, median, share_found};
use spikeloop_devices::{amplifier::Block, intan};
use spikeloop_stages::signal::{DetectorSettings, NoiseRule, Spike, band_pass_sos, zero_phase};
use statrs::statistics::Statistics;
use std::path::{Path, PathBuf};
use std::process::Command;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn reference(directory: &Path, arguments: &str) -> Vec<u8> {
    let python = std::env::var("SPIKELOOP_PYTHON").unwrap_or_else(|_| "python3".to_owned());
    let mut command = Command::new(python);
    command.arg(project("tools/reference/offline.py")).args(arguments.split_whitespace());
    let output =
        command.current_dir(directory).output().expect("set SPIKELOOP_PYTHON to a Python with SciPy");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

struct Offline {
    thresholds_uv: Vec<f64>,
    spikes: Vec<Spike>,
    trace: Vec<f64>,
}

fn offline(recording: &Recording, settings: &DetectorSettings, chunk_s: f64) -> Offline {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("words.bin"), bytemuck::cast_slice(&recording.whole.amplifier))
        .unwrap();
    let (channels, rate, [low, high]) =
        (recording.channels(), recording.info.sample_rate_hz, settings.band_hz);
    let mut arguments =
        format!("words.bin --channels {channels} --rate {rate} --band {low} {high} --chunk-s {chunk_s}");
    arguments.extend(settings.notch_hz.map(|hz| format!(" --notch {hz}")));
    arguments.extend(settings.causal.then_some(" --causal"));
    arguments.extend(settings.common_reference.then_some(" --common-reference"));
    arguments.extend((settings.noise == NoiseRule::Sd).then_some(" --sd"));
    reference(directory.path(), &arguments);
    let read = |name: &str| std::fs::read(directory.path().join(name)).unwrap().as_chunks::<8>().0.to_vec();
    let floats = |name| read(name).into_iter().map(f64::from_le_bytes).collect();
    let spike = |pair: &[[u8; 8]]| Spike {
        sample: i64::from_le_bytes(pair[0]),
        channel: i64::from_le_bytes(pair[1]) as u16,
    };
    Offline {
        thresholds_uv: floats("thresholds.bin"),
        spikes: read("spikes.bin").chunks(2).map(spike).collect(),
        trace: floats("trace.bin"),
    }
}

/// How far the offline pipeline's subtraction of the mean moves a channel's threshold, apart from
/// the electrode's offset. It comes from the chunk's two ends, so it fades with its length, but in a
/// third of a second it moves nearly one event in a hundred. Nothing live can know it.
fn shift_from_the_ends(recording: &Recording, settings: &DetectorSettings, channel: usize) -> f64 {
    let words = recording.channel(channel);
    let trace = zero_phase(settings, recording.info.sample_rate_hz, &words);
    trace.into_iter().map(f64::from).mean() - 1e-4 * 0.195 * words.into_iter().map(f64::from).mean()
}

/// At SciPy's thresholds we must find its events and no others; ours must be near them.
fn assert_agrees(name: &str, recording: &Recording, settings: &DetectorSettings) {
    let expected = offline(recording, settings, 1000.0);
    assert!(expected.spikes.len() > 1000);
    let agreement = |what: &str, shift: &dyn Fn(usize) -> f64| {
        let thresholds = expected.thresholds_uv.iter().enumerate().map(|(at, uv)| (uv + shift(at)) as f32);
        let settings = DetectorSettings { fixed_thresholds_uv: thresholds.collect(), ..settings.clone() };
        let found = recording.detect(&settings).spikes;
        let (recall, precision) =
            (share_found(&expected.spikes, &found), share_found(&found, &expected.spikes));
        println!("{name}, {what}: {recall:.4} of {} events, precision {precision:.4}", expected.spikes.len());
        recall.min(precision)
    };
    let plain = agreement("equal thresholds", &|_| 0.0);
    if recording.frames() < recording.info.sample_rate_hz as usize {
        let level =
            agreement("equal crossing levels", &|channel| shift_from_the_ends(recording, settings, channel));
        assert!(level >= 0.99 && plain >= 0.98, "{name}");
    } else {
        assert!(plain >= 0.99, "{name}");
    }

    let ours = recording.thresholds(settings);
    let errors =
        ours.iter().zip(&expected.thresholds_uv).map(|(&ours, theirs)| f64::from(ours) / theirs - 1.0);
    assert!(median(errors.map(f64::abs).collect()) < 0.003, "{name}: thresholds");

    let trace = zero_phase(settings, recording.info.sample_rate_hz, &recording.channel(0));
    let errors: Vec<f64> =
        trace.iter().zip(&expected.trace).map(|(&ours, theirs)| f64::from(ours) - theirs).collect();
    assert!(
        Statistics::max(&errors) - Statistics::min(&errors) < 0.005 * expected.trace.std_dev(),
        "{name}: trace"
    );
}

/// The median over channels of the correlation between counts in 100 ms windows.
fn count_correlation(recording: &Recording, name: &str) -> f64 {
    let settings = DetectorSettings::default();
    let window = recording.info.sample_rate_hz as usize / 10;
    let counts = |spikes: &[Spike]| {
        let mut counts = vec![vec![0.0; recording.frames().div_ceil(window)]; recording.channels()];
        spikes
            .iter()
            .for_each(|spike| counts[usize::from(spike.channel)][spike.sample as usize / window] += 1.0);
        counts
    };
    let (ours, theirs) =
        (counts(&recording.detect(&settings).spikes), counts(&offline(recording, &settings, 10.0).spikes));
    let r = median(
        ours.iter().zip(&theirs).map(|(a, b)| a.covariance(b) / (a.std_dev() * b.std_dev())).collect(),
    );
    println!("{name}: median r of counts {r:.4}");
    r
}

#[test]
fn the_default_design_has_scipys_coefficients() {
    let expected = [
        [
            0.5617784812651682,
            1.1196880785467882,
            0.5617784812651679,
            1.0,
            0.9783618623968126,
            0.37876136004965005,
        ],
        [1.0, -1.9999709350695134, 1.0, 1.0, -1.931114828008011, 0.9338809015234784],
    ];
    let found = band_pass_sos([300.0, 6000.0], RATE);
    assert!(
        found.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-9),
        "{found:?}"
    );
}

#[test]
#[ignore = "needs Python with SciPy"]
fn the_design_is_scipys_at_every_rate_and_band() {
    let rates = [10_000.0, 12_500.0, 15_000.0, 20_000.0, 24_414.062_5, 25_000.0, 30_000.0, 100_000.0];
    let bands = [50.0, 150.0, 300.0, 350.0, 750.0, 3000.0]
        .map(|low| [1.5 * low, 4500.0, 6000.0, 6500.0, 20_000.0].map(|high| [low, high]));
    let mut arguments: String = rates.map(|rate| format!(" --rate {rate}")).concat();
    arguments.extend(bands.as_flattened().iter().map(|[low, high]| format!(" --design {low} {high}")));
    let designs: Vec<Vec<[[f64; 6]; 2]>> =
        serde_json::from_slice(&reference(&project(""), &arguments)).unwrap();
    // SciPy orders and pairs the sections by its own rule, so compare their products.
    let product = |[p, q]: [[f64; 6]; 2]| {
        let mut terms = [0.0; 10];
        for (at, i, j) in (0..18).map(|n| (n / 9, n / 3 % 3, n % 3)) {
            terms[5 * at + i + j] += p[3 * at + i] * q[3 * at + j];
        }
        terms
    };
    for (at, rate) in rates.into_iter().enumerate() {
        for (index, &band) in bands.as_flattened().iter().enumerate() {
            let (ours, theirs) = (product(band_pass_sos(band, rate)), product(designs[at][index]));
            assert!(
                ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-6),
                "{band:?} at {rate}: {ours:?}, {theirs:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs Python with SciPy"]
fn every_setting_finds_the_offline_events() {
    for (rate_hz, line) in [
        (20_000.0, ""),
        (10_000.0, "noise = 'sd'"),
        (30_000.0, "band_hz = [350, 6500]\nnotch_hz = 60"),
        (25_000.0, "band_hz = [150, 2000]\ncommon_reference = true"),
        (20_000.0, "causal = true\nnotch_hz = 50"),
    ] {
        let name = format!("synthetic at {rate_hz} Hz {line:?}");
        assert_agrees(&name, &Recording::synthetic(16, rate_hz, 5.1), &toml::from_str(line).unwrap());
    }
}

#[test]
#[ignore = "needs Python with SciPy"]
fn electrode_offsets_of_millivolts_cost_no_events() {
    let mut recording = Recording::synthetic(8, RATE, 5.1);
    for channel in 0..8 {
        recording.rewrite(channel, |_, word| word + 2000.0 * channel as f64 - 7000.0);
    }
    assert_agrees("offsets", &recording, &DetectorSettings::default());
}

#[test]
#[ignore = "needs Python with SciPy"]
fn counts_with_our_own_thresholds_follow_the_offline_counts() {
    assert!(count_correlation(&Recording::synthetic(12, RATE, 30.0), "synthetic") >= 0.97);
}

#[test]
#[ignore = "needs ../shared"]
fn real_broadband_voltage_agrees() {
    let file = std::fs::File::open(project("../shared/data/broadband/starling_20khz.npy")).unwrap();
    let trials: Vec<i16> = npyz::NpyFile::new(std::io::BufReader::new(file)).unwrap().into_vec().unwrap();
    let frames = trials.len() / 5;
    let recording = Recording::from_words(
        5,
        RATE,
        (0..trials.len()).map(|at| trials[at % 5 * frames + at / 5]).collect(),
    );
    assert_agrees("starling", &recording, &DetectorSettings::default());
    assert!(count_correlation(&recording, "starling") >= 0.97);

    let found = recording.detect(&DetectorSettings::default()).spikes;
    let mut sorted =
        csv::Reader::from_path(project("../shared/data/broadband/starling_sorted_spikes.csv")).unwrap();
    let sorted: Vec<(u16, i64)> = sorted.deserialize().map(Result::unwrap).collect();
    let near = |&&(trial, sample): &&(u16, i64)| {
        found.iter().any(|spike| spike.channel == trial && (spike.sample - sample).abs() <= 20)
    };
    assert_eq!(sorted.iter().filter(near).count(), 103);
}

#[test]
#[ignore = "needs ../shared"]
fn recordings_from_real_hardware_agree() {
    for name in ["v1_5_traditional/r4_210612_195804_part.rhd", "v3_0_per_signal"] {
        let mut file = intan::Recording::open(project("../shared/data/intan/external").join(name)).unwrap();
        let (mut block, mut words) = (Block::default(), Vec::new());
        while file.read(&mut block).unwrap() {
            words.extend_from_slice(&block.amplifier);
        }
        let recording = Recording::from_words(file.info().channels.len(), file.info().sample_rate_hz, words);
        assert_agrees(name, &recording, &DetectorSettings::default());
        assert!(count_correlation(&recording, name) >= 0.97);
    }
}

//! The detector's throughput on one core, as JSON. `tools/bench/detector.py` runs it beside its peers.

use anyhow::{Result, ensure};
use clap::Parser;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::json;
use spikeloop_devices::amplifier::{AnalogScale, Block, Channel, RecordingInfo};
use spikeloop_stages::signal::{
    DetectorSettings, Extractor, OnsetSettings, SimdLevel, Wiring, channel_quality,
};
use std::time::Instant;

#[derive(Parser)]
struct Options {
    #[arg(long, num_args = 1.., default_value = "288")]
    channels: Vec<usize>,
    #[arg(long, default_value_t = 20_000.0)]
    rate: f64,
    #[arg(long, default_value_t = 128)]
    block: usize,
    /// Seconds of distinct voltage in memory.
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// How many times it is played to make one recording.
    #[arg(long, default_value_t = 15)]
    laps: usize,
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    #[arg(long, num_args = 1.., default_values = ["avx512", "avx2", "neon"])]
    simd: Vec<String>,
    #[arg(long, num_args = 1.., default_values = ["causal-fixed", "default", "notch-reference"])]
    detectors: Vec<String>,
    /// Make three channels in every 32 go flat, sit at the rail and roar.
    #[arg(long)]
    bad_channels: bool,
    /// Watch a flashing photodiode too.
    #[arg(long)]
    photodiode: bool,
}

/// The peers' signal: Gaussian noise, and 20 spikes a second on every channel.
fn voltage(channels: usize, frames: usize, rate_hz: f64) -> Vec<i16> {
    const SPIKE: [i16; 10] = [-60, -220, -380, -300, -110, 50, 120, 110, 70, 30];
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let mut words: Vec<i16> =
        (0..channels * frames).map(|_| (50.0 * random.sample::<f32, _>(StandardNormal)) as i16).collect();
    for _ in 0..(20.0 * words.len() as f64 / rate_hz) as usize {
        let at = random.random_range(0..words.len() - SPIKE.len() * channels);
        SPIKE.iter().enumerate().for_each(|(lag, step)| words[at + lag * channels] += step);
    }
    words
}

fn spoil(words: &mut [i16], channels: usize) {
    for (at, word) in words.iter_mut().enumerate() {
        match at % channels % 32 {
            0 if at > 1000 * channels => *word = 0,
            1 => *word = i16::MAX,
            2 => *word = word.saturating_mul(300),
            _ => {}
        }
    }
}

fn detectors() -> [(&'static str, DetectorSettings); 3] {
    let default = DetectorSettings::default;
    [
        // About 3.1 SD of the filtered noise, for a crossing rate like the peers'.
        ("causal-fixed", DetectorSettings { causal: true, fixed_thresholds_uv: vec![-26.5], ..default() }),
        ("default", default()),
        ("notch-reference", DetectorSettings { notch_hz: Some(60.0), common_reference: true, ..default() }),
    ]
}

/// Plays a recording from fresh state. Returns the seconds of each few blocks, and the spike count.
fn play(extractor: &mut Extractor, blocks: &mut [Block], laps: usize) -> (Vec<f64>, usize) {
    let mut signal = extractor.new_signal();
    let (mut next, mut spikes, mut times) = (0, 0, Vec::new());
    for _ in 0..laps {
        for stretch in blocks.chunks_mut(32) {
            times.push(seconds_of(|| {
                for block in stretch {
                    block.first_sample = next;
                    next = block.end();
                    signal.clear();
                    extractor.process(block, &mut signal);
                    spikes += std::hint::black_box(&signal).spikes.len();
                }
            }));
        }
    }
    (times, spikes)
}

fn seconds_of(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let frames = (options.seconds * options.rate) as usize / options.block.max(1) * options.block;
    ensure!(frames >= 128 && options.laps > 0 && options.repeats > 0, "there is nothing to measure");
    let (mut results, mut quality) = (Vec::new(), Vec::new());
    for &channels in &options.channels {
        let info = RecordingInfo {
            sample_rate_hz: options.rate,
            channels: vec![Channel::default(); channels],
            analog_inputs: vec!["light".to_owned()],
            analog_scale: AnalogScale { volts_per_step: 0.0003125, zero: 0 },
            ..Default::default()
        };
        let block = |words: &[i16]| Block {
            amplifier: words.to_vec(),
            digital: vec![0; words.len() / channels],
            analog: vec![0; words.len() / channels],
            first_sample: 0,
        };
        let mut words = voltage(channels, frames, options.rate);
        if options.bad_channels {
            spoil(&mut words, channels);
        }
        let mut blocks: Vec<Block> = words.chunks(options.block * channels).map(block).collect();
        for (frame, word) in blocks.iter_mut().flat_map(|block| &mut block.analog).enumerate() {
            *word = 3000 * (frame / (options.rate as usize / 10) % 2) as u16;
        }
        let onsets = OnsetSettings {
            photodiode: options.photodiode.then(|| "light".to_owned()),
            ..Default::default()
        };
        let groups: Vec<Vec<usize>> = (0..channels).collect::<Vec<_>>().chunks(96).map(Vec::from).collect();

        for simd in SimdLevel::available()
            .into_iter()
            .filter(|simd| options.simd.iter().any(|name| name == simd.name))
        {
            for (name, settings) in
                detectors().iter().filter(|(name, _)| options.detectors.iter().any(|asked| asked == name))
            {
                // Each stretch's best time, so that all the work counts and other processes' turns do not.
                let mut best = Vec::new();
                let (mut spikes, mut state, mut save_s) = (0, Vec::new(), f64::INFINITY);
                for _ in 0..options.repeats {
                    let wiring = Wiring { groups: groups.clone(), eye_inputs: None };
                    let mut extractor = Extractor::with_simd(simd, settings, &onsets, wiring, &info)?;
                    let times;
                    (times, spikes) = play(&mut extractor, &mut blocks, options.laps);
                    best.resize(times.len(), f64::INFINITY);
                    best.iter_mut().zip(times).for_each(|(best, time)| *best = best.min(time));
                    save_s = save_s.min(seconds_of(|| extractor.save(&mut state)));
                }
                let (seconds, recorded_s) =
                    (best.iter().sum::<f64>(), (frames * options.laps) as f64 / options.rate);
                results.push(json!({
                    "detector": name,
                    "simd": simd.name,
                    "channels": channels,
                    "rate_hz": options.rate,
                    "block": options.block,
                    "bad_channels": options.bad_channels,
                    "photodiode": options.photodiode,
                    "channel_samples_per_s": ((words.len() * options.laps) as f64 / seconds).round(),
                    "times_real_time": (recorded_s / seconds).round(),
                    "spikes_per_channel_s": (spikes as f64 / channels as f64 / recorded_s).round(),
                    "save_ms": save_s * 1e3,
                    "state_bytes": state.len(),
                }));
            }
        }
        let half_second = block(&words[..frames.min(options.rate as usize / 2) * channels]);
        let judge = |_| {
            seconds_of(|| drop(std::hint::black_box(channel_quality(&half_second, options.rate, &groups))))
        };
        let seconds = (0..options.repeats).map(judge).fold(f64::INFINITY, f64::min);
        quality.push(json!({ "channels": channels, "ms": seconds * 1e3 }));
    }
    println!("{:#}", json!({ "results": results, "channel_quality": quality }));
    Ok(())
}

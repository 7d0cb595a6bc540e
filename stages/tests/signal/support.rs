//! Synthetic recordings, and ways to play them.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use spikeloop_devices::amplifier::{AnalogScale, Block, Channel, DigitalLine, RecordingInfo};
use spikeloop_stages::signal::{
    DetectorSettings, Extractor, NoiseRule, OnsetSettings, Signal, SimdLevel, Spike, Wiring,
};
use std::f64::consts::TAU;
use std::ops::Range;

pub const RATE: f64 = 20_000.0;
pub const VOLTS: AnalogScale = AnalogScale { volts_per_step: 0.0003125, zero: 32768 };

pub fn random(seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(seed)
}

pub fn gaussian(random: &mut Pcg64Mcg) -> f64 {
    random.sample(StandardNormal)
}

pub fn info(channels: usize, rate_hz: f64) -> RecordingInfo {
    RecordingInfo {
        origin: "day.rhd".to_owned(),
        sample_rate_hz: rate_hz,
        channels: (0..channels)
            .map(|at| Channel { name: format!("A-{at:03}"), ..Channel::default() })
            .collect(),
        analog_inputs: (1..=3).map(|at| format!("ANALOG-IN-{at}")).collect(),
        analog_scale: VOLTS,
        digital_inputs: (0..2)
            .map(|bit| DigitalLine { name: format!("DIGITAL-IN-0{}", bit + 1), bit })
            .collect(),
    }
}

/// One of each path through the detector.
pub fn variants() -> Vec<DetectorSettings> {
    let default = DetectorSettings::default;
    vec![
        default(),
        DetectorSettings { causal: true, fixed_thresholds_uv: vec![-25.0], ..default() },
        DetectorSettings { causal: true, noise: NoiseRule::Sd, dead_time_ms: 1.0, ..default() },
        DetectorSettings {
            notch_hz: Some(60.0),
            common_reference: true,
            look_ahead_ms: Some(9.85),
            ..default()
        },
    ]
}

#[derive(Clone)]
pub struct Recording {
    pub info: RecordingInfo,
    pub whole: Block,
}

impl Recording {
    pub fn from_words(channels: usize, rate_hz: f64, amplifier: Vec<i16>) -> Self {
        let frames = amplifier.len() / channels;
        let whole = Block {
            first_sample: 0,
            amplifier,
            analog: vec![VOLTS.zero; 3 * frames],
            digital: vec![0; frames],
        };
        Self { info: info(channels, rate_hz), whole }
    }

    /// Noise of 8 to 12 µV, offsets, field potentials, hum and spikes. The sync line rises every
    /// 200 ms from 100 ms on, the photodiode 30 ms later, and the eye inputs ramp.
    pub fn synthetic(channels: usize, rate_hz: f64, seconds: f64) -> Self {
        const SPIKE: [i16; 10] = [-60, -220, -380, -300, -110, 50, 120, 110, 70, 30];
        let (mut random, frames) = (random(channels as u64), (seconds * rate_hz) as usize);
        let mut recording = Self::from_words(channels, rate_hz, vec![0; channels * frames]);
        let block = &mut recording.whole;
        for (frame, words) in block.amplifier.chunks_exact_mut(channels).enumerate() {
            let t = frame as f64 / rate_hz;
            let shared = 900.0 * (TAU * 3.0 * t).sin()
                + 250.0 * (TAU * 17.0 * t).sin()
                + 100.0 * (TAU * 60.0 * t).sin();
            for (channel, word) in words.iter_mut().enumerate() {
                let (sd, offset) = (40.0 + 5.0 * (channel % 5) as f64, 100.0 * (channel % 7) as f64 - 300.0);
                *word = (shared + offset + sd * gaussian(&mut random)).round() as i16;
            }
            let ms = (frame * 1000 / rate_hz as usize) % 200;
            block.digital[frame] = 1 | u16::from(ms >= 100) << 1;
            let lit = t > 0.1 && !(30..130).contains(&ms);
            block.analog[3 * frame..][..3].copy_from_slice(&[
                33_000 + 4000 * u16::from(lit),
                frame as u16,
                !(frame as u16),
            ]);
        }
        for _ in 0..(20.0 * seconds * channels as f64) as usize {
            let at = random.random_range(0..block.amplifier.len());
            let words = block.amplifier[at..].iter_mut().step_by(channels);
            words.zip(SPIKE).for_each(|(word, step)| *word += step);
        }
        recording
    }

    pub fn channels(&self) -> usize {
        self.info.channels.len()
    }

    pub fn frames(&self) -> usize {
        self.whole.frames()
    }

    pub fn channel(&self, channel: usize) -> Vec<i16> {
        self.whole.amplifier[channel..].iter().step_by(self.channels()).copied().collect()
    }

    /// Replaces each word of a channel, given its frame and its old value.
    pub fn rewrite(&mut self, channel: usize, mut word: impl FnMut(usize, f64) -> f64) {
        let channels = self.channels();
        for (frame, old) in self.whole.amplifier[channel..].iter_mut().step_by(channels).enumerate() {
            *old = word(frame, f64::from(*old)).round() as i16;
        }
    }

    pub fn part(&self, frames: Range<usize>) -> Block {
        let (channels, whole) = (self.channels(), &self.whole);
        Block {
            first_sample: whole.first_sample + frames.start as i64,
            amplifier: whole.amplifier[frames.start * channels..frames.end * channels].to_vec(),
            analog: whole.analog[frames.start * 3..frames.end * 3].to_vec(),
            digital: whole.digital[frames].to_vec(),
        }
    }

    /// Some stretches of it, in blocks whose sizes are drawn one by one.
    pub fn cut(&self, stretches: &[Range<usize>], mut size: impl FnMut() -> usize) -> Vec<Block> {
        let mut blocks = Vec::new();
        for stretch in stretches {
            let mut at = stretch.start;
            while at < stretch.end {
                blocks.push(self.part(at..stretch.end.min(at + size())));
                at += blocks[blocks.len() - 1].frames();
            }
        }
        blocks
    }

    pub fn chunks(&self, size: usize) -> Vec<Block> {
        self.cut(std::slice::from_ref(&(0..self.frames())), || size)
    }

    /// With every input wired in.
    pub fn extractor_on(&self, simd: SimdLevel, settings: &DetectorSettings) -> Extractor {
        let onsets = OnsetSettings { photodiode: Some("ANALOG-IN-1".to_owned()), ..OnsetSettings::default() };
        let wiring =
            Wiring { groups: Vec::new(), eye_inputs: Some(["ANALOG-IN-2", "ANALOG-IN-3"].map(String::from)) };
        Extractor::with_simd(simd, settings, &onsets, wiring, &self.info).unwrap()
    }

    pub fn extractor(&self, settings: &DetectorSettings) -> Extractor {
        self.extractor_on(SimdLevel::best(), settings)
    }

    pub fn detect(&self, settings: &DetectorSettings) -> Signal {
        play(&mut self.extractor(settings), std::slice::from_ref(&self.whole))
    }

    /// The thresholds after the last renewal.
    pub fn thresholds(&self, settings: &DetectorSettings) -> Vec<f32> {
        let mut extractor = self.extractor(settings);
        play(&mut extractor, std::slice::from_ref(&self.whole));
        extractor.thresholds().microvolts.clone()
    }
}

/// Adds a signal to those before it, holding it to the promises of its type.
fn keep(all: &mut Signal, signal: &mut Signal) {
    assert!(all.span.start == all.span.end || all.span.end == signal.span.start, "spans leave a hole");
    let samples = (signal.spikes.iter().map(|spike| &spike.sample))
        .chain(signal.pulses.iter().chain(&signal.lights))
        .chain(signal.clipped.iter().chain(&signal.gaps).map(|span| &span.start))
        .chain(signal.eye_volts.iter().map(|(sample, _)| sample));
    for sample in samples {
        assert!(
            (signal.span.start..signal.span.end).contains(sample),
            "{sample} is outside {:?}",
            signal.span
        );
    }
    assert!(signal.spikes.is_sorted_by(|a, b| a < b));
    all.append(signal);
    signal.clear();
}

pub fn feed(extractor: &mut Extractor, blocks: &[Block], all: &mut Signal) {
    let mut signal = Signal { span: all.span, ..Signal::default() };
    signal.clear();
    for block in blocks {
        extractor.process(block, &mut signal);
        keep(all, &mut signal);
    }
}

pub fn play(extractor: &mut Extractor, blocks: &[Block]) -> Signal {
    let mut all = Signal::default();
    feed(extractor, blocks, &mut all);
    let mut last = Signal { span: all.span, ..Signal::default() };
    last.clear();
    extractor.finish(&mut last);
    keep(&mut all, &mut last);
    all
}

/// The share of `expected` that is in `found`, which must be in order.
pub fn share_found(expected: &[Spike], found: &[Spike]) -> f64 {
    expected.iter().filter(|spike| found.binary_search(spike).is_ok()).count() as f64 / expected.len() as f64
}

pub fn spikes_of(signal: &Signal, keep: impl Fn(usize) -> bool) -> Vec<Spike> {
    signal.spikes.iter().copied().filter(|spike| keep(spike.channel.into())).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

//! One channel's live trace, spike waveforms and spectrum.

use super::state::{RecentSpikes, round};
use super::tap::Word;
use crate::record::RecordingStart;
use crate::signal::{DetectorSettings, Span, zero_phase};
use rustfft::algorithm::Radix4;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection};
use serde_json::{Value, json};
use spikeloop_devices::amplifier::MICROVOLTS_PER_STEP;
use std::collections::VecDeque;
use std::f32::consts::PI;

const TRACE_MS: f64 = 250.0;
/// Cut from both ends of the trace, where the filter has not settled.
const MARGIN_MS: f64 = 15.0;
const TRACE_COLUMNS: usize = 500;
const WAVEFORM_MS: [f64; 2] = [-0.6, 1.4];
const WAVEFORMS: usize = 40;
/// Resolves 50 from 60 Hz at every rate, and is longer than a trace.
const FFT_POINTS: usize = 16_384;
const SPECTRUM_BANDS_PER_OCTAVE: f64 = 18.0;
/// The weight of each new spectrum in the running mean.
const SPECTRUM_WEIGHT: f32 = 0.25;

pub struct Scope {
    pub recording: u16,
    pub channel: u16,
    rate_hz: f64,
    /// Consecutive words, up to the sample `end`.
    words: VecDeque<i16>,
    end: i64,
    /// Where `trace_uv` lies, and `end` when it was made.
    pub traced: Span,
    traced_at: i64,
    trace_uv: Vec<f32>,
    spikes: Vec<i64>,
    waveforms: VecDeque<(i64, Vec<f32>)>,
    fft: Radix4<f32>,
    /// Hann.
    window: Vec<f32>,
    /// In µV²/Hz, and `end` when it was last renewed.
    power: Vec<f32>,
    power_at: i64,
}

impl Scope {
    pub fn new(start: &RecordingStart, channel: u16) -> Self {
        Self {
            recording: start.recording,
            channel,
            rate_hz: start.info.sample_rate_hz,
            words: VecDeque::with_capacity(FFT_POINTS),
            end: i64::MIN,
            traced: Span::default(),
            traced_at: i64::MIN,
            trace_uv: Vec::new(),
            spikes: Vec::new(),
            waveforms: VecDeque::new(),
            fft: Radix4::new(FFT_POINTS, FftDirection::Forward),
            window: (0..FFT_POINTS)
                .map(|index| (PI * index as f32 / FFT_POINTS as f32).sin().powi(2))
                .collect(),
            power: Vec::new(),
            power_at: i64::MIN,
        }
    }

    pub fn push(&mut self, word: Word) {
        if (word.recording, word.channel) != (self.recording, self.channel) {
            return;
        }
        if word.sample != self.end {
            self.words.clear();
        } else if self.words.len() == FFT_POINTS {
            self.words.pop_front();
        }
        self.words.push_back(word.value);
        self.end = word.sample + 1;
    }

    pub fn refresh(&mut self, settings: &DetectorSettings, spikes: &RecentSpikes) {
        let margin = self.samples(MARGIN_MS) as usize;
        let length = (self.samples(TRACE_MS) as usize + 2 * margin).min(FFT_POINTS);
        if self.traced_at == self.end || self.words.len() < length {
            return;
        }
        self.traced_at = self.end;
        let first = self.words.len() - length;
        let filtered = zero_phase(settings, self.rate_hz, &self.words.make_contiguous()[first..]);
        self.trace_uv = filtered[margin..length - margin].to_vec();
        self.traced = Span { start: self.end - (length - margin) as i64, end: self.end - margin as i64 };
        self.spikes = spikes.of_channel(self.recording, self.channel, self.traced);
        self.cut_waveforms();
        if self.words.len() == FFT_POINTS && self.end >= self.power_at + FFT_POINTS as i64 / 2 {
            self.power_at = self.end;
            self.renew_spectrum();
        }
    }

    fn samples(&self, ms: f64) -> i64 {
        (ms * self.rate_hz / 1e3).round() as i64
    }

    fn cut_waveforms(&mut self) {
        let [before, after] = WAVEFORM_MS.map(|ms| self.samples(ms));
        let newest = self.waveforms.back().map_or(i64::MIN, |(sample, _)| *sample);
        for &sample in self.spikes.iter().filter(|&&sample| sample > newest) {
            let at = sample - self.traced.start;
            let cut = usize::try_from(at + before)
                .ok()
                .and_then(|from| self.trace_uv.get(from..=(at + after) as usize));
            self.waveforms.extend(cut.map(|waveform| (sample, waveform.to_vec())));
        }
        self.waveforms.drain(..self.waveforms.len().saturating_sub(WAVEFORMS));
    }

    fn renew_spectrum(&mut self) {
        let mean = self.words.iter().map(|&word| i64::from(word)).sum::<i64>() as f32 / FFT_POINTS as f32;
        let windowed =
            self.words.iter().zip(&self.window).map(|(&word, weight)| (f32::from(word) - mean) * weight);
        let mut bins: Vec<Complex32> = windowed.map(Complex32::from).collect();
        self.fft.process(&mut bins);
        // One-sided; the squares of a Hann window add up to three eighths of its length.
        let scale = (2.0 * MICROVOLTS_PER_STEP.powi(2) / (self.rate_hz * 0.375 * FFT_POINTS as f64)) as f32;
        let weight = if self.power.is_empty() { 1.0 } else { SPECTRUM_WEIGHT };
        self.power.resize(FFT_POINTS / 2, 0.0);
        for (power, bin) in self.power.iter_mut().zip(bins) {
            *power += weight * (bin.norm_sqr() * scale - *power);
        }
    }

    /// The lowest and highest value in each column, so that no spike is thinned away.
    pub fn show_trace(&self) -> Value {
        let columns = self.trace_uv.chunks(self.trace_uv.len().div_ceil(TRACE_COLUMNS).max(1));
        let extremes =
            |column: &[f32]| [f32::min, f32::max].map(|pick| column.iter().copied().fold(column[0], pick));
        let ms = |sample: i64| round((sample - self.traced.end) as f64 * 1e3 / self.rate_hz, 2);
        json!({
            "start_ms": ms(self.traced.start),
            "extremes_uv": columns.flat_map(extremes).map(|uv| round(uv, 1)).collect::<Vec<_>>(),
            "spikes_ms": self.spikes.iter().copied().map(ms).collect::<Vec<_>>(),
        })
    }

    pub fn show_shapes(&self) -> Value {
        let rounded =
            |(_, waveform): &(i64, Vec<f32>)| waveform.iter().map(|&uv| round(uv, 1)).collect::<Vec<_>>();
        let mut spectrum = Vec::new();
        let mut from = 2;
        while from < self.power.len() {
            let to = ((from as f64 * SPECTRUM_BANDS_PER_OCTAVE.recip().exp2()).ceil() as usize)
                .min(self.power.len());
            let hz = (from + to - 1) as f64 / 2.0 * self.rate_hz / FFT_POINTS as f64;
            let power = self.power[from..to].iter().sum::<f32>() / (to - from) as f32;
            spectrum.push([round(hz, 1), round(10.0 * power.max(1e-9).log10(), 1)]);
            from = to;
        }
        json!({
            "waveform_ms": WAVEFORM_MS.map(|ms| self.samples(ms) as f64 * 1e3 / self.rate_hz),
            "waveforms_uv": self.waveforms.iter().map(rounded).collect::<Vec<_>>(),
            "spectrum_db": spectrum,
        })
    }
}

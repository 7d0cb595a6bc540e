//! The stage itself: cuts whatever arrives into whole blocks, and deals with gaps and ends.

use super::BLOCK;
use super::clipping::Clipping;
use super::detector::{Detector, DetectorState};
use super::filter::capped;
use super::lanes::SimdLevel;
use super::lines::Lines;
use super::output::{Signal, Span, Thresholds};
use super::settings::{DetectorSettings, OnsetSettings, Wiring, arrays};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::{Block, MAX_CHANNELS, RecordingInfo};
use spikeloop_devices::notice::Notice;
use std::ops::Range;

/// A [`Signal`] from [`Extractor::new_signal`] holds all that this many frames can bring.
const FRAMES_PER_SIGNAL: usize = 4096;

/// Frames that wait for the rest of their block, or for the first thresholds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Waiting {
    /// Saved as plain bytes, being large.
    #[serde(skip)]
    pub amplifier: Vec<i16>,
    analog: Vec<u16>,
    digital: Vec<u16>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Intake {
    consumed: Option<i64>,
    running: bool,
    pub waiting: Waiting,
    /// The run's last few frames, to reflect should it end here.
    tail: Vec<i16>,
}

/// Finds the spikes, pulses and flashes of one recording.
pub struct Extractor {
    channels: usize,
    notices: Vec<Notice>,
    /// Everything that saved state must have been made with.
    pub(super) fingerprint: Vec<u8>,
    pub(super) intake: Intake,
    pub(super) detector: Detector,
    pub(super) clipping: Clipping,
    pub(super) lines: Lines,
}

impl Extractor {
    pub fn new(
        detector: &DetectorSettings,
        onsets: &OnsetSettings,
        wiring: Wiring,
        info: &RecordingInfo,
    ) -> Result<Self> {
        Self::with_simd(SimdLevel::best(), detector, onsets, wiring, info)
    }

    pub fn with_simd(
        simd: SimdLevel,
        detector: &DetectorSettings,
        onsets: &OnsetSettings,
        wiring: Wiring,
        info: &RecordingInfo,
    ) -> Result<Self> {
        detector.validate()?;
        onsets.validate()?;
        check_fit(detector, &wiring, info)?;
        let (channels, rate_hz) = (info.channels.len(), info.sample_rate_hz);
        let mut notices = Vec::new();
        let ([_, asked], [_, used]) = (detector.band_hz, capped(detector.band_hz, rate_hz));
        if used < asked {
            let message = format!(
                "The band ends at {used} Hz instead of {asked} Hz, because the sample rate is only {rate_hz} Hz."
            );
            notices.push(Notice::warning("detector.band", message));
        }
        let lines = Lines::new(onsets, wiring.eye_inputs.as_ref(), info, &mut notices)?;
        let arrays = arrays(&wiring.groups, channels);
        // The multiplier is state, since the operator can change it.
        let fixed_settings = DetectorSettings { multiplier: 0.0, ..detector.clone() };
        let referenced = detector.common_reference.then_some(&arrays);
        let mut extractor = Self {
            channels,
            notices,
            fingerprint: postcard::to_allocvec(&(
                fixed_settings,
                referenced,
                &lines.inputs,
                channels,
                rate_hz,
            ))?,
            intake: Intake::default(),
            detector: Detector::new(simd, detector, &arrays, channels, rate_hz),
            clipping: Clipping::new(channels, rate_hz),
            lines,
        };
        extractor.reserve();
        Ok(extractor)
    }

    /// Makes room for the most that streaming can need.
    pub(super) fn reserve(&mut self) {
        let in_flight = self.detector.look_ahead + 2 * BLOCK;
        let frames = self.detector.appetite() + in_flight;
        let Intake { waiting, tail, .. } = &mut self.intake;
        waiting.amplifier.reserve(frames * self.channels);
        waiting.analog.reserve(frames * self.lines.inputs.analog_count);
        waiting.digital.reserve(frames);
        tail.reserve((self.detector.reach + 1) * self.channels);
        self.detector.state.thresholds.microvolts.reserve(self.channels);
        self.lines.reserve(in_flight);
    }

    /// Whether saved frames have the shape of this recording's, and follow on from the detector's.
    pub(super) fn can_take(&self, intake: &Intake, state: &DetectorState) -> bool {
        let Intake { consumed, running, waiting, tail } = intake;
        let frames = waiting.digital.len();
        let run = consumed.filter(|_| *running).map(|consumed| (frames, consumed));
        [waiting.amplifier.len(), waiting.analog.len()] == self.words_of(&(0..frames)).map(|words| words.end)
            && tail.len().is_multiple_of(self.channels)
            && tail.len() <= (self.detector.reach + 1) * self.channels
            && if *running { run.is_some() && !tail.is_empty() } else { frames == 0 && tail.is_empty() }
            && self.detector.can_take(state, run)
    }

    /// Where the recording does not allow what the settings ask for.
    pub fn notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }

    /// A signal that, if cleared between blocks of up to 4,096 frames, never has to grow. Its
    /// memory is not touched until it is needed. Used otherwise it grows, and loses nothing.
    pub fn new_signal(&self) -> Signal {
        let frames = FRAMES_PER_SIGNAL + self.detector.look_ahead + BLOCK;
        let held = frames + self.detector.appetite();
        Signal {
            span: Span::default(),
            // A channel can cross at every second sample at most.
            spikes: Vec::with_capacity(frames / 2 * self.channels),
            pulses: Vec::with_capacity(held / 2),
            lights: Vec::with_capacity(held / BLOCK),
            clipped: Vec::with_capacity(held / BLOCK + 2),
            gaps: Vec::with_capacity(64),
            eye_volts: Vec::with_capacity(held / 8),
        }
    }

    /// The thresholds in force. They change every half second. Until the first samples have been
    /// reported there are none: `microvolts` is empty.
    pub fn thresholds(&self) -> &Thresholds {
        &self.detector.state.thresholds
    }

    /// Uses another multiplier from the first renewal of the thresholds at or after a sample.
    /// With a sample no earlier than [`Self::consumed`], a replay that makes the same call at any
    /// time before that sample gives the same spikes.
    pub fn change_multiplier(&mut self, not_before_sample: i64, multiplier: f32) -> Result<()> {
        self.detector.change_multiplier(not_before_sample, multiplier)
    }

    /// The next sample expected, once there has been one.
    pub fn consumed(&self) -> Option<i64> {
        self.intake.consumed
    }

    /// Appends to `signal` what becomes final with this block. Frames before [`Self::consumed`]
    /// are skipped, and a block that starts after it makes a gap.
    pub fn process(&mut self, block: &Block, signal: &mut Signal) {
        self.process_promptly(block, signal);
        self.catch_up();
    }

    /// Renews the thresholds, if they are due. That takes longer than a block does.
    pub fn catch_up(&mut self) {
        self.detector.renew();
    }

    /// As [`Self::process`], so that `signal` can be passed on before the [`Self::catch_up`] that must follow.
    pub fn process_promptly(&mut self, block: &Block, signal: &mut Signal) {
        assert!(
            block.amplifier.len() == block.frames() * self.channels
                && block.analog.len() == block.frames() * self.lines.inputs.analog_count,
            "a block must have the shape of its recording"
        );
        let first = self.intake.consumed.map_or(block.first_sample, |next| next.max(block.first_sample));
        if first >= block.end() {
            return;
        }
        if !self.intake.running || self.intake.consumed != Some(first) {
            self.start_run(first, signal);
        }
        self.intake.consumed = Some(block.end());
        let skipped = (first - block.first_sample) as usize;
        let mut at = skipped;
        while at < block.frames() {
            self.catch_up();
            let wanted = self.detector.appetite() - self.intake.waiting.digital.len();
            let frames = at..block.frames().min(at + wanted);
            at = frames.end;
            let [amplifier, analog] = self.words_of(&frames);
            let (amplifier, analog) = (&block.amplifier[amplifier], &block.analog[analog]);
            let waiting = &mut self.intake.waiting;
            if frames.len() == BLOCK && self.detector.state.calibrated {
                self.step(amplifier, analog, &block.digital[frames], None, signal);
            } else {
                waiting.amplifier.extend_from_slice(amplifier);
                waiting.analog.extend_from_slice(analog);
                waiting.digital.extend_from_slice(&block.digital[frames.clone()]);
                if frames.len() == wanted {
                    self.work_off(None, signal);
                }
            }
        }
        self.keep_tail(&block.amplifier[skipped * self.channels..]);
    }

    /// Appends all that is still held back, at the end of a recording.
    pub fn finish(&mut self, signal: &mut Signal) {
        if !std::mem::take(&mut self.intake.running) {
            return;
        }
        let Intake { waiting, tail, .. } = &mut self.intake;
        let frames = waiting.digital.len();
        let padding = (frames + self.detector.look_ahead).next_multiple_of(BLOCK) - frames;
        let last = &tail[tail.len() - self.channels..];
        for mirrored in tail.rchunks_exact(self.channels).cycle().skip(1).take(padding) {
            let words = last.iter().zip(mirrored).map(|(&last, &word)| 2 * i32::from(last) - i32::from(word));
            waiting.amplifier.extend(words.map(|word| word.clamp(i16::MIN.into(), i16::MAX.into()) as i16));
        }
        tail.clear();
        self.work_off(Some(self.detector.state.fed + frames as u64), signal);
    }

    fn start_run(&mut self, first: i64, signal: &mut Signal) {
        self.finish(signal);
        if let Some(missing_from) = self.intake.consumed {
            signal.gaps.push(Span { start: missing_from, end: first + self.detector.settling as i64 });
        }
        extend_span(signal, self.intake.consumed.unwrap_or(first), first);
        self.intake.running = true;
        self.detector.start_run(first);
        self.lines.restart();
    }

    fn keep_tail(&mut self, words: &[i16]) {
        let (tail, length) = (&mut self.intake.tail, (self.detector.reach + 1) * self.channels);
        let newest = &words[words.len().saturating_sub(length)..];
        tail.drain(..(tail.len() + newest.len()).saturating_sub(length));
        tail.extend_from_slice(newest);
    }

    /// Where some frames lie among the amplifier words, and among the analog words.
    fn words_of(&self, frames: &Range<usize>) -> [Range<usize>; 2] {
        [self.channels, self.lines.inputs.analog_count].map(|width| frames.start * width..frames.end * width)
    }

    /// Detects in the waiting frames, whose amplifier words fill whole blocks.
    fn work_off(&mut self, run_length: Option<u64>, signal: &mut Signal) {
        let mut waiting = std::mem::take(&mut self.intake.waiting);
        if !self.detector.state.calibrated {
            self.detector.calibrate(&waiting.amplifier, run_length);
        }
        for (index, amplifier) in waiting.amplifier.chunks_exact(BLOCK * self.channels).enumerate() {
            let [start, end] = [index, index + 1].map(|at| (at * BLOCK).min(waiting.digital.len()));
            let [_, analog] = self.words_of(&(start..end));
            self.step(amplifier, &waiting.analog[analog], &waiting.digital[start..end], run_length, signal);
            self.catch_up();
        }
        waiting.amplifier.clear();
        waiting.analog.clear();
        waiting.digital.clear();
        self.intake.waiting = waiting;
    }

    /// One block. At the end of a run `amplifier` is padded, and the other two are not.
    fn step(
        &mut self,
        amplifier: &[i16],
        analog: &[u16],
        digital: &[u16],
        run_length: Option<u64>,
        signal: &mut Signal,
    ) {
        let (first, reported) = (self.detector.next_input(), self.detector.next_output());
        self.detector.detect(amplifier, run_length, &mut signal.spikes);
        let real = &amplifier[..digital.len() * self.channels];
        self.lines.state.clipped.extend(self.clipping.check(first, real, &self.detector.bank.railed));
        self.lines.read(first, digital, analog, reported);
        extend_span(signal, reported, self.detector.next_output());
        self.lines.release(signal);
    }
}

fn extend_span(signal: &mut Signal, from: i64, to: i64) {
    if signal.span.start == signal.span.end {
        signal.span.start = from;
    }
    signal.span.end = to;
}

/// Refuses a recording that the detector, or these settings, cannot work on.
fn check_fit(settings: &DetectorSettings, wiring: &Wiring, info: &RecordingInfo) -> Result<()> {
    let (origin, channels, rate_hz) = (&info.origin, info.channels.len(), info.sample_rate_hz);
    ensure!(
        (10_000.0..=100_000.0).contains(&rate_hz),
        "{origin}: the sample rate is {rate_hz} Hz, and spike detection needs 10 kHz to 100 kHz. Record at 20 or 30 kHz"
    );
    ensure!(
        (1..=MAX_CHANNELS).contains(&channels),
        "{origin}: it has {channels} amplifier channels, and spike detection needs 1 to {MAX_CHANNELS}. \
         Check which channels RHX saves"
    );
    let fixed = settings.fixed_thresholds_uv.len();
    ensure!(
        fixed <= 1 || fixed == channels,
        "{origin}: detector.fixed_thresholds_uv has {fixed} values for {channels} channels. Give one, or one each"
    );
    let mut taken = vec![false; channels];
    for &channel in wiring.groups.iter().flatten() {
        ensure!(
            channel < channels,
            "{origin}: an array names channel {channel}, but there are only {channels}"
        );
        let twice = std::mem::replace(&mut taken[channel], true);
        ensure!(!twice, "{origin}: {} is in an array twice. List it once", info.channels[channel].name);
    }
    Ok(())
}

//! The inputs beside the amplifier channels: sync line, photodiode and analog eye position.

use super::output::{Signal, Span};
use super::photodiode::Photodiode;
use super::settings::{OnsetSettings, samples};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::{AnalogScale, RecordingInfo};
use spikeloop_devices::notice::Notice;
use std::ops::Range;

#[derive(Serialize, Deserialize)]
pub(super) struct LineState {
    was_high: bool,
    photodiode: Photodiode,
    /// What has been found beyond the last spikes, and waits for them.
    pulses: Vec<i64>,
    lights: Vec<i64>,
    pub clipped: Vec<Span>,
    eye_volts: Vec<(i64, [f32; 2])>,
}

impl LineState {
    /// Whether saved state can take the place of `own`, with these samples read but not yet reported.
    pub fn fits(&self, own: &Self, unreported: Range<i64>) -> bool {
        let mut waiting = (self.pulses.iter().chain(&self.lights))
            .chain(self.clipped.iter().map(|span| &span.start))
            .chain(self.eye_volts.iter().map(|(sample, _)| sample));
        self.photodiode.fits(&own.photodiode) && waiting.all(|sample| unreported.contains(sample))
    }
}

#[derive(Serialize)]
pub(super) struct Inputs {
    pub analog_count: usize,
    scale: AnalogScale,
    /// Zero if the sync line is not in the recording.
    sync_mask: u16,
    photodiode: Option<usize>,
    eye: Option<[usize; 2]>,
    eye_interval: i64,
}

pub(super) struct Lines {
    pub inputs: Inputs,
    pub state: LineState,
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<&str> = names.map(String::as_str).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

impl Lines {
    pub fn new(
        settings: &OnsetSettings,
        eye_inputs: Option<&[String; 2]>,
        info: &RecordingInfo,
        notices: &mut Vec<Notice>,
    ) -> Result<Self> {
        let analog = |role: &str, name: &String| {
            info.analog_inputs.iter().position(|input| input == name).with_context(|| {
                format!(
                    "{}: the {role} {name} is not in the recording (analog inputs: {}). \
                     Enable it in RHX, or correct its name in the rig file",
                    info.origin,
                    listed(info.analog_inputs.iter())
                )
            })
        };
        let sync = info.digital_inputs.iter().find(|line| line.name == settings.digital_line);
        if sync.is_none() {
            let message = format!(
                "The sync line {} is not in the recording (digital inputs: {}), so no presentation can be \
                 timed. Enable it in RHX, or set onsets.digital_line.",
                settings.digital_line,
                listed(info.digital_inputs.iter().map(|line| &line.name))
            );
            notices.push(Notice::warning("onsets.digital_line", message));
        }
        let inputs = Inputs {
            analog_count: info.analog_inputs.len(),
            scale: info.analog_scale,
            sync_mask: sync.and_then(|line| 1u16.checked_shl(line.bit.into())).unwrap_or(0),
            photodiode: settings
                .photodiode
                .as_ref()
                .map(|name| analog("photodiode input", name))
                .transpose()?,
            eye: match eye_inputs {
                Some([x, y]) => Some([analog("eye input", x)?, analog("eye input", y)?]),
                None => None,
            },
            eye_interval: samples(1.0, info.sample_rate_hz) as i64,
        };
        let state = LineState {
            was_high: true,
            photodiode: Photodiode::new(info.sample_rate_hz),
            pulses: Vec::new(),
            lights: Vec::new(),
            clipped: Vec::new(),
            eye_volts: Vec::new(),
        };
        Ok(Self { inputs, state })
    }

    /// Makes room for whatever can wait during so many frames.
    pub fn reserve(&mut self, frames: usize) {
        self.state.pulses.reserve(frames);
        self.state.lights.reserve(frames);
        self.state.clipped.reserve(frames);
        self.state.eye_volts.reserve(frames);
    }

    /// After this a line that is already high is no edge.
    pub fn restart(&mut self) {
        self.state.was_high = true;
        self.state.photodiode.restart();
    }

    /// Reads consecutive frames. Nothing is dated before `reported`.
    pub fn read(&mut self, first_sample: i64, digital: &[u16], analog: &[u16], reported: i64) {
        let Self { inputs, state } = self;
        let steady = if state.was_high { inputs.sync_mask } else { 0 };
        if digital.iter().fold(0, |changed, word| changed | (word ^ steady)) & inputs.sync_mask != 0 {
            for (sample, word) in (first_sample..).zip(digital) {
                let high = word & inputs.sync_mask != 0;
                if high && !state.was_high {
                    state.pulses.push(sample);
                }
                state.was_high = high;
            }
        }
        if let Some(input) = inputs.photodiode {
            for (sample, frame) in (first_sample..).zip(analog.chunks_exact(inputs.analog_count)) {
                if let Some(ago) = state.photodiode.push(inputs.scale.volts(frame[input])) {
                    state.lights.push(reported.max(sample - i64::from(ago)));
                }
            }
        }
        if let Some(eye) = inputs.eye {
            let first = (-first_sample).rem_euclid(inputs.eye_interval) as usize;
            for at in (first..digital.len()).step_by(inputs.eye_interval as usize) {
                let volts = eye.map(|input| inputs.scale.volts(analog[at * inputs.analog_count + input]));
                state.eye_volts.push((first_sample + at as i64, volts));
            }
        }
    }

    /// Hands over what starts before the end of the signal's span.
    pub fn release(&mut self, signal: &mut Signal) {
        fn release<T>(waiting: &mut Vec<T>, list: &mut Vec<T>, due: impl Fn(&T) -> bool) {
            if waiting.first().is_some_and(&due) {
                list.extend(waiting.drain(..waiting.partition_point(due)));
            }
        }
        let end = signal.span.end;
        release(&mut self.state.pulses, &mut signal.pulses, |&sample| sample < end);
        release(&mut self.state.lights, &mut signal.lights, |&sample| sample < end);
        release(&mut self.state.clipped, &mut signal.clipped, |span| span.start < end);
        release(&mut self.state.eye_volts, &mut signal.eye_volts, |&(sample, _)| sample < end);
    }
}

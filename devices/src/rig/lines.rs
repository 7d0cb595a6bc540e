//! The controller's other inputs: the sync line, the photodiode and the tracker's analog card.

use super::random::{Random, Stream};
use super::settings::Settings;
use super::voltage::BLOCK_FRAMES;
use crate::amplifier::AnalogScale;
use rand::RngExt;
use std::collections::VecDeque;
use std::f32::consts::TAU;
use std::ops::Range;

/// The photodiode, then the eye's x and y.
pub const ANALOG_INPUTS: [&str; 3] = ["ANALOG-IN-1", "ANALOG-IN-2", "ANALOG-IN-3"];
/// High while the experiment runs, then the sync line.
pub const DIGITAL_INPUTS: [&str; 2] = ["DIGITAL-IN-01", "DIGITAL-IN-02"];
pub const ANALOG_SCALE: AnalogScale = AnalogScale { volts_per_step: 312.5e-6, zero: 32768 };
pub const EYE_VOLTS_PER_DEGREE: f32 = 0.25;
/// Where both of the card's outputs go while the eye is lost.
pub const EYE_LOST_VOLTS: f32 = -5.0;
const DARK_VOLTS: f32 = 0.1;
const LIT_VOLTS: f32 = 1.5;
const RIPPLE_VOLTS: f32 = 0.5;
const RIPPLE_HZ: f32 = 240.0;

pub struct Lines {
    rate_hz: f32,
    pulses: Vec<Range<i64>>,
    lights: Vec<Range<i64>>,
    /// The frames at which the eye's outputs change.
    gaze: VecDeque<(i64, [u16; 2])>,
    eye: [u16; 2],
    random: Random,
}

impl Lines {
    pub fn new(settings: &Settings) -> Self {
        Self {
            rate_hz: settings.sample_rate_hz as f32,
            pulses: Vec::new(),
            lights: Vec::new(),
            gaze: VecDeque::new(),
            eye: [word(EYE_LOST_VOLTS); 2],
            random: Stream::Lines.of_day(settings.animal, settings.day),
        }
    }

    pub fn pulse(&mut self, frames: Range<i64>) {
        self.pulses.push(frames);
    }

    pub fn light_on(&mut self, frame: i64) {
        self.lights.push(frame..i64::MAX);
    }

    pub fn light_off(&mut self, frame: i64) {
        if let Some(light) = self.lights.last_mut() {
            light.end = light.end.min(frame);
        }
    }

    pub fn look(&mut self, frame: i64, position_deg: Option<[f32; 2]>) {
        let volts = position_deg.map_or([EYE_LOST_VOLTS; 2], |at| at.map(|deg| deg * EYE_VOLTS_PER_DEGREE));
        self.gaze.push_back((frame, volts.map(word)));
    }

    /// Fills one block.
    pub fn render(&mut self, first_frame: i64, analog: &mut [u16], digital: &mut [u16]) {
        let within =
            |span: &Range<i64>| span.start.max(first_frame)..span.end.min(first_frame + BLOCK_FRAMES as i64);
        self.pulses.retain(|pulse| pulse.end > first_frame);
        self.lights.retain(|light| light.end > first_frame);
        digital.fill(0b01);
        for frame in self.pulses.iter().flat_map(within) {
            digital[(frame - first_frame) as usize] = 0b11;
        }
        let mut photodiode = [word(DARK_VOLTS); BLOCK_FRAMES];
        for light in &self.lights {
            for frame in within(light) {
                let ripple = (TAU * RIPPLE_HZ * (frame - light.start) as f32 / self.rate_hz).cos();
                photodiode[(frame - first_frame) as usize] = word(LIT_VOLTS + RIPPLE_VOLTS * ripple);
            }
        }
        let mut noise = [0_u8; BLOCK_FRAMES];
        self.random.fill(&mut noise[..]);
        for (index, row) in analog.chunks_exact_mut(ANALOG_INPUTS.len()).enumerate() {
            if let Some((_, eye)) = self.gaze.pop_front_if(|(frame, _)| *frame <= first_frame + index as i64)
            {
                self.eye = eye;
            }
            row.copy_from_slice(&[photodiode[index] + u16::from(noise[index] / 4), self.eye[0], self.eye[1]]);
        }
    }
}

fn word(volts: f32) -> u16 {
    (volts / ANALOG_SCALE.volts_per_step + f32::from(ANALOG_SCALE.zero)) as u16
}

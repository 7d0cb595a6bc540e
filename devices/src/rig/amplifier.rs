//! The controller: its inputs in blocks, cut into recordings, less the samples that it drops.

use super::lines::{ANALOG_INPUTS, ANALOG_SCALE, DIGITAL_INPUTS, Lines};
use super::neurons::Neurons;
use super::settings::Settings;
use super::voltage::{BLOCK_FRAMES, Voltage};
use crate::amplifier::{AmplifierEvent, Block, Channel, DigitalLine, RecordingInfo};
use std::collections::VecDeque;
use std::ops::Range;

const BLOCK: i64 = BLOCK_FRAMES as i64;

/// Frames that never reach the computer.
struct Outage {
    frames: Range<i64>,
    ends_recording: bool,
}

pub struct Amplifier {
    pub neurons: Neurons,
    pub voltage: Voltage,
    pub lines: Lines,
    pub info: RecordingInfo,
    /// The frames of each recording. The last one's end is open until it stops.
    pub recordings: Vec<Range<i64>>,
    outages: VecDeque<Outage>,
    next_frame: i64,
    /// The earliest frame at which another outage may start.
    settled_frame: i64,
    running: bool,
}

impl Amplifier {
    pub fn new(settings: &Settings) -> Self {
        let sample_rate_hz = f64::from(settings.sample_rate_hz);
        Self {
            neurons: Neurons::new(settings, BLOCK as f64 * 1000.0 / sample_rate_hz),
            voltage: Voltage::new(settings),
            lines: Lines::new(settings),
            info: RecordingInfo {
                origin: "virtual rig".to_owned(),
                sample_rate_hz,
                channels: name_channels(settings.channels),
                analog_inputs: ANALOG_INPUTS.map(str::to_owned).into(),
                analog_scale: ANALOG_SCALE,
                digital_inputs: (DIGITAL_INPUTS.iter().zip(0..))
                    .map(|(&name, bit)| DigitalLine { name: name.to_owned(), bit })
                    .collect(),
            },
            recordings: vec![Range { start: 0, end: i64::MAX }],
            outages: VecDeque::new(),
            next_frame: 0,
            settled_frame: 0,
            running: false,
        }
    }

    /// Loses whole blocks, from the first one after `frames.start`, and says which. Nothing is lost
    /// within a second of another loss, so that every recording has something in it.
    pub fn lose(&mut self, frames: Range<i64>, ends_recording: bool) -> Option<Range<i64>> {
        let start = (frames.start / BLOCK + 1) * BLOCK;
        if start < self.settled_frame {
            return None;
        }
        let frames = start..start + ((frames.end - frames.start) / BLOCK + 1) * BLOCK;
        self.settled_frame = frames.end + self.info.sample_rate_hz as i64;
        if ends_recording {
            self.recordings.last_mut()?.end = frames.start;
            self.recordings.push(frames.end..i64::MAX);
        }
        self.outages.push_back(Outage { frames: frames.clone(), ends_recording });
        Some(frames)
    }

    /// The recording that holds a frame, and the frame's timestamp there.
    pub fn locate(&self, frame: i64) -> Option<(usize, i64)> {
        let index = self.recordings.partition_point(|recording| recording.end <= frame);
        let recording = self.recordings.get(index).filter(|recording| recording.contains(&frame))?;
        Some((index, frame - recording.start))
    }

    /// What comes next among the whole blocks that end by `until`.
    pub fn next(&mut self, until: i64, block: &mut Block) -> Option<AmplifierEvent> {
        while let Some(outage) = self.outages.front().filter(|outage| outage.frames.start <= self.next_frame)
        {
            if self.next_frame == outage.frames.end {
                self.outages.pop_front();
            } else if outage.ends_recording && self.running {
                self.running = false;
                return Some(AmplifierEvent::Ended);
            } else if self.next_frame + BLOCK <= until {
                self.render(0, 1, block);
            } else {
                return None;
            }
        }
        let until = self.outages.front().map_or(until, |outage| outage.frames.start.min(until));
        let blocks = (until - self.next_frame) / BLOCK;
        if blocks == 0 {
            return None;
        }
        if !self.running {
            self.running = true;
            return Some(AmplifierEvent::Started(self.info.clone()));
        }
        let (_, sample) = self.locate(self.next_frame)?;
        self.render(sample, blocks as usize, block);
        Some(AmplifierEvent::Data)
    }

    fn render(&mut self, first_sample: i64, blocks: usize, block: &mut Block) {
        block.reshape(&self.info, first_sample, blocks * BLOCK_FRAMES);
        let amplifier = block.amplifier.chunks_exact_mut(BLOCK_FRAMES * self.info.channels.len());
        let analog = block.analog.chunks_exact_mut(BLOCK_FRAMES * ANALOG_INPUTS.len());
        for ((amplifier, analog), digital) in
            amplifier.zip(analog).zip(block.digital.chunks_exact_mut(BLOCK_FRAMES))
        {
            self.voltage.render(self.next_frame, &mut self.neurons, amplifier);
            self.lines.render(self.next_frame, analog, digital);
            self.next_frame += BLOCK;
        }
    }
}

/// One 96-electrode array on each of RHX's eight ports, or as many as it takes.
fn name_channels(count: usize) -> Vec<Channel> {
    let per_port = count.div_ceil(8).max(96);
    let name =
        |index: usize| format!("{}-{:03}", char::from(b'A' + (index / per_port) as u8), index % per_port);
    (0..count)
        .map(name)
        .map(|name| Channel { custom_name: name.clone(), name, impedance_ohms: None })
        .collect()
}

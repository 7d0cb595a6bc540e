//! A whole simulated day in memory.

use spikeloop_devices::amplifier::{AmplifierEvent, Block};
use spikeloop_devices::events::GazeSample;
use spikeloop_devices::rig::{Cue, Settings, Simulation, Truth};

pub fn tiny() -> Settings {
    Settings {
        channels: 2,
        sample_rate_hz: 10_000,
        images: 12,
        calibration_targets: 1,
        baseline_blocks: 2,
        adapter_blocks: 1,
        adapter_ms: 300,
        between_trials_ms: 300,
        break_rate: 0.0,
        ..Settings::default()
    }
}

#[derive(Default, PartialEq)]
pub struct Recording {
    pub samples: Vec<i64>,
    pub amplifier: Vec<i16>,
    pub analog: Vec<u16>,
    pub digital: Vec<u16>,
}

#[derive(PartialEq)]
pub struct Day {
    pub cues: Vec<Cue>,
    pub gaze: Vec<GazeSample>,
    pub recordings: Vec<Recording>,
    pub truth: Truth,
}

impl Day {
    pub fn new(settings: &Settings) -> Self {
        Self::stepped(settings, 32, |_, _| {})
    }

    /// Asks for voltage every `step_ms`, and lets `meddle` act after each millisecond.
    pub fn stepped(
        settings: &Settings,
        step_ms: u64,
        mut meddle: impl FnMut(&mut Simulation, &[Cue]),
    ) -> Self {
        let mut simulation = Simulation::new(settings).unwrap();
        let (mut cues, mut gaze, mut block) = (Vec::new(), Vec::new(), Block::default());
        let mut recordings: Vec<Recording> = Vec::new();
        while !simulation.is_over() {
            let before = cues.len();
            gaze.extend(simulation.tick(&mut cues));
            meddle(&mut simulation, &cues[before..]);
            if !simulation.now_ms().is_multiple_of(step_ms) && !simulation.is_over() {
                continue;
            }
            while let Some(event) = simulation.voltage(&mut block) {
                match (event, recordings.last_mut()) {
                    (AmplifierEvent::Started(_), _) => recordings.push(Recording::default()),
                    (AmplifierEvent::Data, Some(recording)) => {
                        recording.samples.extend(block.first_sample..block.end());
                        recording.amplifier.extend(&block.amplifier);
                        recording.analog.extend(&block.analog);
                        recording.digital.extend(&block.digital);
                    }
                    _ => {}
                }
            }
        }
        Self { cues, gaze, recordings, truth: simulation.into_truth() }
    }

    /// One channel of the first recording.
    pub fn channel(&self, channel: usize) -> Vec<f64> {
        let words = self.recordings[0].amplifier[channel..].iter().step_by(self.truth.settings.channels);
        words.map(|&word| f64::from(word) * 0.195).collect()
    }
}

impl Recording {
    /// The samples at which something of a frame becomes true.
    pub fn rises(&self, high: impl Fn(usize) -> bool) -> Vec<i64> {
        (1..self.samples.len()).filter(|&at| high(at) && !high(at - 1)).map(|at| self.samples[at]).collect()
    }

    pub fn pulses(&self) -> Vec<i64> {
        self.rises(|at| self.digital[at] & 2 != 0)
    }

    /// Where the photodiode passes 0.5 V.
    pub fn lights(&self) -> Vec<i64> {
        self.rises(|at| self.analog[3 * at] > 32768 + 1600)
    }
}

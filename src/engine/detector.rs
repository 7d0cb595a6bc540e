//! The thread that turns voltage into spikes.

use super::Tap;
use super::amplifier::{Voltage, VoltageEvent};
use super::ring::{Bell, Consumer, Producer};
use crate::arrays::Arrays;
use crate::config::Config;
use crate::detection;
use crate::record::{Record, RecordingStart};
use crate::signal::{Extractor, Signal, Thresholds};
use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use spikeloop_devices::amplifier::{Block, RecordingInfo};
use spikeloop_devices::notice::Notice;
use std::time::{Duration, Instant};

/// With the time that a write takes, this bounds what a crash costs.
const CHECKPOINT_EVERY: Duration = Duration::from_millis(600);
/// While catching up, a stretch would otherwise hold minutes.
const LONGEST_STRETCH_S: f64 = 20.0;

#[derive(Default)]
pub struct Detected {
    pub step: Step,
    pub signal: Signal,
    pub thresholds: Thresholds,
    pub state: Vec<u8>,
    /// The recording that `signal` was sized for.
    sized_for: Option<u16>,
}

#[derive(Default)]
pub enum Step {
    /// A recording begins, or a setting changes.
    Records(Vec<Record>),
    Continues(RecordingStart),
    /// `signal` and `thresholds` are filled.
    Found {
        consumed: i64,
        arrived: Instant,
    },
    /// `state` is filled.
    Checkpoint,
    /// `signal` holds the tail.
    #[default]
    Ended,
}

pub struct Current {
    pub start: RecordingStart,
    pub extractor: Extractor,
}

pub struct Detector {
    pub config: Config,
    pub arrays: Arrays,
    pub next_recording: u16,
    /// The recording that an interrupted session was in, which the source may go on with.
    pub interrupted: Option<Current>,
    pub can_continue: bool,
    /// The operator's, which later recordings inherit.
    pub multiplier: Option<f32>,
    pub multipliers: Receiver<f32>,
    pub output: Producer<Detected>,
    pub tap: Box<dyn Tap>,
    /// The subjects of what was wrong with the last recording.
    pub troubles: Vec<String>,
}

impl Detector {
    pub fn run(mut self, mut input: Consumer<Voltage>, bell: Bell) -> Result<()> {
        let mut current = self.interrupted.take();
        let mut may_continue = current.is_some() && self.can_continue;
        if let Some(current) = &current {
            self.send(Step::Continues(current.start.clone()), |_| {});
        }
        let mut unsaved: Option<(Instant, i64)> = None;
        while !input.is_finished() && !self.output.is_abandoned() {
            let Some(mut slot) = input.receive() else {
                bell.wait(
                    unsaved.map_or(CHECKPOINT_EVERY, |(since, _)| {
                        CHECKPOINT_EVERY.saturating_sub(since.elapsed())
                    }),
                );
                self.tend(&mut current, &mut unsaved)?;
                continue;
            };
            match std::mem::take(&mut slot.event) {
                VoltageEvent::Started(info) => {
                    let continues = current.as_ref().is_some_and(|current| current.start.info == info);
                    if !(std::mem::take(&mut may_continue) && continues) {
                        self.end(current.take());
                        current = self.begin(info)?;
                        unsaved = None;
                    }
                }
                VoltageEvent::Data(arrived) => {
                    if let Some(current) = &mut current {
                        unsaved.get_or_insert((arrived, slot.block.first_sample));
                        self.detect(current, &slot.block, arrived);
                    }
                }
                VoltageEvent::Ended => {
                    self.end(current.take());
                    unsaved = None;
                }
            }
            input.give_back(slot);
            self.tend(&mut current, &mut unsaved)?;
        }
        self.end(current);
        Ok(())
    }

    fn detect(&mut self, Current { start, extractor }: &mut Current, block: &Block, arrived: Instant) {
        self.send(Step::Found { consumed: block.end(), arrived }, |slot| {
            if slot.sized_for.replace(start.recording) != Some(start.recording) {
                slot.signal = extractor.new_signal();
                slot.thresholds.microvolts.reserve(start.info.channels.len());
            }
            slot.signal.clear();
            extractor.process_promptly(block, &mut slot.signal);
            let Thresholds { from_sample, multiplier, microvolts } = extractor.thresholds();
            (slot.thresholds.from_sample, slot.thresholds.multiplier) = (*from_sample, *multiplier);
            slot.thresholds.microvolts.clone_from(microvolts);
        });
        extractor.catch_up();
        self.tap.voltage(start, block);
    }

    /// What is done between blocks: the operator's threshold, and checkpoints.
    fn tend(&mut self, current: &mut Option<Current>, unsaved: &mut Option<(Instant, i64)>) -> Result<()> {
        while let Ok(multiplier) = self.multipliers.try_recv() {
            self.multiplier = Some(multiplier);
            let mut at = self.next_recording.checked_sub(1).map(|last| (last, i64::MAX));
            if let Some(Current { start, extractor }) = current {
                let sample = extractor.consumed().unwrap_or(i64::MIN);
                extractor.change_multiplier(sample, multiplier)?;
                at = Some((start.recording, sample));
            }
            let action = crate::record::Action::Threshold { multiplier };
            self.send(Step::Records(vec![Record::Action(crate::record::Timed { action, at })]), |_| {});
            if let Some(current) = current {
                self.checkpoint(current);
            }
        }
        if let (Some(current), Some((since, first))) = (current, *unsaved) {
            let seconds = (current.extractor.consumed().unwrap_or(first) - first) as f64
                / current.start.info.sample_rate_hz;
            if since.elapsed() >= CHECKPOINT_EVERY || seconds >= LONGEST_STRETCH_S {
                self.checkpoint(current);
                *unsaved = None;
            }
        }
        Ok(())
    }

    /// A recording that the settings do not fit is passed over loudly: the next may be put right.
    fn begin(&mut self, info: RecordingInfo) -> Result<Option<Current>> {
        let (mut extractor, start, records) =
            match detection::begin(&self.config, &self.arrays, self.next_recording, info) {
                Ok(begun) => begun,
                Err(error) => {
                    let message = format!("This recording cannot be used: {error:#}");
                    self.introduce(vec![Record::Notice(Notice::alarm("amplifier.recording", message))]);
                    return Ok(None);
                }
            };
        if let Some(multiplier) = self.multiplier {
            extractor.change_multiplier(i64::MIN, multiplier)?;
        }
        self.next_recording =
            self.next_recording.checked_add(1).context("a session holds at most 65,535 recordings")?;
        self.introduce(records);
        Ok(Some(Current { start, extractor }))
    }

    /// Sends a recording's first records, and ends the last one's troubles unless it has them too.
    fn introduce(&mut self, mut records: Vec<Record>) {
        let key = |record: &Record| {
            if let Record::Notice(notice) = record { Some(notice.key.clone()) } else { None }
        };
        let before = std::mem::replace(&mut self.troubles, records.iter().filter_map(key).collect());
        let over = before.iter().filter(|key| !self.troubles.contains(key));
        records.extend(over.map(|key| Record::Notice(Notice::info(key, ""))));
        self.send(Step::Records(records), |_| {});
    }

    fn checkpoint(&mut self, current: &mut Current) {
        let extractor = &mut current.extractor;
        self.send(Step::Checkpoint, |slot| {
            slot.state.clear();
            extractor.save(&mut slot.state);
        });
    }

    fn end(&mut self, current: Option<Current>) {
        let Some(mut current) = current else { return };
        self.checkpoint(&mut current);
        self.send(Step::Ended, |slot| {
            slot.signal.clear();
            current.extractor.finish(&mut slot.signal);
        });
    }

    fn send(&mut self, step: Step, fill: impl FnOnce(&mut Detected)) {
        if let Some(mut slot) = self.output.slot() {
            slot.step = step;
            fill(&mut slot);
            self.output.send(slot);
        }
    }
}

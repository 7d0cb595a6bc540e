//! Makes task messages late, out of order or malformed on their way to an outlet.

use super::outlet::Outlet;
use crate::rig::random::{Random, Stream};
use crate::rig::{Cue, CueKind, Fault, Faults, Settings};
use anyhow::Result;
use rand::RngExt;
use std::collections::VecDeque;

pub struct Post {
    faults: Faults,
    may_overtake: bool,
    /// By the time at which each is due.
    held: VecDeque<(u64, Cue)>,
    /// Nothing leaves before this.
    stalled_until_ms: u64,
    random: Random,
}

impl Post {
    /// MWorks describes the whole screen in one ordered stream, so there nothing `may_overtake`.
    pub fn new(settings: &Settings, may_overtake: bool) -> Self {
        let random = Stream::Post.of_day(settings.animal, settings.day);
        Self {
            faults: settings.faults.clone(),
            may_overtake,
            held: VecDeque::new(),
            stalled_until_ms: 0,
            random,
        }
    }

    /// Returns the faults that struck it.
    pub fn send(&mut self, now_ms: u64, cue: Cue, task: &mut dyn Outlet) -> Result<Vec<Fault>> {
        let (mut delay_ms, mut struck) = (0, Vec::new());
        match cue.kind {
            CueKind::ImageOn(_) => {
                if self.faults.strikes(Fault::LateEvent, &mut self.random) {
                    self.stalled_until_ms =
                        self.stalled_until_ms.max(now_ms + self.random.random_range(100..500));
                    struck.push(Fault::LateEvent);
                }
                if self.faults.strikes(Fault::OutOfOrderEvent, &mut self.random) && self.may_overtake {
                    delay_ms = self.random.random_range(250..700);
                    struck.push(Fault::OutOfOrderEvent);
                }
                if self.faults.strikes(Fault::MalformedEvent, &mut self.random) {
                    task.garble(self.random.random::<u8>().into())?;
                    struck.push(Fault::MalformedEvent);
                }
            }
            // What the old clock stamped must not arrive among what the new one does.
            CueKind::Fault(Fault::ClockRestart) => {
                self.stalled_until_ms = 0;
                self.held.iter_mut().for_each(|(due_ms, _)| *due_ms = now_ms);
            }
            _ => {}
        }
        let due_ms = (now_ms + delay_ms).max(self.stalled_until_ms);
        self.held.insert(self.held.partition_point(|(other, _)| *other <= due_ms), (due_ms, cue));
        Ok(struck)
    }

    pub fn pop_due(&mut self, now_ms: u64) -> Option<Cue> {
        self.held.pop_front_if(|(due_ms, _)| *due_ms <= now_ms).map(|(_, cue)| cue)
    }
}

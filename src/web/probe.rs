//! What is learnt from raw voltage: every channel's quality, and the traces that somebody watches.

use super::scope::Scope;
use super::state::State;
use super::tap::{Outlet, Snapshot, TRACES, UNUSED};
use crate::arrays;
use crate::flags::JUDGED_S;
use crate::record::RecordingStart;
use crate::signal::{Quality, channel_quality};
use ringbuf::traits::Consumer;
use spikeloop_devices::amplifier::Block;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const JUDGE_EVERY: Duration = Duration::from_secs(4);
/// A trace that no page has asked for in this time is no longer copied.
const UNWATCHED: Duration = Duration::from_secs(2);

pub struct Probe {
    outlet: Outlet,
    /// The snapshot's memory and when it was last judged, unless the tap has it.
    resting: Option<(Block, Option<Instant>)>,
    /// With when each was last asked for.
    scopes: Vec<(Scope, Instant)>,
}

impl Probe {
    pub fn new(outlet: Outlet) -> Self {
        Self { outlet, resting: Some(Default::default()), scopes: Vec::new() }
    }

    /// Returns each channel's quality, if that has just been judged.
    pub fn tend(&mut self, state: &State) -> Option<Vec<Quality>> {
        let start = state.channels.current()?;
        self.scopes
            .retain(|(scope, asked)| scope.recording == start.recording && asked.elapsed() < UNWATCHED);
        for (index, slot) in self.outlet.traced.iter().enumerate() {
            slot.store(self.scopes.get(index).map_or(UNUSED, |(scope, _)| scope.channel.into()), Relaxed);
        }
        for word in self.outlet.words.pop_iter() {
            self.scopes.iter_mut().for_each(|(scope, _)| scope.push(word));
        }
        for (scope, _) in &mut self.scopes {
            scope.refresh(&state.config.detector, &state.spikes);
        }
        self.judge(start)
    }

    /// Keeps a channel traced for a while. `None` if too many others are.
    pub fn watch(&mut self, start: &RecordingStart, channel: usize) -> Option<&Scope> {
        let mut found = self.scopes.iter().position(|(scope, _)| usize::from(scope.channel) == channel);
        if found.is_none() && self.scopes.len() < TRACES {
            found = Some(self.scopes.len());
            self.scopes.push((Scope::new(start, channel as u16), Instant::now()));
        }
        let (scope, asked) = &mut self.scopes[found?];
        *asked = Instant::now();
        Some(scope)
    }

    fn judge(&mut self, start: &RecordingStart) -> Option<Vec<Quality>> {
        let rate_hz = start.info.sample_rate_hz;
        if let Some((mut block, _)) =
            self.resting.take_if(|(_, judged)| judged.is_none_or(|at| at.elapsed() >= JUDGE_EVERY))
        {
            // Sizing it here, and touching its pages, spares the detector's thread both.
            let frames = (JUDGED_S * rate_hz).ceil() as usize;
            block.reshape(&start.info, 0, frames);
            block.reshape(&start.info, 0, 0);
            self.outlet.orders.try_send(Snapshot { recording: start.recording, frames, block }).ok();
        }
        let snapshot = self.outlet.filled.try_recv().ok()?;
        let is_usable = snapshot.is_full() && snapshot.recording == start.recording;
        let qualities =
            is_usable.then(|| channel_quality(&snapshot.block, rate_hz, &arrays::groups(&start.electrodes)));
        self.resting = Some((snapshot.block, is_usable.then(Instant::now)));
        qualities
    }
}

//! Tells an assignment from a repeat.
//!
//! On a load, when a data file opens, at each end of a run and whenever a client asks, MWorks
//! announces every variable again with a fresh time. Nothing marks these events, but `#serverName`
//! is among the first of them and is otherwise never assigned.

use super::wire::{Event, number};
use rmpv::Value;
use std::collections::BTreeMap;

/// Announcing every variable takes a few milliseconds at most.
const ROUND_S: f64 = 0.1;

#[derive(Default)]
pub(super) struct Repeats {
    latest_round_s: Option<f64>,
    /// Rounds can follow each other so closely that a file's time order mixes them.
    rounds: u32,
    variables: BTreeMap<u16, Variable>,
}

#[derive(Default)]
struct Variable {
    value: Option<Value>,
    repeats: u32,
}

impl Repeats {
    pub fn begin_round(&mut self, time_s: f64) {
        if !self.is_in_round(time_s) {
            self.rounds = 0;
            self.variables.values_mut().for_each(|variable| variable.repeats = 0);
        }
        self.rounds = self.rounds.saturating_add(1);
        self.latest_round_s = Some(time_s);
    }

    pub fn is_repeat(&mut self, event: &Event) -> bool {
        let is_in_round = self.is_in_round(event.time_s());
        let variable = self.variables.entry(event.code).or_default();
        // A file stores `true` as 1 in some rows and not in others.
        let value = number(&event.data).map_or_else(|| event.data.clone(), Value::F64);
        let is_unchanged = variable.value.as_ref().is_none_or(|last| *last == value);
        variable.value = Some(value);
        let is_repeat = is_in_round && is_unchanged && variable.repeats < self.rounds;
        variable.repeats += u32::from(is_repeat);
        is_repeat
    }

    fn is_in_round(&self, time_s: f64) -> bool {
        self.latest_round_s.is_some_and(|start_s| (0.0..ROUND_S).contains(&(time_s - start_s)))
    }
}

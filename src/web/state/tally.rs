//! How many trials and presentations there have been, and what became of them.

use super::{push_bounded, round};
use crate::fixation::BreakReason;
use crate::record::Decoded;
use crate::stimuli::Stimuli;
use crate::trials::{Input, Presentation, RejectionKind};
use serde::Serialize;
use serde_json::{Value, json};
use spikeloop_devices::events::{BASELINE, TaskEventKind};
use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

const RECENT: usize = 40;
/// The pace of blocks is taken from so many.
const PACED_BLOCKS: usize = 6;
/// Further conditions are counted together.
const MOST_CONDITIONS: usize = 32;

#[derive(Default, Serialize)]
struct Counts {
    announced: i64,
    valid: i64,
    rejected: BTreeMap<RejectionKind, i64>,
    /// The sum over the valid presentations that have one, and their number.
    #[serde(skip)]
    thresholds_uv: [f64; 2],
}

struct Block {
    is_adapted: bool,
    span_s: [f64; 2],
    announced: u32,
}

#[derive(Default)]
pub struct Tally {
    /// With the mean threshold at each one's onset.
    shown: BTreeMap<u32, (Decoded, Option<f32>)>,
    conditions: BTreeMap<String, Counts>,
    blocks: BTreeMap<u32, Block>,
    trials: u64,
    aborts: Vec<(BreakReason, u64)>,
    /// Each trial's number, and whether fixation was held.
    recent_trials: VecDeque<(i64, bool)>,
    last_valid: Option<Instant>,
}

impl Tally {
    pub fn presentations(&self) -> impl DoubleEndedIterator<Item = &Presentation> {
        self.shown.values().map(|(decoded, _)| &decoded.presentation)
    }

    pub fn hear(&mut self, input: &Input) {
        match input {
            Input::Task(event) => {
                if let TaskEventKind::TrialStart { trial } = event.kind {
                    self.trials += 1;
                    push_bounded(&mut self.recent_trials, (trial, true), RECENT);
                }
            }
            Input::Break(broken) => {
                match self.aborts.iter_mut().find(|(reason, _)| *reason == broken.reason) {
                    Some((_, count)) => *count += 1,
                    None => self.aborts.push((broken.reason, 1)),
                }
                if let Some((_, held)) =
                    self.recent_trials.iter_mut().rfind(|(trial, _)| *trial == broken.trial)
                {
                    *held = false;
                }
            }
            Input::CloseBlock => {}
        }
    }

    /// A revision replaces what it revises.
    pub fn add(&mut self, decoded: Decoded, threshold_uv: Option<f32>) {
        let shown = &decoded.presentation;
        if let Some((old, threshold_uv)) = self.shown.remove(&shown.id) {
            self.count(&old.presentation, threshold_uv, -1);
        } else {
            let new =
                Block { is_adapted: shown.condition != BASELINE, span_s: [shown.time_s; 2], announced: 0 };
            let block = self.blocks.entry(shown.block).or_insert(new);
            block.span_s[1] = shown.time_s;
            block.announced += 1;
        }
        self.count(shown, threshold_uv, 1);
        if shown.is_valid() {
            self.last_valid = Some(Instant::now());
        }
        self.shown.insert(shown.id, (decoded, threshold_uv));
    }

    fn count(&mut self, shown: &Presentation, threshold_uv: Option<f32>, sign: i64) {
        let has_place =
            self.conditions.len() < MOST_CONDITIONS || self.conditions.contains_key(&shown.condition);
        let counts = self
            .conditions
            .entry(if has_place { &shown.condition } else { "(others)" }.to_owned())
            .or_default();
        counts.announced += sign;
        match &shown.rejection {
            Some(rejection) => *counts.rejected.entry(rejection.kind).or_default() += sign,
            None => counts.valid += sign,
        }
        if let Some(uv) = threshold_uv.filter(|_| shown.is_valid()) {
            counts.thresholds_uv[0] += sign as f64 * f64::from(uv);
            counts.thresholds_uv[1] += sign as f64;
        }
    }

    /// Seconds per block of one kind, over the latest run of them, without the block under way.
    fn pace_s(&self, is_adapted: bool) -> Option<f64> {
        let closed = self.blocks.values().rev().skip(1).skip_while(|block| block.is_adapted != is_adapted);
        let run: Vec<&Block> =
            closed.take_while(|block| block.is_adapted == is_adapted).take(PACED_BLOCKS).collect();
        let seconds = run.first()?.span_s[1] - run.last()?.span_s[0];
        (seconds > 0.0).then(|| seconds / run.len() as f64)
    }

    /// Whether fixation was held in each recent trial: by the guard's word, and by the task's.
    fn held(&self) -> Vec<bool> {
        let mut judged: Vec<(Option<i64>, bool)> = Vec::new();
        for shown in self.presentations().rev() {
            let held =
                shown.rejection.as_ref().is_none_or(|rejection| rejection.kind != RejectionKind::Fixation);
            let is_full = judged.len() == RECENT;
            match judged.last_mut() {
                Some((trial, so_far)) if trial.is_some() && *trial == shown.trial => *so_far &= held,
                _ if is_full => break,
                _ => judged.push((shown.trial, held)),
            }
        }
        if self.recent_trials.is_empty() {
            return judged.iter().rev().map(|(_, held)| *held).collect();
        }
        self.recent_trials
            .iter()
            .map(|&(trial, held)| held && !judged.contains(&(Some(trial), false)))
            .collect()
    }

    pub fn show(&self, stimuli: &Stimuli, is_live: bool) -> Value {
        let conditions =
            self.conditions.iter().filter(|(_, counts)| counts.announced > 0).map(|(name, counts)| {
                let [sum, count] = counts.thresholds_uv;
                let mut row = json!(counts);
                row["condition"] = name.as_str().into();
                row["threshold_uv"] = (count > 0.0).then(|| round(sum / count, 2)).into();
                row
            });
        let recent = self.shown.values().rev().take(RECENT).map(|(Decoded { presentation: shown, position_deg }, _)| {
            json!({
                "id": shown.id,
                "stimulus": shown.stimulus,
                "condition": shown.condition,
                "rejection": shown.rejection,
                "true_deg": stimuli.index_of(&shown.stimulus).and_then(|row| stimuli.rows()[row].position_deg),
                "decoded_deg": position_deg,
            })
        });
        let block = self.presentations().next_back().map(|last| {
            let announced = self.blocks.get(&last.block).map(|block| block.announced);
            json!({ "number": last.block, "condition": last.condition, "announced": announced })
        });
        json!({
            "conditions": conditions.collect::<Vec<_>>(),
            "trials": self.trials,
            "aborts": self.aborts,
            "held": self.held(),
            "recent": recent.collect::<Vec<_>>(),
            "block": block,
            "idle_s": self.last_valid.filter(|_| is_live).map(|at| at.elapsed().as_secs()),
            "baseline_block_s": self.pace_s(false),
            "adapter_block_s": self.pace_s(true),
        })
    }
}

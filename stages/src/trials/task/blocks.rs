//! Cutting the presentations into blocks, as they are announced.
//!
//! Only the task's side is consulted, never pulses or voltage: a task repeats what it knows to have
//! failed. So a block's number is known at once, and is the same live and afterwards.

use crate::trials::presentation::BlockEnd;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// Once this share of the images in use has been shown, a repeat begins the next pass.
const NEARLY_ALL: f64 = 0.85;
/// The images in use are those of this many of the latest passes.
const PASSES_REMEMBERED: usize = 3;
/// So many trials in a row of other conditions are no accident of interleaving.
const TRIALS_AWAY: u32 = 12;
/// More conditions than this are not interleaved: the one left longest ago closes.
const MOST_OPEN: usize = 256;

type Images = BTreeSet<Arc<str>>;

pub(in crate::trials) struct Showing<'a> {
    pub id: u32,
    pub time_s: f64,
    pub condition: &'a Arc<str>,
    /// `None` for normalizer and unknown images, which ride along without being part of a pass.
    pub stimulus: Option<&'a Arc<str>>,
    pub name: Option<&'a str>,
    pub begins_trial: bool,
}

/// What became of an earlier showing, as far as the task knows.
pub(in crate::trials) trait Outcomes {
    fn failed(&self, id: u32) -> bool;
    /// The task may show all of a broken trial's images again.
    fn trial_failed(&self, id: u32) -> bool;
}

#[derive(Debug)]
struct Block {
    number: u32,
    name: Option<String>,
    first: (u32, f64),
    last_id: u32,
    last_trial: u32,
    trials: u32,
    interrupted: bool,
    /// The showing that stands for each image.
    shown: BTreeMap<Arc<str>, u32>,
    repeats: usize,
}

#[derive(Debug, Default)]
struct History {
    passes: VecDeque<Images>,
    in_use: Images,
    last_named: Option<(String, u32)>,
}

#[derive(Debug, Default)]
pub(in crate::trials) struct Blocks {
    /// The table's images, but for normalizers.
    table: Images,
    open: BTreeMap<Arc<str>, Block>,
    histories: BTreeMap<Arc<str>, History>,
    /// The condition that last finished a pass.
    last_closed: Option<Arc<str>>,
    numbered: u32,
    trials: u32,
    /// With the id of each one's last presentation.
    pub closed: VecDeque<(BlockEnd, u32)>,
}

impl Blocks {
    pub fn new(table: Images) -> Self {
        Self { table, ..Self::default() }
    }

    /// The number of the block that it belongs to.
    pub fn add(&mut self, showing: &Showing, outcomes: &dyn Outcomes) -> u32 {
        self.close_complete(outcomes);
        self.trials += u32::from(showing.begins_trial);
        let condition = showing.condition;
        if let Some(number) = self.straggler(showing) {
            return number;
        }
        if self.open.get(condition).is_some_and(|block| self.is_ended_by(block, showing, outcomes)) {
            self.close(condition);
        }
        self.close_where(|blocks, other, block| other != condition && blocks.is_left(other, block, showing));
        if self.open.len() >= MOST_OPEN {
            let oldest = self.open.values().map(|block| block.last_id).min();
            self.close_where(|_, _, block| Some(block.last_id) == oldest);
        }

        let block = self.open.entry(condition.clone()).or_insert_with(|| {
            self.numbered += 1;
            Block {
                number: self.numbered,
                name: showing.name.map(str::to_owned),
                first: (showing.id, showing.time_s),
                last_id: showing.id,
                last_trial: self.trials,
                trials: 0,
                interrupted: false,
                shown: BTreeMap::new(),
                repeats: 0,
            }
        });
        block.interrupted |= showing.id > block.last_id + 1;
        block.trials += u32::from(showing.begins_trial);
        (block.last_id, block.last_trial) = (showing.id, self.trials);
        if let Some(stimulus) = showing.stimulus {
            let standing = block.shown.entry(stimulus.clone()).or_insert(showing.id);
            if *standing != showing.id && outcomes.failed(*standing) {
                *standing = showing.id;
            } else if *standing != showing.id && !outcomes.trial_failed(*standing) {
                block.repeats += 1;
            }
        }
        block.number
    }

    /// For a presentation whose condition is not known: the block in use, else the last one. It
    /// opens and closes none.
    pub fn ride_along(&mut self, id: u32) -> u32 {
        let Some(block) = self.open.values_mut().max_by_key(|block| block.last_id) else {
            return self.numbered;
        };
        block.interrupted |= id > block.last_id + 1;
        block.last_id = id;
        block.number
    }

    /// Closes the passes in which every image in use has been shown successfully.
    pub fn close_complete(&mut self, outcomes: &dyn Outcomes) {
        self.close_where(|blocks, condition, block| {
            // A condition's first pass is probably through the same images as the last one's.
            let in_use = blocks.in_use(condition).or_else(|| blocks.in_use(blocks.last_closed.as_ref()?));
            let covers =
                |images: &Images| images.len() == block.shown.len() && images.iter().eq(block.shown.keys());
            block.name.is_none()
                && !block.shown.is_empty()
                && (covers(&blocks.table) || in_use.is_some_and(|images| images.len() > 2 && covers(images)))
                && !block.shown.values().rev().any(|&id| outcomes.failed(id))
        });
    }

    pub fn close_all(&mut self) {
        self.close_where(|_, _, _| true);
    }

    /// Later blocks are numbered above this.
    pub fn number_after(&mut self, number: u32) {
        self.numbered = self.numbered.max(number);
    }

    fn in_use(&self, condition: &str) -> Option<&Images> {
        Some(&self.histories.get(condition)?.in_use).filter(|images| !images.is_empty())
    }

    fn is_nearly_complete(&self, condition: &str, block: &Block) -> bool {
        let in_use = self.in_use(condition).or_else(|| self.in_use(self.last_closed.as_ref()?));
        block.shown.len() as f64 >= NEARLY_ALL * in_use.unwrap_or(&self.table).len() as f64
    }

    /// The number of the named block that a late announcement belongs to, if that has closed.
    fn straggler(&self, showing: &Showing) -> Option<u32> {
        let (name, number) = self.histories.get(showing.condition)?.last_named.as_ref()?;
        let newest = self.open.values().max_by_key(|block| block.number)?;
        (showing.name == Some(name) && showing.time_s < newest.first.1).then_some(*number)
    }

    fn is_ended_by(&self, block: &Block, showing: &Showing, outcomes: &dyn Outcomes) -> bool {
        if block.name.is_some() || showing.name.is_some() {
            return block.name.as_deref() != showing.name;
        }
        let Some(&earlier) = showing.stimulus.and_then(|stimulus| block.shown.get(stimulus)) else {
            return false;
        };
        let shown = block.shown.len();
        if outcomes.failed(earlier) || outcomes.trial_failed(earlier) {
            return false;
        }
        let Some(in_use) = self.in_use(showing.condition).map(Images::len) else { return true };
        shown as f64 >= NEARLY_ALL * in_use as f64
            || (2 * shown >= in_use && block.repeats > in_use / 10)
            || block.repeats >= shown.max(4)
    }

    /// Whether the task has moved on from a block of another condition than the one that it shows.
    fn is_left(&self, condition: &str, block: &Block, showing: &Showing) -> bool {
        let long_ago = self.trials - block.last_trial >= TRIALS_AWAY;
        match &block.name {
            Some(name) if showing.name != Some(name) => {
                let was_a_run = block.trials >= TRIALS_AWAY || self.is_nearly_complete(condition, block);
                long_ago || (!block.interrupted && was_a_run && block.shown.len() > 1)
            }
            Some(_) => false,
            None => long_ago && self.is_nearly_complete(condition, block),
        }
    }

    fn close_where(&mut self, is_over: impl Fn(&Self, &Arc<str>, &Block) -> bool) {
        let over = self.open.iter().filter(|(condition, block)| is_over(self, condition, block));
        let mut over: Vec<_> = over.map(|(condition, block)| (block.last_id, condition.clone())).collect();
        over.sort();
        over.iter().for_each(|(_, condition)| self.close(condition));
    }

    fn close(&mut self, condition: &Arc<str>) {
        let Some(block) = self.open.remove(condition) else { return };
        // A block that saw another begin and end without it was abandoned, not interleaved.
        if block.shown.len() > 2 {
            self.close_where(|_, _, other| other.last_id < block.first.0);
        }
        self.closed
            .push_back((BlockEnd { condition: condition.to_string(), block: block.number }, block.last_id));
        let history = self.histories.entry(condition.clone()).or_default();
        history.last_named = block.name.map(|name| (name, block.number));
        if block.shown.is_empty() {
            return;
        }
        // Twice through the same few images: the set in use has shrunk.
        if block.repeats >= block.shown.len() {
            history.passes.clear();
        }
        if history.passes.len() == PASSES_REMEMBERED {
            history.passes.pop_front();
        }
        history.passes.push_back(block.shown.into_keys().collect());
        history.in_use = history.passes.iter().flatten().cloned().collect();
        self.last_closed = Some(condition.clone());
    }
}

//! Which images come next, and after which adapter.

use super::random::{Random, Stream};
use super::settings::{Design, Direction, Settings};
use rand::RngExt;
use rand::seq::SliceRandom;
use std::collections::VecDeque;

/// One image that a block owes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub image: usize,
    pub adapter: Option<Direction>,
    /// Counts from 1 over the day.
    pub block: u32,
}

pub struct Schedule {
    settings: Settings,
    /// Baseline blocks and rounds of adapter blocks that have been dealt.
    rounds: u32,
    blocks: u32,
    /// The blocks in progress. Where there are two, they take turns.
    open: VecDeque<VecDeque<Item>>,
    /// The second block of a pair.
    waiting: Option<Direction>,
    random: Random,
}

impl Schedule {
    pub fn new(settings: &Settings) -> Self {
        let random = Stream::Order.of_day(settings.animal, settings.day);
        Self {
            settings: settings.clone(),
            rounds: 0,
            blocks: 0,
            open: VecDeque::new(),
            waiting: None,
            random,
        }
    }

    /// The next trial's images, or none at the end of the day.
    pub fn next_trial(&mut self) -> Vec<Item> {
        self.open.retain(|block| !block.is_empty());
        if self.open.is_empty() {
            self.deal();
        }
        let Some(mut block) = self.open.pop_front() else { return Vec::new() };
        let wanted = if block[0].adapter.is_some() { 1 } else { self.settings.images_per_trial };
        let items = block.drain(..wanted.min(block.len())).collect();
        self.open.push_back(block);
        items
    }

    /// Puts an image of the latest trial back, at the end of its block.
    pub fn repeat(&mut self, item: Item) {
        if let Some(block) = self.open.back_mut() {
            block.push_back(item);
        }
    }

    /// The share of the day's images that have been taken.
    pub fn done(&self) -> f64 {
        let owed = self.open.iter().map(VecDeque::len).sum::<usize>() as f64 / self.settings.images as f64;
        let blocks = self.settings.baseline_blocks + self.settings.adapter_block_count();
        (f64::from(self.blocks) - owed).max(0.0) / f64::from(blocks.max(1))
    }

    fn deal(&mut self) {
        if let Some(direction) = self.waiting.take() {
            return self.open_block(Some(direction));
        }
        if self.rounds == self.settings.baseline_blocks + self.settings.adapter_blocks {
            return;
        }
        self.rounds += 1;
        if self.rounds <= self.settings.baseline_blocks {
            return self.open_block(None);
        }
        let mut pair = [Direction::Left, Direction::Right];
        if self.random.random() {
            pair.reverse();
        }
        match self.settings.design {
            Design::Only(direction) => self.open_block(Some(direction)),
            Design::Alternating => pair.into_iter().for_each(|direction| self.open_block(Some(direction))),
            Design::Pairs => {
                self.open_block(Some(pair[0]));
                self.waiting = Some(pair[1]);
            }
        }
    }

    fn open_block(&mut self, adapter: Option<Direction>) {
        self.blocks += 1;
        let count = self.settings.images + if adapter.is_none() { self.settings.normalizers } else { 0 };
        let mut items: Vec<Item> =
            (0..count).map(|image| Item { image, adapter, block: self.blocks }).collect();
        items.shuffle(&mut self.random);
        self.open.push_back(items.into());
    }
}

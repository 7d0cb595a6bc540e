//! A block order that keeps direction apart from time.

use super::math::stream;
use crate::stimuli::Stimuli;
use anyhow::{Result, ensure};
use rand::seq::SliceRandom;
use serde::Serialize;
use spikeloop_devices::events::BASELINE;

const MAX_TRIALS: usize = 5_000_000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScheduledTrial<'a> {
    /// Counts from 1.
    pub block: usize,
    /// The set of adjacent blocks, one for each adapter, that it belongs to.
    pub pair: Option<usize>,
    pub condition: &'a str,
    pub stimulus: &'a str,
}

/// `baseline` blocks, then `pairs` sets of one block per adapter in random order. Each block shows
/// every image once, in its own random order. Normalizer images appear only without an adapter.
pub fn schedule<'a>(
    stimuli: &'a Stimuli,
    adapters: &'a [String],
    baseline: usize,
    pairs: usize,
    seed: u64,
) -> Result<Vec<ScheduledTrial<'a>>> {
    let distinct = |(index, name): (usize, &String)| {
        !name.is_empty() && name != BASELINE && !adapters[..index].contains(name)
    };
    ensure!(
        !adapters.is_empty() && adapters.iter().enumerate().all(distinct),
        "name each adapter once, and none of them `{BASELINE}`"
    );
    ensure!(
        stimuli.rows().iter().any(|row| !row.normalizer),
        "the stimulus table lists only normalizer images"
    );
    let blocks = pairs.saturating_mul(adapters.len()).saturating_add(baseline);
    ensure!(
        (1..=MAX_TRIALS).contains(&blocks.saturating_mul(stimuli.rows().len())),
        "{blocks} blocks of {} images is not a schedule of 1 to {MAX_TRIALS} trials; ask for another number",
        stimuli.rows().len()
    );
    let mut rng = stream(seed, "schedule");
    let mut order = vec![(None, BASELINE); baseline];
    for pair in 1..=pairs {
        let start = order.len();
        order.extend(adapters.iter().map(|name| (Some(pair), name.as_str())));
        order[start..].shuffle(&mut rng);
    }
    let mut trials = Vec::new();
    for (block, (pair, condition)) in (1..).zip(order) {
        let start = trials.len();
        let shown = stimuli.rows().iter().filter(|row| pair.is_none() || !row.normalizer);
        trials.extend(shown.map(|row| ScheduledTrial { block, pair, condition, stimulus: &row.name }));
        trials[start..].shuffle(&mut rng);
    }
    Ok(trials)
}

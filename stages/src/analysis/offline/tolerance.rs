//! Whether objects keep their relative distances across conditions, positions, sizes and so on.

use super::columns::{cell, check_column};
use super::whole::prepare;
use crate::analysis::math::{Repeats, Tolerance, defined, mean, top_sites};
use crate::analysis::study::{Study, UNADAPTED};
use crate::analysis::{AnalysisSettings, Responses};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SITES: usize = 75;
const MIN_OBJECTS: usize = 4;
const MAX_STATES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToleranceAnalysis {
    pub sites: usize,
    /// By pair of states, such as `upper-lower`.
    pub pairs: BTreeMap<String, Tolerance>,
    /// Of the corrected values.
    pub mean: Option<f64>,
}

/// The tolerance across `condition`, or across a column of the stimulus table.
pub fn tolerance(
    settings: &AnalysisSettings,
    days: Vec<Responses>,
    across: &str,
) -> Result<ToleranceAnalysis> {
    tolerance_in(&prepare(settings, days)?, across)
}

/// One state's images, by object.
type Objects = BTreeMap<String, Vec<usize>>;

pub(super) fn tolerance_in(study: &Study, across: &str) -> Result<ToleranceAnalysis> {
    let sites = study.usable_sites();
    let by_condition = across == "condition";
    if !by_condition {
        check_column(study, across)?;
        check_column(study, "object")
            .context("tolerance across a column compares the same objects in each state")?;
    }
    let conditions = if by_condition { study.conditions.len() } else { UNADAPTED + 1 };
    ensure!(!by_condition || conditions > 1, "tolerance across conditions needs an adapted condition");

    // Every image of every state, as one set.
    let mut trials = Repeats::default();
    let mut labels = Vec::new();
    for condition in 0..conditions {
        let Repeats { ids, images } = study.repeats(condition, &sites);
        for (id, image) in ids.into_iter().zip(images) {
            let stimulus = &study.images[id];
            let label = match by_condition {
                true => Some((study.conditions[condition].clone(), stimulus.name.clone())),
                false => cell(stimulus, across).zip(cell(stimulus, "object")),
            };
            if let Some(label) = label {
                trials.ids.push(labels.len());
                trials.images.push(image);
                labels.push(label);
            }
        }
    }
    let noiseless = trials.most_repetitions() < 2;
    let halves = if noiseless {
        vec![trials.means()]
    } else {
        trials = trials.into_repeated();
        let best = top_sites(&trials, SITES);
        trials.odd_and_even().map(|half| half.select(Axis(1), &best)).into()
    };

    let mut states: Vec<(&String, Objects)> = Vec::new();
    for (row, (state, object)) in trials.ids.iter().map(|&id| &labels[id]).enumerate() {
        let index = states.iter().position(|known| known.0 == state).unwrap_or_else(|| {
            states.push((state, Objects::new()));
            states.len() - 1
        });
        ensure!(
            index < MAX_STATES,
            "`{across}` has over {MAX_STATES} values; choose a column that names a few states"
        );
        states[index].1.entry(object.clone()).or_default().push(row);
    }
    let mut pairs = BTreeMap::new();
    for (index, (first, a)) in states.iter().enumerate() {
        for (second, b) in &states[index + 1..] {
            let shared: Vec<&String> = a.keys().filter(|object| b.contains_key(*object)).collect();
            if shared.len() >= MIN_OBJECTS {
                let patterns = |state: &Objects, half: usize| patterns(&halves[half], state, &shared);
                let tolerance = match noiseless {
                    true => Tolerance::noiseless(patterns(a, 0), patterns(b, 0)),
                    false => {
                        Tolerance::between([patterns(a, 0), patterns(a, 1)], [patterns(b, 0), patterns(b, 1)])
                    }
                };
                pairs.insert(format!("{first}-{second}"), tolerance);
            }
        }
    }
    ensure!(!pairs.is_empty(), "no two values of `{across}` have {MIN_OBJECTS} objects in common to compare");
    let corrected: Vec<f64> = pairs.values().filter_map(|pair| pair.corrected).collect();
    Ok(ToleranceAnalysis { sites: halves[0].ncols(), pairs, mean: defined(mean(&corrected)) })
}

/// `[object, site]`: the mean of each object's images.
fn patterns(means: &Array2<f64>, state: &Objects, objects: &[&String]) -> Array2<f64> {
    let mut patterns = Array2::zeros((objects.len(), means.ncols()));
    for (mut pattern, object) in patterns.rows_mut().into_iter().zip(objects) {
        let images = &state[*object];
        pattern.assign(&(means.select(Axis(0), images).sum_axis(Axis(0)) / images.len() as f64));
    }
    patterns
}

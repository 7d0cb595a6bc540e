//! Decoding any column of the stimulus table: numbers by ridge, categories by one ridge each.

use crate::analysis::AnalysisSettings;
use crate::analysis::decoder::Accuracy;
use crate::analysis::math::{Basis, Readout, Repeats, Tests, defined, mean, pearson, stream};
use crate::analysis::model::{SIGNAL_P, check_size, fit_targets};
use crate::analysis::study::{Study, UNADAPTED};
use crate::stimuli::Stimulus;
use anyhow::{Context, Result, ensure};
use ndarray::Array2;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const MAX_CLASSES: usize = 200;
const PERMUTATIONS: usize = 199;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ColumnDecoding {
    Numeric {
        accuracy: Accuracy,
        gain: Option<f64>,
        /// By condition: the correlation with the truth.
        r: BTreeMap<String, Option<f64>>,
        /// By contrast, in the column's own units.
        shifts: BTreeMap<String, Tests>,
    },
    Categorical {
        classes: Vec<String>,
        /// By condition: the fraction of held-out images given their own class.
        correct: BTreeMap<String, Option<f64>>,
        /// What always guessing the commonest class would score.
        chance: f64,
        p: f64,
        has_signal: bool,
    },
}

/// An image's entry in a column of the stimulus table.
pub(super) fn cell(stimulus: &Stimulus, column: &str) -> Option<String> {
    match column {
        "x_deg" => Some(stimulus.position_deg?[0].to_string()),
        "y_deg" => Some(stimulus.position_deg?[1].to_string()),
        _ => stimulus.columns.get(column).cloned(),
    }
}

pub(super) fn check_column(study: &Study, column: &str) -> Result<()> {
    let mut known: BTreeSet<&str> =
        study.images.iter().flat_map(|image| image.columns.keys().map(String::as_str)).collect();
    known.extend(["x_deg", "y_deg"]);
    ensure!(
        known.contains(column),
        "the stimulus table has no column `{column}`; choose from {}",
        known.into_iter().collect::<Vec<_>>().join(", ")
    );
    Ok(())
}

/// Uses the sites and normalised `features` (by condition) of the position decoder.
pub(super) fn decode_column(
    settings: &AnalysisSettings,
    study: &Study,
    features: &[Repeats],
    column: &str,
) -> Result<ColumnDecoding> {
    check_column(study, column)?;
    let trials = features[UNADAPTED].select_images(&|image, _| cell(&study.images[image], column).is_some());
    check_size(trials.ids.len(), trials.sites(), &format!("column `{column}`"))?;
    let cells: Vec<String> =
        trials.ids.iter().filter_map(|&image| cell(&study.images[image], column)).collect();
    let basis = Basis::new(trials.means());
    // For each condition and training image, if it was shown there.
    let predict = |readout: Readout| -> Vec<Vec<Option<f64>>> {
        let each = |condition: &Repeats| {
            let means = condition.means();
            let place = |image: &usize| condition.ids.binary_search(image).ok();
            let rows = trials.ids.iter().map(place).enumerate();
            rows.map(|(row, place)| Some(readout.predict(row, &means.row(place?).to_vec()))).collect()
        };
        features.iter().map(each).collect()
    };
    let parse = |cell: &String| cell.replace(',', ".").parse().ok().filter(|value: &f64| value.abs() < 1e100);

    if let Some(target) = cells.iter().map(parse).collect::<Option<Vec<f64>>>() {
        let fit =
            fit_targets(settings, &basis, Some(&trials), &[&target]).pop().context("one fit per target")?;
        let predictions = predict(fit.bank.readout(&basis));
        let r = study.conditions.iter().zip(&predictions).map(|(name, predictions)| {
            let known =
                predictions.iter().zip(&target).filter_map(|(guess, truth)| Some(((*guess)?, *truth)));
            let (guesses, truths): (Vec<f64>, Vec<f64>) = known.unzip();
            (name.clone(), defined(pearson(&guesses, &truths)))
        });
        let shifts = study.contrasts().into_iter().filter_map(|(name, a, b)| {
            let deltas = predictions[a].iter().zip(&predictions[b]).filter_map(|(a, b)| Some((*a)? - (*b)?));
            Some((name, Tests::of(&deltas.collect::<Vec<_>>())?))
        });
        return Ok(ColumnDecoding::Numeric {
            accuracy: fit.accuracy,
            gain: fit.gain,
            r: r.collect(),
            shifts: shifts.collect(),
        });
    }

    let classes: Vec<String> = cells.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    ensure!(
        (2..=MAX_CLASSES.min(cells.len() / 2)).contains(&classes.len()),
        "column `{column}` sorts {} images into {} classes; decoding needs 2 to {MAX_CLASSES} classes of at \
         least two images each, or numbers throughout",
        cells.len(),
        classes.len()
    );
    let labels: Vec<usize> = cells.iter().map(|cell| classes.partition_point(|class| class < cell)).collect();
    let indicators: Vec<Vec<f64>> = (0..classes.len())
        .map(|class| labels.iter().map(|&label| f64::from(label == class)).collect())
        .collect();
    let targets: Vec<&[f64]> = indicators.iter().map(Vec::as_slice).collect();
    let banks = basis.fit(&targets, &settings.draw_folds(labels.len()));
    let scores: Vec<_> = banks.iter().map(|bank| predict(bank.readout(&basis))).collect();
    let correct = |condition: usize| {
        let hit = |image: usize| {
            let own = scores[labels[image]][condition][image]?;
            Some(f64::from(scores.iter().filter(|class| class[condition][image] >= Some(own)).count() == 1))
        };
        mean(&(0..labels.len()).filter_map(hit).collect::<Vec<_>>())
    };
    let chance = indicators.iter().map(|class| mean(class)).fold(0.0, f64::max);
    let p = class_permutation_p(&basis, labels.clone(), classes.len(), settings.seed);
    Ok(ColumnDecoding::Categorical {
        correct: study
            .conditions
            .iter()
            .enumerate()
            .map(|(c, name)| (name.clone(), defined(correct(c))))
            .collect(),
        has_signal: p <= SIGNAL_P && correct(UNADAPTED) > chance,
        classes,
        chance,
        p,
    })
}

/// How often classes dealt at random lie as close together as the real ones do.
fn class_permutation_p(basis: &Basis, mut labels: Vec<usize>, classes: usize, seed: u64) -> f64 {
    let mut sizes = vec![0.0; classes];
    labels.iter().for_each(|&label| sizes[label] += 1.0);
    let between_classes = |labels: &[usize]| -> f64 {
        let mut sums = Array2::<f64>::zeros((classes, basis.centred.ncols()));
        for (image, &label) in basis.centred.rows().into_iter().zip(labels) {
            sums.row_mut(label).scaled_add(1.0, &image);
        }
        sums.rows().into_iter().zip(&sizes).map(|(sum, size)| sum.dot(&sum) / size).sum()
    };
    let (real, mut rng) = (between_classes(&labels), stream(seed, "classes"));
    let as_good = (0..PERMUTATIONS).filter(|_| {
        labels.shuffle(&mut rng);
        between_classes(&labels) >= real * (1.0 - 1e-9)
    });
    (1 + as_good.count()) as f64 / (1 + PERMUTATIONS) as f64
}

//! How steady the predictions are, how they grow with sites, and how the population changes.

use crate::analysis::AnalysisSettings;
use crate::analysis::decoder::Axes;
use crate::analysis::math::{
    Bank, Basis, Readout, Repeats, Splits, ceiling, cka, cka_reliability, defined, mean, median, sd,
    site_stability, stream, varies,
};
use crate::analysis::model::Model;
use crate::analysis::study::{Study, UNADAPTED};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SUBSETS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PredictionReliability {
    /// By condition, with the decoders fixed.
    pub frozen: BTreeMap<String, Axes<Option<f64>>>,
    /// At baseline, with each half training its own.
    pub refit: Axes<Option<f64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub mean: Option<f64>,
    pub sd: Option<f64>,
}

impl Spread {
    pub(super) fn of(values: &[f64]) -> Self {
        Self { mean: defined(mean(values)), sd: defined(sd(values)) }
    }
}

/// Over random subsets of this many sites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub sites: usize,
    pub accuracy: Axes<Spread>,
    pub shifts: BTreeMap<String, Axes<Spread>>,
}

/// An adapted population against its baseline, on the raw responses of the kept sites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// For each kept site: the correlation of its tuning, divided by the ceiling.
    pub site_stability: Vec<Option<f64>>,
    pub median_site_stability: Option<f64>,
    pub cka: Option<f64>,
    pub cka_ceiling: Option<f64>,
    pub cka_debiased: Option<f64>,
    pub cka_debiased_ceiling: Option<f64>,
}

/// The splits for a measure that refits or builds Gram matrices for each.
fn costly_splits(settings: &AnalysisSettings, trials: &Repeats) -> Splits {
    let mut splits = settings.draw_splits(trials);
    splits.0.truncate(settings.resamplings(settings.splits, trials.ids.len()));
    splits
}

/// The readouts' rows for some of a study's images.
fn rows_for(readout: &Readout, trained: &[usize], images: &[usize]) -> Readout {
    let rows: Vec<usize> =
        images.iter().map(|image| trained.binary_search(image).unwrap_or(trained.len())).collect();
    let intercepts = rows.iter().map(|&row| readout.intercepts[row]).collect();
    Readout { weights: readout.weights.select(Axis(0), &rows), intercepts }
}

pub(super) fn prediction_reliability(
    settings: &AnalysisSettings,
    study: &Study,
    model: &Model,
    features: &[Repeats],
) -> PredictionReliability {
    let mut result = PredictionReliability::default();
    let varied = |axis: usize| model.summary.gain[axis].is_some() && !model.kept.is_empty();
    for (name, trials) in
        study.conditions.iter().zip(features).filter(|(_, trials)| trials.most_repetitions() > 1)
    {
        let frozen = Axes::from_fn(|axis| {
            let predictions =
                rows_for(&model.readouts[axis], &model.images, &trials.ids).predict_trials(trials);
            defined(predictions.reliability(&settings.draw_splits(trials))[0]).filter(|_| varied(axis))
        });
        result.frozen.insert(name.clone(), frozen);
    }
    let repeated = features[UNADAPTED].repeated();
    if repeated.ids.len() >= crate::analysis::model::MIN_IMAGES {
        let ([x, y], folds) = (study.targets(&repeated.ids), settings.draw_folds(repeated.ids.len()));
        let refit =
            Bank::refit_reliability(&repeated, &[&x, &y], &folds, &costly_splits(settings, &repeated));
        result.refit = Axes::from_fn(|axis| defined(refit[axis]).filter(|_| varied(axis)));
    }
    result
}

pub(super) fn site_curve(
    settings: &AnalysisSettings,
    study: &Study,
    features: &[Repeats],
) -> Vec<CurvePoint> {
    let baseline = &features[UNADAPTED];
    let (targets, folds) = (study.targets(&baseline.ids), settings.draw_folds(baseline.ids.len()));
    let means: Vec<Array2<f64>> = features.iter().map(Repeats::means).collect();
    let contrasts = study.contrasts();
    let mut rng = stream(settings.seed, "subsets");
    let point = |size: usize| {
        // Per axis: the accuracy, then each contrast, for every subset.
        let mut values = [0, 1].map(|_| vec![Vec::new(); 1 + contrasts.len()]);
        for _ in 0..settings.resamplings(SUBSETS, baseline.ids.len()) {
            let sites = rand::seq::index::sample(&mut rng, baseline.sites(), size).into_vec();
            let subset = |means: &Array2<f64>| match means.nrows() {
                0 => Array2::zeros((0, size)),
                _ => means.select(Axis(1), &sites),
            };
            let means: Vec<Array2<f64>> = means.iter().map(subset).collect();
            let basis = Basis::new(means[UNADAPTED].clone());
            let banks = basis.fit(&[&targets[0], &targets[1]], &folds);
            for axis in (0..2).filter(|&axis| varies(&targets[axis])) {
                let readout = banks[axis].readout(&basis);
                let predict = |(trials, means): (&Repeats, &Array2<f64>)| {
                    rows_for(&readout, &baseline.ids, &trials.ids).predict_each(means.view())
                };
                let predictions: Vec<Vec<f64>> = features.iter().zip(&means).map(predict).collect();
                values[axis][0].push(banks[axis].accuracy(&targets[axis]));
                for (values, (_, a, b)) in values[axis][1..].iter_mut().zip(&contrasts) {
                    let shared =
                        features[*a].ids.iter().zip(&predictions[*a]).filter_map(|(image, position)| {
                            Some(position - predictions[*b][features[*b].ids.binary_search(image).ok()?])
                        });
                    values.push(mean(&shared.collect::<Vec<_>>()));
                }
            }
        }
        let spread = |index: usize| Axes::from_fn(|axis| Spread::of(&values[axis][index]));
        let shifts =
            (1..).zip(&contrasts).map(|(index, contrast)| (contrast.0.clone(), spread(index))).collect();
        CurvePoint { sites: size, accuracy: spread(0), shifts }
    };
    (10..=baseline.sites().min(110)).step_by(10).map(point).collect()
}

pub(super) fn geometry(
    settings: &AnalysisSettings,
    study: &Study,
    kept: &[usize],
) -> BTreeMap<String, Geometry> {
    let baseline = study.repeats(UNADAPTED, kept);
    let compare = |adapter: usize| {
        let [before, after] = baseline.in_common(&study.repeats(adapter, kept));
        if before.ids.len() < 4 || kept.is_empty() {
            return None;
        }
        let splits = [&before, &after].map(|trials| settings.draw_splits(trials));
        let stability = site_stability([&before, &after], splits.each_ref());
        let alignment = cka(before.means().view(), after.means().view());
        let [a, b] =
            [&before, &after].map(|trials| cka_reliability(trials, &costly_splits(settings, trials)));
        let geometry = Geometry {
            median_site_stability: defined(median(&stability)),
            site_stability: stability.into_iter().map(defined).collect(),
            cka: defined(alignment[0]),
            cka_ceiling: defined(ceiling(a[0], b[0])),
            cka_debiased: defined(alignment[1]),
            cka_debiased_ceiling: defined(ceiling(a[1], b[1])),
        };
        Some((study.conditions[adapter].clone(), geometry))
    };
    (UNADAPTED + 1..study.conditions.len()).filter_map(compare).collect()
}

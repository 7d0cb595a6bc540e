//! Everything that can be said about some days, at once.

use super::adaptation::{AdapterCounts, Decay, TimeConstant, decay};
use super::columns::{ColumnDecoding, decode_column};
use super::network::{Features, Network, analyze_features, neuralization};
use super::pool::pool;
use super::population::{
    CurvePoint, Geometry, PredictionReliability, geometry, prediction_reliability, site_curve,
};
use super::tolerance::{ToleranceAnalysis, tolerance_in};
use crate::analysis::decoder::{Accuracy, Axes, DecoderSummary};
use crate::analysis::model::Model;
use crate::analysis::shifts::{Comparison, Contrast, ImagePositions};
use crate::analysis::study::{Study, UNADAPTED};
use crate::analysis::{AnalysisSettings, Day, Responses};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What to analyse beyond the usual.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Puts different animals' sites side by side.
    pub pool: bool,
    /// Further columns of the stimulus table to decode.
    pub decode: Vec<String>,
    /// Columns whose values are the states for RDM tolerance. Conditions are always compared.
    pub tolerance: Vec<String>,
    /// One per day that has them, for the decay during the adapter.
    pub adapter_counts: Vec<AdapterCounts>,
    /// A network's features, to be decoded, suppressed and neuralized.
    pub features: Option<Features>,
    /// By adapter, for the suppression. If empty, the fitted ones are used.
    pub time_constants: BTreeMap<String, TimeConstant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub settings: AnalysisSettings,
    pub inputs: Vec<String>,
    /// The number used, by condition.
    pub presentations: BTreeMap<String, usize>,
    #[serde(flatten)]
    pub decoder: DecoderSummary,
    pub shifts: BTreeMap<String, Contrast>,
    pub main_contrast: Option<String>,
    pub conclusion: String,
    pub warnings: Vec<String>,
    /// By day: its unadapted presentations minus the training baseline.
    pub drift: BTreeMap<String, Contrast>,
    pub positions: Vec<ImagePositions>,
    pub prediction_reliability: PredictionReliability,
    pub site_curve: Vec<CurvePoint>,
    /// By adapter, against the baseline.
    pub geometry: BTreeMap<String, Geometry>,
    /// By what the states differ in: `condition`, or a column.
    pub tolerance: BTreeMap<String, ToleranceAnalysis>,
    pub columns: BTreeMap<String, ColumnDecoding>,
    /// By adapter.
    pub decay: BTreeMap<String, Decay>,
    /// For the caller to fill from [`analyze_window`], since it needs other counts.
    pub over_time: Vec<TimePoint>,
    pub network: Option<Network>,
}

/// The decoder and the shifts for one counting window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimePoint {
    pub window_ms: [f64; 2],
    pub sites_kept: usize,
    pub accuracy: Axes<Accuracy>,
    pub gain: Axes<Option<f64>>,
    pub shifts: BTreeMap<String, Contrast>,
}

/// `days` are in order of time.
pub fn analyze(settings: &AnalysisSettings, days: &[Day], options: &Options) -> Result<Analysis> {
    analyze_responses(settings, days.iter().map(Responses::from).collect(), options)
}

pub fn analyze_responses(
    settings: &AnalysisSettings,
    days: Vec<Responses>,
    options: &Options,
) -> Result<Analysis> {
    let inputs = days.iter().map(|day| day.name.clone()).collect();
    let (study, model) = fit(settings, days, options.pool)?;
    let comparison = Comparison::new(&study, &model.summary, settings.method, true);
    let shifts = comparison.shifts(None);
    let drift =
        study.days.iter().enumerate().filter_map(|(day, name)| Some((name.clone(), comparison.drift(day)?)));
    let count = |condition: usize| study.rows.iter().filter(|row| study.belongs(row, condition)).count();

    let mut warnings: Vec<String> = shifts.order_warning.iter().cloned().collect();
    if model.summary.trained_on.repetitions < 2 {
        warnings.push("most images were shown once, so sites were not selected by reliability".to_owned());
    }
    let unmatched = study.unmatched.iter().filter(|&&unmatched| unmatched).count();
    if unmatched > 0 {
        warnings.push(format!("{unmatched} sites are left out: an earlier input lacks or excludes them"));
    }

    let mut tolerance = BTreeMap::new();
    if let Ok(across_conditions) = tolerance_in(&study, "condition") {
        tolerance.insert("condition".to_owned(), across_conditions);
    }
    for column in &options.tolerance {
        tolerance.insert(column.clone(), tolerance_in(&study, column)?);
    }
    let geometry = geometry(settings, &study, &model.kept);
    // Last, since these and the two above each hold a copy of all responses.
    let features: Vec<_> =
        (0..study.conditions.len()).map(|condition| model.features(&study, condition)).collect();
    let decode = |name: &String| Ok((name.clone(), decode_column(settings, &study, &features, name)?));
    let decay = decay(&study, &model.kept, &options.adapter_counts);
    let network = |network: &Features| {
        let fitted = decay.iter().filter_map(|(name, decay)| Some((name.clone(), decay.tau_ms?))).collect();
        let given = Some(&options.time_constants).filter(|given| !given.is_empty());
        let neuralization = neuralization(settings, &study, &features, network)?;
        anyhow::Ok(Network {
            neuralization,
            ..analyze_features(settings, network, given.unwrap_or(&fitted))?
        })
    };
    Ok(Analysis {
        settings: settings.clone(),
        inputs,
        presentations: study
            .conditions
            .iter()
            .enumerate()
            .map(|(c, name)| (name.clone(), count(c)))
            .collect(),
        conclusion: shifts.conclusion(&model.summary),
        shifts: shifts.contrasts,
        main_contrast: shifts.main,
        warnings,
        drift: drift.collect(),
        positions: comparison.positions(),
        columns: options.decode.iter().map(decode).collect::<Result<_>>()?,
        network: options.features.as_ref().map(network).transpose()?,
        prediction_reliability: prediction_reliability(settings, &study, &model, &features),
        site_curve: site_curve(settings, &study, &features),
        geometry,
        tolerance,
        decay,
        over_time: Vec::new(),
        decoder: model.summary,
    })
}

/// Selects sites and trains afresh on `days`, which were counted in `window_ms`.
pub fn analyze_window(
    settings: &AnalysisSettings,
    days: Vec<Responses>,
    pooled: bool,
    window_ms: [f64; 2],
) -> Result<TimePoint> {
    let (study, model) = fit(settings, days, pooled)?;
    let shifts = Comparison::new(&study, &model.summary, settings.method, false).shifts(None).contrasts;
    let DecoderSummary { sites_kept, accuracy, gain, .. } = model.summary;
    Ok(TimePoint { window_ms, sites_kept, accuracy, gain, shifts })
}

fn fit(settings: &AnalysisSettings, days: Vec<Responses>, pooled: bool) -> Result<(Study, Model)> {
    let mut study = if pooled { pool(settings, days)? } else { prepare(settings, days)? };
    let model = Model::fit(settings, &study).with_context(|| study.days.join(", "))?;
    model.decode(&mut study);
    Ok((study, model))
}

/// One animal's days, with the training baseline chosen and the daily correction made.
pub(super) fn prepare(settings: &AnalysisSettings, days: Vec<Responses>) -> Result<Study> {
    settings.validate()?;
    let mut study = Study::new(days)?;
    let count = study.days.len();
    ensure!(!study.rows.is_empty(), "{} has no valid presentation to analyse", study.days.join(", "));
    ensure!(
        study.rows.iter().any(|row| row.condition == UNADAPTED),
        "{} has no `baseline` presentation to train on, only {}; add the session or table that holds the baseline",
        study.days.join(", "),
        study.conditions[1..].join(", ")
    );
    study.choose_baseline(count, settings.min_baseline_repetitions);
    if settings.normalizer_correction && count > 1 {
        let blank = study.blank(settings)?;
        (0..count).try_for_each(|day| study.correct(day, blank))?;
    }
    Ok(study)
}

//! How responses decay while the adapter drifts.

use crate::analysis::math::{Exponential, defined, fit_exponentials, mean, median, sd};
use crate::analysis::study::Study;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The part of the adapter that is fitted, from its onset.
pub const ADAPTER_WINDOW_MS: [f64; 2] = [100.0, 1100.0];
pub const ADAPTER_BINS: usize = 100;
const MIN_R2: f64 = 0.3;

/// One day's spikes during one adapter.
#[derive(Clone, Debug)]
pub struct AdapterCounts {
    /// The animal or, if it has no name, the day: what pooled sites are named after.
    pub source: String,
    pub condition: String,
    pub sites: Vec<String>,
    pub trials: usize,
    /// `[bin, site]`, summed over the trials, in [`ADAPTER_BINS`] bins of [`ADAPTER_WINDOW_MS`].
    pub sums: Array2<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeConstant {
    pub mean: f64,
    pub sd: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecayFit {
    /// In spikes per bin.
    pub amplitude: Option<f64>,
    /// Undefined if the response does not fall.
    pub tau_ms: Option<f64>,
    pub r2: Option<f64>,
}

impl From<&Exponential> for DecayFit {
    fn from(fit: &Exponential) -> Self {
        let tau_ms = defined(fit.k_per_ms.recip()).filter(|&tau| tau > 0.0 && !fit.r2.is_nan());
        Self { amplitude: defined(fit.c), tau_ms, r2: defined(fit.r2) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decay {
    /// Spikes per bin and site, averaged over the kept sites.
    pub response: Vec<f64>,
    pub population: DecayFit,
    /// The kept sites that are fitted well under some adapter.
    pub sites: BTreeMap<String, DecayFit>,
    /// Over those of them that decay.
    pub tau_ms: Option<TimeConstant>,
    pub median_tau_ms: Option<f64>,
}

pub(super) fn decay(study: &Study, kept: &[usize], counts: &[AdapterCounts]) -> BTreeMap<String, Decay> {
    let bin_ms = (ADAPTER_WINDOW_MS[1] - ADAPTER_WINDOW_MS[0]) / ADAPTER_BINS as f64;
    let t_ms: Vec<f64> = (0..ADAPTER_BINS).map(|bin| bin as f64 * bin_ms).collect();
    let columns: BTreeMap<&str, usize> =
        kept.iter().map(|&site| study.sites[site].as_str()).zip(0..).collect();
    let mut totals: BTreeMap<&String, (Array2<f64>, ndarray::Array1<f64>)> = BTreeMap::new();
    for part in
        counts.iter().filter(|part| part.trials > 0 && part.sums.dim() == (ADAPTER_BINS, part.sites.len()))
    {
        for (site, sums) in part.sites.iter().zip(part.sums.columns()) {
            let name = if study.pooled { format!("{}/{site}", part.source) } else { site.clone() };
            let Some(&column) = columns.get(name.as_str()) else { continue };
            let empty = || (Array2::zeros((ADAPTER_BINS, kept.len())), ndarray::Array1::zeros(kept.len()));
            let (total, trials) = totals.entry(&part.condition).or_insert_with(empty);
            total.column_mut(column).scaled_add(1.0, &sums);
            trials[column] += part.trials as f64;
        }
    }
    let mut fitted = Vec::new();
    for (name, (total, trials)) in totals {
        let curves = total / trials.mapv(|count| count.max(1.0));
        let response = curves.sum_axis(Axis(1)) / trials.iter().filter(|&&count| count > 0.0).count() as f64;
        fitted.push((name, response, fit_exponentials(&t_ms, curves.view())));
    }
    let good = |column: &usize| fitted.iter().any(|(.., fits)| fits[*column].r2 > MIN_R2);
    let mut decays = BTreeMap::new();
    for (name, response, fits) in &fitted {
        let site = |column: usize| (study.sites[kept[column]].clone(), DecayFit::from(&fits[column]));
        let sites: BTreeMap<String, DecayFit> = (0..kept.len()).filter(good).map(site).collect();
        let taus: Vec<f64> = sites.values().filter_map(|fit| fit.tau_ms).collect();
        let decay = Decay {
            population: DecayFit::from(&fit_exponentials(&t_ms, response.view().insert_axis(Axis(1)))[0]),
            response: response.to_vec(),
            tau_ms: defined(mean(&taus)).map(|mean| TimeConstant { mean, sd: sd(&taus) }),
            median_tau_ms: defined(median(&taus)),
            sites,
        };
        decays.insert((*name).clone(), decay);
    }
    decays
}

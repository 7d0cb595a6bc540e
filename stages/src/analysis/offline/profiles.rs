//! Subjects' profiles of tolerance over regions, and how well models' layers follow them.

use crate::analysis::math::{defined, mean, noise_ceiling, spearman, t_test_below};
use anyhow::{Result, ensure};
use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileAnalysis {
    pub regions: Vec<String>,
    pub subjects: usize,
    pub mean_profile: Vec<f64>,
    /// The mean over subjects of the rank correlation with the regions' order.
    pub trend: Option<f64>,
    pub ceiling_lower: Option<f64>,
    pub ceiling_upper: Option<f64>,
    pub models: BTreeMap<String, ModelFit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelFit {
    /// Interpolated to the regions.
    pub profile: Vec<f64>,
    /// With each subject.
    pub correlations: Vec<Option<f64>>,
    pub mean: Option<f64>,
    /// One-tailed. A small value says that the model falls short of the noise ceiling.
    pub p_below_ceiling: Option<f64>,
}

/// `profiles` is `[subject, region]`. Each model has one value per layer.
pub fn compare_profiles(
    regions: Vec<String>,
    profiles: ArrayView2<f64>,
    models: &BTreeMap<String, Vec<f64>>,
) -> Result<ProfileAnalysis> {
    let (subjects, length) = profiles.dim();
    ensure!(
        subjects >= 2 && length >= 3,
        "a noise ceiling needs at least 2 subjects and 3 regions, and there are {subjects} and {length}"
    );
    let [lower, upper] = noise_ceiling(profiles);
    let correlate = |other: &[f64]| {
        profiles.rows().into_iter().map(|row| spearman(&row.to_vec(), other)).collect::<Vec<_>>()
    };
    let fit = |(name, layers): (&String, &Vec<f64>)| {
        ensure!(layers.len() >= 2, "model `{name}` needs at least 2 layers");
        let interpolate = |region: usize| {
            let (below, rest) =
                (region * (layers.len() - 1) / (length - 1), region * (layers.len() - 1) % (length - 1));
            let step = layers.get(below + 1).map_or(0.0, |above| above - layers[below]);
            layers[below] + step * rest as f64 / (length - 1) as f64
        };
        let profile: Vec<f64> = (0..length).map(interpolate).collect();
        let correlations = correlate(&profile);
        let fit = ModelFit {
            profile,
            mean: defined(mean(&correlations)),
            p_below_ceiling: defined(t_test_below(&correlations, lower)),
            correlations: correlations.into_iter().map(defined).collect(),
        };
        Ok((name.clone(), fit))
    };
    Ok(ProfileAnalysis {
        regions,
        subjects,
        mean_profile: (profiles.sum_axis(Axis(0)) / subjects as f64).to_vec(),
        trend: defined(mean(&correlate(&(0..length).map(|rank| rank as f64).collect::<Vec<_>>()))),
        ceiling_lower: defined(lower),
        ceiling_upper: defined(upper),
        models: models.iter().map(fit).collect::<Result<_>>()?,
    })
}

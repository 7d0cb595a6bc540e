//! How well single sites respond, and which of them take part.

use super::AnalysisSettings;
use super::math::{Repeats, defined, mean, varies};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteSummary {
    pub name: String,
    /// By the operator, or because an earlier day lacks it.
    pub excluded: bool,
    pub kept: bool,
    /// Split-half, at baseline.
    pub reliability: Option<f64>,
    /// d′ between its best tenth of the images and the blank, or its worst tenth if there is none.
    pub visual_drive: Option<f64>,
    /// Degrees per unit of its feature, in x and y; zero unless it is kept.
    pub weight: [f64; 2],
}

/// Judges every site by its `baseline`. Where nothing is repeated, all that vary are kept.
pub(super) fn judge(
    settings: &AnalysisSettings,
    names: &[String],
    usable: &[usize],
    baseline: &Repeats,
    noise: &Noise,
    blank: Option<&Array2<f64>>,
) -> Vec<SiteSummary> {
    let mut sites: Vec<SiteSummary> = names
        .iter()
        .map(|name| SiteSummary { name: name.clone(), excluded: true, ..Default::default() })
        .collect();
    let repeated = baseline.median_repetitions() >= 2;
    let measures = repeated.then(|| {
        (baseline.reliability(&settings.draw_splits(baseline)), visual_drive(baseline, noise, blank))
    });
    for &index in usable {
        let site = &mut sites[index];
        site.excluded = false;
        if let Some((reliability, drive)) = &measures {
            (site.reliability, site.visual_drive) = (defined(reliability[index]), defined(drive[index]));
            site.kept = reliability[index] > settings.min_reliability
                && settings.min_visual_drive.is_none_or(|least| drive[index] > least);
        } else {
            site.kept = varies(&noise.means.column(index).to_vec());
        }
    }
    sites
}

/// A one-way analysis of variance of each site over images.
pub(super) struct Noise {
    /// `[image, site]`
    means: Array2<f64>,
    within: Array1<f64>,
    between: Array1<f64>,
    freedom: f64,
    repetitions: f64,
}

impl Noise {
    pub fn of(repeats: &Repeats) -> Self {
        let means = repeats.means();
        let counts: Array1<f64> = repeats.images.iter().map(|image| image.nrows() as f64).collect();
        let (total, images) = (counts.sum(), counts.len() as f64);
        let mut within = Array1::<f64>::zeros(repeats.sites());
        for (image, mean) in repeats.images.iter().zip(means.rows()) {
            for trial in image.rows() {
                ndarray::azip!((sum in &mut within, value in &trial, mean in &mean) *sum += (value - mean).powi(2));
            }
        }
        let between = counts.dot(&(&means - &(counts.dot(&means) / total)).pow2()) / (images - 1.0);
        let freedom = total - images;
        Self { means, within: within / freedom, between, freedom, repetitions: total / images }
    }

    /// The variance between images over that within them, for one repetition, averaged over `sites`.
    /// No site is selected for it, so it is unbiased and does not change as repetitions are added.
    pub fn signal_to_noise(&self, sites: &[usize]) -> f64 {
        let noisy = sites.iter().filter(|&&site| self.within[site] > 0.0);
        let ratios: Vec<f64> = noisy.map(|&site| self.between[site] / self.within[site]).collect();
        let f = mean(&ratios) * (self.freedom - 2.0) / self.freedom;
        if f < 1.0 { 0.0 } else { (f - 1.0) / self.repetitions }
    }
}

/// Images are chosen on half the repetitions and measured on the others, so noise scores zero.
fn visual_drive(baseline: &Repeats, noise: &Noise, blank: Option<&Array2<f64>>) -> Vec<f64> {
    let repeated: Vec<usize> =
        (0..baseline.images.len()).filter(|&i| baseline.images[i].nrows() >= 2).collect();
    let halves = baseline.odd_and_even().map(|half| half.select(Axis(0), &repeated));
    let blank = blank.and_then(|trials| trials.mean_axis(Axis(0)));
    let (images, tenth) = (repeated.len(), repeated.len().div_ceil(10));
    let mut pairs: Vec<(f64, f64)> = Vec::new();
    let mut contrast = |site: usize, choose: &Array2<f64>, measure: &Array2<f64>| {
        pairs.clear();
        pairs.extend(choose.column(site).into_iter().copied().zip(measure.column(site).into_iter().copied()));
        let level = |pairs: &[(f64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>() / tenth as f64;
        let by_choice = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
        pairs.select_nth_unstable_by(tenth - 1, by_choice);
        let floor = blank.as_ref().map_or(level(&pairs[..tenth]), |blank| blank[site]);
        pairs.select_nth_unstable_by(images - tenth, by_choice);
        level(&pairs[images - tenth..]) - floor
    };
    (0..baseline.sites())
        .map(|site| {
            let both = contrast(site, &halves[0], &halves[1]) + contrast(site, &halves[1], &halves[0]);
            both / 2.0 / noise.within[site].sqrt()
        })
        .collect()
}

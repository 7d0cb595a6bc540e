//! The `[analysis]` table of the rig file.

use super::math::Normalisation;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Above this many images a fit is costly, and fewer resamplings are as steady as many.
pub(super) const LARGE_SET: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Recommended,
    /// The paper's choices throughout. Settings that depart from them are refused.
    Published,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnalysisSettings {
    pub method: Method,
    pub seed: u64,
    /// If absent: `share`, or `pattern` for the published method and for signed responses.
    pub normalisation: Option<Normalisation>,
    /// A site is kept if its split-half reliability at baseline exceeds this.
    pub min_reliability: f64,
    /// If set, its visual drive (a d′) must exceed this too.
    pub min_visual_drive: Option<f64>,
    /// The grey image that visual drive is measured against.
    pub blank_stimulus: Option<String>,
    pub splits: usize,
    /// If absent: 4, or 10 for a large image set.
    pub folds: Option<usize>,
    /// If absent: 100, or fewer for a large image set.
    pub shuffles: Option<usize>,
    /// The decoder does not freeze before the median image has been shown this often.
    pub min_baseline_repetitions: usize,
    /// Puts every day on the first day's scale, by its responses to the normalizer images.
    pub normalizer_correction: bool,
    /// The population reliability that the baseline forecast aims at.
    pub target_reliability: f64,
    /// The half-width of the live interval that the adapter forecast aims at.
    pub target_half_width_deg: f64,
    /// Site gains that spread by more than this fraction raise a warning.
    pub max_gain_drift: f64,
}

impl Default for AnalysisSettings {
    fn default() -> Self {
        Self {
            method: Method::Recommended,
            seed: 0,
            normalisation: None,
            min_reliability: 0.2,
            min_visual_drive: None,
            blank_stimulus: None,
            splits: 20,
            folds: None,
            shuffles: None,
            min_baseline_repetitions: 10,
            normalizer_correction: false,
            target_reliability: 0.6,
            target_half_width_deg: 0.35,
            max_gain_drift: 0.05,
        }
    }
}

impl AnalysisSettings {
    pub fn validate(&self) -> Result<()> {
        let ranges = [
            ("min_reliability", Some(self.min_reliability), -1000.0, 0.999),
            ("min_visual_drive", self.min_visual_drive, -100.0, 100.0),
            ("splits", Some(self.splits as f64), 1.0, 1000.0),
            ("folds", self.folds.map(|folds| folds as f64), 2.0, 100.0),
            ("shuffles", self.shuffles.map(|shuffles| shuffles as f64), 1.0, 1000.0),
            ("min_baseline_repetitions", Some(self.min_baseline_repetitions as f64), 2.0, 10_000.0),
            ("target_reliability", Some(self.target_reliability), 0.01, 0.999),
            ("target_half_width_deg", Some(self.target_half_width_deg), 0.001, 100.0),
            ("max_gain_drift", Some(self.max_gain_drift), 0.001, 10.0),
        ];
        for (key, value, low, high) in ranges {
            value.map_or(Ok(()), |value| crate::within(&format!("analysis.{key}"), value, low, high))?;
        }
        if self.method == Method::Published {
            let paper = Self::default();
            let departures = [
                ("normalisation", self.normalisation.is_some_and(|name| name != Normalisation::Pattern)),
                ("min_reliability", self.min_reliability != paper.min_reliability),
                ("min_visual_drive", self.min_visual_drive.is_some()),
                ("splits", self.splits != paper.splits),
                ("folds", self.folds.is_some_and(|folds| folds != 4 && folds != 10)),
                ("shuffles", self.shuffles.is_some_and(|shuffles| shuffles != 100)),
                ("normalizer_correction", self.normalizer_correction),
            ];
            for (key, departs) in departures {
                ensure!(
                    !departs,
                    "analysis.{key} departs from analysis.method = \"published\"; remove one of the two"
                );
            }
        }
        Ok(())
    }

    /// The normalisation for responses that are, or are not, `signed`.
    pub(super) fn normalisation_for(&self, signed: bool) -> Result<Normalisation> {
        ensure!(
            !(signed && self.normalisation == Some(Normalisation::Share)),
            "some responses are negative, so they have no shares; set analysis.normalisation to \
             \"pattern\", \"site_baseline\" or \"none\""
        );
        let centred = signed || self.method == Method::Published;
        Ok(self.normalisation.unwrap_or(if centred { Normalisation::Pattern } else { Normalisation::Share }))
    }

    /// How many of the `usual` resamplings to run on this many images.
    pub(super) fn resamplings(&self, usual: usize, images: usize) -> usize {
        if images <= LARGE_SET || self.method == Method::Published {
            return usual;
        }
        (usual * 40 / images).max(2).min(usual)
    }

    pub(super) fn draw_folds(&self, images: usize) -> super::math::Folds {
        let folds = self.folds.unwrap_or(if images > LARGE_SET { 10 } else { 4 });
        let shuffles = self.shuffles.unwrap_or(self.resamplings(100, images));
        super::math::Folds::draw(self.seed, images, folds, shuffles)
    }

    pub(super) fn draw_splits(&self, repeats: &super::math::Repeats) -> super::math::Splits {
        super::math::Splits::draw(self.seed, repeats.most_repetitions(), self.splits)
    }
}

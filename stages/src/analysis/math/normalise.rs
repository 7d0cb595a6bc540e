//! From one trial's responses to the decoder's features.

use super::repeats::Repeats;
use super::stats::{column_scales, mean, standardise};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Normalisation {
    /// Divided by the trial's mean over sites.
    #[default]
    Share,
    /// Standardised across sites within the trial, as in the paper.
    Pattern,
    /// Each site standardised by its image means at baseline.
    SiteBaseline,
    /// The same with each condition's own statistics. It erases any mean shift: a negative control.
    SiteOwn,
    None,
}

impl Normalisation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Share => "share",
            Self::Pattern => "pattern",
            Self::SiteBaseline => "site_baseline",
            Self::SiteOwn => "site_own",
            Self::None => "none",
        }
    }
}

/// A normalisation with its constants fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scaler {
    Share,
    Pattern,
    Sites { centre: Vec<f64>, scale: Vec<f64> },
    None,
}

impl Scaler {
    /// The `reference` is the baseline or, for [`Normalisation::SiteOwn`], the condition itself.
    pub fn new(normalisation: Normalisation, reference: &Repeats) -> Self {
        match normalisation {
            Normalisation::Share => Self::Share,
            Normalisation::Pattern => Self::Pattern,
            Normalisation::SiteBaseline | Normalisation::SiteOwn => {
                let (centre, scale) = column_scales(reference.means().view());
                Self::Sites { centre: centre.to_vec(), scale: scale.to_vec() }
            }
            Normalisation::None => Self::None,
        }
    }

    pub fn apply(&self, trial: &mut [f64]) {
        match self {
            Self::Share => match mean(trial) {
                level if level > 0.0 => trial.iter_mut().for_each(|value| *value /= level),
                _ => trial.fill(1.0),
            },
            Self::Pattern => standardise(trial),
            Self::Sites { centre, scale } => {
                for ((value, centre), scale) in trial.iter_mut().zip(centre).zip(scale) {
                    *value = (*value - centre) * scale;
                }
            }
            Self::None => {}
        }
    }

    pub fn apply_to_all(&self, mut repeats: Repeats) -> Repeats {
        for mut trial in repeats.images.iter_mut().flat_map(|image| image.rows_mut()) {
            self.apply(trial.as_slice_mut().expect("trials are contiguous"));
        }
        repeats
    }
}

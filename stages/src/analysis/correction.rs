//! The labs' daily correction: each site is z-scored on that day's responses to the normalizer
//! images. It is then given the first day's mean and SD, so that counts stay counts.

use super::math::Repeats;
use super::study::{Row, Study, UNADAPTED};
use anyhow::{Result, bail};
use ndarray::{Array1, Axis};
use serde::{Deserialize, Serialize};

/// With fewer, the correction would add far more error than days drift.
const MIN_PRESENTATIONS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Correction {
    scale: Vec<f64>,
    offset: Vec<f64>,
}

impl Correction {
    pub fn apply(&self, sites: &[usize], values: &mut [f64]) {
        for (value, &site) in values.iter_mut().zip(sites) {
            *value = *value * self.scale[site] + self.offset[site];
        }
    }
}

impl Study {
    pub(super) fn is_normalizer(&self, row: &Row, day: usize, blank: Option<usize>) -> bool {
        let unadapted = row.closed && row.day == day && row.condition == UNADAPTED;
        unadapted && self.images[row.image].normalizer && Some(row.image) != blank
    }

    /// Puts a day on the first day's scale. The first day itself is only checked.
    pub(super) fn correct(&mut self, day: usize, blank: Option<usize>) -> Result<()> {
        self.corrections[day] = None;
        let sites: Vec<usize> = (0..self.sites.len()).collect();
        let [first, own] =
            [0, day].map(|day| self.gather(&|row| self.is_normalizer(row, day, blank), &sites));
        let shared = first.in_common(&own);
        let shown = |repeats: &Repeats| repeats.images.iter().map(|image| image.nrows()).sum::<usize>();
        let count = shown(&shared[0]).min(shown(&shared[1]));
        if count < MIN_PRESENTATIONS {
            bail!(
                "{} has {count} unadapted presentations of the days' common normalizer images, and the daily \
                 correction needs {MIN_PRESENTATIONS}; show more, or turn analysis.normalizer_correction off",
                self.days[day]
            );
        }
        if day > 0 {
            let [(first_mean, first_sd), (mean, sd)] = shared.each_ref().map(mean_and_sd);
            let ratio =
                |(first, own): (&f64, &f64)| if *first > 0.0 && *own > 0.0 { first / own } else { 1.0 };
            let scale: Array1<f64> = first_sd.iter().zip(&sd).map(ratio).collect();
            let offset = (first_mean - mean * &scale).to_vec();
            self.corrections[day] = Some(Correction { scale: scale.to_vec(), offset });
        }
        Ok(())
    }
}

/// Over single presentations, with each image given equal weight.
fn mean_and_sd(repeats: &Repeats) -> (Array1<f64>, Array1<f64>) {
    let average = |repeats: &Repeats| repeats.means().sum_axis(Axis(0)) / repeats.images.len() as f64;
    let mean = average(repeats);
    let variance = average(&repeats.map(&|_, image| (image - &mean).pow2()));
    (mean, variance.sqrt())
}

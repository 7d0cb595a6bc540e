//! How long to go on, and what threatens the result.

use crate::analysis::AnalysisSettings;
use crate::analysis::math::{Scaler, defined, half_width, mean, sd};
use crate::analysis::model::Model;
use crate::analysis::shifts::{Contrast, Shifts};
use crate::analysis::study::{Row, Study, UNADAPTED};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A target further off than this many blocks is called out of reach.
const HORIZON: usize = 2000;
/// How many early and late presentations are compared for drift: at least, and at most.
const DRIFT_WINDOW: [usize; 2] = [80, 200];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub current: Option<f64>,
    pub target: f64,
    /// Still to be recorded: zero once the target is met, undefined if it is out of reach.
    pub blocks_needed: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub block: u32,
    /// Baseline blocks until the population's response is reliable enough, while they still train.
    pub reliability: Option<Forecast>,
    /// Adapter blocks, of both directions together, until the half-width in degrees is small enough.
    pub interval: Option<Forecast>,
    /// The contrast that `interval` is about.
    pub contrast: Option<String>,
    /// The SD, over sites, of the fractional change in gain since this condition began.
    pub gain_drift: Option<f64>,
    /// Today's unadapted presentations minus the training baseline.
    pub drift: Option<Contrast>,
    /// The warnings that stand. Each was also given as a notice when it arose.
    pub warnings: Vec<String>,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sentence = |forecast: &Forecast, blocks: &str, goal: String| match forecast.blocks_needed {
            Some(0) => format!("Reached {goal}."),
            Some(count) => format!("About {count} more {blocks} blocks to reach {goal}."),
            None => format!("At this rate, more {blocks} blocks will not reach {goal}."),
        };
        let mut sentences = Vec::new();
        if let Some(forecast) = &self.reliability {
            sentences.push(sentence(
                forecast,
                "baseline",
                format!("a population reliability of {}", forecast.target),
            ));
        }
        if let (Some(forecast), Some(name)) = (&self.interval, &self.contrast) {
            sentences.push(sentence(forecast, "adapter", format!("±{}° on {name}", forecast.target)));
        }
        if sentences.is_empty() {
            sentences.push("Too few blocks for a forecast.".to_owned());
        }
        f.write_str(&sentences.join(" "))
    }
}

/// Spearman–Brown's prophecy, for a baseline of `presentations` in so many `blocks`.
pub(super) fn forecast_reliability(
    settings: &AnalysisSettings,
    model: &Model,
    presentations: usize,
    blocks: usize,
) -> Forecast {
    let target = settings.target_reliability;
    let odds = model.signal_to_noise * presentations as f64 / model.images.len() as f64;
    let more = (target / (1.0 - target) / odds - 1.0) * blocks as f64;
    let blocks_needed = (more <= HORIZON as f64).then(|| more.ceil().max(0.0) as u32);
    Forecast { current: defined(odds / (1.0 + odds)), target, blocks_needed }
}

pub(super) fn forecast_interval(
    settings: &AnalysisSettings,
    shifts: &Shifts,
    axis: usize,
) -> Option<Forecast> {
    let contrast = shifts.contrasts.get(shifts.main.as_ref()?).filter(|contrast| contrast.pairs >= 3)?;
    let (shift, target) = (contrast.axis(axis), settings.target_half_width_deg);
    let (seen, pairs) = (shift.pair_sd?.powi(2), contrast.pairs as f64);
    // A few pairs give a poor variance, while single presentations give a good one that misses
    // whatever a block shares. The pairs count as far as they differ from it by more than chance.
    let floor = shift.trial_noise_sd.map_or(seen, |sd| sd * sd);
    let surprise = (seen / floor - 1.0).powi(2) * (pairs - 1.0) / 2.0;
    let coming = floor + (seen - floor) * (1.0 - 2.0 / surprise).max(0.0);
    let expected = |n: usize| {
        // The median of a sum of squares lies two thirds of a term below its mean.
        let squares = seen * (pairs - 1.0) + coming * (n as f64 - pairs - 2.0 / 3.0).max(0.0);
        half_width(n, (squares / n as f64).sqrt()).hypot(shift.baseline_margin)
    };
    let more = (0..HORIZON).find(|more| expected(contrast.pairs + more) <= target);
    Some(Forecast {
        current: shift.interval.map(|interval| interval.half_width()),
        target,
        blocks_needed: more.map(|more| more as u32 * if shifts.paired { 2 } else { 1 }),
    })
}

pub(super) struct GainDrift {
    pub sd: f64,
    /// It is well beyond what counting noise would give.
    pub certain: bool,
}

/// Compares each site's share of the spikes between a condition's first and latest presentations.
/// Conditions are never mixed, since an adapter changes gains too.
pub(super) fn gain_drift(study: &Study, sites: &[usize], condition: usize) -> Option<GainDrift> {
    let comparable = |row: &&Row| {
        let same_day = row.day == study.today() || (condition == UNADAPTED && row.trains);
        row.closed && row.condition == condition && same_day && study.position(row.image).is_some()
    };
    let rows: Vec<&Row> = study.rows.iter().filter(comparable).collect();
    let today = rows.iter().rev().take_while(|row| row.day == study.today()).count();
    let (earlier, late) = rows.split_at(rows.len() - (rows.len() / 2).min(today).min(DRIFT_WINDOW[1]));
    let mut shown = vec![false; study.images.len()];
    late.iter().for_each(|row| shown[row.image] = true);
    let early: Vec<&Row> =
        earlier.iter().copied().filter(|row| shown[row.image]).take(DRIFT_WINDOW[1]).collect();
    if early.len().min(late.len()) < DRIFT_WINDOW[0] || sites.len() < 2 {
        return None;
    }
    let [(before, before_error), (after, after_error)] = [&early[..], late].map(|rows| {
        let mut values = Vec::with_capacity(rows.len() * sites.len());
        for (index, row) in rows.iter().enumerate() {
            study.append_values(row, sites, &mut values);
            Scaler::Share.apply(&mut values[index * sites.len()..]);
        }
        let shares = Array2::from_shape_vec((rows.len(), sites.len()), values).expect("full rows");
        let n = rows.len() as f64;
        let means = shares.sum_axis(Axis(0)) / n;
        let errors = (shares.pow2().sum_axis(Axis(0)) / n - means.pow2()) / (n - 1.0);
        (means, errors)
    });
    let (mut excess, mut scores) = (Vec::new(), Vec::new());
    for site in 0..sites.len() {
        let (change, level) = (after[site] - before[site], (after[site] + before[site]) / 2.0);
        let error = before_error[site] + after_error[site];
        if error > 0.0 && level > 0.0 {
            excess.push((change * change - error) / (level * level));
            scores.push(change / error.sqrt());
        }
    }
    let certain = sd(&scores).powi(2) > 1.0 + 5.0 * (2.0 / scores.len() as f64).sqrt();
    Some(GainDrift { sd: defined(mean(&excess))?.max(0.0).sqrt(), certain })
}

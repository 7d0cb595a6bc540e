//! A network's features: decoded like sites, suppressed like adapting neurons, and passed through
//! the recorded population.

use super::adaptation::TimeConstant;
use super::population::Spread;
use crate::analysis::AnalysisSettings;
use crate::analysis::decoder::{Accuracy, Axes};
use crate::analysis::math::{Basis, Folds, Repeats, Tests, neuralize, standardise_rows, stream, varies};
use crate::analysis::model::{Fitted, check_size, fit_targets};
use crate::analysis::study::{Study, UNADAPTED, contrasts};
use crate::stimuli::Stimuli;
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Axis, aview1, s};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::BASELINE;
use std::collections::BTreeMap;
use std::sync::Arc;

const STEP_MS: f64 = 50.0;
const STEPS: usize = 61;
const DRAWS: usize = 30;
const NEURALIZATION_FOLDS: usize = 20;
const RESHUFFLES: usize = 5;

/// The mean and SD of each contrast.
pub type MeanShifts = BTreeMap<String, Axes<Spread>>;

#[derive(Clone, Debug)]
pub struct Features {
    pub name: String,
    pub stimuli: Arc<Stimuli>,
    /// For each row of `values`, its row in the stimulus table.
    pub images: Vec<usize>,
    /// `[image, unit]`, as [`scale_features`] leaves them.
    pub values: Array2<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub seed: u64,
    pub images: usize,
    pub units: usize,
    pub accuracy: Axes<Accuracy>,
    pub gain: Axes<Option<f64>>,
    /// Empty without time constants.
    pub suppression: Vec<Suppression>,
    /// By contrast. `baseline` stands for the control that passes through the unadapted population.
    pub neuralization: BTreeMap<String, Axes<Option<Tests>>>,
}

/// The decoded shifts after adapting for `t_ms`, over draws of the units' time constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suppression {
    pub t_ms: f64,
    pub shifts: MeanShifts,
}

/// Standardises each image across units, then rescales each unit to [0, 1] over images.
pub fn scale_features(mut values: Array2<f64>) -> Array2<f64> {
    standardise_rows(&mut values);
    let low = values.fold_axis(Axis(0), f64::INFINITY, |low, value| low.min(*value));
    values -= &low;
    let range = values.fold_axis(Axis(0), 0.0, |high: &f64, value| high.max(*value));
    values *= &range.mapv(|range| if range > 0.0 { range.recip() } else { 0.0 });
    values
}

/// What is left of each unit's response after adapting for `t_ms`.
pub fn suppress(tau_ms: &[f64], t_ms: f64) -> Array1<f64> {
    aview1(tau_ms).mapv(|tau| (-t_ms / tau).exp())
}

impl Features {
    fn targets(&self) -> [Vec<f64>; 2] {
        let position = |&row: &usize| self.stimuli.rows().get(row)?.position_deg;
        [0, 1].map(|axis| self.images.iter().filter_map(position).map(|position| position[axis]).collect())
    }
}

/// Decodes position and, given `time_constants` by adapter, simulates suppression.
pub fn analyze_features(
    settings: &AnalysisSettings,
    features: &Features,
    time_constants: &BTreeMap<String, TimeConstant>,
) -> Result<Network> {
    settings.validate()?;
    let (images, units) = features.values.dim();
    check_size(images, units, &features.name)?;
    let targets = features.targets();
    ensure!(
        targets[0].len() == images,
        "{}: every image needs a position in the stimulus table",
        features.name
    );
    for (name, tau) in time_constants {
        ensure!(
            name != BASELINE && (1e-3..1e15).contains(&tau.mean) && (0.0..1e15).contains(&tau.sd),
            "the time constant of `{name}` must be an adapter's, with a positive mean and an SD of zero or more"
        );
    }
    let basis = Basis::new(features.values.clone());
    let fits = fit_targets(settings, &basis, None, &[&targets[0], &targets[1]]);
    Ok(Network {
        seed: settings.seed,
        images,
        units,
        accuracy: Axes::from_fn(|axis| fits[axis].accuracy),
        gain: Axes::from_fn(|axis| fits[axis].gain),
        suppression: suppression(settings.seed, features, &basis, &fits, time_constants),
        neuralization: BTreeMap::new(),
    })
}

fn suppression(
    seed: u64,
    features: &Features,
    basis: &Basis,
    fits: &[Fitted],
    time_constants: &BTreeMap<String, TimeConstant>,
) -> Vec<Suppression> {
    if time_constants.is_empty() {
        return Vec::new();
    }
    let (images, units) = features.values.dim();
    // Decoding is linear, so each unit adds a fixed amount to the mean position: `[axis, unit]`.
    let mut shares = Array2::zeros((2, units));
    for (mut shares, fit) in shares.rows_mut().into_iter().zip(fits) {
        for start in (0..units).step_by(2048) {
            let part = start..units.min(start + 2048);
            let weights = fit.bank.mean_weights(basis, part.clone().into()).slice_move(s![..images, ..]);
            let products = weights * features.values.slice(s![.., part.clone()]);
            shares.slice_mut(s![part]).assign(&(products.sum_axis(Axis(0)) / images as f64));
        }
    }
    let mut rng = stream(seed, "suppression");
    let names: Vec<String> =
        [BASELINE.to_owned()].into_iter().chain(time_constants.keys().cloned()).collect();
    // `[condition, draw, step, axis]`
    let mut moved = ndarray::Array4::<f64>::zeros((names.len(), DRAWS, STEPS, 2));
    for (condition, tau) in (1..).zip(time_constants.values()) {
        for draw in 0..DRAWS {
            let normal = std::iter::repeat_with(|| rng.sample::<f64, _>(StandardNormal));
            let truncated = normal.filter(|z| z.abs() <= 2.0).map(|z| tau.mean + z * tau.sd);
            let per_step =
                suppress(&truncated.filter(|&tau| tau > 0.0).take(units).collect::<Vec<_>>(), STEP_MS);
            let mut left = Array1::ones(units);
            let unadapted = shares.dot(&left);
            for step in 1..STEPS {
                left *= &per_step;
                moved.slice_mut(s![condition, draw, step, ..]).assign(&(shares.dot(&left) - &unadapted));
            }
        }
    }
    let at = |step: usize| {
        let shift = |(name, a, b): (String, usize, usize)| {
            let draws =
                |axis: usize| &moved.slice(s![a, .., step, axis]) - &moved.slice(s![b, .., step, axis]);
            (name, Axes::from_fn(|axis| Spread::of(&draws(axis).to_vec())))
        };
        Suppression {
            t_ms: step as f64 * STEP_MS,
            shifts: contrasts(&names).into_iter().map(shift).collect(),
        }
    };
    (0..STEPS).map(at).collect()
}

/// Uses the images that have features and were shown in every condition of the `neural` responses.
pub(super) fn neuralization(
    settings: &AnalysisSettings,
    study: &Study,
    neural: &[Repeats],
    features: &Features,
) -> Result<BTreeMap<String, Axes<Option<Tests>>>> {
    if neural.len() < 2 || neural[UNADAPTED].sites() == 0 {
        return Ok(BTreeMap::new());
    }
    let everywhere =
        |image: &&usize| neural.iter().all(|condition| condition.ids.binary_search(image).is_ok());
    let with_features = |&image: &usize| {
        let listed = features.stimuli.identify(&study.images[image].id())?;
        Some((image, features.images.iter().position(|&row| row == listed)?))
    };
    let (images, rows): (Vec<usize>, Vec<usize>) =
        neural[UNADAPTED].ids.iter().filter(everywhere).filter_map(with_features).unzip();
    check_size(
        images.len(),
        features.values.ncols(),
        &format!("{}, among the images shown in every condition,", features.name),
    )?;
    let shared = |condition: &Repeats| {
        condition.select_images(&|image, _| images.binary_search(&image).is_ok()).means()
    };
    let states: Vec<Array2<f64>> = neural.iter().map(shared).collect();
    let (values, [x, y]) = (features.values.select(Axis(0), &rows), study.targets(&images));
    let folds = Folds::draw(
        settings.seed,
        images.len(),
        NEURALIZATION_FOLDS,
        settings.resamplings(RESHUFFLES, images.len()),
    );
    let runs: Vec<_> = folds
        .0
        .iter()
        .map(|labels| neuralize(values.view(), states[UNADAPTED].view(), &states, &[&x, &y], labels))
        .collect();
    let contrast = |(name, a, b): (String, usize, usize)| {
        let tests = Axes::from_fn(|axis| {
            let delta = |image: usize| {
                runs.iter().map(|run| run[a][axis][image] - run[b][axis][image]).sum::<f64>()
                    / runs.len() as f64
            };
            Tests::of(&(0..images.len()).map(delta).collect::<Vec<_>>()).filter(|_| varies([&x, &y][axis]))
        });
        (name, tests)
    };
    Ok(study.contrasts().into_iter().map(contrast).collect())
}

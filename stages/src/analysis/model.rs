//! Training the decoder on a study's baseline.

use super::AnalysisSettings;
use super::decoder::{Accuracy, Axes, Decoder, DecoderSummary, HeldOut, Training, Weights};
use super::math::{
    Bank, Basis, MOST_IMAGES_WITH_ANY_SITES, Normalisation, Readout, Repeats, Scaler, defined, slope, varies,
};
use super::sites::{Noise, judge};
use super::study::{Study, UNADAPTED};
use crate::stimuli::name_key;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;

pub(super) const MIN_IMAGES: usize = 6;
const MAX_IMAGES: usize = 50_000;
/// With more images than [`MOST_IMAGES_WITH_ANY_SITES`].
const MAX_SITES_WITH_MANY_IMAGES: usize = 2048;
/// Strict, because the test is repeated after every block and on two axes.
pub(super) const SIGNAL_P: f64 = 0.01;

/// Cross-validated decoders of one target.
pub(super) struct Fitted {
    pub bank: Bank,
    pub accuracy: Accuracy,
    pub gain: Option<f64>,
}

/// Fits each target to the `basis`, which holds the means of the `trials` if there are any.
pub(super) fn fit_targets(
    settings: &AnalysisSettings,
    basis: &Basis,
    trials: Option<&Repeats>,
    targets: &[&[f64]],
) -> Vec<Fitted> {
    let folds = settings.draw_folds(basis.centred.nrows());
    let solver = basis.solver(folds.fits());
    let assess = |(bank, target): (Bank, &&[f64])| {
        let gain = defined(slope(&bank.predictions(), target));
        let r = defined(bank.accuracy(target));
        let p = varies(target).then(|| solver.permutation_p(target, settings.seed));
        let r_corrected = trials.and_then(|trials| {
            defined(bank.corrected_accuracy(target, basis, &folds, trials, &settings.draw_splits(trials)))
        });
        let has_signal = p.is_some_and(|p| p <= SIGNAL_P) && r > Some(0.0) && gain > Some(0.0);
        Fitted { bank, accuracy: Accuracy { r, r_corrected, p, has_signal }, gain }
    };
    Bank::fit(&*solver, targets, &folds).into_iter().zip(targets).map(assess).collect()
}

pub(super) fn check_size(images: usize, sites: usize, what: &str) -> Result<()> {
    ensure!(
        (MIN_IMAGES..=MAX_IMAGES).contains(&images),
        "{what} has {images} images to learn from, and a decoder needs from {MIN_IMAGES} to {MAX_IMAGES}"
    );
    ensure!(
        images <= MOST_IMAGES_WITH_ANY_SITES || sites <= MAX_SITES_WITH_MANY_IMAGES,
        "{what} has {images} images and {sites} sites or units, and with over {MOST_IMAGES_WITH_ANY_SITES} images \
         a decoder takes at most {MAX_SITES_WITH_MANY_IMAGES}; use fewer of either"
    );
    Ok(())
}

pub(super) struct Model {
    pub summary: DecoderSummary,
    pub kept: Vec<usize>,
    pub scaler: Scaler,
    pub readouts: [Readout; 2],
    /// The study's numbers for the training images, ascending.
    pub images: Vec<usize>,
    /// Of the population, for one repetition.
    pub signal_to_noise: f64,
}

impl Study {
    pub(super) fn blank(&self, settings: &AnalysisSettings) -> Result<Option<usize>> {
        let find = |name: &String| {
            self.stimuli.index_of(name).with_context(|| {
                format!("analysis.blank_stimulus is `{name}`, which the stimulus table does not list; add it as a normalizer")
            })
        };
        settings.blank_stimulus.as_ref().map(find).transpose()
    }

    /// The true x and y of some images.
    pub(super) fn targets(&self, images: &[usize]) -> [Vec<f64>; 2] {
        [0, 1].map(|axis| images.iter().filter_map(|&image| Some(self.position(image)?[axis])).collect())
    }
}

impl Model {
    pub fn fit(settings: &AnalysisSettings, study: &Study) -> Result<Self> {
        let all: Vec<usize> = (0..study.sites.len()).collect();
        let (baseline, usable) = (study.repeats(UNADAPTED, &all), study.usable_sites());
        check_size(baseline.ids.len(), usable.len(), "the `baseline` condition")?;
        let targets = study.targets(&baseline.ids);
        let blank = study.blank(settings)?;
        let blank = study.gather(&|row| row.trains && row.closed && Some(row.image) == blank, &all);
        let noise = Noise::of(&baseline);
        let mut sites = judge(settings, &study.sites, &usable, &baseline, &noise, blank.images.first());
        let kept: Vec<usize> = usable.iter().copied().filter(|&site| sites[site].kept).collect();

        let normalisation = settings.normalisation_for(study.signed)?;
        let responses = baseline.select_sites(&kept);
        drop(baseline);
        let scaler = Scaler::new(normalisation, &responses);
        let features = scaler.apply_to_all(responses);
        let basis = Basis::new(features.means());
        let fits = fit_targets(settings, &basis, Some(&features), &[&targets[0], &targets[1]]);
        let readouts = [0, 1].map(|axis| fits[axis].bank.readout(&basis));
        ensure!(
            readouts.iter().flat_map(|readout| &readout.intercepts).all(|value| value.is_finite()),
            "the decoder's arithmetic overflowed; check the scale of the positions and responses"
        );

        for (column, &site) in kept.iter().enumerate() {
            sites[site].weight =
                readouts.each_ref().map(|readout| readout.weights[[features.ids.len(), column]]);
        }
        let [x, y] = [0, 1].map(|axis| fits[axis].bank.predictions());
        let held_out = features.ids.iter().enumerate().map(|(index, &image)| HeldOut {
            stimulus: study.images[image].name.clone(),
            true_deg: [targets[0][index], targets[1][index]],
            decoded_deg: [x[index], y[index]],
        });
        let days: BTreeSet<usize> =
            study.rows.iter().filter(|row| study.belongs(row, UNADAPTED)).map(|row| row.day).collect();
        let summary = DecoderSummary {
            seed: settings.seed,
            normalisation,
            trained_on: Training {
                days: days.into_iter().map(|day| study.days[day].clone()).collect(),
                images: features.ids.len(),
                presentations: features.images.iter().map(|image| image.nrows()).sum(),
                repetitions: features.median_repetitions(),
            },
            frozen: false,
            sites_kept: kept.len(),
            accuracy: Axes::from_fn(|axis| fits[axis].accuracy),
            gain: Axes::from_fn(|axis| fits[axis].gain),
            has_signal: fits.iter().any(|fit| fit.accuracy.has_signal),
            sites,
            images: held_out.collect(),
        };
        let signal_to_noise = noise.signal_to_noise(&usable);
        Ok(Self { summary, kept, scaler, readouts, images: features.ids, signal_to_noise })
    }

    fn readout_row(&self, image: usize) -> usize {
        self.images.binary_search(&image).unwrap_or(self.images.len())
    }

    fn scaler_for(&self, study: &Study, condition: usize) -> Scaler {
        match self.summary.normalisation {
            Normalisation::SiteOwn => {
                Scaler::new(Normalisation::SiteOwn, &study.repeats(condition, &self.kept))
            }
            _ => self.scaler.clone(),
        }
    }

    /// A condition's normalised responses at the kept sites.
    pub fn features(&self, study: &Study, condition: usize) -> Repeats {
        self.scaler_for(study, condition).apply_to_all(study.repeats(condition, &self.kept))
    }

    /// Gives a decoded position to each closed row that has none yet.
    pub fn decode(&self, study: &mut Study) {
        if self.kept.is_empty() {
            return;
        }
        let scalers: Vec<Scaler> = (0..study.conditions.len()).map(|c| self.scaler_for(study, c)).collect();
        let mut features = Vec::new();
        for index in 0..study.rows.len() {
            let row = &study.rows[index];
            if row.decoded.is_none() && row.closed && study.position(row.image).is_some() {
                features.clear();
                study.append_values(row, &self.kept, &mut features);
                scalers[row.condition].apply(&mut features);
                let image = self.readout_row(row.image);
                study.rows[index].decoded =
                    Some(self.readouts.each_ref().map(|axis| axis.predict(image, &features)));
            }
        }
    }

    /// The decoder for today's presentations.
    pub fn decoder(&self, study: &Study) -> Decoder {
        let placed = (0..study.stimuli.rows().len()).filter(|&image| study.position(image).is_some());
        let weights = Weights {
            rows: placed
                .map(|image| (name_key(&study.images[image].name), self.readout_row(image)))
                .collect(),
            kept: self.kept.clone(),
            correction: study.corrections[study.today()].clone(),
            scaler: self.scaler.clone(),
            readouts: self.readouts.clone(),
        };
        Decoder { summary: self.summary.clone(), weights }
    }
}

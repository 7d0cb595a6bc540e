//! People's reports of where an object was. Observers take the place of repetitions, and their mean
//! click that of the decoded position.

use crate::analysis::AnalysisSettings;
use crate::analysis::decoder::Axes;
use crate::analysis::math::{Repeats, Tests, ceiling, correlation_interval, defined, pearson};
use crate::analysis::pairing::Cell;
use crate::analysis::study::{MAX_CONDITIONS, contrasts};
use crate::stimuli::Stimuli;
use anyhow::{Result, ensure};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::BASELINE;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq)]
pub struct PositionReport {
    pub observer: String,
    /// Its row in the stimulus table.
    pub stimulus: usize,
    pub condition: String,
    pub position_deg: [f64; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HumanAnalysis {
    pub seed: u64,
    /// By condition, as are the next two.
    pub observers: BTreeMap<String, usize>,
    pub reliability: BTreeMap<String, Axes<Option<f64>>>,
    /// The correlation of the mean report with the true position.
    pub accuracy: BTreeMap<String, Axes<Option<f64>>>,
    pub shifts: BTreeMap<String, Axes<HumanContrast>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HumanContrast {
    #[serde(flatten)]
    pub tests: Tests,
    pub agreement: Agreement,
}

/// The correlation over images between two conditions' mean reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    pub r: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub ceiling: Option<f64>,
}

/// An observer's repeated reports of one image are averaged first.
pub fn analyze_reports(
    settings: &AnalysisSettings,
    stimuli: &Stimuli,
    reports: &[PositionReport],
) -> Result<HumanAnalysis> {
    settings.validate()?;
    let mut clicks: BTreeMap<&str, BTreeMap<usize, BTreeMap<&str, Cell>>> = BTreeMap::new();
    for report in reports {
        let observers = clicks.entry(&report.condition).or_default().entry(report.stimulus).or_default();
        observers.entry(&report.observer).or_default().add(report.position_deg);
    }
    ensure!(
        (1..=MAX_CONDITIONS).contains(&clicks.len()),
        "the reports are in {} conditions, and from 1 to {MAX_CONDITIONS} can be compared",
        clicks.len()
    );
    let mut names = vec![BASELINE.to_owned()];
    names.extend(clicks.keys().filter(|&&name| name != BASELINE).map(|&name| name.to_owned()));
    let mut result = HumanAnalysis {
        seed: settings.seed,
        observers: BTreeMap::new(),
        reliability: BTreeMap::new(),
        accuracy: BTreeMap::new(),
        shifts: BTreeMap::new(),
    };
    let mut conditions = vec![Repeats::default(); names.len()];
    for (name, repeats) in names.iter().zip(&mut conditions) {
        let Some(images) = clicks.get(name.as_str()) else { continue };
        for (&image, observers) in images {
            repeats.ids.push(image);
            repeats.images.push(Array2::from(observers.values().filter_map(Cell::mean).collect::<Vec<_>>()));
        }
        let everyone: BTreeSet<_> = images.values().flat_map(BTreeMap::keys).collect();
        let (steady, means) = (repeats.reliability(&settings.draw_splits(repeats)), repeats.means());
        let accuracy = Axes::from_fn(|axis| {
            let truth = |(&image, &click): (&usize, &f64)| {
                Some((stimuli.rows().get(image)?.position_deg?[axis], click))
            };
            let (truths, clicks): (Vec<f64>, Vec<f64>) =
                repeats.ids.iter().zip(means.column(axis)).filter_map(truth).unzip();
            defined(pearson(&truths, &clicks))
        });
        result.observers.insert(name.clone(), everyone.len());
        result.reliability.insert(name.clone(), Axes::from_fn(|axis| defined(steady[axis])));
        result.accuracy.insert(name.clone(), accuracy);
    }
    for (name, a, b) in contrasts(&names) {
        let shared = conditions[a].in_common(&conditions[b]);
        if shared[0].ids.is_empty() {
            continue;
        }
        let steady = shared.each_ref().map(|repeats| repeats.reliability(&settings.draw_splits(repeats)));
        let means = shared.each_ref().map(Repeats::means);
        let contrast = Axes::from_fn(|axis| {
            let [a, b] = means.each_ref().map(|means| means.column(axis).to_vec());
            let r = pearson(&a, &b);
            let [low, high] = correlation_interval(r, a.len()).map(defined);
            HumanContrast {
                tests: Tests::of(&a.iter().zip(&b).map(|(a, b)| a - b).collect::<Vec<_>>())
                    .unwrap_or_default(),
                agreement: Agreement {
                    r: defined(r),
                    interval: low.zip(high).map(<[f64; 2]>::from),
                    ceiling: defined(ceiling(steady[0][axis], steady[1][axis])),
                },
            }
        });
        result.shifts.insert(name, contrast);
    }
    Ok(result)
}

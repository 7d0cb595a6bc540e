//! Network features, people's reports, and profiles of tolerance over regions.

use super::inputs::{image_rows, read_file, stimulus_row};
use super::{Args, npy, stimulus_table};
use crate::analysis::AnalysisSettings;
use crate::analysis::offline::{
    Features, HumanAnalysis, PositionReport, ProfileAnalysis, analyze_reports, compare_profiles,
    scale_features, tolerance,
};
use crate::stimuli::Stimuli;
use crate::tables::{Table, read_stimuli};
use anyhow::{Context, Result, bail, ensure};
use ndarray::{Array2, Axis};
use std::path::Path;
use std::sync::Arc;

const MAX_PROFILE_ROWS: usize = 10_000;

/// Any axes after the first are flattened, so a convolutional layer can be given as it is.
pub fn features(path: &Path, stimuli: Arc<Stimuli>) -> Result<Features> {
    let (name, (shape, values)) = (path.display().to_string(), npy::read(path)?);
    ensure!(shape.len() >= 2, "{name} has the shape {shape:?}; save [image, unit]");
    let units = values.len() / shape[0];
    if let Some(index) = values.iter().position(|value| value.is_nan() || value.abs() > 1e100) {
        bail!(
            "{name}, image {}, unit {}: {} is not a usable feature",
            index / units,
            index % units,
            values[index]
        );
    }
    let listed = image_rows(path, shape[0], &stimuli)?;
    let placed: Vec<usize> =
        (0..listed.len()).filter(|&row| !stimuli.rows()[listed[row]].normalizer).collect();
    let mut values = Array2::from_shape_vec((shape[0], units), values)?;
    if placed.len() < listed.len() {
        values = values.select(Axis(0), &placed);
    }
    let images = placed.iter().map(|&row| listed[row]).collect();
    Ok(Features { name, stimuli, images, values: scale_features(values) })
}

/// A row without a position is a missed trial.
pub fn reports(settings: &AnalysisSettings, path: &Path, stimuli: &Stimuli) -> Result<HumanAnalysis> {
    let table = Table::read(path, &["observer", "stimulus"])?;
    table.refuse_misspelt(&["condition"])?;
    let (observer, stimulus) = (table.require("observer")?, table.require("stimulus")?);
    let (x, y) = (table.numbers(table.require("x_deg")?)?, table.numbers(table.require("y_deg")?)?);
    let condition = table.column("condition");
    let mut reports = Vec::new();
    for row in 0..table.len() {
        let Some(position) = x[row].zip(y[row]) else { continue };
        ensure!(
            position.0.hypot(position.1) <= 360.0,
            "{}: the position is not in degrees",
            table.place(row)
        );
        reports.push(PositionReport {
            observer: table.required_text(row, observer)?.to_owned(),
            stimulus: stimulus_row(stimuli, table.required_text(row, stimulus)?)
                .with_context(|| table.place(row))?,
            condition: table.condition(row, condition)?,
            position_deg: position.into(),
        });
    }
    analyze_reports(settings, stimuli, &reports).with_context(|| path.display().to_string())
}

pub fn profiles(settings: &AnalysisSettings, path: &Path, args: &Args) -> Result<ProfileAnalysis> {
    let subjects = read_profiles(settings, path, ["subject", "region"], args)?;
    let regions: Vec<String> = subjects[0].1.iter().map(|entry| entry.0.clone()).collect();
    let mut values = Vec::new();
    for (subject, profile) in &subjects {
        let ordered = regions.iter().filter_map(|region| profile.iter().find(|entry| entry.0 == *region));
        let ordered: Vec<f64> = ordered.map(|entry| entry.1).collect();
        ensure!(
            ordered.len() == regions.len() && profile.len() == regions.len(),
            "{}: subject `{subject}` needs one row for each of {}",
            path.display(),
            regions.join(", ")
        );
        values.extend(ordered);
    }
    let models = args.models.as_ref().map(|path| read_profiles(settings, path, ["model", "layer"], args));
    let models = models.transpose()?.unwrap_or_default().into_iter();
    let models =
        models.map(|(name, layers)| (name, layers.into_iter().map(|layer| layer.1).collect())).collect();
    let values = Array2::from_shape_vec((subjects.len(), regions.len()), values)?;
    compare_profiles(regions, values.view(), &models).with_context(|| path.display().to_string())
}

/// Each step's name and tolerance, in the table's order.
type Profile = Vec<(String, f64)>;

fn read_profiles(
    settings: &AnalysisSettings,
    path: &Path,
    keys: [&str; 2],
    args: &Args,
) -> Result<Vec<(String, Profile)>> {
    let table = Table::read(path, &keys)?;
    ensure!(
        table.len() <= MAX_PROFILE_ROWS,
        "{} is over the limit of {MAX_PROFILE_ROWS} rows",
        path.display()
    );
    let given = table.column("tolerance").map(|column| table.numbers(column)).transpose()?;
    let mut profiles: Vec<(String, Profile)> = Vec::new();
    for row in 0..table.len() {
        let [owner, step] = keys.map(|key| table.required_text(row, table.require(key)?));
        let (owner, step) = (owner?, step?.to_owned());
        let value = match (
            given.as_ref().and_then(|given| given[row]),
            table.optional_text(row, table.column("file")),
        ) {
            (Some(value), _) => value,
            (None, Some(file)) => measure(settings, &path.with_file_name("").join(file), args)
                .with_context(|| table.place(row))?,
            (None, None) => {
                bail!("{}: give a `tolerance`, or a `file` of responses to measure it in", table.place(row))
            }
        };
        ensure!(value.abs() <= 1.0, "{}: a tolerance lies between -1 and 1", table.place(row));
        let index = profiles.iter().position(|known| known.0 == owner).unwrap_or_else(|| {
            profiles.push((owner.to_owned(), Profile::new()));
            profiles.len() - 1
        });
        ensure!(
            profiles[index].1.iter().all(|known| known.0 != step),
            "{}: `{owner}` has `{step}` twice",
            table.place(row)
        );
        profiles[index].1.push((step, value));
    }
    Ok(profiles)
}

fn measure(settings: &AnalysisSettings, path: &Path, args: &Args) -> Result<f64> {
    let [across] = &args.tolerance[..] else {
        bail!("say what the states differ in with one --tolerance COLUMN")
    };
    let stimuli = Arc::new(read_stimuli(stimulus_table(&args.changes)?)?);
    let responses = read_file(path, None, true, stimuli, &mut Vec::new())?;
    let measured = tolerance(settings, vec![responses], across)?.mean;
    measured.with_context(|| {
        format!(
            "{} has no reliable distances, so no tolerance; leave its subject or region out",
            path.display()
        )
    })
}

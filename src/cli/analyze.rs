//! `spikeloop analyze`.

mod inputs;
mod npy;
mod others;
mod sessions;

use super::terminal::{Printer, progress_bar};
use crate::analysis::offline::{TimeConstant, analyze_features, analyze_window};
use crate::analysis::{Analysis, AnalysisSettings, Options, analyze_responses};
use crate::config::Config;
use crate::store::Reanalysis;
use crate::tables::{column_key, read_stimuli};
use anyhow::{Context, Result, ensure};
use inputs::Inputs;
use spikeloop_devices::events::condition_key;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_WINDOWS: usize = 500;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Sessions, response tables, or .npy arrays as CONDITION=FILE; earliest first
    #[arg(value_name = "INPUT", required_unless_present_any = ["features", "reports", "profiles"])]
    inputs: Vec<OsString>,
    #[command(flatten)]
    changes: Reanalysis,
    /// Put different animals' sites side by side
    #[arg(long)]
    pool: bool,
    /// The animal of each input, in their order
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    subjects: Vec<String>,
    /// Leave out the earlier days that the sessions were run with
    #[arg(long)]
    alone: bool,
    /// Decode these columns of the stimulus table too
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', value_parser = column)]
    decode: Vec<String>,
    /// RDM tolerance across the values of these columns, such as position or size
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', value_parser = column)]
    tolerance: Vec<String>,
    /// Slide the counting window: its first and last start, and the step, in ms (sessions only)
    #[arg(long, value_name = "FIRST,LAST,STEP", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "-50,250,20", value_parser = window_starts)]
    over_time: Option<WindowStarts>,
    /// A network's features, [image, unit]: decoded, suppressed and, with INPUT, neuralized
    #[arg(long, value_name = "FILE.npy")]
    features: Option<PathBuf>,
    /// Time constants for the suppression, in place of those fitted to sessions
    #[arg(long, value_name = "ADAPTER=MEAN,SD", requires = "features", value_parser = time_constant)]
    tau_ms: Vec<(String, TimeConstant)>,
    /// People's position reports: observer, stimulus, condition, x_deg, y_deg
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "features", "profiles"])]
    reports: Option<PathBuf>,
    /// Tolerance by subject and region, for its noise ceiling: subject, region, and tolerance or file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "features"])]
    profiles: Option<PathBuf>,
    /// Models to compare with those profiles: model, layer, and tolerance or file
    #[arg(long, value_name = "FILE", requires = "profiles")]
    models: Option<PathBuf>,
}

#[derive(Clone)]
struct WindowStarts(Vec<f64>);

pub fn run(args: Args, printer: Printer) -> Result<()> {
    if !args.inputs.is_empty() {
        return printer.result(&analysis(&args)?);
    }
    let for_inputs = args.pool || args.alone || args.over_time.is_some();
    let lists = [&args.subjects, &args.decode, &args.changes.channels];
    ensure!(
        !for_inputs
            && lists.iter().all(|list| list.is_empty())
            && (args.tolerance.is_empty() || args.profiles.is_some()),
        "--pool, --alone, --over-time, --subjects, --decode, --tolerance and --channels need an INPUT"
    );
    let settings = settings_without_session(&args.changes)?;
    if let Some(path) = &args.profiles {
        return printer.result(&others::profiles(&settings, path, &args)?);
    }
    let stimuli = Arc::new(read_stimuli(stimulus_table(&args.changes)?)?);
    if let Some(path) = &args.reports {
        return printer.result(&others::reports(&settings, path, &stimuli)?);
    }
    let features = others::features(args.features.as_ref().context("name an INPUT")?, stimuli)?;
    printer.result(&analyze_features(&settings, &features, &args.tau_ms.into_iter().collect())?)
}

/// What `analyze` says of one session, and of the earlier days that it was run with.
pub(super) fn analyze_session(path: &Path, changes: Reanalysis, alone: bool) -> Result<Analysis> {
    analysis(&Args { inputs: vec![path.into()], changes, alone, ..Args::default() })
}

fn analysis(args: &Args) -> Result<Analysis> {
    let Inputs { settings, days, sessions, warnings } = Inputs::read(args)?;
    ensure!(
        args.over_time.is_none() || sessions.len() == days.len(),
        "--over-time needs spike times, so every day must be a session named on the command line; name the \
         earlier sessions too, or add --alone"
    );
    let stimuli = days.last().context("name an INPUT")?.stimuli.clone();
    let mut options = Options {
        pool: args.pool,
        decode: args.decode.clone(),
        tolerance: args.tolerance.clone(),
        adapter_counts: Vec::new(),
        features: args.features.as_ref().map(|path| others::features(path, stimuli)).transpose()?,
        time_constants: BTreeMap::from_iter(args.tau_ms.iter().cloned()),
    };
    for session in &sessions {
        options.adapter_counts.extend(session.adapter_counts()?);
    }
    let mut analysis = analyze_responses(&settings, days, &options)?;
    analysis.warnings.extend(warnings);
    if let Some(WindowStarts(starts)) = &args.over_time {
        let [start, end] = sessions[0].results.config.trials.window_ms;
        let bar = progress_bar("Sliding the window", starts.len() as u64);
        for window in starts.iter().map(|first| [*first, first + end - start]) {
            let days = sessions.iter().map(|session| session.counted_in(window)).collect::<Result<_>>()?;
            let point = analyze_window(&settings, days, args.pool, window);
            analysis.over_time.push(point.with_context(|| format!("in the window {window:?} ms"))?);
            bar.inc(1);
        }
    }
    Ok(analysis)
}

fn settings_without_session(changes: &Reanalysis) -> Result<AnalysisSettings> {
    ensure!(changes.events.is_empty(), "--events applies only to a session");
    for change in &changes.set {
        ensure!(
            change.table() == "analysis",
            "--set {change} cannot change responses that are already counted; only [analysis] settings apply"
        );
    }
    Ok(Config::load(None, &changes.set)?.analysis)
}

fn stimulus_table(changes: &Reanalysis) -> Result<&Path> {
    changes.stimuli.as_deref().context("tables and arrays need the stimulus table; add --stimuli FILE")
}

fn column(name: &str) -> Result<String> {
    Ok(column_key(name))
}

fn numbers<const N: usize>(text: &str) -> Result<[f64; N]> {
    let parse = |word: &str| word.trim().parse().ok().filter(|value: &f64| value.is_finite());
    let values: Option<Vec<f64>> = text.split(',').map(parse).collect();
    values
        .and_then(|values| values.try_into().ok())
        .with_context(|| format!("give {N} numbers with commas between them"))
}

fn window_starts(text: &str) -> Result<WindowStarts> {
    let [first, last, step] = numbers(text)?;
    let steps = ((last - first) / step + 1e-9).floor();
    ensure!(
        step > 0.0 && (0.0..MAX_WINDOWS as f64).contains(&steps) && first.abs().max(last.abs()) <= 10_000.0,
        "give from 1 to {MAX_WINDOWS} windows, in rising order and within 10 s of onset"
    );
    Ok(WindowStarts((0..=steps as usize).map(|index| first + step * index as f64).collect()))
}

fn time_constant(text: &str) -> Result<(String, TimeConstant)> {
    let (adapter, values) = text.split_once('=').context("write it like left=1994,500")?;
    let [mean, sd] = numbers(values)?;
    Ok((condition_key(adapter), TimeConstant { mean, sd }))
}

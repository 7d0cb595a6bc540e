//! `spikeloop schedule`.

use super::terminal::Printer;
use crate::analysis::schedule;
use crate::export::spreadsheet_text;
use crate::output::write_file;
use crate::tables::read_stimuli;
use anyhow::Result;
use serde_json::json;
use spikeloop_devices::events::condition_key;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The stimulus table
    #[arg(long, value_name = "FILE")]
    stimuli: PathBuf,
    /// The table to write: trial, block, pair, condition, stimulus
    #[arg(long, value_name = "FILE.csv")]
    out: PathBuf,
    /// Blocks without an adapter, which come first
    #[arg(long, default_value_t = 36)]
    baseline_blocks: usize,
    /// Sets of adjacent blocks, one for each adapter, in random order
    #[arg(long, default_value_t = 20)]
    pairs: usize,
    /// The adapters' names
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "left,right")]
    adapters: Vec<String>,
    /// Repeats an earlier schedule [default: a new one each time]
    #[arg(long)]
    seed: Option<u64>,
    /// Replace --out if it exists
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let stimuli = read_stimuli(&args.stimuli)?;
    let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let adapters: Vec<String> = args.adapters.iter().map(|name| condition_key(name)).collect();
    let trials = schedule(&stimuli, &adapters, args.baseline_blocks, args.pairs, seed)?;
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["trial", "block", "pair", "condition", "stimulus"])?;
    for (number, trial) in (1..).zip(&trials) {
        let (condition, stimulus) = (spreadsheet_text(trial.condition), spreadsheet_text(trial.stimulus));
        table.serialize((number, trial.block, trial.pair, condition, stimulus))?;
    }
    write_file(&args.out, args.overwrite, &table.into_inner()?)?;
    let (blocks, out) = (trials.last().map_or(0, |last| last.block), args.out.display().to_string());
    printer.either(
        &json!({"out": out, "seed": seed, "blocks": blocks, "trials": trials.len()}),
        format_args!("Wrote {} trials in {blocks} blocks to {out} (seed {seed}).", trials.len()),
    )
}

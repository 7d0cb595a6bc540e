//! `spikeloop export`.

use super::terminal::Printer;
use crate::export::{Options, PsthWindow, export};
use crate::store::{Reanalysis, Session};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The session to export
    #[arg(value_name = "S.spikeloop")]
    session: PathBuf,
    /// The folder to write into, which is made if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The stretch from onset that the 10 ms bins cover
    #[arg(long, value_name = "START,END", default_value = "-100,300", allow_hyphen_values = true)]
    psth_ms: PsthWindow,
    /// Leave out the binned counts, which can take gigabytes
    #[arg(long, conflicts_with = "psth_ms")]
    no_psth: bool,
    /// Replace an earlier export in --out
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    reanalysis: Reanalysis,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let Args { session, out, psth_ms, no_psth, overwrite, reanalysis } = args;
    let options = Options { reanalysis, psth: (!no_psth).then_some(psth_ms), overwrite };
    printer.result(&export(&Session::open(&session)?, &out, &options)?)
}

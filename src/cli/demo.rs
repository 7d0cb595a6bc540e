//! `spikeloop demo`.

use super::terminal::Printer;
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _printer: Printer) -> Result<()> {
    bail!("not built yet")
}

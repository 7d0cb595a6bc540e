//! `spikeloop check`.

use super::terminal::{Printer, say};
use crate::config::{Config, Override};
use crate::preflight::{Request, Status, check};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// The rig file
    #[arg(value_name = "RIG.toml")]
    rig: PathBuf,
    /// How long to listen to the task, the tracker and RHX
    #[arg(long, default_value_t = 5.0)]
    seconds: f64,
    /// With intan-tcp, use up RHX's one command connection; press Connect in RHX again afterwards
    #[arg(long)]
    connect_rhx: bool,
    /// Where the session will be written, to see if there is room
    #[arg(long, value_name = "DIR", default_value = ".")]
    out_folder: PathBuf,
    /// Override a setting of the rig file
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    set: Vec<Override>,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    ensure!((0.1..=600.0).contains(&args.seconds), "--seconds must be from 0.1 to 600");
    let config = Config::load(Some(&args.rig), &args.set)?;
    say(format_args!("Listening for up to {} s.", args.seconds));
    let listen = Duration::from_secs_f64(args.seconds);
    let list =
        check(&config, &Request { listen, connect_rhx: args.connect_rhx, out_folder: &args.out_folder });
    printer.result(&list)?;
    let failed = list.count(Status::Failed);
    ensure!(
        failed == 0,
        "{failed} of the checks of {} failed; each line says what to do",
        args.rig.display()
    );
    Ok(())
}

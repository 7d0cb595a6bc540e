//! `spikeloop run`.

use super::terminal::{Interrupt, Printer, say};
use crate::config::{Config, Override};
use crate::engine::{Addresses, Engine, Opening, Options};
use crate::publish::Terminal;
use crate::store::Session;
use anyhow::{Result, ensure};
use spikeloop_devices::clock::Clock;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The rig file; `init` writes one
    #[arg(value_name = "RIG.toml")]
    rig: PathBuf,
    /// The session file to write
    #[arg(long, value_name = "S.spikeloop")]
    out: PathBuf,
    /// Continue the session in --out, catching up from RHX's files
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Replace --out if it exists
    #[arg(long)]
    overwrite: bool,
    /// An earlier session, as baseline or as the other adapter direction
    #[arg(long, value_name = "SESSION")]
    baseline: Vec<PathBuf>,
    /// Override a setting of the rig file
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    set: Vec<Override>,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let config = Config::load(Some(&args.rig), &args.set)?;
    let opening = match (args.resume, args.overwrite) {
        (true, _) => Opening::Resume,
        (_, true) => Opening::Overwrite,
        _ => Opening::New,
    };
    ensure!(
        opening != Opening::New || !Session::is_session(&args.out),
        "{} exists; add --resume to continue it, or choose another name",
        args.out.display()
    );
    let interrupt = Interrupt::catch()?;
    let options = Options {
        out: args.out.clone(),
        opening,
        clock: Clock::real(),
        earlier: args.baseline,
        observers: vec![Box::new(Terminal::new(!printer.json))],
    };
    let engine = Engine::start(config, options)?;
    announce(engine.addresses());
    say(format_args!("Writing {}. Ctrl-C ends the session.", args.out.display()));
    interrupt.wait(|| engine.has_failed());
    engine.stop()?;
    printer.result(&Session::open(&args.out)?.summary()?)
}

pub fn announce(addresses: &Addresses) {
    let Addresses { task, gaze, publish, dashboard } = addresses;
    for (what, address) in [("Task", task), ("Gaze", gaze), ("Publishing", publish), ("Dashboard", dashboard)]
    {
        address.iter().for_each(|address| say(format_args!("{what}: {address}")));
    }
}

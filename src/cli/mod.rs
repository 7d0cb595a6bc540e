//! The command line.

mod analyze;
mod calibrate;
mod check;
mod demo;
mod descriptions;
mod export;
mod init;
mod inspect;
mod replay;
mod report;
mod rig_options;
mod run;
mod schedule;
mod simulate;
mod terminal;
mod view;

use crate::publish::printable;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;
use terminal::Printer;

/// Real-time acquisition and online position decoding for primate electrophysiology
#[derive(Parser)]
#[command(name = "spikeloop", version)]
struct Cli {
    /// Print one JSON document on stdout; progress and logs go to stderr
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a virtual rig and the whole live system, with no set-up
    Demo(Box<demo::Args>),
    /// Write a commented rig file
    Init(init::Args),
    /// Test the rig's set-up before the animal is in the chair
    Check(check::Args),
    /// Run live until Ctrl-C
    Run(run::Args),
    /// Run the same pipeline over saved files, as fast as possible
    Replay(replay::Args),
    /// Analyse sessions or response tables in full
    Analyze(Box<analyze::Args>),
    /// Show a saved session on the dashboard
    View(view::Args),
    /// Write a session's results as one self-contained page
    Report(report::Args),
    /// Write a session as plain files
    Export(export::Args),
    /// Say what a recording, .asc, .mwk2 or session holds
    Inspect(inspect::Args),
    /// Fit the map from the eye tracker's units to degrees
    Calibrate(calibrate::Args),
    /// Write a paired, randomised block schedule for the task to follow
    Schedule(schedule::Args),
    /// Run the virtual rig alone
    Simulate(Box<simulate::Args>),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).without_time().with_target(false).init();
    match dispatch(command, Printer { json }) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            writeln!(std::io::stderr(), "error: {}", printable(&format!("{error:#}"))).ok();
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command, printer: Printer) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(*args, printer),
        Command::Init(args) => init::run(args, printer),
        Command::Check(args) => check::run(args, printer),
        Command::Run(args) => run::run(args, printer),
        Command::Replay(args) => replay::run(args, printer),
        Command::Analyze(args) => analyze::run(*args, printer),
        Command::View(args) => view::run(args, printer),
        Command::Report(args) => report::run(args, printer),
        Command::Export(args) => export::run(args, printer),
        Command::Inspect(args) => inspect::run(args, printer),
        Command::Calibrate(args) => calibrate::run(args, printer),
        Command::Schedule(args) => schedule::run(args, printer),
        Command::Simulate(args) => simulate::run(*args, printer),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "spikeloop", &mut script);
            terminal::print(&String::from_utf8(script)?)
        }
    }
}

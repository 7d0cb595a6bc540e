//! `spikeloop init`.

use super::terminal::Printer;
use crate::output::write_file;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The rig file to write
    #[arg(value_name = "RIG.toml", default_value = "rig.toml")]
    rig: PathBuf,
    /// The same as naming the file
    #[arg(long, value_name = "RIG.toml", conflicts_with = "rig")]
    out: Option<PathBuf>,
    /// What runs the experiment
    #[arg(long, value_enum, default_value_t = Task::Mworks)]
    task: Task,
    /// Replace the rig file if it exists
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    Mworks,
    /// Any program that sends spikeloop's ZeroMQ messages, such as a PsychoPy script
    Zmq,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let rig = args.out.unwrap_or(args.rig);
    let text = match args.task {
        Task::Mworks => include_str!("../../config/mworks.toml"),
        Task::Zmq => include_str!("../../config/zmq.toml"),
    };
    write_file(&rig, args.overwrite, text.as_bytes())?;
    let stimuli = rig.with_file_name("stimuli.csv");
    let mut said = format!("Wrote {}.", rig.display());
    // A table that is there is the lab's own.
    if !stimuli.exists() {
        write_file(&stimuli, false, include_bytes!("../../config/stimuli.csv"))?;
        said += &format!(" Replace the example rows of {} with your images.", stimuli.display());
    }
    said += &format!("\nEdit the lines marked EDIT, then run: spikeloop check {}", rig.display());
    printer.either(&serde_json::json!({ "rig": rig, "stimuli": stimuli }), said)
}

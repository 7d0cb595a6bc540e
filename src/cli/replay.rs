//! `spikeloop replay`.

use super::terminal::{Interrupt, Printer, progress_bar, say};
use crate::analysis::Day;
use crate::behaviour::Behaviour;
use crate::config::{Config, Override};
use crate::publish::describe;
use crate::record::Record;
use crate::replay::{Progress, replay};
use crate::store::{Session, Setup, Writer};
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use spikeloop_devices::intan::find_recordings_in;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Intan files, the directories of recordings, or a day's folder
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// The session file to write
    #[arg(long, value_name = "S.spikeloop")]
    out: PathBuf,
    /// The rig file; without one, the defaults
    #[arg(long, value_name = "RIG.toml")]
    config: Option<PathBuf>,
    /// Task events: a table, a .mwk2 file (repeat for several), or the session that ran live
    #[arg(long, value_name = "FILE")]
    events: Vec<PathBuf>,
    /// The stimulus table, in place of the rig file's
    #[arg(long, value_name = "FILE")]
    stimuli: Option<PathBuf>,
    /// Gaze to judge fixation by: an EyeLink .asc or .asc.gz, or a table
    #[arg(long, value_name = "FILE")]
    gaze: Option<PathBuf>,
    /// An earlier session, as baseline or as the other adapter direction
    #[arg(long, value_name = "SESSION")]
    baseline: Vec<PathBuf>,
    /// Override a setting of the rig file
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    set: Vec<Override>,
    /// Replace --out if it exists
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let setup = setup(&args)?;
    let recordings = find_recordings_in(&args.recordings)?;
    let behaviour = Behaviour::read(&setup.config, &args.events, args.gaze.as_deref(), &args.out)?;
    let total =
        recordings.iter().map(|recording| recording.sample_count() * recording.info().channels.len() as u64);
    let mut progress =
        Shown { bar: progress_bar("Detecting", total.sum()), interrupt: Interrupt::catch()?, printer };
    let mut writer = Writer::draft(&args.out, args.overwrite, &setup)?;
    replay(&mut writer, &setup, recordings, behaviour, &mut progress)?;
    drop(progress);
    writer.close()?;
    printer.result(&Session::open(&args.out)?.summary()?)
}

/// A session that gives the events also gives its set-up, unless a rig file is named.
fn setup(args: &Args) -> Result<Setup> {
    let stimuli = args.stimuli.as_deref().map(std::path::absolute).transpose()?;
    let Some(live) = args.events.iter().find(|path| args.config.is_none() && Session::is_session(path))
    else {
        let config = Config::load(args.config.as_deref(), &args.set)?;
        return Setup::read(Config { stimuli: stimuli.or(config.stimuli), ..config }, &args.baseline);
    };
    let live = Session::open(live)?;
    let stored = live.setup()?;
    let named = Setup::read(Config { stimuli, ..stored.config.with(&args.set)? }, &args.baseline)?;
    let earlier = if args.baseline.is_empty() {
        stored
            .earlier
            .into_iter()
            .map(|day| counted_like(day, &named.config, &live))
            .collect::<Result<_>>()?
    } else {
        named.earlier
    };
    let stimuli = if args.stimuli.is_some() { named.stimuli } else { stored.stimuli };
    Ok(Setup { stimuli, earlier, config: named.config })
}

/// An earlier day of the session `live`, as `--baseline` would give it. The session keeps only its
/// counts, so another window or onset needs the day's own file.
fn counted_like(day: Day, today: &Config, live: &Session) -> Result<Day> {
    if day.origin.as_ref().is_none_or(|origin| origin.counting.compare(&day.name, &today.counting()).is_ok())
    {
        return Ok(day);
    }
    let own = live.earlier_session(&day).with_context(|| {
        format!(
            "{} was run with {}, which must be counted again from its own file; put that file beside it, or \
             name it with --baseline",
            live.path().display(),
            day.name
        )
    })?;
    let setup = Setup::read(Config { stimuli: None, ..today.clone() }, &[own.path().to_owned()])?;
    Ok(Day { name: day.name, ..setup.earlier.into_iter().next().context("the earlier day has gone")? })
}

struct Shown {
    bar: ProgressBar,
    interrupt: Interrupt,
    printer: Printer,
}

impl Progress for Shown {
    fn advance(&mut self, channel_samples: u64) -> Result<()> {
        self.bar.inc(channel_samples);
        ensure!(!self.interrupt.is_set(), "interrupted; nothing was written");
        Ok(())
    }

    fn record(&mut self, record: &Record) {
        let Some(text) = describe(record).filter(|_| !matches!(record, Record::Decoder(_))) else { return };
        let on_stdout = !self.printer.json && matches!(record, Record::Shift(_));
        self.bar.suspend(|| if on_stdout { drop(super::terminal::print(&text)) } else { say(text) });
    }
}

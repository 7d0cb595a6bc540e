//! `spikeloop report`.

use super::analyze::analyze_session;
use super::terminal::Printer;
use crate::store::{Reanalysis, Session};
use crate::{output, web};
use anyhow::{Result, ensure};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The session file
    #[arg(value_name = "S.spikeloop")]
    session: PathBuf,
    /// The page to write
    #[arg(long, value_name = "R.html")]
    out: PathBuf,
    /// Replace --out if it exists
    #[arg(long)]
    overwrite: bool,
    /// Leave out the earlier days that the session was run with
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    changes: Reanalysis,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let out = args.out.display();
    ensure!(!Session::is_session(&args.out), "{out} is a session; give the report a name of its own");
    output::check_free(&args.out, args.overwrite)?;
    let session = Session::open(&args.session)?;
    // The counts are let go of before the analysis reads its own.
    let figures = web::Report::new(&session, session.results(&args.changes)?)?;
    // A day that cannot be analysed still has a report, which says why.
    let analysis =
        analyze_session(&args.session, args.changes, args.alone).map_err(|error| format!("{error:#}"));
    let page = figures.page(&analysis);
    output::write_file(&args.out, args.overwrite, page.as_bytes())?;
    let document = json!({
        "report": args.out.to_string_lossy(),
        "conclusion": analysis.as_ref().ok().map(|analysis| &analysis.conclusion),
        "no_analysis": analysis.as_ref().err(),
    });
    let verdict =
        analysis.map_or_else(|why| format!("It holds no analysis: {why}"), |analysis| analysis.conclusion);
    printer.either(&document, format_args!("Wrote {out}. {verdict}"))
}

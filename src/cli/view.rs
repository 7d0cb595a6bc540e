//! `spikeloop view`.

use super::terminal::{Interrupt, Printer, say};
use crate::store::Session;
use crate::web::{self, DashboardSettings};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The session file
    #[arg(value_name = "S.spikeloop")]
    session: PathBuf,
    /// Where to serve the page. Port 0 takes a free one; any address but loopback gets a token
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0")]
    address: String,
}

pub fn run(args: Args, printer: Printer) -> Result<()> {
    let settings = DashboardSettings { address: args.address, token: None };
    let dashboard = web::view(&settings, &Session::open(&args.session)?)?;
    let interrupt = Interrupt::catch()?;
    say(format_args!("Dashboard: {}", dashboard.url()));
    say("Open it in a browser. Ctrl-C ends the view.");
    if printer.json {
        printer.result(&json!({ "dashboard": dashboard.url() }))?;
    }
    interrupt.wait(|| false);
    Ok(())
}

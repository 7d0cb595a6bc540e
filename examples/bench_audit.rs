//! Holds a session against the truth of the `simulate` that fed it, for `tools/bench/soak.py`.
//!
//!     bench_audit S.spikeloop truth.json

use anyhow::{Result, bail};
use spikeloop::store::Session;

fn main() -> Result<()> {
    let [_, session, truth] = &Vec::from_iter(std::env::args_os())[..] else {
        bail!("usage: bench_audit S.spikeloop truth.json")
    };
    let truth = serde_json::from_slice(&std::fs::read(truth)?)?;
    println!("{}", serde_json::to_string(&Session::open(session.as_ref())?.audit(&truth)?)?);
    Ok(())
}

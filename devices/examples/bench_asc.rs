//! Reads every sample of an `.asc` file into memory, and prints the best time of five as JSON.

use anyhow::{Context, Result};
use spikeloop_devices::eyelink::asc::{self, Record};
use std::path::PathBuf;
use std::time::Instant;

fn main() -> Result<()> {
    let path = PathBuf::from(std::env::args_os().nth(1).context("usage: bench_asc FILE")?);
    let (mut seconds, mut seen, mut sum_x) = (f64::INFINITY, 0, 0.0);
    for _ in 0..5 {
        let (start, mut samples) = (Instant::now(), Vec::new());
        asc::read(&path, &mut |record| {
            if let Record::Sample(sample) = record {
                samples.push(sample);
            }
            Ok(())
        })?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
        let positions = samples.iter().flat_map(|sample| sample.eyes).filter_map(|eye| eye?.position);
        (seen, sum_x) = positions.fold((0, 0.0), |(seen, sum_x), [x, _]| (seen + 1, sum_x + x));
    }
    println!("{}", serde_json::json!({ "seconds": seconds, "positions": seen, "sum_x": sum_x }));
    Ok(())
}

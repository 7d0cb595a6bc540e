//! How fast the virtual rig makes voltage, in memory, on one core.

use anyhow::Result;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::rig::{Settings, Simulation};
use std::time::Instant;

const SECONDS: u64 = 20;
const RUNS: usize = 5;

/// Million channel-samples per second.
fn speed(channels: usize) -> Result<f64> {
    let settings = Settings { channels, calibration_targets: 0, ..Settings::default() };
    let mut simulation = Simulation::new(&settings)?;
    let (mut cues, mut block) = (Vec::new(), Block::default());
    let start = Instant::now();
    while simulation.now_ms() < SECONDS * 1000 {
        (0..32).for_each(|_| _ = simulation.tick(&mut cues));
        while simulation.voltage(&mut block).is_some() {
            std::hint::black_box(&block);
        }
    }
    let samples = channels as f64 * f64::from(settings.sample_rate_hz) * SECONDS as f64;
    Ok(samples / start.elapsed().as_secs_f64() / 1e6)
}

fn main() -> Result<()> {
    let mut results = Vec::new();
    for channels in [96, 288, 1024, 4096] {
        let best = (0..RUNS).try_fold(0.0, |best, _| speed(channels).map(|speed| speed.max(best)))?;
        results.push(serde_json::json!({ "channels": channels, "million_samples_per_s": best.round() }));
    }
    println!("{:#}", serde_json::json!({ "rig": results }));
    Ok(())
}

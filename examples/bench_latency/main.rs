//! Times the last block that a counting window needs, sent over TCP → its decoded position received
//! on ZeroMQ, through `spikeloop run` and through a bare relay, turn about. It reads `/proc`, so it
//! needs Linux. `tools/bench/latency.py` runs it.
//!
//!     bench_latency SPIKELOOP CHANNELS SECONDS plain|stalled

mod day;
mod measure;
mod relay;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["relay", address, block_bytes] => relay::run(address, block_bytes.parse()?),
        [binary, channels, seconds, mode @ ("plain" | "stalled")] => {
            measure::run(binary, channels.parse()?, seconds.parse()?, mode == "stalled")
        }
        _ => anyhow::bail!("usage: bench_latency SPIKELOOP CHANNELS SECONDS plain|stalled"),
    }
}

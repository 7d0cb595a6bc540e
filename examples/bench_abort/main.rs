//! Times gaze sample sent → abort received, through `spikeloop run` and through a bare relay, turn
//! about, while 1,024 channels stream and the decoder refits. `tools/bench/abort.py` runs it.
//!
//!     bench_abort SPIKELOOP zmq|serial|mworks SECONDS

#[cfg(unix)]
mod measure;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
#[path = "../../tests/fixation/task.rs"]
mod task;
#[cfg(unix)]
mod voltage;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(unix)]
        ["relay", output, address] => relay::run(output, address),
        #[cfg(unix)]
        [binary, output @ ("zmq" | "serial" | "mworks"), seconds] => {
            measure::run(binary, output, seconds.parse()?)
        }
        _ => anyhow::bail!("usage, on Linux or macOS: bench_abort SPIKELOOP zmq|serial|mworks SECONDS"),
    }
}

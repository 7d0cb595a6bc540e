//! Times the Intan reader, and prints JSON. `tools/bench/intan.py` runs it beside neo.
//!
//!     bench_intan write FOLDER CHANNELS SECONDS   one recording in each format
//!     bench_intan read RECORDING

use anyhow::{Result, bail};
use serde_json::{Value, json};
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::{Format, Recording, Writer, WriterOptions, controller_info};
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

const BURST: Duration = Duration::from_millis(32);

fn write(folder: &Path, channels: usize, seconds: f64, format: Format) -> Result<Value> {
    let info = controller_info(20_000.0, channels, 128);
    let mut block = Block::default();
    block.reshape(&info, 0, 640);
    let mut writer = Writer::create(folder, &info, WriterOptions::new(format))?;
    let (directory, start) = (writer.directory().to_owned(), Instant::now());
    for (word, k) in block.amplifier.iter_mut().zip(0_u32..) {
        *word = (k.wrapping_mul(0x9E37_79B9) >> 22) as i16 - 512;
    }
    for burst in 1..=(seconds / BURST.as_secs_f64()) as u32 {
        block.amplifier[0] = burst as i16;
        writer.write(&block)?;
        block.first_sample = block.end();
    }
    writer.finish()?;
    let rate = block.first_sample as f64 * channels as f64 / start.elapsed().as_secs_f64() / 1e6;
    Ok(json!({"format": format, "directory": directory, "million_per_s": rate}))
}

/// One pass, from opening to the end, that folds every word into a checksum if asked.
fn read_once(path: &Path, checksum: bool) -> Result<(f64, u64)> {
    let start = Instant::now();
    let (mut recording, mut block) = (Recording::open(path)?, Block::default());
    let (channels, mut sum) = (recording.info().channels.len(), 0_u64);
    while recording.read(&mut block)? {
        if checksum {
            for frame in block.amplifier.chunks_exact(channels) {
                sum +=
                    frame.iter().zip(1..).map(|(&word, weight)| u64::from(word as u16) * weight).sum::<u64>();
            }
        }
        black_box(&block);
    }
    Ok((recording.sample_count() as f64 * channels as f64 / start.elapsed().as_secs_f64() / 1e6, sum))
}

fn read(path: &Path) -> Result<Value> {
    let (_, checksum) = read_once(path, true)?;
    let best = (0..7).try_fold(0.0, |best, _| read_once(path, false).map(|(rate, _)| rate.max(best)))?;
    Ok(json!({"million_per_s": best, "checksum": checksum}))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let result = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["write", folder, channels, seconds] => {
            let write = |format| write(folder.as_ref(), channels.parse()?, seconds.parse()?, format);
            Format::ALL.into_iter().map(write).collect::<Result<_>>()?
        }
        ["read", path] => read(path.as_ref())?,
        _ => bail!("usage: bench_intan write|read …; see the head of its source"),
    };
    println!("{result}");
    Ok(())
}

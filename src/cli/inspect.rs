//! `spikeloop inspect`.

use super::descriptions;
use super::terminal::{Printer, progress_bar};
use crate::store::Session;
use crate::task_files::has_extension;
use anyhow::{Context, Result, bail};
use serde::Serialize;
use spikeloop_devices::amplifier::{Block, MICROVOLTS_PER_STEP};
use spikeloop_devices::intan::{Recording, find_recordings};
use spikeloop_devices::{eyelink, mworks};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// An Intan file or directory, an EyeLink .asc or .asc.gz, an MWorks .mwk2, or a session
    file: PathBuf,
}

pub fn run(Args { file }: Args, printer: Printer) -> Result<()> {
    file.metadata().with_context(|| format!("cannot open {}", file.display()))?;
    if Session::is_session(&file) || has_extension(&file, "spikeloop") {
        printer.result(&Session::open(&file)?.summary()?)
    } else if has_extension(&file, "mwk2") || has_extension(&file, "mwk") {
        let summary = mworks::inspect(&file)?;
        printer.either(&summary, descriptions::task_file(&summary))
    } else if has_extension(&file, "asc") || has_extension(&file, "gz") {
        let summary = eyelink::inspect(&file)?;
        printer.either(&summary, descriptions::gaze_file(&summary))
    } else if file.is_file() && !["rhd", "rhs", "dat"].iter().any(|extension| has_extension(&file, extension))
    {
        bail!(
            "{} is none of the kinds that `inspect` reads: Intan's, .asc, .asc.gz, .mwk2, a session",
            file.display()
        )
    } else {
        let recordings = find_recordings(&file)?.into_iter().map(survey).collect::<Result<Vec<_>>>()?;
        if let [only] = &recordings[..] {
            return printer.result(only);
        }
        let text = recordings.iter().map(Survey::to_string).collect::<Vec<_>>().join("\n");
        printer.either(&BTreeMap::from([("recordings", &recordings)]), text)
    }
}

#[derive(Serialize)]
struct Survey {
    path: String,
    format: String,
    files: usize,
    sample_rate_hz: f64,
    sample_count: u64,
    first_timestamp: i64,
    missing_samples: u64,
    trailing_bytes: u64,
    channels: Vec<String>,
    mean_uv: Vec<f64>,
    analog_inputs: Vec<String>,
    /// Rising edges of each digital input that is saved.
    pulses: BTreeMap<String, u64>,
}

fn survey(mut recording: Recording) -> Result<Survey> {
    let info = recording.info().clone();
    let bar = progress_bar("Reading", recording.sample_count());
    let mut sums = vec![0_i64; info.channels.len()];
    let mut block_sums = vec![0_i32; info.channels.len()];
    let (mut block, mut edges, mut previous) = (Block::default(), [0_u64; 16], u16::MAX);
    while recording.read(&mut block)? {
        // So few 16-bit words cannot overflow 32 bits, and narrower sums are faster.
        for frames in block.amplifier.chunks(sums.len().max(1) << 15) {
            for frame in frames.chunks_exact(sums.len()) {
                block_sums
                    .iter_mut()
                    .zip(frame)
                    .for_each(|(sum, &word)| *sum = sum.wrapping_add(word.into()));
            }
            sums.iter_mut()
                .zip(&mut block_sums)
                .for_each(|(sum, part)| *sum += i64::from(std::mem::take(part)));
        }
        for &word in &block.digital {
            let rising = word & !std::mem::replace(&mut previous, word);
            if rising != 0 {
                edges.iter_mut().enumerate().for_each(|(bit, count)| *count += u64::from(rising >> bit & 1));
            }
        }
        bar.inc(block.frames() as u64);
    }
    let frames = recording.sample_count().max(1) as f64;
    Ok(Survey {
        path: info.origin,
        format: recording.format().to_string(),
        files: recording.files().len(),
        sample_rate_hz: info.sample_rate_hz,
        sample_count: recording.sample_count(),
        first_timestamp: recording.first_timestamp(),
        missing_samples: recording.missing_samples(),
        trailing_bytes: recording.trailing_bytes(),
        channels: info.channels.into_iter().map(|channel| channel.name).collect(),
        mean_uv: sums.iter().map(|&sum| sum as f64 * MICROVOLTS_PER_STEP / frames).collect(),
        analog_inputs: info.analog_inputs,
        pulses: info
            .digital_inputs
            .into_iter()
            .map(|line| (line.name, edges[usize::from(line.bit & 15)]))
            .collect(),
    })
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, format, sample_rate_hz, sample_count, first_timestamp, .. } = self;
        writeln!(f, "{path}: Intan recording, {format}")?;
        let seconds = *sample_count as f64 / sample_rate_hz;
        writeln!(
            f,
            "  {seconds:.2} s: {sample_count} samples at {sample_rate_hz} Hz, from timestamp {first_timestamp}"
        )?;
        if let (Some(first), Some(last)) = (self.channels.first(), self.channels.last()) {
            writeln!(f, "  {} amplifier channels, {first} to {last}", self.channels.len())?;
        }
        if !self.analog_inputs.is_empty() {
            writeln!(f, "  analog inputs: {}", self.analog_inputs.join(", "))?;
        }
        self.pulses.iter().try_for_each(|(line, count)| writeln!(f, "  {line}: {count} pulses"))?;
        if self.missing_samples > 0 {
            writeln!(f, "  {} samples are missing in gaps", self.missing_samples)?;
        }
        if self.trailing_bytes > 0 {
            writeln!(
                f,
                "  cut short or still being written: the last {} bytes are not used",
                self.trailing_bytes
            )?;
        }
        Ok(())
    }
}

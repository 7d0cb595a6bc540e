//! A recording that RHX might be writing: noise, a pulse for each image, and spikes tuned to it.

use anyhow::Result;
use crossbeam_channel::{Receiver, TryRecvError};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::{Format, Writer, WriterOptions, controller_info};
use std::path::Path;
use std::time::{Duration, Instant};

pub const CHANNELS: usize = 1024;
pub const IMAGES: usize = 12;
const RATE_HZ: f64 = 20_000.0;
const BURST: usize = 640;
const SYNC_LINE: u16 = 0b10;

pub fn position_deg(image: usize) -> [f64; 2] {
    [(image % 4) as f64 - 1.5, (image / 4) as f64 - 1.0]
}

/// Writes in real time until `images`, each a time since `start` and a number, is closed.
pub fn record(folder: &Path, start: Instant, images: &Receiver<(f64, usize)>) -> Result<()> {
    let info = controller_info(RATE_HZ, CHANNELS, 128);
    let options = WriterOptions { split_samples: Some(200_000), ..WriterOptions::new(Format::Traditional) };
    let mut writer = Writer::create(folder, &info, options)?;
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let words = BURST * CHANNELS;
    let noise: Vec<i16> =
        (0..2 * words).map(|_| (40.0 * random.sample::<f64, _>(StandardNormal)) as i16).collect();
    let tuning: Vec<[f64; 2]> =
        (0..CHANNELS).map(|_| [(); 2].map(|()| random.random_range(-2.0..2.0))).collect();
    let (mut block, mut pulses, mut spikes) = (Block::default(), Vec::new(), Vec::new());
    loop {
        block.reshape(&info, block.end(), BURST);
        let span = block.first_sample..block.end();
        // A burst comes a little after its last sample, when every image in it has been told.
        std::thread::sleep(
            Duration::from_secs_f64(span.end as f64 / RATE_HZ + 0.01).saturating_sub(start.elapsed()),
        );
        loop {
            let (time_s, image) = match images.try_recv() {
                Ok(shown) => shown,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return writer.finish().map(drop),
            };
            let (onset, [x, y]) = ((time_s * RATE_HZ) as i64, position_deg(image));
            pulses.push(onset..onset + 200);
            for (channel, [per_x, per_y]) in tuning.iter().enumerate() {
                let count = (6.0 + per_x * x + per_y * y) as usize;
                spikes.extend((0..count).map(|_| (onset + random.random_range(1400..3400), channel)));
            }
        }
        block.amplifier.copy_from_slice(&noise[random.random_range(0..words)..][..words]);
        for (sample, channel) in spikes.extract_if(.., |(sample, _)| *sample < span.end) {
            block.amplifier[(sample - span.start).max(0) as usize * CHANNELS + channel] = -600;
        }
        pulses.retain(|pulse| pulse.end > span.start);
        for (word, sample) in block.digital.iter_mut().zip(span.clone()) {
            *word = if pulses.iter().any(|pulse| pulse.contains(&sample)) { SYNC_LINE } else { 0 };
        }
        writer.write(&block)?;
        writer.delete_before(span.start - 400_000)?;
    }
}

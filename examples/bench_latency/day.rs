//! What is shown and when, and the bytes that RHX would send meanwhile.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use spikeloop_devices::rig::{Image, Settings, draw_images};
use std::ops::Range;

pub const RATE_HZ: f64 = 20_000.0;
pub const BLOCK: i64 = 128;
/// The default counting window, in samples.
pub const WINDOW: Range<i64> = 1400..3400;
const BASELINE_BLOCKS: usize = 12;
/// Enough to fill a stalled subscriber's queue and the system's buffers before timing begins.
const UNTIMED_PRESENTATIONS: usize = 4500;
const PULSE: i64 = 200;
const SYNC_LINE: u16 = 0b10;
const MAGIC: u32 = 0x2EF0_7A08;
const ZERO: f64 = 32768.0;

pub struct Showing {
    pub onset: i64,
    pub image: usize,
    pub condition: &'static str,
}

pub struct Day {
    pub images: Vec<Image>,
    pub shown: Vec<Showing>,
    /// The samples during which presentations are timed.
    pub timed: Range<i64>,
    channels: usize,
    noise: Vec<u16>,
    tuning: Vec<[f64; 2]>,
    /// How many of `shown` have begun.
    begun: usize,
    /// Each coming block's spikes, as frame and channel, in a ring.
    spikes: Vec<Vec<(usize, usize)>>,
    random: Pcg64Mcg,
}

impl Day {
    /// Baseline trials train the decoder. Then images follow so closely that their windows overlap.
    pub fn new(settings: &Settings, seconds: f64) -> Self {
        let (mut random, channels) = (Pcg64Mcg::seed_from_u64(1), settings.channels);
        let (mut shown, mut onset, mut timed) = (Vec::new(), 20_000, i64::MAX..i64::MAX);
        let mut order: Vec<usize> = (0..settings.images).collect();
        for pass in 0.. {
            order.shuffle(&mut random);
            for (place, &image) in order.iter().enumerate() {
                let (condition, gap) = match (pass < BASELINE_BLOCKS, place % 8) {
                    (true, 0) => ("baseline", random.random_range(6_000..26_000)),
                    (true, _) => ("baseline", 2_400),
                    (false, _) => ("left", random.random_range(400..800)),
                };
                onset += gap;
                shown.push(Showing { onset, image, condition });
            }
            if shown.len() >= UNTIMED_PRESENTATIONS && timed.start == i64::MAX {
                timed = onset..onset + (seconds * RATE_HZ) as i64;
            }
            if onset > timed.end {
                break;
            }
        }
        let mut draw = || random.sample::<f64, _>(StandardNormal);
        Self {
            images: draw_images(settings),
            shown,
            timed,
            channels,
            noise: (0..2 * BLOCK as usize * channels).map(|_| (ZERO + 40.0 * draw()) as u16).collect(),
            tuning: (0..channels).map(|_| [0.4 * draw(), 0.4 * draw()]).collect(),
            begun: 0,
            spikes: vec![Vec::new(); (WINDOW.end / BLOCK + 2) as usize],
            random,
        }
    }

    /// A frame is its timestamp, the channels and the digital word.
    pub fn block_words(&self) -> usize {
        2 + BLOCK as usize * (self.channels + 3)
    }

    /// Makes each block in turn, and returns the places in `shown` of the images that come on in it.
    pub fn fill(&mut self, number: i64, words: &mut [u16]) -> Range<usize> {
        let (first, channels, ring) = (number * BLOCK, self.channels, self.spikes.len());
        let earlier = self.begun;
        while let Some(showing) = self.shown.get(self.begun).filter(|it| it.onset < first + BLOCK) {
            let [x, y] = self.images[showing.image].position_deg.unwrap_or_default();
            for (channel, [per_x, per_y]) in self.tuning.iter().enumerate() {
                for _ in 0..(3.0 + per_x * x + per_y * y) as usize {
                    let sample = showing.onset + self.random.random_range(WINDOW);
                    self.spikes[(sample / BLOCK) as usize % ring].push(((sample % BLOCK) as usize, channel));
                }
            }
            self.begun += 1;
        }
        let pulse = self.shown[..self.begun].last().map_or(0..0, |last| last.onset..last.onset + PULSE);
        let (magic, frames) = words.split_at_mut(2);
        magic.copy_from_slice(bytemuck::cast_slice(&[MAGIC]));
        for (frame, sample) in frames.chunks_exact_mut(channels + 3).zip(first..) {
            let noise = &self.noise[self.random.random_range(0..self.noise.len() - channels)..];
            frame[..2].copy_from_slice(bytemuck::cast_slice(&[sample as u32]));
            frame[2..][..channels].copy_from_slice(&noise[..channels]);
            frame[2 + channels] = if pulse.contains(&sample) { SYNC_LINE } else { 0 };
        }
        for (frame, channel) in self.spikes[number as usize % ring].drain(..) {
            frames[frame * (channels + 3) + 2 + channel] = (ZERO - 400.0) as u16;
        }
        earlier..self.begun
    }
}

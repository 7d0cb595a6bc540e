//! Writes a long session as a live one is stored, without the voltage that it would take, and its
//! events as a table. `tools/bench/commands.py` times the commands on it.
//!
//!     bench_session FOLDER HOURS CHANNELS STIMULI
//!
//! The first half is baseline trials of eight images. The second is adapter trials on 40 of them.

use anyhow::{Result, bail};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use rand_pcg::Pcg64Mcg;
use spikeloop::config::Config;
use spikeloop::detection::{self, Gatherer};
use spikeloop::record::Record;
use spikeloop::signal::{Spike, Thresholds};
use spikeloop::store::{Batch, Setup, Writer};
use spikeloop::trials::{Heard, Input};
use spikeloop_devices::events::{Eye, GazeSample};
use spikeloop_devices::intan::controller_info;
use spikeloop_devices::rig::{Image, Settings, draw_images, stimulus_table};
use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

const RATE_HZ: f64 = 20_000.0;
/// Time is laid out in slots of 200 ms, each a blank or an image with its response.
const SLOT: i64 = 4000;
/// Crossings at rest and in the counting window, about as in the virtual rig.
const REST_HZ: f64 = 25.0;
const EVOKED_HZ: f64 = 70.0;
/// A slot's spikes are one of this many draws, since drawing a billion would take minutes.
const DRAWS: usize = 8;
const ADAPTED_IMAGES: usize = 40;
/// The live engine writes this often.
const STRETCH_S: f64 = 0.6;
const SAMPLES_PER_GAZE: usize = 20;
const CLOCK_OFFSET_S: f64 = 4321.0;

type Shown = Option<(usize, &'static str)>;

/// Each slot's length and content, and the events table.
fn plan(images: &[Image], hours: f64, random: &mut Pcg64Mcg) -> Result<(Vec<(i64, Shown)>, String)> {
    let (mut slots, mut now, end) = (Vec::new(), 0, (hours * 3600.0 * RATE_HZ) as i64);
    let (mut table, mut trial) = (String::from("time_s,event,trial,stimulus,condition,block\n"), 0);
    let mut pass = |now: &mut i64, samples: i64, shown: Shown| {
        slots.extend((0..samples).step_by(SLOT as usize).map(|done| (SLOT.min(samples - done), shown)));
        *now += samples;
    };
    let time_s = |sample: i64| CLOCK_OFFSET_S + sample as f64 / RATE_HZ;
    for block in 1.. {
        let adapter = (now >= end / 2).then_some(["left", "right"][block % 2]);
        let condition = adapter.unwrap_or("baseline");
        let mut order = Vec::from_iter(0..adapter.map_or(images.len(), |_| ADAPTED_IMAGES.min(images.len())));
        order.shuffle(random);
        for shown in order.chunks(if adapter.is_some() { 1 } else { 8 }) {
            pass(&mut now, random.random_range(10_000..30_000), None);
            if now >= end {
                return Ok((slots, table));
            }
            trial += 1;
            writeln!(table, "{},trial_start,{trial},,,", time_s(now))?;
            pass(&mut now, SLOT, None);
            if adapter.is_some() {
                writeln!(table, "{},adapter,{trial},,{condition},", time_s(now))?;
                pass(&mut now, 66_000, None);
            }
            for &image in shown {
                let (time_s, name) = (time_s(now) + random.random_range(0.0..0.002), &images[image].name);
                writeln!(table, "{time_s},presentation,{trial},{name},{condition},{block}")?;
                pass(&mut now, SLOT, Some((image, condition)));
            }
            writeln!(table, "{},trial_end,{trial},,,", time_s(now))?;
        }
    }
    unreachable!("the day ends")
}

fn draw(tuning: &[[f64; 2]], seen_deg: Option<[f64; 2]>, random: &mut Pcg64Mcg) -> Vec<Spike> {
    let mut spikes = Vec::new();
    for (channel, [per_x, per_y]) in (0..).zip(tuning) {
        let evoked = seen_deg.map(|[x, y]| (EVOKED_HZ * (per_x * x + per_y * y).exp(), 1400..3400));
        for (hz, during) in evoked.into_iter().chain([(REST_HZ, 0..SLOT)]) {
            let mean = Poisson::new(hz * (during.end - during.start) as f64 / RATE_HZ).expect("a rate");
            let count = random.sample(mean) as usize;
            spikes.extend((0..count).map(|_| Spike { sample: random.random_range(during.clone()), channel }));
        }
    }
    spikes.sort_unstable();
    spikes.dedup();
    spikes
}

fn write(folder: &Path, hours: f64, channels: usize, stimuli: usize) -> Result<()> {
    let random = &mut Pcg64Mcg::seed_from_u64(1);
    let settings = Settings { images: stimuli, ..Settings::default() };
    let images = &draw_images(&settings)[..stimuli];
    let (slots, events) = plan(images, hours, random)?;
    std::fs::write(folder.join("stimuli.csv"), stimulus_table(&settings))?;
    std::fs::write(folder.join("events.csv"), events)?;
    let setup = Setup::read(Config { stimuli: Some(folder.join("stimuli.csv")), ..Config::default() }, &[])?;
    let mut writer = Writer::draft(&folder.join("day.spikeloop"), false, &setup)?;
    let info = controller_info(RATE_HZ, channels, channels.div_ceil(8).max(96));
    let mut gatherer = Gatherer::new(0, &info);
    let arrays = spikeloop::arrays::Arrays::load(&setup.config.arrays)?;
    let (.., records) = detection::begin(&setup.config, &arrays, 0, info)?;
    let mut batch = Batch::of([Record::opened()].into_iter().chain(records));

    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let tuning: Vec<_> = (0..channels).map(|_| [0.15 * normal(), 0.15 * normal()]).collect();
    let microvolts = (0..channels).map(|_| -25.0 + normal() as f32).collect();
    let mut thresholds = Thresholds { from_sample: 0, multiplier: 3.0, microvolts };
    let mut events = spikeloop::tables::read_events(&folder.join("events.csv"))?.into_iter().peekable();
    let (mut drawn, mut now) = (HashMap::new(), 0);
    for (length, shown) in slots {
        let spikes = drawn.entry((shown, random.random_range(0..DRAWS))).or_insert_with(|| {
            let seen_deg = shown.and_then(|(image, condition)| {
                images[image].position_deg.map(|[x, y]| [if condition == "right" { x - 0.5 } else { x }, y])
            });
            draw(&tuning, seen_deg, random)
        });
        let spikes = &spikes[..spikes.partition_point(|spike| spike.sample < length)];
        let signal = &mut gatherer.signal;
        signal.spikes.extend(spikes.iter().map(|&spike| Spike { sample: now + spike.sample, ..spike }));
        signal.pulses.extend(shown.map(|_| now));
        batch.gaze.extend((now..now + length).step_by(SAMPLES_PER_GAZE).map(|sample| {
            GazeSample {
                // Stamped in microseconds, with a task computer's jitter.
                time_s: (CLOCK_OFFSET_S * 1e6
                    + sample as f64 / RATE_HZ * 1e6
                    + random.random_range(0.0..50.0))
                .round()
                    / 1e6,
                eyes: [Eye::At([(); 2].map(|()| random.random_range(-0.3..0.3))), Eye::Untracked],
            }
        }));
        now += length;
        (signal.span.end, thresholds.from_sample) = (now, now);
        while let Some(event) = events.next_if(|event| event.time_s < CLOCK_OFFSET_S + now as f64 / RATE_HZ) {
            let at = Some((0, ((event.time_s - CLOCK_OFFSET_S) * RATE_HZ) as i64));
            batch.record(Record::Heard(Heard { input: Input::Task(event), at }));
        }
        if gatherer.seconds() >= STRETCH_S {
            gatherer.thresholds(&thresholds).into_iter().for_each(|record| batch.record(record));
            batch.stretches.extend(gatherer.take(false));
            writer.write(&std::mem::take(&mut batch))?;
        }
    }
    batch.stretches.extend(gatherer.take(false));
    batch.record(Record::RecordingEnded { recording: 0 });
    writer.write(&batch)?;
    let start = Instant::now();
    spikeloop::conclude::conclude(&mut writer, false)?;
    println!("{}", serde_json::json!({ "conclude_s": start.elapsed().as_secs_f64() }));
    writer.close()
}

fn main() -> Result<()> {
    let [folder, hours, channels, stimuli] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: bench_session FOLDER HOURS CHANNELS STIMULI")
    };
    write(folder.as_ref(), hours.parse()?, channels.parse()?, stimuli.parse()?)
}

use crate::client::numbers;
use crate::common::wait_until;
use crate::counting::ALLOCATIONS;
use crate::stage::{CHANNELS, RATE_HZ, Stage, any_port};
use rand::{RngExt, SeedableRng};
use spikeloop::record::Record;
use spikeloop_devices::amplifier::{Block, MICROVOLTS_PER_STEP};
use spikeloop_devices::notice::Level;
use std::f64::consts::TAU;

const FRAMES: usize = 2000;

/// Gives the tap its next block of microvolts by channel and time, which must cost no allocation.
fn feed(stage: &mut Stage, block: &mut Block, mut uv: impl FnMut(usize, f64) -> f64) {
    block.reshape(&stage.start.info, block.end(), FRAMES);
    for (index, word) in block.amplifier.iter_mut().enumerate() {
        let time_s = (block.first_sample + (index / CHANNELS) as i64) as f64 / RATE_HZ;
        *word = (uv(index % CHANNELS, time_s) / MICROVOLTS_PER_STEP).round() as i16;
    }
    let before = ALLOCATIONS.get();
    stage.live.tap.voltage(&stage.start, block);
    assert_eq!(ALLOCATIONS.get(), before, "the tap allocated");
}

#[test]
fn bad_channels_and_a_dead_array_are_reported_with_no_page_open() {
    let (mut stage, mut block) = (Stage::new(&any_port()), Block::default());
    let mut random = rand_pcg::Pcg32::seed_from_u64(1);
    let mut faults = None;
    wait_until("the flags reach the engine", || {
        feed(&mut stage, &mut block, |channel, time_s| match channel {
            2 => 500.0 * (TAU * 60.0 * time_s).sin() + random.random_range(-20.0..20.0),
            5 => 7000.0,
            8.. => 0.0,
            _ => random.random_range(-20.0..20.0),
        });
        let records = stage.recorded.0.lock().unwrap();
        faults = records.iter().find_map(|record| {
            if let Record::ChannelFaults(faults) = record { Some(faults.clone()) } else { None }
        });
        faults.is_some()
    });
    let expected =
        [(2, "humming"), (5, "saturated")].into_iter().chain((8..16).map(|channel| (channel, "dead")));
    assert_eq!(
        faults.unwrap(),
        expected.map(|(channel, fault)| (format!("A-{channel:03}"), fault.to_owned())).collect()
    );
    let records = stage.recorded.0.lock().unwrap().clone();
    let alarms = records.iter().filter_map(|record| match record {
        Record::Notice(notice) if notice.level == Level::Alarm && notice.key.starts_with("channels.") => {
            notice.message.split(" channels").next()
        }
        _ => None,
    });
    assert_eq!(alarms.collect::<Vec<_>>(), ["back: 8 of 8"]);
}

#[test]
fn the_trace_is_filtered_and_the_spectrum_is_raw() {
    let (mut stage, mut block) = (Stage::new(&any_port()), Block::default());
    let mut page = stage.page();
    page.watch("A-007");
    let model = page.until("there is a spectrum", |model| {
        let tones = |time_s: f64| 100.0 * (TAU * 1100.0 * time_s).sin() + 400.0 * (TAU * 10.0 * time_s).sin();
        (0..10).for_each(|_| {
            feed(&mut stage, &mut block, |channel, time_s| if channel == 7 { tones(time_s) } else { 0.0 })
        });
        !model["shapes"]["spectrum_db"][0].is_null()
    });
    let highest = numbers(&model["trace"]["extremes_uv"]).into_iter().fold(0.0, f64::max);
    assert!((96.0..102.0).contains(&highest), "{highest}");

    // Over its band, a sine's density adds up to half its amplitude squared.
    let spectrum: Vec<[f64; 2]> = serde_json::from_value(model["shapes"]["spectrum_db"].clone()).unwrap();
    for (hz, amplitude_uv) in [(10.0, 400.0), (1100.0, 100.0)] {
        let near = spectrum.windows(3).filter(|bands| (0.5 * hz..1.5 * hz).contains(&bands[1][0]));
        let power: f64 =
            near.map(|bands| 10f64.powf(bands[1][1] / 10.0) * (bands[2][0] - bands[0][0]) / 2.0).sum();
        assert!(((2.0 * power).sqrt() / amplitude_uv - 1.0).abs() < 0.03, "{power} µV² at {hz} Hz");
    }
}

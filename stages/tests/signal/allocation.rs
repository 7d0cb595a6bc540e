//! Nothing allocates between a block of voltage and its spikes.

use crate::counting::ALLOCATIONS;
use crate::support::{RATE, Recording, random, variants};
use rand::RngExt;
use spikeloop_stages::signal::{DetectorSettings, NoiseRule};

#[test]
fn streaming_and_saving_allocate_nothing_even_when_every_channel_roars() {
    let mut recording = Recording::synthetic(37, RATE, 3.0);
    for channel in 0..37 {
        recording.rewrite(channel, |frame, word| match frame {
            25_000..45_000 => [40_000.0, -40_000.0, 0.0][frame % 3],
            _ => word,
        });
    }
    for (frame, word) in recording.whole.digital.iter_mut().enumerate() {
        *word = 2 * (frame as u16 % 2);
    }
    let mut random = random(0);
    let blocks = recording
        .cut(&[0..3000, 3100..50_000, 51_000..60_000], || [1, 128, 777, 4096][random.random_range(0..4)]);
    for settings in
        variants().into_iter().chain([DetectorSettings { band_hz: [50.0, 9000.0], ..Default::default() }])
    {
        for restore_after in [0, 2, blocks.len() / 2] {
            let mut extractor = recording.extractor(&settings);
            let (mut signal, mut state) = (extractor.new_signal(), Vec::with_capacity(4 << 20));
            blocks[..restore_after].iter().for_each(|block| extractor.process(block, &mut signal));
            if restore_after > 0 {
                extractor.save(&mut state);
                extractor.restore(&state).unwrap();
            }
            let (before, mut spikes) = (ALLOCATIONS.get(), 0);
            assert!(before > 0, "the counter is not counting");
            for block in &blocks[restore_after..] {
                signal.clear();
                extractor.process(block, &mut signal);
                extractor.save(&mut state);
                spikes += signal.spikes.len();
            }
            extractor.finish(&mut signal);
            assert_eq!(ALLOCATIONS.get(), before, "{settings:?}");
            assert!(
                spikes > if settings.noise == NoiseRule::Sd { 100 } else { 10_000 },
                "{spikes} spikes with {settings:?}"
            );
        }
    }
}

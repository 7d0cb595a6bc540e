//! The output depends on the samples alone.

use crate::support::{RATE, Recording, feed, play, random, spikes_of, variants};
use rand::RngExt;
use spikeloop_stages::signal::{DetectorSettings, Signal, SimdLevel, Span};
use std::ops::Range;

/// Gaps before the first thresholds and after, with runs down to a single sample between them.
const STRETCHES: [Range<usize>; 6] =
    [0..700, 701..702, 900..22_404, 22_500..22_509, 22_600..22_856, 23_000..36_000];

fn eventful(channels: usize) -> Recording {
    let mut recording = Recording::synthetic(channels, RATE, 1.8);
    recording.rewrite(1, |frame, word| if (15_000..15_300).contains(&frame) { 32_767.0 } else { word });
    recording.whole.first_sample = -12_345;
    recording
}

#[test]
fn chunk_size_changes_nothing() {
    let recording = eventful(5);
    for settings in variants() {
        let detect = |size: &mut dyn FnMut() -> usize| {
            play(&mut recording.extractor(&settings), &recording.cut(&STRETCHES, size))
        };
        let expected = detect(&mut || usize::MAX / 2);
        assert!(expected.spikes.len() > 100 && expected.lights.len() > 5 && !expected.clipped.is_empty());
        assert_eq!(expected.span, Span { start: -12_345, end: 36_000 - 12_345 });
        for size in (1..=16).chain([31, 60, 127, 128, 129, 255, 256, 257, 640, 1000, 4095, 4096]) {
            assert!(detect(&mut || size) == expected, "blocks of {size} with {settings:?}");
        }
        for seed in 0..8 {
            let mut random = random(seed);
            assert!(
                detect(&mut || random.random_range(1..=32 << seed)) == expected,
                "seed {seed} with {settings:?}"
            );
        }
    }
}

#[test]
fn every_chunk_size_up_to_4096_gives_the_same_spikes() {
    let recording = Recording::synthetic(2, RATE, 0.25);
    let settings = DetectorSettings { fixed_thresholds_uv: vec![-20.0], ..DetectorSettings::default() };
    let expected = recording.detect(&settings);
    assert!(expected.spikes.len() > 20);
    for size in 1..=4096 {
        assert!(
            play(&mut recording.extractor(&settings), &recording.chunks(size)) == expected,
            "blocks of {size}"
        );
    }
}

#[test]
fn every_simd_level_gives_the_same_bits() {
    for channels in [2, 24, 97] {
        let recording = eventful(channels);
        let blocks = recording.cut(&STRETCHES, || 1000);
        for settings in variants() {
            let results = SimdLevel::available().into_iter().map(|simd| {
                let mut extractor = recording.extractor_on(simd, &settings);
                (simd.name, (play(&mut extractor, &blocks), extractor.thresholds().clone()))
            });
            let results: Vec<_> = results.collect();
            for (name, result) in &results[1..] {
                assert!(*result == results[0].1, "{name}, {channels} channels, {settings:?}");
            }
        }
    }
}

#[test]
fn a_channel_gives_the_same_spikes_wherever_it_is_among_however_many() {
    let source = Recording::synthetic(7, RATE, 0.06);
    let settings = DetectorSettings { fixed_thresholds_uv: vec![-15.0], ..DetectorSettings::default() };
    let samples = |signal: &Signal, channel| -> Vec<i64> {
        spikes_of(signal, |at| at == channel).iter().map(|spike| spike.sample).collect()
    };
    let expected = source.detect(&settings);
    assert!((0..7).all(|channel| samples(&expected, channel).len() > 5));
    for channels in [1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 288, 1000, 4095, 4096] {
        let words = source.whole.amplifier.chunks(7).flat_map(|frame| frame.iter().cycle().take(channels));
        let found = Recording::from_words(channels, RATE, words.copied().collect()).detect(&settings);
        let mut by_channel = vec![Vec::new(); channels];
        found.spikes.iter().for_each(|spike| by_channel[usize::from(spike.channel)].push(spike.sample));
        for (channel, found) in by_channel.iter().enumerate() {
            assert_eq!(*found, samples(&expected, channel % 7), "channel {channel} of {channels}");
        }
    }
}

#[test]
fn restoring_after_any_block_on_any_cpu_changes_nothing() {
    let recording = eventful(11);
    let mut random = random(1);
    let blocks = recording.cut(&STRETCHES, || random.random_range(1..600));
    for settings in variants() {
        let start = || {
            let mut extractor = recording.extractor(&settings);
            if settings.fixed_thresholds_uv.is_empty() {
                extractor.change_multiplier(5000, 3.5).unwrap();
            }
            extractor
        };
        let mut unbroken = start();
        let expected = play(&mut unbroken, &blocks);

        let (mut extractor, mut found, mut state) = (start(), Signal::default(), Vec::new());
        for (block, simd) in blocks.iter().zip(SimdLevel::available().into_iter().cycle()) {
            feed(&mut extractor, std::slice::from_ref(block), &mut found);
            extractor.save(&mut state);
            extractor = recording.extractor_on(simd, &settings);
            extractor.restore(&state).unwrap();
            assert_eq!(extractor.consumed(), Some(block.end()));
        }
        extractor.finish(&mut found);
        assert!(found == expected, "{settings:?}");
        assert_eq!(extractor.thresholds(), unbroken.thresholds());
    }
}

#[test]
fn samples_that_come_again_are_skipped() {
    let recording = eventful(3);
    let settings = DetectorSettings::default();
    let blocks = [0..15_000, 2000..3000, 14_321..36_000].map(|frames| recording.part(frames));
    assert!(play(&mut recording.extractor(&settings), &blocks) == recording.detect(&settings));
}

#[test]
fn damaged_or_foreign_state_is_refused_and_harms_nothing() {
    let recording = eventful(3);
    let settings = DetectorSettings::default();
    let (mut extractor, mut state, mut found) =
        (recording.extractor(&settings), Vec::new(), Signal::default());
    feed(&mut extractor, &[recording.part(0..12_345)], &mut found);
    extractor.save(&mut state);
    let mut random = random(2);
    for _ in 0..500 {
        let (at, mut damaged) = (random.random_range(0..state.len()), state.clone());
        damaged[at] ^= random.random_range(1..=255u8);
        assert!(extractor.restore(&damaged).is_err() && extractor.restore(&state[..at]).is_err());
    }
    for mut other in [recording.extractor(&variants()[3]), eventful(4).extractor(&settings)] {
        assert!(other.restore(&state).unwrap_err().to_string().contains("other [detector]"));
    }
    found.append(&play(&mut extractor, &[recording.part(12_345..36_000)]));
    assert!(found == recording.detect(&settings));
}

/// State with the checksum that `save` would have given it.
fn sealed(body: &[u8]) -> Vec<u8> {
    let (words, rest) = body.as_chunks();
    let words =
        words.iter().map(|&word| u64::from_le_bytes(word)).chain(rest.iter().map(|&byte| byte.into()));
    let mix = |sum: u64, word: u64| (sum ^ word).wrapping_mul(0x100_0000_01b3).rotate_left(29);
    [body, &words.fold(0xcbf2_9ce4_8422_2325, mix).to_le_bytes()].concat()
}

#[test]
fn misshapen_state_with_a_right_checksum_is_refused() {
    let (narrow, wide) = (eventful(3), eventful(40));
    for settings in variants() {
        let saved = |recording: &Recording, end: usize| {
            let (mut extractor, mut state) = (recording.extractor(&settings), Vec::new());
            feed(&mut extractor, &[recording.part(0..end)], &mut Signal::default());
            extractor.save(&mut state);
            state.truncate(state.len() - 8);
            state
        };
        let (own, other, mut extractor) =
            (saved(&wide, 12_345), saved(&narrow, 12_345), wide.extractor(&settings));
        extractor.restore(&sealed(&own)).unwrap();
        // The fingerprints are of one length, and end on the sample rate.
        let head = own.windows(8).position(|bytes| bytes == RATE.to_le_bytes()).unwrap() + 8;
        let grafted = [&own[..head], &other[head..], &[0; 1 << 16]].concat();
        for body in [&grafted[..], &own[..own.len() - 2], &[&own[..], &[0; 80]].concat()] {
            assert!(extractor.restore(&sealed(body)).unwrap_err().to_string().contains("damaged"));
        }

        // Whatever is taken up must not panic.
        let mut random = random(3);
        for state in [0, 300, 12_345].map(|end| saved(&narrow, end)) {
            for at in head..state.len().min(1500) {
                let (mut body, mut extractor) = (state.clone(), narrow.extractor(&settings));
                match random.random_range(0..4) {
                    0 => drop(body.remove(at)),
                    1 => drop(body.splice(at..at, [0xff; 9].into_iter().take(random.random_range(1..=9)))),
                    _ => body[at] = random.random(),
                }
                if extractor.restore(&sealed(&body)).is_ok() {
                    play(&mut extractor, &[narrow.part(12_345..12_700)]);
                }
            }
        }
    }
}

#[test]
fn output_waits_for_the_look_ahead_and_no_longer() {
    let recording = Recording::synthetic(2, RATE, 0.7);
    for (settings, held, lag) in [(&variants()[0], 10_240, 160), (&variants()[1], 0, 0)] {
        let (mut extractor, mut signal) = (recording.extractor(settings), Signal::default());
        for block in recording.chunks(128).iter().filter(|block| block.frames() == 128) {
            extractor.process(block, &mut signal);
            assert_eq!(signal.span.end, if block.end() < held { 0 } else { block.end() - lag });
        }
    }
}

#[test]
fn a_gap_is_reported_and_touches_only_its_surroundings() {
    let recording = Recording::synthetic(16, RATE, 1.0);
    let settings = DetectorSettings { fixed_thresholds_uv: vec![-25.0], ..DetectorSettings::default() };
    let found = play(&mut recording.extractor(&settings), &recording.cut(&[0..8000, 9024..20_000], || 512));
    assert_eq!(found.gaps, [Span { start: 8000, end: 9024 + 160 }]);
    assert!(!found.spikes.iter().any(|spike| (8000..9024).contains(&spike.sample)));
    let mut expected = recording.detect(&settings).spikes;
    expected.retain(|spike| !(8000..9024 + 160).contains(&spike.sample));
    assert!(crate::support::share_found(&expected, &found.spikes) > 0.99);
}

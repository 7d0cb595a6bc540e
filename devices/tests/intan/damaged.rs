use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::tcp::{Column, StreamDecoder};
use spikeloop_devices::intan::{Format, Recording, WriterOptions};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::tempdir;

/// The header file of a recording of 1,280 samples on four channels.
fn small(folder: &Path, format: Format) -> PathBuf {
    let directory = record(folder, &rig(4), WriterOptions::new(format), &[signal(&rig(4), 0..1280)]);
    Recording::open(directory).unwrap().files().next().unwrap().to_owned()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn read_to_end(path: &Path) -> anyhow::Result<()> {
    let (mut recording, mut block) = (Recording::open(path)?, Block::default());
    while recording.read(&mut block)? {}
    Ok(())
}

#[track_caller]
fn assert_refused(path: &Path, words: &str) {
    let message = format!("{:#}", read_to_end(path).unwrap_err());
    assert!(message.contains(words) && message.contains("virtual_"), "{message}");
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let folder = tempdir().unwrap();
    let file = small(folder.path(), Format::Traditional);
    edit(&file, |bytes| bytes.truncate(100));
    assert_refused(&file, "before its first samples");
    edit(&file, |bytes| bytes[48..52].copy_from_slice(&[0xFE, 0xFF, 0xFF, 0x7F]));
    assert_refused(&file, "near byte 52");
    edit(&file, |bytes| bytes[0] = 0);
    assert_refused(&file, "not Intan's mark");

    let file = small(folder.path(), Format::PerChannel);
    fs::remove_file(file.with_file_name("amp-A-002.dat")).unwrap();
    assert_refused(&file, "amp-A-002.dat");

    let file = small(folder.path(), Format::PerSignal);
    edit(&file.with_file_name("time.dat"), |bytes| bytes[4 * 700 + 1] = 0);
    assert_refused(&file, "at frame 700 the timestamp goes back");
    fs::remove_file(file.with_file_name("amplifier.dat")).unwrap();
    assert_refused(&file, "no wideband");
    fs::remove_file(file.with_file_name("time.dat")).unwrap();
    assert_refused(&file, "time.dat");
}

#[test]
fn more_channels_than_the_limit_are_refused() {
    let folder = tempdir().unwrap();
    let info = spikeloop_devices::intan::controller_info(20_000.0, 4097, 512);
    let directory = record(folder.path(), &info, options(Format::Traditional), &[signal(&info, 0..128)]);
    assert_refused(&directory, "more than 4096");
}

#[test]
fn zeros_left_by_a_power_cut_are_not_samples() {
    let folder = tempdir().unwrap();
    for (format, end) in [(Format::Traditional, 896), (Format::PerSignal, 1000)] {
        let file = small(folder.path(), format);
        match format {
            Format::Traditional => {
                edit(&file, |bytes| bytes.iter_mut().rev().take(5000).for_each(|byte| *byte = 0))
            }
            _ => edit(&file.with_file_name("time.dat"), |bytes| bytes[4000..].fill(0)),
        }
        assert_same(&read_rest(&mut Recording::open(file).unwrap()), &[signal(&rig(4), 0..end)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_mutated_file_is_read_or_refused_by_name(
        format in 0..3_usize,
        changes in prop::collection::vec((0..1400_usize, any::<u8>()), 0..5),
        length in prop::option::of(0..6000_usize),
        rhs in prop::bool::weighted(0.1),
    ) {
        let folder = tempdir().unwrap();
        let file = small(folder.path(), Format::ALL[format]);
        edit(&file, |bytes| {
            if rhs {
                bytes[..4].copy_from_slice(&0xD691_27AC_u32.to_le_bytes());
            }
            let size = bytes.len();
            changes.iter().for_each(|&(at, byte)| bytes[at % size] = byte);
            bytes.truncate(length.unwrap_or(size));
        });
        if let Err(error) = read_to_end(&file) {
            let message = format!("{error:#}");
            prop_assert!(message.contains("virtual_"), "{}", message);
        }
    }

    #[test]
    fn noise_after_a_magic_number_is_never_a_block(noise in prop::collection::vec(any::<u8>(), 768..1000)) {
        let mut decoder = StreamDecoder::new(&[Column::Amplifier]);
        let bytes = [&[0x08, 0x7A, 0xF0, 0x2E], &noise[..]].concat();
        decoder.space()[..bytes.len()].copy_from_slice(&bytes);
        decoder.received(bytes.len());
        prop_assert!(decoder.decode(&mut Block::default()).is_err());
    }
}

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spikeloop_devices::eyelink::asc::{self, EyeSample, Record, Sample};
use spikeloop_devices::eyelink::inspect;
use std::io::{Read, Write};

const FILE: &[u8] = b"** CONVERTED FROM a.edf\r\n\
    MSG\t90 !CAL Cal coeff:\r\n   16815  266.37  426.48\r\n\
    MSG\t99 caf\xe9 GAZE_COORDS\r\n\
    START\t100 \tLEFT\tRIGHT\tSAMPLES\tEVENTS\r\nPRESCALER\t10\r\n\
    SAMPLES\tGAZE\tLEFT\tRIGHT\tVEL\tRES\tRATE\t2000.00\tTRACKING\tCR\r\n\
    100\t 5120\t -3840\t 900.0\t   .\t   .\t 0.0\t1.0\t2.0\t.\t.\t35.1\t35.2\t..C..\r\n\
    100\t 1e+08\t 1e+08\t 0.0\t 10\t 20\t 800.0\t1.0\t2.0\t.\t.\t35.1\t35.2\t.....\r\n\
    BUTTON\t100\t1\t1\r\nINPUT\t100\t127\r\nEND\t101 \tSAMPLES\tEVENTS\tRES\t 35.24\t 35.17\r\n";

fn samples(text: &mut dyn Read) -> anyhow::Result<Vec<Sample>> {
    let mut samples = Vec::new();
    asc::parse(text, &mut |record| {
        if let Record::Sample(sample) = record {
            samples.push(sample);
        }
        Ok(())
    })?;
    Ok(samples)
}

fn refusal(text: &mut dyn Read) -> String {
    format!("{:#}", samples(text).unwrap_err())
}

#[test]
fn optional_columns_prescalers_and_other_missing_marks_are_understood() {
    let eye = |position, pupil| Some(EyeSample { position, pupil });
    let expected = [
        Sample { time_ms: 100.0, eyes: [eye(Some([512.0, -384.0]), 900.0), eye(None, 0.0)] },
        Sample { time_ms: 100.5, eyes: [eye(None, 0.0), eye(Some([1.0, 2.0]), 800.0)] },
    ];
    assert_eq!(samples(&mut &*FILE).unwrap(), expected);
}

#[test]
fn bad_files_are_refused_with_the_place() {
    let bad = refusal(&mut &b"START 1 LEFT\n1 2 3 4\n2 2,5 3 4\n"[..]);
    assert!(bad.contains("line 3") && bad.contains("\"2,5\""), "{bad}");
    assert!(refusal(&mut &b"1 2 3 4\n"[..]).contains("before any START"));
    assert!(refusal(&mut &b"time,x,y\n"[..]).contains("edf2asc"));
    assert!(refusal(&mut std::io::repeat(b'7')).contains("line 1 is over"));
}

#[test]
fn a_file_without_samples_is_described_and_a_cut_archive_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("é a.ASC.GZ");
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(b"START 1 LEFT EVENTS\nSBLINK L 5\nEND 9 EVENTS\n").unwrap();
    let packed = packer.finish().unwrap();
    std::fs::write(&path, &packed).unwrap();
    let summary = inspect(&path).unwrap();
    assert_eq!((summary.sample_count, summary.sample_rate_hz, summary.blinks), (0, None, 1));
    std::fs::write(&path, &packed[..packed.len() - 12]).unwrap();
    let message = format!("{:#}", inspect(&path).unwrap_err());
    assert!(message.contains("a.ASC.GZ") && message.contains("damaged"), "{message}");
}

#[test]
fn a_file_that_unpacks_without_end_is_refused_but_a_long_loss_of_the_eye_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.asc.gz");
    let inspected = |lines: String| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        write!(packer, "START 1 LEFT RIGHT\n{lines}").unwrap();
        std::fs::write(&path, packer.finish().unwrap()).unwrap();
        inspect(&path)
    };
    let lost = |ms| format!("{ms}{}\t.....\n", "\t   .\t   .\t    0.0".repeat(4)).repeat(2);
    assert_eq!(inspected((1_000_000..1_020_000).map(lost).collect()).unwrap().sample_count, 40_000);
    let message = format!("{:#}", inspected(lost(1).repeat(50_000)).unwrap_err());
    assert!(message.contains("a.asc.gz") && message.contains("200 times"), "{message}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn numbers_equal_the_standard_library_s(number in "-?[0-9]{1,7}(\\.[0-9]{0,12})?(e-[0-9])?") {
        prop_assume!(number.parse() != Ok(-32768.0));
        let read = samples(&mut format!("START 1 LEFT\n1 {number} 0 1\n").as_bytes()).unwrap();
        prop_assert_eq!(read[0].eyes[0].unwrap().position.unwrap()[0], number.parse::<f64>().unwrap());
    }

    #[test]
    fn reading_in_pieces_changes_nothing(cut in 0..FILE.len()) {
        prop_assert_eq!(samples(&mut FILE[..cut].chain(&FILE[cut..])).unwrap(), samples(&mut &*FILE).unwrap());
    }

    #[test]
    fn a_cut_file_gives_the_samples_before_the_cut(cut in 30..FILE.len()) {
        let positions = |samples: Vec<Sample>| -> Vec<_> {
            samples.iter().map(|sample| sample.eyes.map(|eye| eye.unwrap().position)).collect()
        };
        let part = positions(samples(&mut &FILE[..cut]).unwrap());
        prop_assert!(positions(samples(&mut &*FILE).unwrap()).starts_with(&part));
    }

    #[test]
    fn damage_gives_an_error_or_finite_samples(
        edits in prop::collection::vec((0..FILE.len(), prop::sample::select(&b"0 9.-e\n\t\0\xffS"[..])), 1..8),
    ) {
        let mut text = FILE.to_vec();
        edits.into_iter().for_each(|(index, byte)| text[index] = byte);
        for sample in samples(&mut &text[..]).unwrap_or_default() {
            let positions = sample.eyes.into_iter().flatten().filter_map(|eye| eye.position).flatten();
            prop_assert!(positions.chain([sample.time_ms]).all(f64::is_finite));
        }
    }
}

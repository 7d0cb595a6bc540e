use crate::support::*;
use spikeloop_devices::intan::*;
use std::fs;
use std::time::{Duration, SystemTime};
use tempfile::tempdir;

#[test]
fn every_format_returns_what_was_written() {
    for format in Format::ALL {
        for channels in [1, 7, 8, 13, 16, 97, 288] {
            let (folder, info) = (tempdir().unwrap(), rig(channels));
            // A negative start, and gaps inside a block, at a split, and one frame apart.
            let runs = signals(&info, &[(-300, 77), (100, 747), (5000, 5001), (5002, 7049)]);
            let mut recording =
                Recording::open(record(folder.path(), &info, options(format), &runs)).unwrap();
            assert_eq!((recording.format(), &recording.info().channels), (format, &info.channels));
            assert_eq!((recording.sample_count(), recording.missing_samples()), (3072, 4277));
            assert_same(&read_rest(&mut recording), &runs);
        }
    }
}

#[test]
fn seeking_lands_on_the_next_stored_sample() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(9));
        let runs = signals(&info, &[(0, 500), (600, 38500)]);
        let mut recording = Recording::open(record(folder.path(), &info, options(format), &runs)).unwrap();
        for (sample, first) in [(30001, 30001), (550, 600), (1124, 1124), (38499, 38499)] {
            recording.seek(sample).unwrap();
            assert_same(&read_rest(&mut recording), &[signal(&info, first..38500)]);
        }
        recording.seek(38500).unwrap();
        assert_same(&read_rest(&mut recording), &[]);
        recording.seek(i64::MIN).unwrap();
        assert_same(&read_rest(&mut recording), &runs);
    }
}

#[test]
fn timestamps_count_on_past_32_bits() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(3));
        let wrap = 1 << 31;
        let runs = [signal(&info, wrap - 1500..wrap + 1572)];
        let mut recording = Recording::open(record(folder.path(), &info, options(format), &runs)).unwrap();
        assert_same(&read_rest(&mut recording), &runs);
        recording.seek(wrap + 1000).unwrap();
        assert_same(&read_rest(&mut recording), &[signal(&info, wrap + 1000..wrap + 1572)]);
    }
}

#[test]
fn a_crash_leaves_the_frames_that_every_file_has() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(5));
        let mut writer = Writer::create(folder.path(), &info, options(format)).unwrap();
        writer.write(&signal(&info, 0..4000)).unwrap();
        let end = writer.readable_end().unwrap();
        let mut recording = Recording::open(writer.directory()).unwrap();
        assert!((3000..3968).contains(&end) && recording.trailing_bytes() > 0, "{format}: {end}");
        assert_same(&read_rest(&mut recording), &[signal(&info, 0..end)]);
    }
}

#[test]
fn a_restart_or_a_new_header_begins_another_recording() {
    let (scratch, day) = (tempdir().unwrap(), tempdir().unwrap());
    let runs = [(4, 0..2048), (4, 0..1024), (5, 1024..2048), (5, 2048..2176)];
    for (minute, (channels, samples)) in (0..).zip(runs) {
        // The leap day of 2028.
        let started = SystemTime::UNIX_EPOCH + Duration::from_secs(1_835_440_496 + 60 * minute);
        let options = WriterOptions { started, ..options(Format::Traditional) };
        let directory = record(scratch.path(), &rig(channels), options, &[signal(&rig(channels), samples)]);
        for file in directory.read_dir().unwrap().map(Result::unwrap) {
            fs::rename(file.path(), day.path().join(file.file_name())).unwrap();
        }
    }
    fs::write(day.path().join("._virtual_280229_123456.rhd"), "left by macOS").unwrap();
    let spans = |found: &[Recording]| {
        found.iter().map(|found| (found.first_timestamp(), found.end_timestamp())).collect::<Vec<_>>()
    };
    let found = find_recordings(day.path()).unwrap();
    assert_eq!(spans(&found), [(0, 2048), (0, 1024), (1024, 2176)]);
    assert!(found[0].info().origin.ends_with("virtual_280229_123456.rhd"), "{found:?}");
    assert!(Recording::open(day.path()).unwrap_err().to_string().contains("holds 3 recordings"));

    let files: Vec<_> = found[0].files().collect();
    assert_eq!(spans(&find_recordings(files[1]).unwrap()), [(1024, 2048)]);
    assert_eq!(spans(&find_recordings_in(&[files[1], files[0], files[1]]).unwrap()), [(0, 2048)]);
}

#[test]
fn any_file_of_a_directory_format_names_the_recording() {
    let (folder, info) = (tempdir().unwrap(), rig(2));
    let directory = record(folder.path(), &info, options(Format::PerSignal), &[signal(&info, 0..128)]);
    for name in ["info.rhd", "amplifier.dat", ""] {
        assert_eq!(
            Recording::open(directory.join(name)).unwrap().info().origin,
            directory.display().to_string()
        );
    }
}

#[test]
fn auxiliary_columns_of_the_amplifier_file_are_left_out() {
    let (folder, info) = (tempdir().unwrap(), rig(3));
    let written = signal(&info, 0..256);
    let directory = record(folder.path(), &info, options(Format::PerSignal), std::slice::from_ref(&written));
    // Retype the last channel as an auxiliary input: its type follows its two names and two orders.
    let mut header = fs::read(directory.join("info.rhd")).unwrap();
    let name = header.windows(10).rposition(|text| text == b"A\0-\x000\x000\x002\0").unwrap();
    header[name + 14] = 1;
    fs::write(directory.join("info.rhd"), header).unwrap();
    let expected: Vec<_> = written.amplifier.chunks(3).flat_map(|frame| &frame[..2]).copied().collect();
    assert_eq!(read_rest(&mut Recording::open(directory).unwrap())[0].amplifier, expected);
}

#[test]
#[cfg(unix)]
fn a_thousand_files_fit_the_smallest_limit_on_open_files() {
    if std::env::var_os("FEW_FILES").is_none() {
        let output = std::process::Command::new("sh")
            .args(["-c", "ulimit -n 256 && exec \"$0\" a_thousand_files_fit"])
            .arg(std::env::current_exe().unwrap())
            .env("FEW_FILES", "1")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let (folder, info) = (tempdir().unwrap(), rig(1100));
    let runs = [signal(&info, 0..256)];
    for _ in 0..3 {
        record(folder.path(), &info, options(Format::PerChannel), &runs);
    }
    for recording in &mut find_recordings(folder.path()).unwrap() {
        assert_same(&read_rest(recording), &runs);
    }
}

#[test]
fn the_survey_finds_the_newest_recording_and_whether_it_grows() {
    let (folder, info) = (tempdir().unwrap(), rig(288));
    assert!(survey_folder(folder.path(), DEADLINE).unwrap().is_none());
    record(folder.path(), &info, options(Format::Traditional), &[signal(&info, 0..128)]);
    let old = survey_folder(folder.path(), Duration::from_millis(30)).unwrap().unwrap();
    assert!(!old.growing && old.delay_s < 0.1 && old.remedy.is_none(), "{old:?}");

    let info = rig(2);
    let mut writer = Writer::create(folder.path(), &info, options(Format::PerSignal)).unwrap();
    writer.write(&signal(&info, 0..2048)).unwrap();
    let path = folder.path().to_owned();
    let survey = std::thread::spawn(move || survey_folder(&path, DEADLINE).unwrap().unwrap());
    for start in (2048..).step_by(1024).take_while(|_| !survey.is_finished()) {
        writer.write(&signal(&info, start..start + 1024)).unwrap();
        std::thread::sleep(Duration::from_millis(5));
    }
    let live = survey.join().unwrap();
    assert!(live.growing && (live.delay_s - 6.6).abs() < 0.1, "{live:?}");
    assert!(live.remedy.unwrap().contains("Lowest"));
}

#[test]
fn absurd_settings_are_refused() {
    let usual = AmplifierSettings::default;
    usual().validate().unwrap();
    for (settings, key) in [
        (AmplifierSettings { max_lag_s: 15.0, ..usual() }, "max_lag_s"),
        (AmplifierSettings { max_lag_s: f64::NAN, ..usual() }, "max_lag_s"),
        (AmplifierSettings { address: "rig-pc".into(), ..usual() }, "host:port"),
        (AmplifierSettings { start: StartMode::Record, ..usual() }, "intan-tcp"),
    ] {
        assert!(settings.validate().unwrap_err().to_string().contains(key));
    }
}

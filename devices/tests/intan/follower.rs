use crate::support::*;
use spikeloop_devices::amplifier::{AmplifierSource, Block};
use spikeloop_devices::clock::{Clock, VirtualClock};
use spikeloop_devices::intan::*;
use spikeloop_devices::notice::Level;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};
use tempfile::tempdir;

struct Rig {
    follower: Follower,
    clock: VirtualClock,
    log: Log,
}

impl Rig {
    fn new(folder: &Path, resume: Option<Resume>) -> Self {
        let clock = VirtualClock::default();
        let follower = Follower::new(folder, Clock::Virtual(clock.clone()), resume).unwrap();
        Self { follower, clock, log: Log::default() }
    }

    fn drain(&mut self) -> &Log {
        let mut block = Block::default();
        while let Some(event) = self.follower.drain(&mut block) {
            self.log.add(event, &block);
        }
        &self.log
    }

    #[track_caller]
    fn assert_equals_replay_of(&mut self, folder: &Path) {
        let replayed = find_recordings(folder).unwrap();
        assert_eq!(self.drain().recordings.len(), replayed.len());
        for ((info, runs), mut replayed) in self.log.recordings.iter().zip(replayed) {
            assert_eq!(info, replayed.info());
            assert_same(runs, &read_rest(&mut replayed));
        }
    }
}

#[test]
fn delivers_each_sample_as_soon_as_it_is_on_the_disk() {
    let (folder, info) = (tempdir().unwrap(), rig(11));
    let mut rig = Rig::new(folder.path(), None);
    for (number, format) in Format::ALL.into_iter().enumerate() {
        let mut writer = Writer::create(folder.path(), &info, options(format)).unwrap();
        for start in (0..8000).step_by(200).filter(|&start| start != 3000) {
            writer.write(&signal(&info, start..start + 200)).unwrap();
            let position = rig.drain().position().filter(|position| position.0 == number);
            assert_eq!(position.map(|position| position.1), writer.readable_end(), "{format}");
        }
        writer.finish().unwrap();
    }
    rig.assert_equals_replay_of(folder.path());
    assert!(rig.log.notices.iter().all(|notice| notice.level == Level::Info), "{:?}", rig.log.notices);
}

#[tokio::test]
async fn keeps_up_with_a_writer_on_another_thread() {
    for clock in [Clock::real(), Clock::Virtual(VirtualClock::default())] {
        let (folder, info) = (tempdir().unwrap(), rig(6));
        let mut follower = Follower::new(folder.path(), clock, None).unwrap();
        let runs = [signal(&info, 0..64_000)];
        let (path, written) = (folder.path().to_owned(), runs.clone());
        let writer = std::thread::spawn(move || {
            for format in [Format::ALL, Format::ALL].concat() {
                record(&path, &info, options(format), &written);
            }
        });
        let mut log = Log::default();
        log.until(&mut follower, |log| log.position() == Some((5, 64_000))).await;
        writer.join().unwrap();
        log.recordings.iter().for_each(|(_, got)| assert_same(got, &runs));
    }
}

#[test]
fn ignores_finished_recordings_and_catches_up_with_a_growing_one() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(3));
        for _ in 0..12 {
            record(folder.path(), &info, options(format), &[signal(&info, 0..1280)]);
        }
        let mut writer = Writer::create(&folder.path().join("monkey/today"), &info, options(format)).unwrap();
        writer.write(&signal(&info, 0..5000)).unwrap();
        let mut rig = Rig::new(folder.path(), None);
        assert!(rig.drain().recordings.is_empty());
        writer.write(&signal(&info, 5000..6400)).unwrap();
        rig.assert_equals_replay_of(writer.directory());
    }
}

#[test]
fn an_old_recording_put_into_the_folder_is_not_live() {
    let (folder, elsewhere, info) = (tempdir().unwrap(), tempdir().unwrap(), rig(3));
    let mut rig = Rig::new(folder.path(), None);
    let yesterday = SystemTime::now() - Duration::from_secs(86400);
    let old = |started| WriterOptions { started, ..WriterOptions::new(Format::Traditional) };
    let moved = record(elsewhere.path(), &info, old(yesterday), &[signal(&info, 0..256)]);
    let file = moved.read_dir().unwrap().next().unwrap().unwrap();
    File::options().write(true).open(file.path()).unwrap().set_modified(yesterday).unwrap();
    fs::rename(file.path(), folder.path().join(file.file_name())).unwrap();
    assert!(rig.drain().recordings.is_empty());

    let mut writer = Writer::create(folder.path(), &info, options(Format::Traditional)).unwrap();
    writer.write(&signal(&info, 0..640)).unwrap();
    rig.drain();
    // A copy has a new date and an old name.
    record(folder.path(), &info, old(yesterday + Duration::from_secs(9)), &[signal(&info, 0..256)]);
    rig.drain();
    writer.write(&signal(&info, 640..960)).unwrap();
    rig.drain();
    rig.clock.set(1000.0);
    rig.assert_equals_replay_of(writer.directory());
    rig.assert_equals_replay_of(writer.directory());
}

#[test]
fn a_long_stall_is_a_warning_and_loses_nothing() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(3));
        let mut rig = Rig::new(folder.path(), None);
        let mut writer = Writer::create(folder.path(), &info, options(format)).unwrap();
        writer.write(&signal(&info, 0..2000)).unwrap();
        assert!(rig.drain().said("has not grown").is_none());
        rig.clock.set(3600.0);
        assert_eq!(rig.drain().said("has not grown").unwrap().level, Level::Warning);
        writer.write(&signal(&info, 2000..5000)).unwrap();
        rig.assert_equals_replay_of(folder.path());
        assert_eq!((rig.log.ended, rig.log.notices.last().unwrap().level), (0, Level::Info));
    }
}

#[test]
fn waits_for_the_folder_and_for_a_header_that_comes_byte_by_byte() {
    let (scratch, info) = (tempdir().unwrap(), rig(2));
    let runs = [signal(&info, 0..128)];
    let source = record(scratch.path(), &info, options(Format::Traditional), &runs);
    let bytes = fs::read(source.read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    let folder = scratch.path().join("not yet");
    let mut rig = Rig::new(&folder, None);
    assert_eq!(rig.drain().said("cannot list").unwrap().level, Level::Alarm);
    fs::create_dir(&folder).unwrap();
    let mut file = File::create(folder.join("day.rhd")).unwrap();
    for byte in bytes {
        assert!(rig.drain().recordings.is_empty());
        file.write_all(&[byte]).unwrap();
    }
    assert_same(&rig.drain().recordings[0].1, &runs);
    assert_eq!(rig.log.notices.iter().filter(|notice| notice.level == Level::Alarm).count(), 1);
}

#[test]
fn resumes_at_the_exact_sample_and_then_reads_later_recordings() {
    for format in Format::ALL {
        let (folder, info) = (tempdir().unwrap(), rig(4));
        record(folder.path(), &info, options(format), &[signal(&info, 0..256)]);
        let mut before = Rig::new(folder.path(), None);
        let mut writer = Writer::create(folder.path(), &info, options(format)).unwrap();
        for start in (0..6400).step_by(640) {
            writer.write(&signal(&info, start..start + 640)).unwrap();
            let read = before.drain().position().map_or(0, |position| position.1);
            writer.delete_before(read.min(2500)).unwrap();
        }
        writer.finish().unwrap();
        let (first, runs) = before.drain().recordings[0].clone();
        assert_same(&runs, &[signal(&info, 0..6400)]);
        record(folder.path(), &info, options(format), &[signal(&info, 0..2560)]);
        for (sample, rest) in [(4321, vec![signal(&info, 4321..6400)]), (6400, vec![])] {
            let mut after = Rig::new(folder.path(), Some(Resume { origin: first.origin.clone(), sample }));
            let [resumed, later] = &after.drain().recordings[..] else { panic!("not two recordings") };
            assert_eq!(resumed.0, first);
            assert_same(&resumed.1, &rest);
            assert_same(&later.1, &[signal(&info, 0..2560)]);
        }
    }
}

#[test]
fn resuming_a_recording_that_is_gone_is_refused() {
    let (folder, info) = (tempdir().unwrap(), rig(4));
    let directory = record(folder.path(), &info, options(Format::Traditional), &[signal(&info, 0..256)]);
    for origin in [folder.path().join("virtual_200101_000000"), directory.join("virtual_200101_000000.rhd")] {
        let resume = Resume { origin: origin.display().to_string(), sample: 100 };
        let error = Follower::new(folder.path(), Clock::real(), Some(resume)).err().unwrap();
        assert!(error.to_string().contains("cannot resume"), "{error}");
    }
}

#[test]
fn a_damaged_split_file_raises_an_alarm_and_becomes_a_gap() {
    let (folder, info) = (tempdir().unwrap(), rig(4));
    let mut rig = Rig::new(folder.path(), None);
    let directory = record(folder.path(), &info, options(Format::Traditional), &[signal(&info, 0..3072)]);
    fs::write(Recording::open(directory).unwrap().files().nth(1).unwrap(), "overwritten").unwrap();
    assert_eq!(rig.drain().said("not Intan's mark").unwrap().level, Level::Alarm);
    assert_same(&rig.log.recordings[0].1, &signals(&info, &[(0, 1024), (2048, 3072)]));
}

#[test]
#[ignore = "needs ../shared"]
fn follows_the_files_of_rhx_as_they_grow_unevenly() {
    for set in ["rhd_split", "rhd_killed", "rhd_triggered", "rhd_per_channel", "rhd_bands", "rhs_per_signal"]
    {
        let folder = tempdir().unwrap();
        let mut rig = Rig::new(folder.path(), None);
        let source = Recording::open(sample_data().join(set)).unwrap();
        let directory = source.files().next().unwrap().parent().unwrap();
        let copy = folder.path().join(directory.file_name().unwrap());
        fs::create_dir(&copy).unwrap();
        let mut names: Vec<_> = directory.read_dir().unwrap().map(|item| item.unwrap().file_name()).collect();
        names.sort();
        let at_once = if source.format() == Format::Traditional { 1 } else { names.len() };
        for names in names.chunks(at_once) {
            let open =
                |name| (fs::read(directory.join(name)).unwrap(), File::create(copy.join(name)).unwrap());
            let mut files: Vec<_> = names.iter().map(open).collect();
            for step in 0..7 {
                for (bytes, file) in &mut files {
                    file.write_all(&bytes[bytes.len() * step / 7..bytes.len() * (step + 1) / 7]).unwrap();
                    rig.drain();
                }
            }
        }
        rig.assert_equals_replay_of(folder.path());
    }
}

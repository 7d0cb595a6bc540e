//! What the ordinary readers make of the rig's files.

use crate::day::{Day, tiny};
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::find_recordings;
use spikeloop_devices::rig::{
    Addresses, AmplifierLink, Fault, Faults, GazeLink, Keep, Links, Pace, Rig, Settings, TaskLink, Truth,
};
use std::path::Path;

fn offline(folder: &Path) -> Links {
    Links {
        folder: folder.to_owned(),
        amplifier: AmplifierLink::Traditional,
        task: TaskLink::Zmq,
        gaze: GazeLink::None,
        offline: true,
        keep: Keep::All,
    }
}

fn write_day(settings: &Settings, links: &Links) -> Truth {
    let pace = Pace { speed: f64::INFINITY, wait_for_consumer: false, lockstep: None, stop: &|| false };
    Rig::open(settings, links).unwrap().run(&Addresses::default(), &pace, &mut |_| {}).unwrap()
}

#[test]
fn every_format_holds_the_generated_voltage() {
    let faults = Faults([(Fault::DroppedSamples, 0.2), (Fault::NewRecording, 0.3)].into());
    let settings = Settings { faults, task_aborts: true, ..tiny() };
    let day = Day::new(&settings);
    assert!(day.recordings.len() > 1);
    for amplifier in [AmplifierLink::Traditional, AmplifierLink::PerSignal, AmplifierLink::PerChannel] {
        let folder = tempfile::tempdir().unwrap();
        write_day(&settings, &Links { amplifier, ..offline(folder.path()) });
        let truth: Truth =
            serde_json::from_slice(&std::fs::read(folder.path().join("truth.json")).unwrap()).unwrap();
        assert_eq!(truth, day.truth);
        let recordings = find_recordings(folder.path().join("recordings")).unwrap();
        assert_eq!(recordings.len(), day.recordings.len());
        for (mut recording, made) in recordings.into_iter().zip(&day.recordings) {
            let (mut block, mut samples, mut words) = (Block::default(), Vec::new(), Vec::<i16>::new());
            while recording.read(&mut block).unwrap() {
                samples.extend(block.first_sample..block.end());
                words.extend(&block.amplifier);
            }
            assert!(samples == made.samples && words == made.amplifier, "{amplifier:?}");
        }
    }
}

#[test]
fn old_voltage_is_deleted_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let truth = write_day(&tiny(), &Links { keep: Keep::LastSeconds(5.0), ..offline(folder.path()) });
    let recording = std::fs::read_dir(folder.path().join("recordings")).unwrap().next().unwrap().unwrap();
    assert!(truth.duration_s > 30.0);
    assert!((2..=3).contains(&std::fs::read_dir(recording.path()).unwrap().count()));
}

#[test]
fn an_earlier_day_is_not_overwritten_and_links_must_fit() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |links| format!("{:#}", Rig::open(&tiny(), &links).err().unwrap());
    assert!(refusal(Links { gaze: GazeLink::Mworks, ..offline(folder.path()) }).contains("MWorks"));
    assert!(refusal(Links { amplifier: AmplifierLink::Tcp, ..offline(folder.path()) }).contains("offline"));
    write_day(&tiny(), &offline(folder.path()));
    assert!(refusal(offline(folder.path())).contains("new or empty folder"));
}

#[test]
fn the_length_of_a_day_is_foreseen() {
    let settings = Settings { break_rate: 0.08, adapter_blocks: 3, ..tiny() };
    let ratio = settings.expected_duration_s() / Day::new(&settings).truth.duration_s;
    assert!((0.85..1.2).contains(&ratio), "{ratio}");
}

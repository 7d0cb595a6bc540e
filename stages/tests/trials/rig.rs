//! From the virtual rig's raw voltage, through the real detector.

use crate::scene::*;
use spikeloop_devices::amplifier::{AmplifierEvent, Block};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use spikeloop_devices::rig::{CueKind, Fault, Faults, Settings, Simulation, Truth};
use spikeloop_stages::signal::{DetectorSettings, Extractor, OnsetSettings, Wiring};
use spikeloop_stages::trials::{Input, RejectionKind};

fn record(settings: &Settings) -> (Scene, Truth) {
    let mut rig = Simulation::new(settings).unwrap();
    let onsets = OnsetSettings { photodiode: Some("ANALOG-IN-1".into()), ..OnsetSettings::default() };
    let mut extractor =
        Extractor::new(&DetectorSettings::default(), &onsets, Wiring::default(), rig.info()).unwrap();
    let mut scene = Scene { channels: settings.channels, takes: vec![Take::default()], ..Scene::default() };
    scene.context.photodiode = true;
    let (mut cues, mut block) = (Vec::new(), Block::default());
    while !rig.is_over() {
        rig.tick(&mut cues);
        while let Some(event) = rig.voltage(&mut block) {
            if event == AmplifierEvent::Data {
                extractor.process(&block, scene.signal());
            }
        }
        for cue in cues.drain(..) {
            let kind = match cue.kind {
                CueKind::TrialStart(trial) => TaskEventKind::TrialStart { trial },
                CueKind::TrialEnd(trial) => TaskEventKind::TrialEnd { trial },
                CueKind::ImageOn(shown) => {
                    TaskEventKind::Presentation(announcement(&shown.number.to_string(), shown.condition()))
                }
                _ => continue,
            };
            scene
                .inputs
                .push((rig.now_ms() as f64 / 1e3, Input::Task(TaskEvent { time_s: cue.time_s, kind })));
        }
    }
    extractor.finish(scene.signal());
    (scene, rig.into_truth())
}

#[test]
fn onsets_and_artefacts_agree_with_the_rigs_truth() {
    let faults = [
        "lost-pulse",
        "spurious-pulse",
        "lost-light",
        "dropped-samples=0.1",
        "early-reward=0.3",
        "chewing=0.3",
    ];
    let (scene, truth) = record(&Settings {
        channels: 64,
        calibration_targets: 0,
        duration_s: Some(100.0),
        break_rate: 0.0,
        faults: Faults::parse(faults).unwrap(),
        ..Settings::default()
    });
    let settled = scene.settle();
    assert_eq!(settled.presentations.len(), truth.presentations.len());
    for (found, shown) in settled.presentations.iter().zip(&truth.presentations) {
        assert!(found.is_valid() || !shown.is_untouched(), "{found:?} {shown:?}");
        assert!(!(found.is_valid() && shown.spoiled), "{found:?} {shown:?}");
        if found.is_valid() {
            assert!((found.onset_sample.unwrap() - shown.onset_sample.unwrap()).abs() <= sample(1e-3));
        }
    }

    // Bites come every 120 ms, so a window that lies within a bout of chewing has most of one.
    let bouts = || truth.faults.iter().filter(|it| it.fault == Fault::Chewing).map(|it| &it.during_ms);
    let chewed = settled.presentations.iter().zip(&truth.presentations).filter(|(found, shown)| {
        let is_within = bouts().any(|ms| ms.start < shown.light_ms + 70.0 && shown.light_ms + 170.0 < ms.end);
        is_within && !found.counts.is_empty()
    });
    let kinds: Vec<_> = chewed.map(|(found, _)| kind(found)).collect();
    assert!(kinds.len() >= 5 && kinds.iter().all(|&kind| kind == Some(RejectionKind::Artefact)), "{kinds:?}");
    let live = scene.live().last_word();
    assert!(live.iter().zip(&settled.presentations).all(|(live, settled)| live.counts == settled.counts));
}

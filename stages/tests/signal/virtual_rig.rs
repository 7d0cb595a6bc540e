//! Signals that were not made for these tests, with their truth.

use crate::support::play;
use spikeloop_devices::amplifier::{AmplifierEvent, Block};
use spikeloop_devices::rig::{ANALOG_INPUTS, Defect, Settings, Simulation};
use spikeloop_stages::signal::{DetectorSettings, Extractor, OnsetSettings, Wiring, channel_quality};

#[test]
fn its_onsets_and_bad_channels_are_found() {
    let mut rig = Simulation::new(&Settings {
        channels: 64,
        calibration_targets: 0,
        duration_s: Some(20.0),
        ..Settings::default()
    })
    .unwrap();
    let (info, mut block, mut blocks) = (rig.info().clone(), Block::default(), Vec::new());
    while !rig.is_over() {
        rig.tick(&mut Vec::new());
        while let Some(event) = rig.voltage(&mut block) {
            blocks.extend((event == AmplifierEvent::Data).then(|| block.clone()));
        }
    }
    let truth = rig.into_truth();
    let onsets = OnsetSettings { photodiode: Some(ANALOG_INPUTS[0].to_owned()), ..OnsetSettings::default() };
    let mut extractor =
        Extractor::new(&DetectorSettings::default(), &onsets, Wiring::default(), &info).unwrap();
    let found = play(&mut extractor, &blocks);
    let shown: Vec<_> = truth.presentations.iter().filter(|shown| shown.is_untouched()).collect();
    assert!(shown.len() > 20);
    for shown in shown {
        assert!(found.pulses.contains(&shown.pulse_sample.unwrap()), "{shown:?}");
        assert!(found.lights.contains(&shown.onset_sample.unwrap()), "{shown:?}");
    }
    assert!(found.lights.len() <= truth.presentations.len());

    let mut start = Block::default();
    for block in &blocks[..80] {
        start.amplifier.extend(&block.amplifier);
        start.digital.extend(&block.digital);
    }
    let qualities = channel_quality(&start, info.sample_rate_hz, &[]);
    let defect = |at: usize| info.channels.get(at).and_then(|channel| truth.bad_channels.get(&channel.name));
    for (at, quality) in qualities.iter().enumerate() {
        let expected = match (defect(at), defect(at + 1)) {
            (Some(Defect::Dead), _) => Some("dead"),
            (Some(Defect::Noisy), _) => Some("noisy"),
            (Some(Defect::Saturated), _) => Some("saturated"),
            (Some(Defect::Bridged), _) | (_, Some(Defect::Bridged)) => Some("bridged"),
            _ => None,
        };
        assert_eq!(quality.fault(), expected, "channel {at}: {quality:?}");
    }
    assert_eq!(truth.bad_channels.len(), 4);
}

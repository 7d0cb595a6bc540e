//! No fault may cause a wrong label or onset.

use crate::support::{Lab, SMALL};
use spikeloop_devices::rig::Fault;

/// The rare faults are made common enough to strike in a short day.
const HOSTILE: &str = "--baseline-blocks 12 --adapter-blocks 3 --adapter-pulses --fault all,rhx-lag=0,pause=0.04,\
                       new-recording=0.03,clock-restart=0.03,mworks-reload=0.03,rhx-disconnect=0.03,\
                       rhx-layout-change=0.03,dropped-samples=0.06,short-adapter=0.06,silent-tracker=0.04";

fn survives(links: &str, also: &[Fault]) {
    let lab = Lab::new();
    lab.demo(&format!("{SMALL} {HOSTILE} {links}"));
    let struck = Vec::from_iter(lab.truth().faults.iter().map(|struck| struck.fault));
    let always = [
        Fault::LostPulse,
        Fault::SpuriousPulse,
        Fault::DroppedSamples,
        Fault::NewRecording,
        Fault::ClockRestart,
    ];
    for fault in always.iter().chain(also) {
        assert!(struck.contains(fault), "{fault:?} never struck");
    }
    // Restarts come so often here that some stretches between them are too short to lock on.
    lab.assert_true_to_the_rig("live.spikeloop", 0.1);
}

#[test]
fn zeromq_and_files() {
    survives("--day 1", &[Fault::SilentTracker, Fault::ShortAdapter]);
}

#[test]
fn zeromq_and_tcp() {
    survives("--day 2 --amplifier tcp", &[Fault::RhxDisconnect, Fault::RhxLayoutChange]);
}

#[test]
fn mworks_and_files() {
    survives("--day 3 --task mworks --amplifier per-channel", &[Fault::MworksRepeat, Fault::MworksReload]);
}

#[test]
fn mworks_and_tcp() {
    survives(
        "--day 5 --task mworks --amplifier tcp --design alternating",
        &[Fault::RhxDisconnect, Fault::Pause],
    );
}

#[test]
fn sync_faults_cost_only_what_they_touch() {
    let lab = Lab::new();
    let faults =
        "lost-pulse=0.05,spurious-pulse=0.05,late-event=0.1,out-of-order-event=0.1,malformed-event=0.1";
    lab.demo(&format!(
        "{SMALL} --baseline-blocks 20 --adapter-blocks 2 --clock-drift-ppm -200 --fault {faults}"
    ));
    lab.assert_true_to_the_rig("live.spikeloop", 0.01);
}

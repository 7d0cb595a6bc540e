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
        Fault::LateEvent,
        Fault::MalformedEvent,
    ];
    for fault in always.iter().chain(also) {
        assert!(struck.contains(fault), "{fault:?} never struck");
    }
    // Restarts come so often here that some stretches between them are too short to lock on.
    lab.assert_true_to_the_rig("live.spikeloop", 0.1);
}

#[test]
fn zeromq_and_files() {
    survives("--day 1", &[Fault::SilentTracker, Fault::ShortAdapter, Fault::OutOfOrderEvent]);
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

#[test]
fn a_fault_that_came_to_nothing_excuses_no_loss() {
    let lab = Lab::new();
    lab.demo(&format!(
        "{SMALL} --baseline-blocks 4 --adapter-blocks 0 --amplifier tcp --fault rhx-lag=1,mworks-repeat=1"
    ));
    assert_eq!(lab.truth().faults, []);
    lab.assert_true_to_the_rig("live.spikeloop", 0.0);
}

#[cfg(unix)]
#[test]
fn a_lagging_rhx_is_left_alone_and_what_that_costs_is_reported() {
    use crate::common::Running;
    use spikeloop::trials::RejectionKind::NoPulse;

    let lab = Lab::new();
    let day =
        "--speed 4 --amplifier tcp --gaze none --calibration-targets 0 --baseline-blocks 100 --duration-s 70";
    let mut rig = Running::start(lab.command(&format!("simulate --out rig {SMALL} {day} --fault rhx-lag=1")));
    let options = "--set dashboard.address=none --set amplifier.max_lag_s=8";
    let run = Running::start(lab.command(&format!("run rig/rig.toml --out live.spikeloop {options}")));
    assert!(rig.child.wait().unwrap().success(), "{}", rig.log());
    run.stop();

    let session = lab.session("live.spikeloop");
    let (summary, audit) = (session.summary().unwrap(), session.audit(&lab.truth()).unwrap());
    assert!(summary.alarms.iter().any(|alarm| alarm.contains("closed so that RHX goes on")), "{summary}");
    assert_eq!((audit.claims.wrong, audit.unreported), (vec![], vec![]));
    assert!(audit.claims.kept > 0, "{summary}");
    assert_eq!(lab.presentations("live.spikeloop").pop().unwrap().rejection.unwrap().kind, NoPulse);
}

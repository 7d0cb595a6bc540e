//! The closed loop.

use crate::support::{Lab, SMALL};
use spikeloop::trials::RejectionKind;

const RESTLESS: &str = "--baseline-blocks 6 --adapter-blocks 1 --break-rate 0.3";

#[test]
fn every_break_and_nothing_else_aborts_its_trial() {
    for links in ["--task zmq", "--task mworks", "--task mworks --gaze zmq"] {
        let lab = Lab::new();
        lab.demo(&format!("{SMALL} {RESTLESS} {links}"));
        let truth = lab.truth();
        assert!(
            truth.breaks.iter().any(|broken| broken.blink) && truth.breaks.iter().any(|broken| !broken.blink)
        );
        assert_eq!(
            truth.aborted_trials,
            Vec::from_iter(truth.breaks.iter().map(|broken| broken.trial)),
            "{links}"
        );
        lab.assert_true_to_the_rig("live.spikeloop", 0.0);
    }
}

#[test]
fn a_silent_tracker_aborts_its_trial() {
    let lab = Lab::new();
    lab.demo(&format!(
        "{SMALL} --baseline-blocks 6 --adapter-blocks 0 --break-rate 0 --fault silent-tracker=0.3"
    ));
    let truth = lab.truth();
    assert!(!truth.faults.is_empty());
    assert_eq!(truth.aborted_trials, Vec::from_iter(truth.faults.iter().map(|struck| struck.trial)));
}

#[test]
fn lockstep_makes_the_same_day_twice() {
    let [first, second] = [(); 2].map(|()| {
        let lab = Lab::new();
        lab.demo(&format!("{SMALL} {RESTLESS} --fault silent-tracker=0.1"));
        (lab.truth(), lab.presentations("live.spikeloop"))
    });
    assert!(!first.0.aborted_trials.is_empty());
    assert!(first == second);
}

#[test]
fn recorded_gaze_alone_rejects_the_broken_presentations() {
    for gaze in ["csv", "asc"] {
        let lab = Lab::new();
        lab.json(&format!("simulate --offline --out rig {SMALL} {RESTLESS} --gaze {gaze}"));
        lab.json(&format!(
            "replay rig/recordings --config rig/rig.toml --events rig/events.csv --gaze rig/gaze.{gaze} --out r.spikeloop"
        ));
        lab.assert_true_to_the_rig("r.spikeloop", 0.0);
        let rejections = lab.presentations("r.spikeloop").into_iter().filter_map(|shown| shown.rejection);
        assert!(rejections.filter(|rejection| rejection.kind == RejectionKind::Fixation).count() > 2);
    }
}

//! Live equals replay.

use crate::support::{Lab, SMALL};

#[test]
fn a_followed_recording_and_its_replay_are_identical_in_every_format() {
    let day = "--baseline-blocks 8 --adapter-blocks 1 --break-rate 0 --fault dropped-samples=0.1,lost-pulse";
    let results = ["traditional", "per-signal", "per-channel"].map(|format| {
        let lab = Lab::new();
        lab.demo(&format!("{SMALL} {day} --amplifier {format}"));
        lab.json(
            "replay rig/recordings --config rig/rig.toml --events rig/events.csv --out replay.spikeloop",
        );
        lab.assert_true_to_the_rig("replay.spikeloop", 0.0);
        let [live, replayed] = ["live.spikeloop", "replay.spikeloop"].map(|session| {
            let shown = lab.presentations(session).into_iter();
            (
                lab.spikes(session),
                Vec::from_iter(shown.map(|p| (p.is_valid(), p.stimulus, p.block, p.onset_sample, p.counts))),
            )
        });
        assert!(live.0.len() > 10_000 && live.0 == replayed.0, "spikes in {format}");
        assert_eq!(live.1, replayed.1, "{format}");
        live
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn the_printed_replay_reads_a_hostile_offline_day() {
    for task in ["zmq", "mworks"] {
        let lab = Lab::new();
        let faults = "all,new-recording=0.02,clock-restart=0.02,mworks-reload=0.03";
        let day = lab.json(&format!(
            "simulate --offline --out rig {SMALL} --adapter-blocks 3 --task {task} --fault {faults}"
        ));
        let words = day["replay"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        lab.json(&Vec::from_iter(words).join(" "));
        assert!(lab.truth().recordings > 1);
        lab.assert_true_to_the_rig("rig/replay.spikeloop", 0.1);
    }
}

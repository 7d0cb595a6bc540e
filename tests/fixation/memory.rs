//! Commands under a cap on memory that their input, held whole, would exceed.

use crate::common::json;
use std::path::Path;
use std::process::Command;

/// A million samples take 32 MB.
const CAP_KB: u32 = 32_000;

/// What it said, if it failed.
fn capped(folder: &Path, words: &[&str]) -> Result<(), String> {
    let script = format!("ulimit -d {CAP_KB} && exec \"$0\" \"$@\"");
    let mut command = Command::new("sh");
    command.current_dir(folder).args(["-c", &script, env!("CARGO_BIN_EXE_spikeloop")]).args(words);
    let output = command.output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Replays a day with a million samples of gaze, and then runs the other commands.
fn replay_and(options: &str, others: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let day = "simulate --offline --out day --channels 1 --sample-rate-hz 10000 --images 8 --baseline-blocks 1000 \
               --gaze-rate-hz 1000 --duration-s 1080";
    let replay = json(folder.path(), day.split_whitespace().chain(options.split(' ')))["replay"].take();
    let replay: Vec<_> = replay.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    capped(folder.path(), &replay).unwrap();
    for words in others {
        capped(folder.path(), &Vec::from_iter(words.split(' '))).unwrap();
    }
}

#[test]
fn a_table_of_gaze_is_never_held_whole() {
    replay_and("--gaze csv", &[]);
}

#[test]
fn neither_is_a_tracker_s_file() {
    replay_and("--gaze asc", &[]);
}

#[test]
fn nor_the_gaze_of_mworks_or_of_a_session() {
    let again =
        "replay day/recordings --events day/replay.spikeloop --out again.spikeloop --set fixation.hold_deg=3";
    replay_and("--task mworks", &["calibrate day/events.mwk2", "calibrate day/replay.spikeloop", again]);
}

#[test]
fn a_table_past_a_limit_is_refused_before_it_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let long = format!("time_s,x_deg,y_deg\n{}", "1\n".repeat(21_000_000));
    let wide = format!("time_s,x_deg,y_deg{}\n{}", ",".repeat(100_000), "1\n".repeat(1001));
    for (text, limit) in [(long, "20000000 lines"), (wide, "100000000 cells")] {
        std::fs::write(folder.path().join("t.csv"), text).unwrap();
        let said = capped(folder.path(), &["calibrate", "gaze.csv", "--targets", "t.csv"]).unwrap_err();
        assert!(said.contains(limit), "{said}");
    }
}

use crate::common::{json, refusal, shared, spikeloop};
use crate::day::Day;
use serde_json::Value;
use spikeloop_devices::mworks::Server;

fn status<'a>(list: &'a Value, subject: &str) -> &'a str {
    let line = list["checks"].as_array().unwrap().iter().find(|line| line["subject"] == subject);
    line.unwrap_or_else(|| panic!("no {subject} in {list}"))["status"].as_str().unwrap()
}

#[test]
fn nothing_is_overwritten_unasked_and_a_failure_leaves_nothing() {
    let day = Day::short();
    day.replay("day/r.spikeloop", "");
    std::fs::write(day.path("taken"), "precious").unwrap();
    for command in ["replay day/recordings --out taken", "run live.toml --out taken", "init taken"] {
        assert!(refusal(day.folder(), command.split(' ')).contains("taken exists"), "{command}");
    }
    for (command, said) in [
        ("replay day/recordings --out taken --overwrite --set onsets.photodiode=ANALOG-IN-8", "ANALOG-IN-8"),
        ("replay day/recordings --out taken --overwrite --events absent.csv", "absent.csv"),
        ("run live.toml --out taken --overwrite --set publish.address=nonsense", "publish.address"),
        ("run live.toml --out taken --resume", "not a spikeloop session"),
        ("inspect taken", "taken"),
        ("run live.toml --out day/r.spikeloop --resume", "made by `replay`"),
        ("run live.toml --out day/r.spikeloop --resume --baseline other.spikeloop", "--baseline"),
    ] {
        let refusal = refusal(day.folder(), command.split(' '));
        assert!(refusal.contains(said), "{refusal}");
    }
    assert_eq!(std::fs::read_to_string(day.path("taken")).unwrap(), "precious");
    assert_eq!(day.folder().read_dir().unwrap().count(), 4);
}

#[test]
fn check_finds_the_lines_and_says_what_is_missing() {
    let day = Day::short();
    let check = "check live.toml --seconds 0.1 --set amplifier.folder=day/recordings";
    let list = json(day.folder(), check.split(' '));
    for subject in ["stimuli", "channels", "pulses", "photodiode", "publish"] {
        assert_eq!(status(&list, subject), "ok", "{list}");
    }
    assert_eq!((status(&list, "amplifier"), status(&list, "electrodes")), ("warning", "warning"));

    let wrong = format!("{check} --set onsets.digital_line=DIGITAL-IN-09 --json");
    let output = spikeloop(day.folder(), wrong.split(' ')).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(status(&serde_json::from_slice(&output.stdout).unwrap(), "pulses"), "failed");
}

#[test]
fn check_leaves_rhxs_command_port_alone_unless_asked() {
    let folder = tempfile::tempdir().unwrap();
    let rhx = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    rhx.set_nonblocking(true).unwrap();
    json(folder.path(), ["init", "--task", "zmq"]);
    let check = format!(
        "check rig.toml --seconds 1 --set amplifier.source=intan-tcp --set amplifier.address={} \
         --set task.address=tcp://127.0.0.1:0 --set publish.address=none --set dashboard.address=none",
        rhx.local_addr().unwrap()
    );
    let list = json(folder.path(), check.split_whitespace());
    assert_eq!((status(&list, "stimuli"), status(&list, "amplifier")), ("ok", "warning"));
    assert!(rhx.accept().is_err());
    spikeloop(folder.path(), check.split_whitespace().chain(["--connect-rhx"])).output().unwrap();
    assert!(rhx.accept().is_ok());
}

#[test]
#[ignore = "needs ../shared"]
fn every_sample_recording_is_inspected_and_from_10_khz_up_replays() {
    let folder = tempfile::tempdir().unwrap();
    let folders = |path: std::path::PathBuf| {
        path.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    };
    let mut replayed = 0;
    for set in folders(shared("data/intan")).chain(folders(shared("data/intan/external"))) {
        let Ok(text) = std::fs::read(set.join("expected.json")) else { continue };
        let expected: Value = serde_json::from_slice(&text).unwrap();
        let Some(parts) = expected["recordings"].as_array().filter(|parts| !parts.is_empty()) else {
            continue;
        };
        let path = set.to_str().unwrap();
        let seen = json(folder.path(), ["inspect", path]);
        let total: u64 = parts.iter().map(|part| part["sample_count"].as_u64().unwrap()).sum();
        assert_eq!(seen["sample_count"], total, "{path}");
        assert_eq!(seen["first_timestamp"], parts[0]["first8_timestamps"][0], "{path}");

        let replay = ["replay", path, "--out", "s.spikeloop", "--overwrite"];
        if seen["sample_rate_hz"].as_f64().unwrap() < 10_000.0 {
            assert!(refusal(folder.path(), replay).contains("10"), "{path}");
        } else {
            assert!(json(folder.path(), replay)["spikes"].as_u64().unwrap() > 0, "{path}");
            replayed += 1;
        }
    }
    assert_eq!(replayed, 15);
}

#[test]
fn what_would_spoil_the_day_is_refused_before_it_begins() {
    let day = Day::short();
    day.replay("ada.spikeloop", "--set subject=ada");
    for (command, said) in [
        ("run live.toml --out s --baseline ada.spikeloop --set subject=bob", "different neurons"),
        ("run day/rig.toml --out s --set trials.alignment=photodiode", "onsets.photodiode"),
        ("export ada.spikeloop --out s --set task.mworks.adapter_min_ms=100", "--events"),
    ] {
        std::fs::write(day.path("day/rig.toml"), "amplifier.folder = '.'").unwrap();
        let refusal = refusal(day.folder(), command.split(' '));
        assert!(refusal.contains(said) && !day.path("s").exists(), "{refusal}");
    }
}

#[test]
fn replay_flags_the_rigs_bad_channels() {
    let day = Day::simulate("--baseline-blocks 1 --adapter-blocks 0 --gaze none");
    let truth: Value = serde_json::from_slice(&std::fs::read(day.path("day/truth.json")).unwrap()).unwrap();
    let flags: Value = day.replay("r.spikeloop", "").last_body("channel_faults").unwrap().unwrap();
    assert_eq!(flags, truth["bad_channels"]);
}

#[test]
fn check_does_not_blame_a_running_mworks_for_the_variables_that_it_has_not_named() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::bind(0).unwrap();
    server.load(1.0, &Server::lab_variables()).unwrap();
    let rig = format!(
        "amplifier.folder = '.'\npublish.address = 'none'\ndashboard.address = 'none'\ngaze.source = 'mworks'\n\
         abort.mworks_variable = 'abort_trial'\ntask = {{ source = 'mworks', address = '{}' }}",
        server.address()
    );
    std::fs::write(folder.path().join("rig.toml"), rig).unwrap();
    let printed = std::thread::scope(|scope| {
        let check =
            scope.spawn(|| spikeloop(folder.path(), ["check", "rig.toml", "--seconds", "4"]).output());
        while !check.is_finished() {
            server.gaze(2.0, Some([0.0; 2])).unwrap();
            server.serve(2.0, std::time::Duration::from_millis(5)).unwrap();
        }
        String::from_utf8(check.join().unwrap().unwrap().stdout).unwrap()
    });
    assert!(printed.contains("Open a data file"), "{printed}");
    assert!(!printed.contains("Start the tracker") && !printed.contains("cannot reach"), "{printed}");
}

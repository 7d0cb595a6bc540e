//! Kills, clean stops and a full disk, through the binary.

use crate::common::{Running, json, refusal, spikeloop, wait_until};
use crate::day::{Day, presentations, spikes, stored_end};
use rand::{RngExt, SeedableRng};
use spikeloop::store::Session;
use spikeloop::tables::read_events;
use spikeloop_devices::events::TaskEventKind;
use spikeloop_devices::intan::Format;
use spikeloop_devices::messages::Sender;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const RUN: [&str; 4] = ["run", "live.toml", "--out", "s.spikeloop"];

fn assert_sound(day: &Day) {
    let path = day.path("s.spikeloop");
    json(day.folder(), ["inspect", "s.spikeloop"]);
    let db =
        rusqlite::Connection::open_with_flags(&path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}

/// `SPIKELOOP_KILLS` sets the number of kills in each of the three formats.
#[test]
fn a_session_that_is_killed_again_and_again_equals_an_uninterrupted_one() {
    let kills: i64 = std::env::var("SPIKELOOP_KILLS").map_or(5, |text| text.parse().unwrap());
    for (seed, format) in (0..).zip(Format::ALL) {
        let day =
            Day::simulate(&format!("--baseline-blocks {} --adapter-blocks 1 --gaze none", 4 + kills / 2));
        let reference = day.replay("reference.spikeloop", "");
        let expected = presentations(&reference);
        let task = format!("ipc://{}", day.path("task").display());
        let command = |more: &[&str]| {
            let mut command = spikeloop(day.folder(), RUN);
            command.args(["--set", "task.source=zmq", "--set", &format!("task.address={task}")]).args(more);
            command
        };
        let sender = Sender::connect(&task).unwrap();
        let events = read_events(&day.path("day/events.csv")).unwrap().into_iter();
        let announced = events.filter_map(|event| match event.kind {
            TaskEventKind::Presentation(shown) => Some(serde_json::json!({
                "type": "presentation", "time_s": event.time_s, "stimulus": shown.stimulus.name, "condition": shown.condition,
            })),
            _ => None,
        });
        let mut announced = announced.zip(&expected).peekable();

        let mut rng = rand_pcg::Pcg64::seed_from_u64(seed);
        let per_kill = stored_end(&day.path("reference.spikeloop")) / (kills + 1);
        let mut first = Some(Running::start(command(&[])));
        let mut running: Option<std::process::Child> = None;
        let (mut killed, mut life, mut born) = (0, Duration::from_millis(900), (Instant::now(), 0));
        day.play(format, |end| {
            while let Some((message, _)) =
                announced.next_if(|(_, shown)| shown.pulse_sample.unwrap_or(0) < end)
            {
                sender.raw(message.to_string().as_bytes()).unwrap();
            }
            let lived = ((end - born.1) as f64 / per_kill as f64).min(1.0);
            std::thread::sleep(life.mul_f64(lived).saturating_sub(born.0.elapsed()));
            if lived >= 1.0 && killed < kills {
                // Some runs die before they have finished starting, and some while they are stopping.
                if let Some(mut child) = running.take() {
                    if rng.random_bool(0.25) {
                        Command::new("kill").args(["-s", "TERM", &child.id().to_string()]).status().unwrap();
                        std::thread::sleep(Duration::from_millis(rng.random_range(0..300)));
                    }
                    child.kill().unwrap();
                    child.wait().unwrap();
                }
                first = None;
                assert_sound(&day);
                running =
                    Some(command(&["--resume"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
                killed += 1;
                life = Duration::from_secs_f64(1.6 * rng.random::<f64>().powf(1.5));
                born = (Instant::now(), killed * per_kill);
            }
        });
        let mut last = running.unwrap();
        last.kill().unwrap();
        last.wait().unwrap();
        assert_eq!(killed, kills);
        Running::start(command(&["--resume"])).stop();

        let resumed = Session::open(&day.path("s.spikeloop")).unwrap();
        assert!(spikes(&resumed) == spikes(&reference), "{format}: the spikes differ");
        assert_eq!(resumed.recording_evidence().unwrap(), reference.recording_evidence().unwrap());
        for shown in presentations(&resumed).iter().filter(|shown| shown.is_valid()) {
            let truth = expected.iter().find(|truth| truth.time_s == shown.time_s).unwrap();
            assert_eq!(
                (&shown.stimulus, shown.onset_sample, &shown.counts),
                (&truth.stimulus, truth.onset_sample, &truth.counts)
            );
        }
    }
}

#[test]
fn a_run_can_be_read_but_not_written_by_another_and_goes_on_after_a_clean_stop() {
    let day = Day::short();
    let mut running = Some(Running::start(spikeloop(day.folder(), RUN)));
    day.play(Format::Traditional, |end| {
        if let Some(mut run) = running.take_if(|_| end > 100_000) {
            wait_until("spikes can be read", || stored_end(&day.path("s.spikeloop")) > 90_000);
            assert_eq!(json(day.folder(), ["inspect", "s.spikeloop"])["finished"], false);
            for flag in ["--resume", "--overwrite"] {
                assert!(refusal(day.folder(), RUN.into_iter().chain([flag])).contains("another spikeloop"));
            }
            assert!(run.signal("TERM").success());
        }
    });
    assert!(refusal(day.folder(), RUN).contains("--resume"));
    let changed =
        refusal(day.folder(), RUN.into_iter().chain(["--resume", "--set", "detector.multiplier=4"]));
    assert!(changed.contains("[detector]"), "{changed}");
    Running::start(spikeloop(day.folder(), RUN.into_iter().chain(["--resume"]))).stop();

    let left: Vec<_> = day.folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left.len(), 4, "a finished session is one file: {left:?}");
    assert!(
        spikes(&Session::open(&day.path("s.spikeloop")).unwrap()) == spikes(&day.replay("r.spikeloop", ""))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_alarm_and_loses_nothing_once_there_is_room() {
    let day = Day::short();
    let mut command = Command::new("sh");
    command
        .current_dir(day.folder())
        .args(["-c", "trap '' XFSZ; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_spikeloop")])
        .args(RUN);
    let running = Running::start(command);
    let limit = |bytes: &str| {
        let (pid, size) = (format!("--pid={}", running.child.id()), format!("--fsize={bytes}:"));
        assert!(Command::new("prlimit").args([pid, size]).status().unwrap().success());
    };
    let subscriber = zmq::Context::new().socket(zmq::SUB).unwrap();
    subscriber.set_subscribe(b"health").unwrap();
    subscriber.set_rcvtimeo(120_000).unwrap();
    subscriber.connect(&running.addresses["Publishing"]).unwrap();

    limit("1");
    let end = day.play(Format::Traditional, |_| {});
    wait_until("detection has gone on to the end, under an alarm", || {
        let health: serde_json::Value =
            serde_json::from_slice(&subscriber.recv_multipart(0).unwrap()[1]).unwrap();
        health["sample"] == end
            && health["alarms"].as_array().unwrap().iter().any(|alarm| alarm["key"] == "disk.write")
    });
    assert_eq!(stored_end(&day.path("s.spikeloop")), 0);
    Command::new("kill").args(["-s", "INT", &running.child.id().to_string()]).status().unwrap();
    wait_until("it says that it waits for room", || running.log().contains("not stored yet"));
    limit("unlimited");
    running.stop();
    assert_sound(&day);
    assert!(
        spikes(&Session::open(&day.path("s.spikeloop")).unwrap()) == spikes(&day.replay("r.spikeloop", ""))
    );
}

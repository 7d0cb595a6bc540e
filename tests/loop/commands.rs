//! `demo` and `simulate` as a user meets them.

use crate::support::{Lab, SMALL};

#[test]
fn nothing_is_overwritten_and_bad_options_are_explained() {
    let lab = Lab::new();
    std::fs::write(lab.path("precious"), "a day's work").unwrap();
    assert!(lab.refusal("demo --headless --out precious").contains("precious exists"));
    assert!(lab.refusal("simulate --offline --out .").contains("not empty"));
    assert!(lab.refusal("simulate --offline --fault lost").contains("lost-pulse"));
    assert!(lab.refusal("simulate --offline --channels 4096 --adapter-blocks 1000000").contains("free"));
    assert!(lab.refusal("demo --headless --set gaze.source=none").contains("--gaze"));
    assert_eq!(std::fs::read_dir(lab.path("")).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(lab.path("precious")).unwrap(), "a day's work");
}

#[test]
fn a_demo_leaves_nothing_behind() {
    let lab = Lab::new();
    let mut demo = lab.command(&format!("demo --headless {SMALL} --baseline-blocks 4 --adapter-blocks 0"));
    let output = demo.output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("0 of them wrongly"));
    assert_eq!(std::fs::read_dir(lab.path("")).unwrap().count(), 0);
}

#[cfg(unix)]
mod signals {
    use crate::common::{Running, wait_until};
    use crate::support::{Lab, SMALL};
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::path::Path;

    fn bytes_in(path: &Path) -> u64 {
        let size = |entry: std::fs::DirEntry| {
            entry.metadata().map_or(0, |file| file.len()) + bytes_in(&entry.path())
        };
        path.read_dir().into_iter().flatten().flatten().map(size).sum()
    }

    #[test]
    fn a_demo_holds_little_on_the_disk_and_cleans_up_on_ctrl_c() {
        let lab = Lab::new();
        let options = "--channels 64 --baseline-blocks 30 --adapter-blocks 1000 --gaze none";
        let demo = Running::start(lab.command(&format!("demo --json --headless {SMALL} {options}")));
        wait_until("the first report", || demo.log().contains("Shift after block"));
        // By now over two minutes of voltage, 170 MB, have passed through.
        assert!((1..50_000_000).contains(&bytes_in(&lab.path(""))));
        demo.stop();
        assert_eq!(bytes_in(&lab.path("")), 0);
    }

    #[test]
    fn the_dashboard_stays_open_after_the_day() {
        let lab = Lab::new();
        let options =
            "--speed inf --baseline-blocks 2 --adapter-blocks 0 --set dashboard.address=127.0.0.1:0";
        let demo = Running::start(lab.command(&format!("demo {SMALL} {options}")));
        wait_until("the day is over", || demo.log().contains("The day is over"));
        let (host, path) = demo.addresses["Dashboard"].trim_start_matches("http://").split_once('/').unwrap();
        let (mut socket, mut reply) = (TcpStream::connect(host).unwrap(), Vec::new());
        write!(socket, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_end(&mut reply).unwrap();
        assert!(reply.starts_with(b"HTTP/1.1 200"));
        demo.stop();
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[test]
    fn the_memory_of_past_recordings_is_given_back() {
        let lab = Lab::new();
        let options = "--speed inf --channels 384 --sample-rate-hz 10000 --gaze none --calibration-targets 0 \
                       --duration-s 90 --fault new-recording=0.2 --set dashboard.address=127.0.0.1:0";
        let demo = Running::start(lab.command(&format!("demo {options}")));
        wait_until("the day is over", || demo.log().contains("The day is over"));
        let status = std::fs::read_to_string(format!("/proc/{}/status", demo.child.id())).unwrap();
        let (_, kilobytes) = status.split_once("RssAnon:").unwrap();
        let kilobytes: u32 = kilobytes.split_whitespace().next().unwrap().parse().unwrap();
        // About 25 MB are in use, and with its own settings glibc keeps three times as much.
        assert!(kilobytes < 45_000, "{kilobytes} kB");
        demo.stop();
    }

    #[test]
    fn run_follows_a_rig_in_another_process() {
        let lab = Lab::new();
        let options = "--speed 10 --gaze none --calibration-targets 0 --baseline-blocks 6 --adapter-blocks 0";
        let mut rig = Running::start(lab.command(&format!("simulate --out rig {SMALL} {options}")));
        let run =
            Running::start(lab.command("run rig/rig.toml --out live.spikeloop --set dashboard.address=none"));
        assert!(rig.child.wait().unwrap().success(), "{}", rig.log());
        run.stop();
        lab.assert_true_to_the_rig("live.spikeloop", 0.0);
    }
}

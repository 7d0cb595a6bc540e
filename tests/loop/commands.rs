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
    let outcome = lab.json(&format!("demo --headless {SMALL} --baseline-blocks 4 --adapter-blocks 0"));
    assert!(outcome["audit"]["kept"].as_u64().unwrap() >= 48);
    assert_eq!(std::fs::read_dir(lab.path("")).unwrap().count(), 0);
}

#[cfg(unix)]
mod signals {
    use crate::support::{Lab, SMALL, document};
    use std::io::{BufRead, BufReader, Read};
    use std::process::{Child, Command, Output, Stdio};

    /// A process that does not outlive its test.
    struct Running(Child);

    impl Running {
        /// Returns once it has written a line with `word` to stderr.
        fn until(mut command: Command, word: &str) -> Self {
            let mut child =
                command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
            let running = Self(child);
            assert!(lines.any(|line| line.contains(word)), "it ended without saying {word}");
            std::thread::spawn(|| lines.for_each(|line| eprintln!("{line}")));
            running
        }

        fn interrupt(&self) {
            assert!(
                Command::new("kill").args(["-INT", &self.0.id().to_string()]).status().unwrap().success()
            );
        }

        fn output(mut self) -> Output {
            let mut stdout = Vec::new();
            self.0.stdout.take().unwrap().read_to_end(&mut stdout).unwrap();
            Output { status: self.0.wait().unwrap(), stdout, stderr: Vec::new() }
        }
    }

    impl Drop for Running {
        fn drop(&mut self) {
            _ = (self.0.kill(), self.0.wait());
        }
    }

    fn bytes_in(path: &std::path::Path) -> u64 {
        let size = |entry: std::fs::DirEntry| {
            entry.metadata().map_or(0, |file| file.len()) + bytes_in(&entry.path())
        };
        path.read_dir().into_iter().flatten().flatten().map(size).sum()
    }

    #[test]
    fn a_demo_holds_little_on_the_disk_and_cleans_up_on_ctrl_c() {
        let lab = Lab::new();
        let options = "--channels 64 --baseline-blocks 30 --adapter-blocks 1000 --gaze none";
        let small = SMALL.replace("--channels 24", "");
        let demo =
            Running::until(lab.command(&format!("demo --headless {small} {options}")), "Shift after block");
        // By now two minutes of voltage, 170 MB, have passed through.
        assert!((1..50_000_000).contains(&bytes_in(&lab.path(""))));
        demo.interrupt();
        assert!(document(&demo.output())["simulated_s"].as_f64().unwrap() > 120.0);
        assert_eq!(bytes_in(&lab.path("")), 0);
    }

    #[test]
    fn run_follows_a_rig_in_another_process() {
        let lab = Lab::new();
        let options = "--speed 10 --gaze none --calibration-targets 0 --baseline-blocks 6 --adapter-blocks 0";
        let rig =
            Running::until(lab.command(&format!("simulate --out rig {SMALL} {options}")), "spikeloop run");
        let run = Running::until(
            lab.command("run rig/rig.toml --out live.spikeloop --set dashboard.address=none"),
            "Writing",
        );
        document(&rig.output());
        run.interrupt();
        document(&run.output());
        lab.assert_true_to_the_rig("live.spikeloop", 0.0);
    }
}

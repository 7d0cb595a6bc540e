//! A short simulated day, which can be played into a folder as RHX would record it.

use crate::common::json;
use spikeloop::signal::Spike;
use spikeloop::store::Session;
use spikeloop::trials::Presentation;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::{Format, Writer, WriterOptions, find_recordings};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Day(TempDir);

impl Day {
    /// It is in `day/`, with `live.toml` for a `run` that follows `live/`.
    pub fn simulate(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fixed = "simulate --offline --out day --channels 16 --images 8 --calibration-targets 0 --adapter-ms 300 \
                     --between-trials-ms 400";
        json(folder.path(), fixed.split_whitespace().chain(options.split_whitespace()));
        let rig = "stimuli = 'day/stimuli.csv'\namplifier.folder = 'live'\nonsets.photodiode = 'ANALOG-IN-1'\n\
                   publish.address = 'tcp://127.0.0.1:0'\ndashboard.address = 'none'\n";
        std::fs::write(folder.path().join("live.toml"), rig).unwrap();
        std::fs::create_dir(folder.path().join("live")).unwrap();
        Self(folder)
    }

    pub fn short() -> Self {
        Self::simulate("--baseline-blocks 3 --adapter-blocks 1 --gaze none")
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn replay(&self, out: &str, options: &str) -> Session {
        let fixed =
            ["replay", "day/recordings", "--config", "live.toml", "--events", "day/events.csv", "--out", out];
        json(self.folder(), fixed.into_iter().chain(options.split_whitespace()));
        Session::open(&self.path(out)).unwrap()
    }

    /// Records the voltage into `live/`, calling `after` with the end of what can be read so far.
    pub fn play(&self, format: Format, mut after: impl FnMut(i64)) -> i64 {
        let mut source = find_recordings(self.path("day/recordings")).unwrap().remove(0);
        let options = WriterOptions {
            split_samples: Some(200_000),
            buffer_bytes: Some(5000),
            ..WriterOptions::new(format)
        };
        let mut writer = Writer::create(&self.path("live"), source.info(), options).unwrap();
        let mut block = Block::default();
        while source.read(&mut block).unwrap() {
            writer.write(&block).unwrap();
            after(writer.readable_end().unwrap_or(0));
        }
        writer.finish().unwrap().unwrap()
    }
}

pub fn spikes(session: &Session) -> Vec<Spike> {
    let mut all = Vec::new();
    session
        .spikes()
        .unwrap()
        .for_each(|_, spikes| {
            all.extend_from_slice(spikes);
            Ok(())
        })
        .unwrap();
    assert!(all.len() > 1000, "too few spikes for a comparison to mean anything");
    all
}

pub fn presentations(session: &Session) -> Vec<Presentation> {
    session.day(&Default::default()).unwrap().presentations
}

/// How far the stored spikes of the last recording reach.
pub fn stored_end(path: &Path) -> i64 {
    Session::open(path).unwrap().recording_evidence().unwrap().last().map_or(0, |last| last.signal.span.end)
}

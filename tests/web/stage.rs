//! A dashboard that the test feeds by hand, beside an idle engine that takes its actions.

use crate::client::Page;
use spikeloop::arrays::Electrode;
use spikeloop::config::{Config, OFF};
use spikeloop::engine::{Engine, Observer, Opening, Options};
use spikeloop::record::{Record, RecordingStart};
use spikeloop::store::Session;
use spikeloop::web::{self, DashboardSettings, Live};
use spikeloop_devices::amplifier::{Channel, RecordingInfo};
use spikeloop_devices::clock::Clock;
use std::path::Path;
use std::sync::{Arc, Mutex};
use tempfile::TempDir;

pub const RATE_HZ: f64 = 20_000.0;
pub const CHANNELS: usize = 16;

#[derive(Clone, Default)]
pub struct Recorded(pub Arc<Mutex<Vec<Record>>>);

impl Observer for Recorded {
    fn record(&mut self, record: &Record) {
        self.0.lock().unwrap().push(record.clone());
    }
}

pub struct Stage {
    pub live: Live,
    pub start: RecordingStart,
    /// What has reached the engine.
    pub recorded: Recorded,
    engine: Option<Engine>,
    _folder: TempDir,
}

pub fn any_port() -> DashboardSettings {
    DashboardSettings { address: "127.0.0.1:0".into(), token: None }
}

pub fn idle_engine(folder: &Path, opening: Opening, dashboard: &str, recorded: Recorded) -> Engine {
    let mut config = Config::default();
    config.amplifier.folder = Some(folder.to_owned());
    (config.publish.address, config.dashboard.address) = (OFF.into(), dashboard.into());
    let out = folder.join("s.spikeloop");
    let options = Options {
        out,
        opening,
        clock: Clock::real(),
        earlier: Vec::new(),
        observers: vec![Box::new(recorded)],
    };
    Engine::start(config, options).unwrap()
}

impl Stage {
    /// Two arrays of eight channels have begun to record.
    pub fn new(settings: &DashboardSettings) -> Self {
        let (folder, recorded) = (TempDir::new().unwrap(), Recorded::default());
        let engine = idle_engine(folder.path(), Opening::New, OFF, recorded.clone());
        let session = Session::open(&folder.path().join("s.spikeloop")).unwrap();
        let mut live = web::start(settings, &session, engine.operator().clone()).unwrap();
        let channels =
            (0..CHANNELS).map(|index| Channel { name: format!("A-{index:03}"), ..Channel::default() });
        let place = |index: usize| Electrode {
            array: ["front", "back"][index / 8].into(),
            row: 0,
            column: index as u16 % 8,
        };
        let start = RecordingStart {
            recording: 0,
            info: RecordingInfo {
                sample_rate_hz: RATE_HZ,
                channels: channels.collect(),
                ..RecordingInfo::default()
            },
            electrodes: (0..CHANNELS).map(place).collect(),
        };
        live.observer.record(&Record::RecordingStarted(start.clone()));
        Self { live, start, recorded, engine: Some(engine), _folder: folder }
    }

    pub fn page(&self) -> Page {
        Page::open(self.live.dashboard.as_ref().unwrap().url())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.engine.take().map(Engine::stop);
    }
}

//! What the live engine does at its limits.

use crate::common::wait_until;
use spikeloop::config::{Config, Override};
use spikeloop::engine::{Engine, Opening, Options};
use spikeloop::record::Action;
use spikeloop::store::{Session, Summary};
use spikeloop_devices::clock::{Clock, VirtualClock};
use spikeloop_devices::messages::Sender;
use spikeloop_devices::notice::Notice;
use std::net::TcpListener;
use std::path::Path;

/// Its clock stands still.
fn start(folder: &Path, dashboard: &str) -> anyhow::Result<Engine> {
    let set = ["task.source=zmq", "task.address=tcp://127.0.0.1:0", "publish.address=none"];
    let mut config = Config::load(None, &set.map(|text| text.parse::<Override>().unwrap()))?;
    (config.amplifier.folder, config.dashboard.address) = (Some(folder.to_owned()), dashboard.to_owned());
    let (out, clock) = (folder.join("s.spikeloop"), Clock::Virtual(VirtualClock::default()));
    Engine::start(
        config,
        Options { out, opening: Opening::New, clock, earlier: Vec::new(), observers: Vec::new() },
    )
}

fn session(folder: &Path) -> Session {
    Session::open(&folder.join("s.spikeloop")).unwrap()
}

#[test]
fn a_flood_names_its_cause_among_stray_messages() {
    let folder = tempfile::tempdir().unwrap();
    let engine = start(folder.path(), "none").unwrap();
    let task = Sender::connect(engine.addresses().task.as_ref().unwrap()).unwrap();
    let summary = || -> Summary { session(folder.path()).summary().unwrap() };
    task.raw(b"stray").unwrap();
    wait_until("the warning stands", || {
        session(folder.path())
            .bodies::<Notice>("notice")
            .unwrap()
            .iter()
            .any(|notice| notice.message.contains("stray"))
    });
    assert_eq!(summary().alarms, [""; 0]);
    for burst in 0..100 {
        (0..3).for_each(|_| task.gaze(burst.into(), None).unwrap());
        task.raw(b"stray").unwrap();
    }
    wait_until("the alarm is raised", || !summary().alarms.is_empty());
    assert!(summary().alarms[0].ends_with("gaze came to the task's socket"), "{:?}", summary().alarms);
    engine.stop().unwrap();
}

#[test]
fn a_note_is_kept_whole_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let engine = start(folder.path(), "none").unwrap();
    let longest = "é".repeat(5000);
    engine.operator().act(Action::Note { text: longest.clone() }).unwrap();
    let refusal = engine.operator().act(Action::Note { text: format!("{longest}!") }).unwrap_err();
    assert!(refusal.to_string().contains("10000 bytes"));
    engine.stop().unwrap();
    assert_eq!(session(folder.path()).summary().unwrap().notes, [longest]);
}

#[test]
fn a_busy_dashboard_port_is_refused_and_leaves_no_session() {
    let (folder, other) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = other.local_addr().unwrap().to_string();
    let refusal = format!("{:#}", start(folder.path(), &address).err().unwrap());
    assert!(refusal.contains(&address) && refusal.contains("another port"), "{refusal}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

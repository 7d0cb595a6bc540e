//! `.mwk2` files, MWorks' own among them.

use crate::lab::*;
use serde_json::Value as Json;
use spikeloop_devices::mworks::{MworksSettings, Server, inspect, read_file};
use std::path::{Path, PathBuf};

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/mworks").join(name)
}

pub fn read(path: &Path) -> anyhow::Result<Heard> {
    let mut heard = Heard::default();
    read_file(path, &MworksSettings::default(), BOTH, &mut |incoming| heard.0.push(incoming))?;
    Ok(heard)
}

/// A file of two trials that is still open.
pub fn record(path: &Path) -> Lab {
    let mut lab = Lab::new(Server::offline());
    lab.server.load(0.0, &Server::lab_variables()).unwrap();
    lab.server.open_data_file(1.0, path).unwrap();
    lab.start("RSVP");
    lab.trial(Some(grating(0.0)));
    lab.trial(None);
    lab
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_file_gives_what_an_independent_reader_found() {
    let expected: Json = serde_json::from_slice(&std::fs::read(shared("expected.json")).unwrap()).unwrap();
    let summary = serde_json::to_value(inspect(&shared("woof.mwk2")).unwrap()).unwrap();
    for (key, value) in expected["woof.mwk2"].as_object().unwrap().iter().filter(|(key, _)| *key != "sha256")
    {
        assert_eq!(&summary[key], value, "{key}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_real_files_image_is_one_presentation_though_announced_twice() {
    let heard = read(&shared("woof.mwk2")).unwrap();
    assert_labels(&heard, &["baseline"]);
    let (onset, dog) = heard.presentations().remove(0);
    assert_eq!((onset, dog.stimulus.file.as_deref()), (28_602, Some("dog.png")));
    assert_eq!(dog.stimulus.sha1.as_deref(), Some("e2e97203031d6c5c018aa8bfb268566a6e2d5b6a"));
    assert!(format!("{:#}", read(&shared("woof.mwk")).unwrap_err()).contains("older .mwk"));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let sql =
        |name: &str, sql: &str| rusqlite::Connection::open(path(name)).unwrap().execute_batch(sql).unwrap();
    let _still_open = record(&path("open"));
    record(&path("whole")).server.close_data_file(200.0).unwrap();
    let whole = std::fs::read(path("whole")).unwrap();
    std::fs::write(path("cut"), &whole[..whole.len() / 2]).unwrap();
    std::fs::write(path("text"), "time_s,stimulus\n".repeat(20)).unwrap();
    sql("view", "CREATE VIEW events AS SELECT 1 AS code, 1 AS time, 1 AS data");
    sql("whole", "DELETE FROM events WHERE code = 0");
    let cases =
        [("open", "still writing"), ("cut", "damaged"), ("text", "not a .mwk2"), ("view", "no table")];
    for (name, part) in cases.into_iter().chain([("whole", "no codec"), ("absent", "cannot read")]) {
        let message = format!("{:#}", read(&path(name)).unwrap_err());
        assert!(message.contains(part) && message.contains(path(name).to_str().unwrap()), "{message}");
    }
    assert!(!path("absent").exists());
}

#[test]
fn a_row_that_inflates_without_end_spoils_only_its_trial() {
    spoil_a_trial_with_zeros(20 << 20, "it inflates past");
    spoil_a_trial_with_zeros(7 << 20, "it inflates past");
    spoil_a_trial_with_zeros(20_000, "it is over the limit of 10000 events");
}

fn spoil_a_trial_with_zeros(bytes: usize, reason: &str) {
    use std::io::Write;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("day.mwk2");
    record(&path).server.close_data_file(200.0).unwrap();
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&vec![0; bytes]).unwrap();
    let mut blob = Vec::new();
    rmpv::encode::write_value(&mut blob, &rmpv::Value::Ext(2, encoder.finish().unwrap())).unwrap();
    let file = rusqlite::Connection::open(&path).unwrap();
    file.execute("INSERT INTO events VALUES (7, 104000000, ?)", [blob]).unwrap();
    let heard = read(&path).unwrap();
    assert_labels(&heard, &["!not seen", "baseline"]);
    assert_eq!(heard.presentations()[0].1.condition, "right");
    assert!(heard.malformed()[0].contains(&format!("code 7 at 104000000 µs: {reason}")));
    assert_eq!(inspect(&path).unwrap().unreadable_rows, 1);
}

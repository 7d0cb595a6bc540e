//! A file of every released format version must open whole.

use crate::common::{json, refusal};
use crate::day::{presentations, spikes};
use serde_json::Value;
use spikeloop::store::{FORMAT_VERSION, Reanalysis, Session};
use std::path::{Path, PathBuf};

fn copy_of(version: i32, folder: &Path) -> PathBuf {
    let kept =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/session/formats/v{version}.spikeloop"));
    std::fs::copy(kept, folder.join("s.spikeloop")).expect("each format version keeps a file");
    folder.join("s.spikeloop")
}

/// Later versions may add fields, but must lose none.
fn holds(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (Value::Object(read), Value::Object(stored)) => {
            stored.iter().all(|(key, value)| read.get(key).is_some_and(|own| holds(own, value)))
        }
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len() && read.iter().zip(stored).all(|(read, stored)| holds(read, stored))
        }
        _ => read == stored,
    }
}

#[test]
fn version_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = copy_of(1, folder.path());
    let db = rusqlite::Connection::open(&path).unwrap();
    let mut rows = db.prepare("SELECT json FROM records ORDER BY id").unwrap();
    let stored: Vec<String> = rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();

    let session = Session::open(&path).unwrap();
    let mut stored = stored.iter().map(|text| serde_json::from_str::<Value>(text).unwrap());
    session
        .for_each_record(|_, record| {
            let (read, stored) =
                (serde_json::from_str(&serde_json::to_string(&record)?)?, stored.next().unwrap());
            assert!(holds(&read, &stored), "{stored} came back as {read}");
            Ok(())
        })
        .unwrap();
    assert_eq!(stored.next(), None);

    let setup = session.setup().unwrap();
    let mut gaze = 0;
    session
        .for_each_gaze(|samples| {
            gaze += samples.len();
            Ok(())
        })
        .unwrap();
    let shown = presentations(&session);
    let counted: u64 = shown.iter().flat_map(|shown| &shown.counts).map(|&count| u64::from(count)).sum();
    assert_eq!((setup.stimuli.rows().len(), setup.earlier.len()), (8, 1));
    assert_eq!((spikes(&session).len(), gaze, shown.len(), counted), (41_460, 9941, 35, 6285));

    // A setting that changes nothing here makes it count again from the stored spikes and events.
    let again = Reanalysis { set: vec!["trials.longest_wait_s=61".parse().unwrap()], ..Default::default() };
    assert_eq!(session.day(&again).unwrap().presentations, shown);
    json(folder.path(), ["export", "s.spikeloop", "--out", "export"]);
    json(folder.path(), ["report", "s.spikeloop", "--out", "report.html"]);
}

#[test]
fn a_newer_version_is_refused_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(copy_of(FORMAT_VERSION, folder.path())).unwrap();
    db.pragma_update(None, "user_version", FORMAT_VERSION + 1).unwrap();
    assert!(refusal(folder.path(), ["inspect", "s.spikeloop"]).contains("install a newer one"));
}

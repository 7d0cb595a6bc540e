//! Exports of a session whose every spike is known. NumPy, pandas and NWB judge the files in
//! `tools/python/tests`.

mod session;

use session::*;
use spikeloop::export::{Options, export};
use spikeloop::store::{Reanalysis, Session};
use spikeloop::tables::{read_responses, read_stimuli};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

struct Lab {
    folder: tempfile::TempDir,
    session: Session,
}

impl Lab {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { session: make(&folder.path().join("day.spikeloop")), folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("out").join(name)
    }

    fn export(&self, options: &Options) -> anyhow::Result<()> {
        export(&self.session, &self.path(""), options).map(drop)
    }

    fn table(&self, name: &str) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    fn column(&self, name: &str, column: &str) -> Vec<String> {
        self.table(name).into_iter().map(|row| row[column].clone()).collect()
    }

    /// The array's shape, and the bytes that follow its header.
    fn array(&self, name: &str) -> (Vec<u64>, Vec<u8>) {
        let bytes = std::fs::read(self.path(name)).unwrap();
        let mut rest = &bytes[..];
        (npyz::NpyHeader::from_reader(&mut rest).unwrap().shape().to_vec(), rest.to_vec())
    }

    fn description(&self) -> serde_json::Value {
        serde_json::from_slice(&std::fs::read(self.path("session.json")).unwrap()).unwrap()
    }
}

fn binned() -> Options {
    Options { psth: Some("-100,300".parse().unwrap()), ..Options::default() }
}

fn exported(options: &Options) -> Lab {
    let lab = Lab::new();
    lab.export(options).unwrap();
    lab
}

fn field<const BYTES: usize>(row: &[u8], start: usize) -> [u8; BYTES] {
    row[start..start + BYTES].try_into().unwrap()
}

fn listing(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

#[test]
fn every_presentation_has_a_row_and_only_valid_ones_have_counts() {
    let lab = exported(&binned());
    let rows = lab.table("presentations.csv");
    assert_eq!(rows.len(), 2 * SHOWN);
    for (index, row) in rows.iter().enumerate() {
        let (recording, shown) = (index / SHOWN, index % SHOWN);
        let expected = if index == INVALID { ["false", "task"] } else { ["true", ""] };
        assert_eq!([&row["valid"], &row["reason"]], expected, "{row:?}");
        assert_eq!(
            [&row["recording"], &row["onset_sample"]],
            [&recording.to_string(), &onset(shown).to_string()]
        );
    }
    // A-001 is only in the first recording, and the second has the others in another order.
    let counts = std::fs::read_to_string(lab.path("counts.csv")).unwrap();
    assert_eq!(counts.lines().next(), Some("stimulus,condition,onset_sample,A-000,A-002"));
    assert_eq!(lab.column("counts.csv", "A-000"), ["1"; 2 * SHOWN - 1]);
    assert_eq!(lab.column("counts.csv", "A-002"), ["3"; 2 * SHOWN - 1]);
}

#[test]
fn a_spikes_channel_is_its_row_in_the_table_whatever_its_recording() {
    let lab = exported(&binned());
    let names = lab.column("channels.csv", "name");
    assert_eq!(names, CHANNELS[0]);
    assert_eq!(lab.column("channels.csv", "counted"), ["true", "false", "true"]);
    assert_eq!(
        lab.column("channels.csv", "spikes"),
        [2 * SHOWN, 2 * SHOWN, 6 * SHOWN].map(|count| count.to_string())
    );
    let (shape, bytes) = lab.array("spikes.npy");
    let read = |row: &[u8]| {
        let name = names[usize::from(u16::from_le_bytes(field(row, 10)))].as_str();
        (usize::from(u16::from_le_bytes(field(row, 0))), i64::from_le_bytes(field(row, 2)), name)
    };
    let planted = |recording: usize| {
        spikes(recording)
            .into_iter()
            .map(move |spike| (recording, spike.sample, CHANNELS[recording][usize::from(spike.channel)]))
    };
    assert_eq!(bytes.chunks(12).map(read).collect::<Vec<_>>(), (0..2).flat_map(planted).collect::<Vec<_>>());
    assert_eq!(shape, [10 * SHOWN as u64]);
}

#[test]
fn bins_that_were_not_recorded_are_nan_and_never_zero() {
    let lab = exported(&binned());
    let (shape, bytes) = lab.array("psth_baseline.npy");
    assert_eq!(shape, [3, 8, 40, 2]);
    assert_eq!(lab.description()["psth"]["stimuli"], serde_json::json!(STIMULI));
    let cells: Vec<f32> = bytes.chunks(4).map(|cell| f32::from_le_bytes(field(cell, 0))).collect();
    let mut expected = [0.0; 80];
    // 105 ms after onset, in the two sites.
    (expected[40], expected[41]) = (1.0, 3.0);
    for (slot, repetition) in cells.chunks(80).enumerate() {
        let is_missing = |cell: usize| match (slot / 8, slot % 8) {
            (stimulus, 7) => stimulus == INVALID % 3,
            // The gap from 250 to 260 ms after the first onset.
            (0, 0) => cell / 2 == 35,
            _ => false,
        };
        for (cell, &count) in repetition.iter().enumerate() {
            assert!(
                if is_missing(cell) { count.is_nan() } else { count == expected[cell] },
                "{slot} {cell} {count}"
            );
        }
    }
}

#[test]
fn gaze_finds_its_recording_though_the_task_clock_restarted() {
    let lab = exported(&binned());
    let (_, bytes) = lab.array("gaze.npy");
    let rows: Vec<_> = bytes.chunks(36).collect();
    assert_eq!(rows.len(), 2 * (SHOWN + 1));
    for (index, row) in rows.into_iter().enumerate() {
        let (recording, shown) = (index / (SHOWN + 1), index % (SHOWN + 1));
        let place = (i32::from_le_bytes(field(row, 8)), i64::from_le_bytes(field(row, 12)));
        let [x, other_x] = [20, 28].map(|start| f32::from_le_bytes(field(row, start)));
        if shown < SHOWN {
            assert_eq!((place, x), ((recording as i32, onset(shown)), 0.5));
        } else {
            assert!(place.0 == -1 && x.is_nan());
        }
        assert!(other_x.is_nan());
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_reads_back_unchanged() {
    let lab = exported(&binned());
    for name in listing(&lab.path("")).iter().filter(|name| name.ends_with(".csv")) {
        for cell in lab.table(name).iter().flat_map(HashMap::values) {
            assert!(
                !cell.trim().starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok(),
                "{name}: {cell}"
            );
        }
    }
    let responses = read_responses(&lab.path("counts.csv")).unwrap();
    assert_eq!(responses.rows.iter().take(3).map(|row| &row.stimulus).collect::<Vec<_>>(), STIMULI);
    assert_eq!(responses.rows.last().unwrap().condition, ODD_CONDITION);
    assert_eq!(read_stimuli(&lab.path("stimuli.csv")).unwrap(), *lab.session.stimuli().unwrap());
    assert_eq!(lab.description()["psth"]["files"][ODD_CONDITION], "psth__0.npy");
}

#[test]
fn reanalysis_changes_the_window_and_the_channels() {
    let set = vec!["trials.window_ms=[0,100]".parse().unwrap()];
    let reanalysis = Reanalysis { set, channels: vec!["A-002".into()], ..Reanalysis::default() };
    let lab = exported(&Options { reanalysis, ..binned() });
    assert_eq!(lab.column("counts.csv", "A-002"), ["0"; 2 * SHOWN - 1]);
    assert_eq!(lab.column("channels.csv", "name"), ["A-002"]);
    assert!(lab.array("spikes.npy").1.chunks(12).map(|row| &row[10..]).eq([[0, 0]; 6 * SHOWN]));
    assert_eq!(lab.description()["settings"]["trials"]["window_ms"], serde_json::json!([0.0, 100.0]));
}

#[test]
fn only_an_earlier_export_is_replaced_and_only_when_asked() {
    let lab = Lab::new();
    let overwrite = Options { overwrite: true, ..Options::default() };
    std::fs::create_dir(lab.path("")).unwrap();
    std::fs::write(lab.path("stimuli.csv"), "the lab's own").unwrap();
    assert!(lab.export(&overwrite).unwrap_err().to_string().contains("stimuli.csv exists"));
    assert_eq!(listing(&lab.path("")), ["stimuli.csv"]);

    std::fs::rename(lab.path("stimuli.csv"), lab.path("psth_mine.npy")).unwrap();
    lab.export(&binned()).unwrap();
    assert!(lab.export(&binned()).unwrap_err().to_string().contains("--overwrite"));
    lab.export(&overwrite).unwrap();
    let tables = ["channels.csv", "counts.csv", "gaze.npy", "presentations.csv"];
    let others = ["psth_mine.npy", "session.json", "shifts.json", "spikes.npy", "stimuli.csv"];
    assert_eq!(listing(&lab.path("")), [&tables[..], &others].concat());
}

#[test]
fn a_window_that_is_not_whole_bins_is_refused() {
    for window in ["", "0", "0,305", "100,0", "0,20000", "nan,10", "0,10,20"] {
        assert!(window.parse::<spikeloop::export::PsthWindow>().is_err(), "{window}");
    }
}

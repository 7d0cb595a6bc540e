use crate::{assert_refused, file, mutations};
use spikeloop::arrays::{ArraySettings, Arrays, groups};
use spikeloop_devices::intan::controller_info;
use std::collections::HashSet;
use std::path::Path;

const CMP: &str =
    "// a comment\nMap of array 1\n//col\trow\tbank\telec\tlabel\n0\t9\tA\t1\te1\n3\t0\tC\t32\te96\t\n";

fn array(channels: &str, map: Option<&Path>) -> ArraySettings {
    ArraySettings { name: "IT".into(), channels: vec![channels.into()], map: map.map(Path::to_owned) }
}

fn places(settings: &[ArraySettings]) -> Vec<(String, u16, u16)> {
    let electrodes = Arrays::load(settings).unwrap().electrodes(&controller_info(20_000.0, 192, 96));
    electrodes.into_iter().map(|electrode| (electrode.array, electrode.row, electrode.column)).collect()
}

#[test]
fn by_default_each_port_is_a_grid_without_corners() {
    let places = places(&[]);
    assert_eq!(places.iter().collect::<HashSet<_>>().len(), 192);
    assert!(
        places.iter().all(|&(_, row, column)| row < 10 && column < 10 && (row % 9, column % 9) != (0, 0))
    );
    let electrodes = Arrays::default().electrodes(&controller_info(20_000.0, 192, 96));
    assert_eq!(groups(&electrodes), [Vec::from_iter(0..96), Vec::from_iter(96..192)]);
}

#[test]
fn a_blackrock_map_counts_banks_through_the_channels_and_rows_from_the_bottom() {
    let places = places(&[array("b", Some(file(".cmp", CMP).path()))]);
    assert_eq!((&places[96], &places[191]), (&("IT".into(), 0, 0), &("IT".into(), 9, 3)));
    assert_eq!(places[0].0, "Port A");
    for line_end in ["\r\n", "\r"] {
        let saved = file(".cmp", CMP.replace('\n', line_end));
        assert_eq!(self::places(&[array("b", Some(saved.path()))]), places);
    }
}

#[test]
fn a_table_names_channels_or_counts_them() {
    let map = file(".csv", "Channel;Row;Column\na-3;2;5\n1;4;6\n");
    let places = places(&[array("B-010..B-019", Some(map.path()))]);
    assert_eq!((&places[3], &places[96 + 11]), (&("IT".into(), 2, 5), &("IT".into(), 4, 6)));
}

#[test]
fn bad_maps_are_refused() {
    let load = |channels, text: &[u8]| Arrays::load(&[array(channels, Some(file(".cmp", text).path()))]);
    assert_refused(load("A-000..A-031", CMP.as_bytes()), &["line 5", "beyond"]);
    assert_refused(load("A", b"title\n0 0 A 33\n"), &["line 2", "pin"]);
    assert_refused(load("A", b"title\n0 0 A 1\n0 0 A 2\n"), &["two electrodes"]);
    assert_refused(load("A", b"0 0 A 33\n0 1 A 2\n"), &["line 1", "pin"]);
    let endless = ArraySettings { channels: vec!["A-0..A-4000".into(); 50_000], ..array("A", None) };
    assert_refused(Arrays::load(&[endless]), &["limit of 4096"]);
    assert_refused(Arrays::load(&[array("A", None), array("A-095", None)]), &["A-095", "twice"]);
    assert_refused(Arrays::load(&[array("A-000..B-003", None)]), &["one port"]);
    for error in mutations(CMP, 500).filter_map(|damaged| load("A", &damaged).err()) {
        assert!(format!("{error:#}").contains("IT") || format!("{error:#}").contains("twice"), "{error:#}");
    }
}

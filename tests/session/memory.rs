//! What a session allocates, and what it gives back.

#[path = "../../devices/tests/common/counting.rs"]
mod counting;

use crate::day::{Day, presentations};
use counting::ALLOCATIONS;
use spikeloop::analysis::Finding;
use spikeloop::retrace::{History, retrace};

#[test]
fn a_presentation_whose_channels_are_in_order_is_decoded_without_a_copy() {
    let day = Day::simulate("--baseline-blocks 6 --adapter-blocks 0 --gaze none");
    let session = day.replay("s.spikeloop", "");
    let history = History {
        recordings: &session.recordings().unwrap(),
        presentations: presentations(&session),
        block_ends: &session.block_ends().unwrap(),
        ..History::default()
    };
    let retraced = retrace(&session.setup().unwrap(), history);
    let mut findings = retraced.findings.iter().flat_map(|(_, findings)| findings).rev();
    let decoder =
        findings.find_map(|it| if let Finding::Decoder(it) = it { Some(it) } else { None }).unwrap();
    let reader = retraced.analysis.unwrap().reader;
    let shown = presentations(&session).into_iter().find(|shown| shown.is_valid()).unwrap();
    let cost = |decode: &dyn Fn() -> Option<[f64; 2]>| {
        let before = ALLOCATIONS.get();
        (decode().unwrap(), ALLOCATIONS.get() - before)
    };
    assert_eq!(cost(&|| reader.decode(&shown)), cost(&|| decoder.decode(&shown)));
}

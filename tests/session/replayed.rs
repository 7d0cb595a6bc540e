//! `replay --events SESSION`.

use crate::common::{json, refusal};
use crate::day::{Day, presentations};
use spikeloop::fixation::{Break, BreakReason};
use spikeloop::record::Record;
use spikeloop::store::{Batch, Session, Writer};
use spikeloop::trials::{Heard, Input, RejectionKind};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

fn words(options: &str) -> impl Iterator<Item = &str> {
    "replay day/recordings --events live.spikeloop --out again.spikeloop --overwrite"
        .split(' ')
        .chain(options.split_whitespace())
}

fn replay(day: &Day, options: &str) -> Session {
    json(day.folder(), words(options));
    Session::open(&day.path("again.spikeloop")).unwrap()
}

/// Writes a `live.spikeloop` without gaze that heard the day's events, and something else after its
/// third image.
fn hear_also(day: &Day, input: impl FnOnce(f64) -> Input) {
    let plain = day.replay("plain.spikeloop", "");
    let mut heard = plain.heard().unwrap();
    let images = heard.iter().enumerate().filter_map(|(index, heard)| match heard.input {
        Input::Task(TaskEvent { time_s, kind: TaskEventKind::Presentation(_) }) => Some((index, time_s)),
        _ => None,
    });
    let (index, time_s) = { images }.nth(2).unwrap();
    heard.insert(index + 1, Heard { input: input(time_s), at: None });
    let mut writer = Writer::draft(&day.path("live.spikeloop"), false, &plain.setup().unwrap()).unwrap();
    writer.write(&Batch::of(heard.into_iter().map(Record::Heard))).unwrap();
    writer.close().unwrap();
}

#[test]
fn the_operator_s_end_of_a_block_stands_under_another_fixation_rule() {
    let day = Day::short();
    hear_also(&day, |_| Input::CloseBlock);
    let blocks =
        |options| Vec::from_iter(presentations(&replay(&day, options)).iter().map(|shown| shown.block));
    let closed = blocks("");
    assert!(closed[0] == closed[2] && closed[2] != closed[3]);
    assert_eq!(blocks("--set fixation.hold_deg=3"), closed);
}

#[test]
fn a_tracker_that_was_silent_all_day_vouches_for_nothing_under_another_rule() {
    let day = Day::simulate("--baseline-blocks 3 --adapter-blocks 0 --gaze none --break-rate 0");
    hear_also(&day, |time_s| {
        Input::Break(Break { trial: 1, reason: BreakReason::TrackerSilent, time_s, decided_s: time_s + 0.1 })
    });
    let shown = presentations(&replay(&day, "--set fixation.hold_deg=3"));
    let kinds = Vec::from_iter(shown.iter().map(|shown| shown.rejection.as_ref().map(|why| why.kind)));
    assert!(kinds.len() > 20 && kinds.iter().all(|&kind| kind == Some(RejectionKind::Fixation)), "{kinds:?}");
}

#[test]
fn an_earlier_day_is_counted_again_in_a_new_window_from_its_own_file() {
    let day = Day::short();
    drop(day.replay("monday.spikeloop", ""));
    let stored =
        day.replay("live.spikeloop", "--baseline monday.spikeloop").setup().unwrap().earlier.remove(0);
    let earlier = |options: &str| replay(&day, options).setup().unwrap().earlier.remove(0).presentations;
    let later = "--set trials.window_ms=[100,200]";
    let named = earlier(&format!("{later} --baseline monday.spikeloop"));
    assert_ne!(named, stored.presentations);
    assert_eq!(earlier(later), named);

    std::fs::remove_file(day.path("monday.spikeloop")).unwrap();
    assert_eq!(earlier(""), stored.presentations);
    let said = refusal(day.folder(), words(later));
    assert!(said.contains("monday.spikeloop") && said.contains("--baseline"), "{said}");
}

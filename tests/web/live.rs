use crate::client::{Page, numbers};
use crate::stage::{Recorded, Stage, any_port, idle_engine};
use serde_json::{Value, json};
use spikeloop::analysis::{Contrast, Shift, ShiftReport};
use spikeloop::engine::Opening;
use spikeloop::record::{Action, Decoded, Record};
use spikeloop::signal::{Signal, Span, Spike, Thresholds};
use spikeloop::store::Session;
use spikeloop::trials::{Presentation, Rejection, RejectionKind};
use spikeloop_devices::notice::Notice;

/// Presentation `id` comes on half a second into second `id`.
fn shown(id: u32, condition: &str, rejected: Option<RejectionKind>) -> Decoded {
    let presentation = Presentation {
        id,
        condition: condition.into(),
        recording: Some(0),
        onset_sample: Some(i64::from(id) * 20_000 + 10_000),
        rejection: rejected.map(|kind| Rejection { kind, detail: String::new() }),
        ..Presentation::default()
    };
    Decoded { presentation, position_deg: None }
}

/// Channel 3 fires on the first sample of the bin from 100 ms, and channel 4 on the one before.
fn second(index: i64) -> Signal {
    let start = index * 20_000;
    let spikes =
        vec![Spike { sample: start + 11_999, channel: 4 }, Spike { sample: start + 12_000, channel: 3 }];
    Signal { span: Span { start, end: start + 20_000 }, spikes, ..Signal::default() }
}

/// The start of each bin that holds a spike, and its rate.
fn peaks(psth: &Value) -> Vec<[f64; 2]> {
    let start_ms =
        |bin: usize| psth["span_ms"][0].as_f64().unwrap() + bin as f64 * psth["bin_ms"].as_f64().unwrap();
    let rates = numbers(&psth["curves"][0]["rates_hz"]).into_iter().enumerate();
    rates.filter(|(_, hz)| *hz > 0.0).map(|(bin, hz)| [start_ms(bin), hz]).collect()
}

#[test]
fn pages_see_their_own_channels_and_never_count_missing_voltage() {
    let mut stage = Stage::new(&any_port());
    let observer = &mut stage.live.observer;
    // The first is announced before its spikes, the second after, and the third's are cut by a gap.
    observer.presentation(&shown(0, "left", None), false);
    observer.signal(0, &second(0));
    observer.signal(0, &second(1));
    observer.signal(0, &Signal { gaps: vec![Span { start: 54_000, end: 54_100 }], ..second(2) });
    (1..5).for_each(|id| observer.presentation(&shown(id, "left", None), false));
    // The fourth's never come.
    observer.signal(0, &second(4));
    observer.record(&Record::Notice(Notice::info("test", "all is sent")));

    for (channel, bin_ms, spike_ms) in [("A-003", 100.0, 100.0), ("A-004", 90.0, 99.95)] {
        let mut page = stage.page();
        page.until("all has arrived", |model| model["log"][0]["text"] == "all is sent");
        page.watch(channel);
        let raster = &page.until("its raster comes", |model| model["raster"]["channel"] == channel)["raster"];
        assert_eq!(raster["groups"][0]["rows_ms"], json!([[spike_ms], [spike_ms], [spike_ms]]));
        assert_eq!(peaks(&raster["psth"]), [[bin_ms, 100.0]]);
    }
    assert_eq!(peaks(&stage.page().model["population"]["image"]), [[90.0, 6.25], [100.0, 6.25]]);
}

#[test]
fn revisions_replace_what_they_revise() {
    let mut stage = Stage::new(&any_port());
    let mut page = stage.page();
    for (id, uv) in [(0, -20.0), (1, -40.0)] {
        let thresholds = Thresholds { from_sample: id * 20_000, multiplier: 3.0, microvolts: vec![uv; 16] };
        stage.live.observer.record(&Record::Thresholds { recording: 0, thresholds });
        stage.live.observer.presentation(&shown(id as u32, "left", None), false);
        stage
            .live
            .observer
            .signal(0, &Signal { spikes: second(0).spikes[..2 - 2 * id as usize].to_vec(), ..second(id) });
    }
    let counted = |n: i32| {
        move |model: &Value| {
            model["population"]["image"]["curves"][0]["n"] == n
                && model["status"]["tally"]["conditions"][0]["valid"] == n
        }
    };
    assert_eq!(
        page.until("both are counted", counted(2))["status"]["tally"]["conditions"][0]["threshold_uv"],
        -30.0
    );

    stage.live.observer.presentation(&shown(0, "left", Some(RejectionKind::Artefact)), true);
    let model = page.until("one is taken back", counted(1));
    let expected = json!({ "condition": "left", "announced": 2, "valid": 1, "rejected": { "artefact": 1 }, "threshold_uv": -40.0 });
    assert_eq!(model["status"]["tally"]["conditions"], json!([expected]));
    assert!(peaks(&model["population"]["image"]).is_empty());

    for (block, mean) in [(7, 0.1), (8, 0.2), (8, 0.3)] {
        let contrast = Contrast { x: Shift { mean: Some(mean), ..Shift::default() }, ..Contrast::default() };
        let report =
            ShiftReport { block, shifts: [("left-right".into(), contrast)].into(), ..ShiftReport::default() };
        stage.live.observer.record(&Record::Shift(report));
    }
    let model = page.until("the revised report comes", |model| {
        model["shifts"]["report"]["shifts"]["left-right"]["x"]["mean"] == 0.3
    });
    let history = model["shifts"]["history"].as_array().unwrap().iter();
    assert_eq!(
        history.map(|step| step["shifts"]["left-right"]["x"]["mean"].as_f64().unwrap()).collect::<Vec<_>>(),
        [0.1, 0.3]
    );
}

#[test]
fn nothing_queues_for_a_frozen_page_and_it_wakes_up_to_date() {
    let mut stage = Stage::new(&any_port());
    let (mut frozen, mut lively) = (stage.page(), stage.page());
    frozen.is_frozen = true;
    let before = frozen.frames;
    for step in 0..10 {
        stage.live.observer.record(&Record::Notice(Notice::alarm("test", step.to_string())));
        lively.until("the other page is served", |model| model["alarms"][0]["message"] == *step.to_string());
    }
    // The reply comes behind all that has been sent to it.
    frozen.ask("not a request");
    assert!(frozen.frames <= before + 1, "{} frames", frozen.frames - before);
    frozen.is_frozen = false;
    frozen.send("\"ready\"");
    frozen.until("it has caught up", |model| model["alarms"][0]["message"] == "9");
}

#[test]
fn actions_are_stored_and_a_resumed_page_has_them() {
    let folder = tempfile::tempdir().unwrap();
    let start = |opening| {
        let engine = idle_engine(folder.path(), opening, "127.0.0.1:0", Recorded::default());
        let page = Page::open(engine.addresses().dashboard.as_ref().unwrap());
        (engine, page)
    };
    let (engine, mut page) = start(Opening::New);
    assert!(page.act(json!({ "type": "threshold", "multiplier": 0.0 })).unwrap().contains("0.5 to 50"));
    assert!(
        page.act(json!({ "type": "exclude", "channel": "Z-9", "excluded": true }))
            .unwrap()
            .contains("no channel Z-9")
    );
    assert!(page.act(json!({ "type": "note", "text": " " })).is_some());
    assert_eq!(page.act(json!({ "type": "note", "text": "drowsy" })), None);
    assert_eq!(page.act(json!({ "type": "threshold", "multiplier": 4.5 })), None);
    page.until("the threshold has changed", |model| model["sites"]["multiplier"] == 4.5);

    let dashboard = engine.stop().unwrap();
    let model = page.until("the final results are shown", |model| model["session"]["mode"] == "finished");
    assert_eq!(model["session"]["name"], "s.spikeloop");
    assert!(page.act(json!({ "type": "close_block" })).unwrap().contains("not running"));
    drop(dashboard);
    let actions = Session::open(&folder.path().join("s.spikeloop")).unwrap().actions().unwrap();
    let actions: Vec<Action> = actions.into_iter().map(|timed| timed.action).collect();
    assert_eq!(actions, [Action::Note { text: "drowsy".into() }, Action::Threshold { multiplier: 4.5 }]);

    let (engine, page) = start(Opening::Resume);
    assert_eq!(
        (&page.model["session"]["mode"], &page.model["sites"]["multiplier"]),
        (&json!("live"), &json!(4.5))
    );
    assert!(page.model["log"].as_array().unwrap().iter().any(|entry| entry["text"] == "drowsy"));
    engine.stop().unwrap();
}

use crate::support::*;
use spikeloop::fixation::{BreakReason, FixationSettings, GazeSettings, Screen};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};
use std::fmt::Write;

const TRACKER_AHEAD_S: f64 = 7000.0;
const IRREGULAR_S: [f64; 10] = [0.1, 0.9, 2.0, 2.6, 4.0, 4.9, 6.2, 6.9, 8.4, 9.4];

fn read(
    name: &str,
    text: &str,
    settings: &GazeSettings,
    events: &[TaskEvent],
) -> anyhow::Result<Vec<GazeSample>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), text)?;
    read_gaze(&folder.path().join(name), settings, events)
}

/// Ten seconds, with the lines that `mark` makes of the tracker's time at each of `marks_s`.
fn asc(
    kind: &str,
    position: impl Fn(i64) -> [f64; 2],
    marks_s: &[f64],
    mark: impl Fn(f64) -> String,
) -> String {
    let mut text =
        format!("MSG 1 GAZE_COORDS 0 0 1023 767\nINPUT 1 0\nSTART 1 RIGHT\nSAMPLES {kind} RIGHT RATE 500\n");
    for ms in (0..10_000).step_by(2) {
        let [x, y] = position(ms);
        writeln!(text, "{} {x:.1} {y:.1} 900.0", 1e3 * TRACKER_AHEAD_S + ms as f64).unwrap();
    }
    text.extend(marks_s.iter().map(|time_s| mark((1e3 * (time_s + TRACKER_AHEAD_S)).round())));
    text + "END 9 SAMPLES RES 40.0 20.0\n"
}

fn steady(marks_s: &[f64], mark: impl Fn(f64) -> String) -> String {
    asc("GAZE", |_| [551.5, 343.5], marks_s, mark)
}

fn trials(times_s: &[f64]) -> Vec<TaskEvent> {
    (0..).zip(times_s).flat_map(|(trial, &time_s)| start(time_s, trial, true)).collect()
}

fn message(ms: f64) -> String {
    format!("MSG {ms} TRIALID 1\n")
}

#[test]
fn each_kind_of_evidence_puts_a_file_on_the_task_s_clock() {
    let settings = GazeSettings::default();
    let given = GazeSettings { clock_offset_s: Some(-TRACKER_AHEAD_S), ..Default::default() };
    let stated = [event(3.0, TaskEventKind::TrackerTime { tracker_s: TRACKER_AHEAD_S + 3.0 })];
    let edge = |ms| format!("INPUT {ms} 4\nINPUT {} 0\n", ms + 50.0);
    let block = |ms| format!("START {ms} RIGHT\n");
    for gaze in [
        read("a.asc", &steady(&[], message), &given, &[image(1.0)]),
        read("a.asc", &steady(&[], message), &settings, &stated),
        read("a.ASC", &steady(&IRREGULAR_S, message), &settings, &trials(&IRREGULAR_S)),
        read("a.asc", &steady(&IRREGULAR_S[1..9], message), &settings, &trials(&IRREGULAR_S)),
        read("a.asc", &steady(&IRREGULAR_S, edge), &settings, &IRREGULAR_S.map(image)),
        read("a.asc", &steady(&IRREGULAR_S, block), &settings, &trials(&IRREGULAR_S)),
    ] {
        let sample = gaze.unwrap()[1000];
        assert!((sample.time_s - 2.0).abs() < 1e-6);
        assert_eq!(sample.eyes, [Eye::Untracked, at(1.0, 2.0)]);
    }
}

#[test]
fn an_alignment_is_never_guessed() {
    let (settings, even_s) = (GazeSettings::default(), [0., 1., 2., 3., 4., 5., 6., 7., 8., 9.]);
    assert_refused(
        read("a.asc", &steady(&even_s[1..], message), &settings, &trials(&even_s)),
        "more than one way",
    );
    assert_refused(
        read("a.asc", &steady(&IRREGULAR_S, message), &settings, &trials(&even_s)),
        "gaze.clock_offset_s",
    );
    let wrong = GazeSettings { clock_offset_s: Some(0.0), ..settings };
    assert_refused(read("a.asc", &steady(&[], message), &wrong, &trials(&even_s)), "runs from 7000.000");
}

#[test]
fn units_come_from_the_screen_or_from_targets_and_are_never_guessed() {
    let settings = GazeSettings { clock_offset_s: Some(-TRACKER_AHEAD_S), ..Default::default() };
    let raw = asc("PUPIL", |ms| camera(grid_gaze(ms)), &[], message);
    assert_near(
        read("a.asc", &raw, &settings, &grid_events()).unwrap().pop().unwrap().eyes[1],
        [0.0; 2],
        0.03,
    );
    assert_refused(read("a.asc", &raw, &settings, &[image(1.0)]), "gaze.calibration");
    assert_refused(read("a.asc", "START 1 LEFT EVENTS\n", &settings, &[]), "no samples");

    let screen =
        Screen { width_px: 1024, height_px: 768, width_mm: 1024.0, height_mm: 384.0, distance_mm: 1000.0 };
    let with = |screen| GazeSettings { screen: Some(screen), ..settings.clone() };
    let pixels = steady(&[], message);
    assert_near(read("a.asc", &pixels, &with(screen), &[]).unwrap()[0].eyes[1], [2.2906, 1.1458], 1e-3);
    assert_refused(
        read("a.asc", &pixels, &with(Screen { width_px: 1920, ..screen }), &[]),
        "correct gaze.screen",
    );
}

#[test]
fn a_table_has_degrees_and_empty_cells_for_a_lost_eye() {
    let settings = GazeSettings::default();
    let gaze = read("a.csv", "Time (s);X deg;y_deg\n1,0;0,5;-1\n1,5;;\n2;NaN;1\n", &settings, &[image(1.2)]);
    assert_eq!(gaze.unwrap(), [sample(1.0, at(0.5, -1.0)), sample(1.5, Eye::Lost), sample(2.0, Eye::Lost)]);
    assert_refused(read("a.csv", "time_s,x_deg,y_deg\n3,0,0\n2,0,0\n1,0,0\n", &settings, &[]), "line 3");
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_saccade_breaks_fixation_where_the_tracker_saw_it() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/eyelink/mono2000.asc.gz");
    let mut marks_s = Vec::new();
    spikeloop_devices::eyelink::asc::read(path.as_ref(), &mut |record| {
        if let spikeloop_devices::eyelink::asc::Record::Message {
            time_ms,
            text: [b'T', b'R', b'I', b'A', b'L', b'I', ..],
        } = record
        {
            marks_s.push(time_ms / 1e3 - 8000.0);
        }
        Ok(())
    })
    .unwrap();
    let events = trials(&marks_s);
    let gaze = read_gaze(path.as_ref(), &GazeSettings::default(), &events).unwrap();
    let breaks = judge(&FixationSettings::default(), &events, &gaze);
    assert!(breaks.len() == 4 && breaks.iter().all(|found| found.reason == BreakReason::LeftWindow));
    // The tracker's own parser found the large saccades of the first three trials at these times.
    for (found, saccade_s) in breaks.iter().zip([259.713..259.750, 262.985..263.025, 265.886..265.938]) {
        assert!(saccade_s.contains(&found.time_s), "{found:?}");
    }
}

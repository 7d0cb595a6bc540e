use crate::counting::ALLOCATIONS;
use crate::support::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use spikeloop::fixation::{
    GazeByCondition, GazeMapper, GazeNews, GazeSettings, GazeSource, Moment, Screen, interleave,
};
use spikeloop::trials::{Presentation, Rejection, RejectionKind};
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};
use spikeloop_devices::eyelink::Field;
use spikeloop_devices::notice::Level;

fn mapper(source: GazeSource, field: Field) -> GazeMapper {
    GazeMapper::new(&GazeSettings { source, field, ..Default::default() }, None).unwrap()
}

fn levels(mapper: &mut GazeMapper) -> Vec<Level> {
    let level = |news| if let GazeNews::Notice(notice) = news { Some(notice.level) } else { None };
    let mut levels: Vec<_> = mapper.drain().filter_map(level).collect();
    levels.dedup();
    levels
}

/// The host's clock is 40 s ahead of the task's, and the source's by `source_ahead_s`.
fn play(
    mapper: &mut GazeMapper,
    events: &[TaskEvent],
    gaze: &[GazeSample],
    source_ahead_s: f64,
) -> Vec<GazeSample> {
    let mut events = events.iter().peekable();
    let step = |sample: &GazeSample| {
        while let Some(event) = events.next_if(|event| event.time_s <= sample.time_s) {
            mapper.task(event, event.time_s + 40.0);
        }
        mapper.map(GazeSample { time_s: sample.time_s + source_ahead_s, ..*sample }, sample.time_s + 40.0)
    };
    gaze.iter().filter_map(step).collect()
}

#[test]
fn the_link_is_silent_and_alarming_until_targets_calibrate_it() {
    let mut mapper = mapper(GazeSource::Eyelink, Field::Pupil);
    let gaze = trace(0..10_000, |ms| Some(camera(grid_gaze(ms))).map(|[x, y]| at(x, y)));
    let mapped = play(&mut mapper, &grid_events(), &gaze, 7000.0);
    assert_eq!(levels(&mut mapper), [Level::Alarm, Level::Info]);
    assert!((mapped[0].time_s - 3.8).abs() < 0.002, "nothing comes before the fourth target");
    let last = mapped[mapped.len() - 1];
    assert!((last.time_s - 9.999).abs() < 0.001);
    assert_near(last.eyes[0], [0.0; 2], 0.03);

    let allocations = ALLOCATIONS.get();
    assert!(
        (0..20_000).all(|ms| mapper.map(sample(7010.0 + f64::from(ms) / 1e3, Eye::Lost), 50.0).is_some())
    );
    assert_eq!(ALLOCATIONS.get(), allocations);
}

#[test]
fn analog_gaze_has_blinks_and_keeps_its_calibration_when_a_new_one_fails() {
    let mut mapper = mapper(GazeSource::Analog, Field::Pupil);
    let volts = |ms| match ms {
        9500..9600 => at(-4.97, -5.02),
        9600 => at(-2.0, -2.0),
        _ => at(grid_gaze(ms)[0] / 4.0 + 0.3, -grid_gaze(ms)[1] / 4.0),
    };
    let mapped = play(&mut mapper, &grid_events(), &trace(0..10_000, |ms| Some(volts(ms))), 0.0);
    let lost = mapped
        .iter()
        .filter(|sample| sample.eyes[0] == Eye::Lost)
        .map(|sample| (sample.time_s * 1e3).round());
    assert!(lost.take(101).eq((9500..9601).map(f64::from)));
    levels(&mut mapper);

    let asleep = grid_events().into_iter().map(|shown| event(shown.time_s + 11.0, shown.kind));
    let events: Vec<_> = [image(10.0)].into_iter().chain(asleep).chain([image(20.5)]).collect();
    let mapped = play(&mut mapper, &events, &trace(10_000..21_000, |_| Some(at(1.3, 0.5))), 0.0);
    assert_eq!(levels(&mut mapper), [Level::Warning]);
    assert_near(mapped[10_999].eyes[0], [4.0, -2.0], 0.001);
}

#[test]
fn pixels_need_only_the_screen() {
    let screen =
        Screen { width_px: 1001, height_px: 501, width_mm: 1001.0, height_mm: 501.0, distance_mm: 500.0 };
    let settings = GazeSettings {
        source: GazeSource::Eyelink,
        field: Field::Gaze,
        screen: Some(screen),
        ..Default::default()
    };
    let mut mapper = GazeMapper::new(&settings, None).unwrap();
    let mapped = play(&mut mapper, &start(0.0, 1, true), &[sample(0.0, at(1000.0, 0.0))], 9.0);
    assert_near(mapped[0].eyes[0], [45.0, 26.565], 0.001);
    assert_eq!(levels(&mut mapper), []);
}

#[test]
fn the_tracker_s_clock_is_followed_through_delays_drift_and_a_restart() {
    for stated in [false, true] {
        let mut mapper = mapper(GazeSource::Eyelink, Field::GazeDegrees);
        let mut random = Pcg64Mcg::seed_from_u64(1);
        for step in 0..400_000 {
            let time_s = f64::from(step) / 100.0;
            let tracker_s = time_s * (1.0 + 60e-6) + if time_s < 2000.0 { 9000.0 } else { -1990.0 };
            let mut arrival_s = || 40.0 + time_s * (1.0 - 30e-6) + 0.02 * random.random::<f64>().powi(8);
            if step % 200 == 0 {
                mapper.task(&end(time_s, 1), arrival_s());
                mapper.task(&image(time_s + 0.03), arrival_s());
            }
            if stated && step % 100 == 0 {
                mapper.task(&event(time_s, TaskEventKind::TrackerTime { tracker_s }), arrival_s());
            }
            let error_s = mapper.map(sample(tracker_s, Eye::Lost), arrival_s()).unwrap().time_s - time_s;
            let settled = time_s > 10.0 && !(2000.0..2005.0).contains(&time_s);
            assert!(!settled || error_s.abs() < if stated { 1e-4 } else { 5e-3 }, "{error_s} at {time_s}");
        }
    }
}

#[test]
fn degrees_pass_through_and_drift_is_a_warning_while_it_lasts() {
    let mut mapper = mapper(GazeSource::Zmq, Field::Pupil);
    for (part, (x, expected)) in (0..).zip([(0.4, &[][..]), (0.7, &[Level::Warning]), (0.1, &[Level::Info])])
    {
        let trials = 20 * part..20 * (part + 1);
        let trial =
            |trial: i64| [&start(trial as f64, trial, true)[..], &[image(trial as f64 + 0.3)]].concat();
        let gaze = trace(1000 * trials.start..1000 * trials.end, |_| Some(at(x, 0.0)));
        assert_eq!(play(&mut mapper, &trials.flat_map(trial).collect::<Vec<_>>(), &gaze, 0.0), gaze);
        assert_eq!(levels(&mut mapper), expected);
    }
}

#[test]
fn an_adapter_that_moves_the_eye_is_a_warning_and_scatter_is_not() {
    for (pull_deg, scatter_deg) in [(0.3, 0.1), (0.0, 1.5)] {
        let mut random = Pcg64Mcg::seed_from_u64(2);
        let (mut events, mut gaze, mut presentations) = (Vec::new(), Vec::new(), Vec::new());
        for trial in 0..60 {
            let (condition, x) = if trial % 2 == 0 { ("left", 0.0) } else { ("right", pull_deg) };
            let x = x + random.random_range(-scatter_deg..scatter_deg);
            gaze.extend(trace(1000 * trial..1000 * (trial + 1), |ms| {
                Some(at(if ms % 1000 < 700 { x } else { 9.0 }, 0.5))
            }));
            for (onset_s, valid) in [(0.2, true), (0.4, true), (0.8, false)] {
                let time_s = trial as f64 + onset_s;
                events.push(image(time_s));
                let rejection =
                    (!valid).then(|| Rejection { kind: RejectionKind::Fixation, detail: String::new() });
                let (condition, trial) = (condition.into(), Some(trial));
                presentations.push(Presentation {
                    time_s,
                    condition,
                    trial,
                    rejection,
                    ..Default::default()
                });
            }
        }
        let mut by_condition = GazeByCondition::new(&GazeSettings::default());
        let feed = |moment: Moment| {
            match moment {
                Moment::Task(event) => by_condition.task(event),
                Moment::Gaze(samples) => samples.iter().for_each(|sample| by_condition.gaze(sample)),
                Moment::Stray(_) => panic!("there is one run"),
            }
            Ok(())
        };
        interleave(&events, &InPieces(&gaze, 100), feed).unwrap();
        let summary = by_condition.summary(&presentations);
        assert!(
            summary.conditions.iter().all(|c| (c.presentations, c.trials, c.mean_deg[1]) == (60, 30, 0.5))
        );
        assert_eq!(summary.differences[0].conditions, ["right", "left"]);
        assert!((summary.differences[0].mean_deg[0] - pull_deg).abs() < scatter_deg / 2.0);
        assert_eq!(summary.warning.is_some(), pull_deg > 0.0);
    }
}

#[test]
fn a_tracker_has_no_default_address() {
    let mut settings = GazeSettings { source: GazeSource::Eyelink, ..Default::default() };
    assert_refused(settings.validate(), "there is no default");
    settings.address = Some("tracker:4000".into());
    assert_refused(settings.validate(), "IPv4");
}

#[test]
fn events_dated_by_a_frame_to_come_do_not_make_the_link_late() {
    let mut mapper = mapper(GazeSource::Eyelink, Field::GazeDegrees);
    mapper.task(&end(1.03, 1), 41.0);
    mapper.task(&event(1.5, TaskEventKind::Verdict { presentation_s: 0.8, fixated: true }), 41.5);
    let mapped = mapper.map(sample(7002.0, at(0.0, 0.0)), 42.0).unwrap();
    assert!((mapped.time_s - 2.0).abs() < 0.001, "{mapped:?}");
}

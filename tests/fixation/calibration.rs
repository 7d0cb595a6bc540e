use crate::support::*;
use spikeloop::fixation::{Calibration, GazeSettings, GazeUnits, TargetFixation, target_fixations};
use spikeloop_devices::events::Eye;

fn fixations(targets: &[[f64; 2]]) -> Vec<TargetFixation> {
    let fixation =
        |&target_deg| TargetFixation { eye: 0, target_deg, raw: camera(target_deg), spread: [9.0; 2] };
    targets.iter().map(fixation).collect()
}

fn fit(fixations: &[TargetFixation]) -> anyhow::Result<Calibration> {
    Calibration::fit(&GazeSettings::default(), GazeUnits::Pupil, fixations)
}

fn seen(calibration: &Calibration, gaze_deg: [f64; 2]) -> Eye {
    let [x, y] = camera(gaze_deg);
    calibration.apply(sample(0.0, at(x, y))).eyes[0]
}

#[test]
fn nine_targets_undo_a_curved_camera_and_four_nearly_do() {
    for (count, tolerance_deg) in [(9, 0.03), (4, 0.5)] {
        let calibration = fit(&fixations(&GRID[..count])).unwrap();
        for gaze_deg in [[0.0, 0.0], [2.0, -2.0], [-5.0, 3.0]] {
            assert_near(seen(&calibration, gaze_deg), gaze_deg, tolerance_deg);
        }
        let saved = serde_json::to_string(&calibration).unwrap();
        assert_eq!(serde_json::from_str::<Calibration>(&saved).unwrap(), calibration);
    }
}

#[test]
fn the_error_per_target_is_the_least_squares_residual() {
    // On a square's corners, a plane spreads an error at one of them evenly over all four.
    let corners = [[-5.0, -5.0], [5.0, -5.0], [-5.0, 5.0], [5.0, 5.0]];
    let mut points = corners.map(|raw| TargetFixation { eye: 1, target_deg: raw, raw, spread: [0.0; 2] });
    points[3].target_deg[0] += 0.8;
    let [None, Some(right)] = fit(&points).unwrap().eyes else { panic!() };
    assert!(right.targets.iter().all(|target| (target.error_deg - 0.2).abs() < 1e-9), "{right:?}");
}

#[test]
fn any_one_target_that_was_not_held_is_reported_and_left_out() {
    for missed in 0..GRID.len() {
        let mut points = fixations(&GRID);
        points[missed].raw = camera([GRID[missed][0] + 4.0, GRID[missed][1] - 3.0]);
        let calibration = fit(&points).unwrap();
        let targets = &calibration.eyes[0].as_ref().unwrap().targets;
        assert!(
            targets.iter().enumerate().all(|(index, target)| target.used == (index != missed)),
            "{targets:?}"
        );
        assert!((targets[missed].error_deg - 5.0).abs() < 0.3);
        assert_near(seen(&calibration, [0.0; 2]), [0.0; 2], 0.1);
    }
}

#[test]
fn an_eye_far_beyond_the_targets_never_maps_back_into_the_window() {
    let calibration = fit(&fixations(&GRID)).unwrap();
    for raw_x in (-200_000..200_000).step_by(100).filter(|x: &i32| (x + 4000).abs() > 2000) {
        let Eye::At([x, _]) = calibration.apply(sample(0.0, at(raw_x.into(), 1500.0))).eyes[0] else {
            panic!()
        };
        assert!(x.abs() > 5.0);
    }
}

#[test]
fn what_cannot_calibrate_is_refused() {
    assert_refused(fit(&[]), "not seen");
    assert_refused(fit(&fixations(&GRID[..3])), "at least 4");
    assert_refused(fit(&fixations(&[-8.0, -4.0, 0.0, 4.0, 8.0].map(|x| [x, x]))), "one line");
    let mut points = fixations(&GRID);
    points.iter_mut().for_each(|point| point.spread = [400.0, 0.0]);
    assert_refused(fit(&points), "noise");
    for (point, wrong) in points.iter_mut().zip([3, 0, 7, 1, 5, 8, 2, 4, 6]) {
        point.raw = camera(GRID[wrong]);
    }
    assert_refused(fit(&points), "repeat the calibration");
    assert_refused(fit(&fixations(&GRID)).unwrap().check(GazeUnits::Volts), "maps from Pupil");
}

#[test]
fn only_targets_that_were_shown_long_enough_and_seen_count() {
    let mut events = grid_events();
    events[3].time_s = 1.3;
    let gaze = trace(0..9000, |ms| {
        let [x, y] = camera(grid_gaze(ms));
        Some(if (2400..2700).contains(&ms) || (3500..3550).contains(&ms) { Eye::Lost } else { at(x, y) })
    });
    let [found] = &target_fixations(&GazeSettings::default(), &events, &InPieces(&gaze, 100)).unwrap()[..]
    else {
        panic!()
    };
    assert!(
        found.iter().map(|fixation| fixation.target_deg).eq([0, 3, 4, 5, 6, 7, 8].map(|index| GRID[index]))
    );
    found.iter().for_each(|fixation| {
        assert_near(at(fixation.raw[0], fixation.raw[1]), camera(fixation.target_deg), 0.01)
    });
}

//! The map from a tracker's units to degrees.

use super::windows::{distance, median_point};
use super::{GazeSettings, GazeUnits};
use anyhow::{Context, Result, bail, ensure};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::{Eye, GazeSample};

/// One more than a plane needs, so that a wrong target shows as an error.
const MIN_TARGETS: usize = 4;
/// Three more than a quadratic needs.
const MIN_TARGETS_QUADRATIC: usize = 9;
const MAX_TARGETS: usize = 200;
/// Targets are too near to one line, or one conic, when the fit's singular values differ by more.
const MAX_CONDITION: f64 = 30.0;

/// Where one eye rested during one showing of a target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetFixation {
    /// 0 is the left eye, or the only one.
    pub eye: usize,
    pub target_deg: [f64; 2],
    /// In the tracker's units.
    pub raw: [f64; 2],
    /// The step from `raw` that four fifths of the samples stayed within.
    pub spread: [f64; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetError {
    pub target_deg: [f64; 2],
    /// Where the calibration puts the eye.
    pub gaze_deg: [f64; 2],
    pub error_deg: f64,
    pub fixations: usize,
    /// Whether it is in the fit. One that the animal evidently did not hold is left out.
    pub used: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EyeCalibration {
    /// `(raw - centre) / scale` gives u and v.
    pub centre: [f64; 2],
    pub scale: [f64; 2],
    /// For x and for y in degrees, the weights of 1, u, v, u², uv and v².
    pub weights: [[f64; 6]; 2],
    pub targets: Vec<TargetError>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// What it maps from.
    pub units: GazeUnits,
    /// Left, or the only one, then right.
    pub eyes: [Option<EyeCalibration>; 2],
}

impl Calibration {
    /// Fits a plane to four targets or more, and a quadratic to nine or more. Up to a quarter of
    /// them may be left out; the rest must be met within `gaze.max_error_deg`.
    pub fn fit(settings: &GazeSettings, units: GazeUnits, fixations: &[TargetFixation]) -> Result<Self> {
        let fits = [0, 1].map(|eye| {
            let of_eye: Vec<_> = fixations.iter().filter(|fixation| fixation.eye == eye).collect();
            (!of_eye.is_empty()).then(|| fit_eye(&pool(&of_eye), settings.max_error_deg))
        });
        let eyes = match fits {
            [None, None] => bail!("the eye was not seen on any target; check the tracker and the clocks"),
            [Some(Err(error)), None | Some(Err(_))] | [None, Some(Err(error))] => return Err(error),
            fits => fits.map(|fit| fit?.ok()),
        };
        Ok(Self { units, eyes })
    }

    /// An eye that was not calibrated becomes untracked.
    pub fn apply(&self, sample: GazeSample) -> GazeSample {
        let eyes = [0, 1].map(|eye| match (&self.eyes[eye], sample.eyes[eye]) {
            (None, _) => Eye::Untracked,
            (Some(map), Eye::At(raw)) => Eye::At(map.degrees(raw.map(f64::from)).map(|value| value as f32)),
            (Some(_), other) => other,
        });
        GazeSample { eyes, ..sample }
    }

    /// The largest error among the targets in the fit.
    pub fn worst_error_deg(&self) -> f64 {
        self.eyes.iter().flatten().map(EyeCalibration::worst_error_deg).fold(0.0, f64::max)
    }

    /// Refuses one that cannot serve a source that reports in `units`.
    pub fn check(&self, units: GazeUnits) -> Result<()> {
        ensure!(
            self.units == units,
            "the calibration maps from {:?}, but the gaze is in {units:?}; calibrate this source, or change gaze.field",
            self.units
        );
        let mut eyes = self.eyes.iter().flatten().peekable();
        let sound = |eye: &EyeCalibration| {
            let [x, y] = eye.weights;
            eye.scale.iter().all(|&scale| scale > 0.0) && (x[1] * y[2] - x[2] * y[1]).is_normal()
        };
        ensure!(
            eyes.peek().is_some() && eyes.all(sound),
            "the calibration maps no eye; run `calibrate` again"
        );
        Ok(())
    }
}

impl EyeCalibration {
    pub fn degrees(&self, raw: [f64; 2]) -> [f64; 2] {
        let mut terms = self.terms(raw);
        // A parabola turns back, and would put an eye that looks far away in the window again. So
        // well beyond the targets the curvature stops growing.
        let excess = (terms[3].max(terms[5]) / 4.0).max(1.0);
        terms[3..].iter_mut().for_each(|term| *term /= excess);
        self.weights.map(|weights| weights.iter().zip(terms).map(|(weight, term)| weight * term).sum())
    }

    fn terms(&self, raw: [f64; 2]) -> [f64; 6] {
        let [u, v] = [0, 1].map(|axis| (raw[axis] - self.centre[axis]) / self.scale[axis]);
        [1.0, u, v, u * u, u * v, v * v]
    }

    fn worst_error_deg(&self) -> f64 {
        self.targets.iter().filter(|target| target.used).map(|target| target.error_deg).fold(0.0, f64::max)
    }
}

/// The fixations of one target, taken together.
#[derive(Clone, Copy)]
struct Point {
    target_deg: [f64; 2],
    raw: [f64; 2],
    spread: [f64; 2],
    fixations: usize,
}

fn pool(fixations: &[&TargetFixation]) -> Vec<Point> {
    let mut points: Vec<Point> = Vec::new();
    for &&TargetFixation { target_deg, .. } in fixations {
        if points.iter().all(|point| point.target_deg != target_deg) {
            let same = fixations.iter().filter(|other| other.target_deg == target_deg);
            points.push(Point {
                target_deg,
                raw: median_point(same.clone().map(|fixation| fixation.raw)),
                spread: median_point(same.clone().map(|fixation| fixation.spread.map(f64::abs))),
                fixations: same.count(),
            });
        }
    }
    points
}

fn fit_eye(points: &[Point], max_error_deg: f64) -> Result<EyeCalibration> {
    let count = points.len();
    ensure!(count >= MIN_TARGETS, "the eye held {count} different targets; show at least {MIN_TARGETS}");
    ensure!(count <= MAX_TARGETS, "there are {count} different targets; show at most {MAX_TARGETS}");
    let mut used = vec![true; count];
    let mut fit = solve(points, &used).context(
        "the targets, or the eye's positions, lie on one line; spread the targets over the screen",
    )?;
    let all = fit.clone();
    // With fewer than five left, nearly any subset would fit.
    for _ in 0..(count / 4).min(count.saturating_sub(MIN_TARGETS + 1)).min(8) {
        if fit.worst_error_deg() <= max_error_deg / 2.0 {
            break;
        }
        let without = |index: usize| {
            let mut fewer = used.clone();
            std::mem::take(&mut fewer[index]).then(|| Some((index, solve(points, &fewer)?)))?
        };
        let best = (0..count)
            .filter_map(without)
            .filter(|(index, fit)| fit.targets[*index].error_deg > max_error_deg)
            .min_by(|a, b| a.1.worst_error_deg().total_cmp(&b.1.worst_error_deg()));
        let Some((index, better)) = best else { break };
        used[index] = false;
        fit = better;
    }
    if fit.worst_error_deg() > max_error_deg {
        let describe = |target: &TargetError| {
            format!("({}, {}) by {:.2}°", target.target_deg[0], target.target_deg[1], target.error_deg)
        };
        let missed = all.targets.iter().filter(|target| target.error_deg > max_error_deg).map(describe);
        bail!(
            "the fit misses {}, and gaze.max_error_deg is {max_error_deg}; repeat the calibration",
            missed.collect::<Vec<_>>().join(", ")
        );
    }
    let unsteady = points.iter().zip(&used).filter(|&(point, &used)| {
        let edge = [0, 1].map(|axis| point.raw[axis] + point.spread[axis]);
        used && distance(fit.degrees(edge), fit.degrees(point.raw)) > max_error_deg
    });
    ensure!(
        unsteady.count() <= count / 4,
        "the eye moved by more than {max_error_deg}° while it held the targets; check the signal for noise"
    );
    Ok(fit)
}

fn solve(points: &[Point], used: &[bool]) -> Option<EyeCalibration> {
    let kept: Vec<&Point> =
        points.iter().zip(used).filter(|(_, used)| **used).map(|(point, _)| point).collect();
    let centre = [0, 1].map(|axis| kept.iter().map(|point| point.raw[axis]).sum::<f64>() / kept.len() as f64);
    let scale = [0, 1]
        .map(|axis| kept.iter().map(|point| (point.raw[axis] - centre[axis]).abs()).fold(0.0, f64::max));
    let finite =
        kept.iter().all(|point| point.target_deg.iter().all(|value| value.abs() <= super::MAX_GAZE_DEG));
    if !(finite && scale.iter().all(|scale| scale.is_normal())) {
        return None;
    }
    let mut fit = EyeCalibration { centre, scale, weights: [[0.0; 6]; 2], targets: Vec::new() };
    let wanted = DMatrix::from_fn(kept.len(), 2, |row, axis| kept[row].target_deg[axis]);
    let least_squares = |terms: usize| {
        let design = DMatrix::from_fn(kept.len(), terms, |row, term| fit.terms(kept[row].raw)[term]);
        let svd = design.try_svd(true, true, 1e-12, 1000)?;
        let sound = svd.singular_values.max() < MAX_CONDITION * svd.singular_values.min();
        sound.then(|| svd.solve(&wanted, 0.0).ok())?
    };
    let quadratic = (points.len() >= MIN_TARGETS_QUADRATIC && kept.len() >= 8).then(|| least_squares(6));
    let weights = quadratic.flatten().or_else(|| least_squares(3))?;
    fit.weights =
        [0, 1].map(|axis| std::array::from_fn(|term| weights.get((term, axis)).copied().unwrap_or(0.0)));
    // Targets on one line fit well with a map that is blind across that line.
    let [x, y] = fit.weights;
    let thinnest_deg = (x[1] * y[2] - x[2] * y[1]).abs() / x[1].hypot(x[2]).hypot(y[1].hypot(y[2]));
    if thinnest_deg.is_nan() || thinnest_deg < 0.25 {
        return None;
    }
    let error = |(point, &used): (&Point, &bool)| {
        let (target_deg, gaze_deg) = (point.target_deg, fit.degrees(point.raw));
        TargetError {
            target_deg,
            gaze_deg,
            error_deg: distance(gaze_deg, target_deg),
            fixations: point.fixations,
            used,
        }
    };
    fit.targets = points.iter().zip(used).map(error).collect();
    Some(fit)
}

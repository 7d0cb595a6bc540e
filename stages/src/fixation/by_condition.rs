//! Mean gaze by condition. An adapter that moves the eye would mimic a shift in position.

use super::GazeSettings;
use super::windows::{PRESENTATION_S, Windows, mean_gaze};
use crate::trials::Presentation;
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};
use spikeloop_devices::notice::Notice;
use statrs::statistics::Statistics;
use std::collections::{BTreeMap, HashMap};

const KEY: &str = "gaze.conditions";
const MIN_TRIALS: usize = 10;
/// A difference must exceed this many standard errors. The bar is high, since it is tested all day.
const STANDARD_ERRORS: f64 = 3.5;
/// Conditions are compared in pairs, up to this many of them.
const MAX_COMPARED: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConditionGaze {
    pub condition: String,
    pub presentations: usize,
    pub trials: usize,
    /// x rightward, y up. Each trial counts once, since its presentations share a fixation.
    pub mean_deg: [f64; 2],
    /// `None` with a single trial.
    pub standard_error_deg: Option<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GazeDifference {
    /// The first minus the second.
    pub conditions: [String; 2],
    pub mean_deg: [f64; 2],
    /// Whether it is beyond both chance and `gaze.condition_warning_deg`.
    pub notable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GazeSummary {
    pub conditions: Vec<ConditionGaze>,
    pub differences: Vec<GazeDifference>,
    pub warning: Option<String>,
}

impl GazeSummary {
    pub fn notice(&self) -> Notice {
        match &self.warning {
            Some(warning) => Notice::warning(KEY, warning),
            None => Notice::info(KEY, "mean gaze is alike in all conditions"),
        }
    }
}

/// Keeps a few seconds of samples, and one position for each presentation.
#[derive(Debug)]
pub struct GazeByCondition {
    warning_deg: f64,
    /// Both are keyed by the bits of the presentation's time.
    windows: Windows<u64>,
    means_deg: HashMap<u64, [f64; 2]>,
}

impl GazeByCondition {
    pub fn new(settings: &GazeSettings) -> Self {
        Self {
            warning_deg: settings.condition_warning_deg,
            windows: Windows::new(),
            means_deg: HashMap::new(),
        }
    }

    pub fn task(&mut self, event: &TaskEvent) {
        match event.kind {
            TaskEventKind::Presentation(_) => {
                self.windows.request(event.time_s, event.time_s + PRESENTATION_S, event.time_s.to_bits());
                self.collect();
            }
            TaskEventKind::ClockRestart => self.windows.clear(),
            _ => {}
        }
    }

    /// Takes degrees on the task's clock.
    pub fn gaze(&mut self, sample: &GazeSample) {
        self.windows.push(*sample);
        self.collect();
    }

    fn collect(&mut self) {
        while let Some((key, samples)) = self.windows.ready() {
            self.means_deg.extend(mean_gaze(samples).map(|mean| (key, mean)));
        }
    }

    /// Over those of the presentations that are valid.
    pub fn summary<'a>(&self, presentations: impl IntoIterator<Item = &'a Presentation>) -> GazeSummary {
        let mut trials_of: BTreeMap<&str, Vec<Vec<[f64; 2]>>> = BTreeMap::new();
        let mut previous = None;
        for presentation in presentations.into_iter().filter(|presentation| presentation.is_valid()) {
            let Some(&mean_deg) = self.means_deg.get(&presentation.time_s.to_bits()) else { continue };
            let trials = trials_of.entry(&presentation.condition).or_default();
            let trial = presentation.trial.map(|trial| (trial, &presentation.condition));
            match trials.last_mut() {
                Some(last) if trial.is_some() && trial == previous => last.push(mean_deg),
                _ => trials.push(vec![mean_deg]),
            }
            previous = trial;
        }
        let conditions: Vec<_> = trials_of.iter().map(|(name, trials)| describe(name, trials)).collect();
        let compared = &conditions[..conditions.len().min(MAX_COMPARED)];
        let differences: Vec<_> = (0..compared.len())
            .flat_map(|index| compared[..index].iter().map(move |second| (&compared[index], second)))
            .map(|(first, second)| self.compare(first, second))
            .collect();
        let size = |difference: &GazeDifference| difference.mean_deg[0].hypot(difference.mean_deg[1]);
        let notable = differences.iter().filter(|difference| difference.notable);
        let warning = notable.max_by(|a, b| size(a).total_cmp(&size(b))).map(|difference| {
            let GazeDifference { conditions: [first, second], mean_deg: [x, y], .. } = difference;
            format!(
                "mean gaze in {first} differs from {second} by ({x:+.2}°, {y:+.2}°), which moves the image \
                 on the retina and can pass for a shift in position"
            )
        });
        GazeSummary { conditions, differences, warning }
    }

    fn compare(&self, first: &ConditionGaze, second: &ConditionGaze) -> GazeDifference {
        let mean_deg = [0, 1].map(|axis| first.mean_deg[axis] - second.mean_deg[axis]);
        let errors = first.standard_error_deg.zip(second.standard_error_deg);
        let notable =
            errors.filter(|_| first.trials.min(second.trials) >= MIN_TRIALS).is_some_and(|(a, b)| {
                (0..2).any(|axis| {
                    mean_deg[axis].abs() > self.warning_deg.max(STANDARD_ERRORS * a[axis].hypot(b[axis]))
                })
            });
        GazeDifference { conditions: [first.condition.clone(), second.condition.clone()], mean_deg, notable }
    }
}

fn describe(condition: &str, trials: &[Vec<[f64; 2]>]) -> ConditionGaze {
    let means = |axis: usize| trials.iter().map(move |trial| trial.iter().map(|gaze| gaze[axis]).mean());
    let standard_error = |axis| means(axis).std_dev() / (trials.len() as f64).sqrt();
    ConditionGaze {
        condition: condition.to_owned(),
        presentations: trials.iter().map(Vec::len).sum(),
        trials: trials.len(),
        mean_deg: [0, 1].map(|axis| means(axis).mean()),
        standard_error_deg: (trials.len() > 1).then(|| [0, 1].map(standard_error)),
    }
}

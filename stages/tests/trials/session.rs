//! Seeded sessions with sync faults, and the truth about each presentation.

use crate::scene::*;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use spikeloop_stages::signal::{Signal, Span};
use spikeloop_stages::trials::{Input, Presentation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pauses {
    /// Anything over this range of seconds.
    Uniform(f64),
    ThreeValues,
    /// Whole numbers of images, so that every shift by an image half fits.
    OnTheGrid,
    Fixed,
    /// No pause at all between trials.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adapters {
    None,
    Silent,
    Pulsing,
    /// They pulse, and the task does not announce them.
    Secret,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    Announced(f64),
    Unannounced(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub seed: u64,
    pub trials: usize,
    pub images: usize,
    pub pauses: Pauses,
    pub adapters: Adapters,
    pub aborted: f64,
    pub lost: f64,
    pub spurious: f64,
    /// Announced times are off by up to this, either way.
    pub jitter_s: f64,
    pub drift: f64,
    pub recordings: usize,
    /// The task is first heard after this share of the session, or the recording begins then if negative.
    pub late_start: f64,
    /// The share of events that come up to two seconds late, and that come twice.
    pub disorder: f64,
    pub lag_s: f64,
    /// Of the task's clock, half-way.
    pub jump: Option<Jump>,
}

#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub wall_s: f64,
    pub condition: &'static str,
    pub announced: bool,
    /// Its recording and sample, if one was running.
    pub onset: Option<(u16, i64)>,
    pub lost: bool,
    /// A spurious pulse within the tolerance of its lost one, which looks just like a late frame.
    pub twin: Option<i64>,
    pub untouched: bool,
}

pub struct Session {
    pub plan: Plan,
    pub scene: Scene,
    pub truths: Vec<Truth>,
}

impl Plan {
    pub fn random(seed: u64) -> Self {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let adapters =
            *[Adapters::None, Adapters::None, Adapters::Silent, Adapters::Pulsing].choose(rng).unwrap();
        let images = if adapters == Adapters::None { [1, 4, 8, 8, 12] } else { [1, 1, 1, 1, 4] };
        let images = *images.choose(rng).unwrap();
        let pauses = [Pauses::Uniform(0.4), Pauses::Uniform(1.0), Pauses::Uniform(3.0), Pauses::ThreeValues];
        Self {
            seed,
            trials: (rng.random_range(1.0..2.0) * (40.0 + 80.0 / images as f64)) as usize,
            images,
            pauses: *pauses.choose(rng).unwrap(),
            adapters,
            aborted: *[0.0, 0.02, 0.2].choose(rng).unwrap(),
            lost: *[0.0, 0.01, 0.05, 0.05].choose(rng).unwrap(),
            spurious: *[0.0, 0.01, 0.05, 0.05].choose(rng).unwrap(),
            jitter_s: *[0.0, 0.002, 0.009, 0.017].choose(rng).unwrap(),
            drift: rng.random_range(-200e-6..200e-6),
            recordings: *[1, 1, 2].choose(rng).unwrap(),
            late_start: *[0.0, 0.0, 0.15, -0.15].choose(rng).unwrap(),
            disorder: *[0.0, 0.03].choose(rng).unwrap(),
            lag_s: *[0.03, 0.1, 4.0].choose(rng).unwrap(),
            jump: None,
        }
    }

    /// Wall times of adapters and images, with their conditions.
    fn schedule(&self, rng: &mut Pcg64) -> Vec<(f64, bool, &'static str)> {
        let (mut wall_s, mut shown) = (1.0, Vec::new());
        for _ in 0..self.trials {
            let aborted = rng.random_bool(self.aborted);
            let mut condition = "baseline";
            if self.adapters != Adapters::None {
                condition = ["left", "right"].choose(rng).unwrap();
                shown.push((wall_s, false, condition));
                wall_s += if aborted { rng.random_range(0.2..3.0) } else { 3.3 };
            }
            let images = match (aborted, self.adapters) {
                (false, _) => self.images,
                (true, Adapters::None) => rng.random_range(0..self.images),
                (true, _) => 0,
            };
            for _ in 0..images {
                shown.push((wall_s, true, condition));
                wall_s += 0.2;
            }
            wall_s += match self.pauses {
                Pauses::Uniform(range_s) => 0.8 + rng.random_range(0.0..range_s),
                Pauses::ThreeValues => *[0.75, 1.0, 1.25].choose(rng).unwrap(),
                Pauses::OnTheGrid => 0.2 * f64::from(rng.random_range(3..10)),
                Pauses::Fixed => 1.0,
                Pauses::None => 0.0,
            };
        }
        shown
    }

    pub fn session(self) -> Session {
        let rng = &mut Pcg64::seed_from_u64(!self.seed);
        let shown = self.schedule(rng);
        let end_s = shown.last().unwrap().0 + 1.0;
        let first_s = (-self.late_start * end_s).max(0.0);
        let each_s = (end_s - first_s) / self.recordings as f64;
        let takes: Vec<Take> = (0..self.recordings)
            .map(|n| {
                let length_s = if n + 1 < self.recordings { 0.9 * each_s } else { each_s };
                let start = rng.random_range(-20_000..20_000);
                let span = Span { start, end: start + sample(length_s) };
                Take { start_s: first_s + n as f64 * each_s, signal: Signal { span, ..Signal::default() } }
            })
            .collect();
        let starts: Vec<_> = takes.iter().map(|take| (take.start_s, take.signal.span)).collect();
        let locate = |wall_s: f64| {
            (0..).zip(&starts).find_map(|(recording, (start_s, span))| {
                let at = span.start + sample(wall_s - start_s);
                (span.start + 1..span.end).contains(&at).then_some((recording, at))
            })
        };
        let mut scene = Scene { takes, channels: 1, lag_s: self.lag_s, ..Scene::default() };
        let mut pulse = |wall_s: f64| {
            locate(wall_s).inspect(|&(recording, at): &(u16, i64)| {
                scene.takes[usize::from(recording)].signal.pulses.push(at)
            })
        };
        let count = (self.spurious * shown.len() as f64) as usize;
        let spurious: Vec<_> = (0..count).filter_map(|_| pulse(rng.random_range(0.0..end_s))).collect();

        let jump_s = end_s * rng.random_range(0.4..0.6);
        let origin_s = rng.random_range(-1e3..1e6);
        let (mut truths, mut inputs) = (Vec::new(), Vec::new());
        if let Some(Jump::Announced(_)) = self.jump {
            inputs.push((jump_s, Input::Task(TaskEvent { time_s: 0.0, kind: TaskEventKind::ClockRestart })));
        }
        for (wall_s, is_image, condition) in shown {
            let lost = rng.random_bool(self.lost);
            if !lost && (is_image || self.adapters != Adapters::Silent) {
                pulse(wall_s);
            }
            let jumped_s = match self.jump {
                Some(Jump::Announced(by_s) | Jump::Unannounced(by_s)) if wall_s >= jump_s => by_s,
                _ => 0.0,
            };
            let time_s = origin_s
                + wall_s * (1.0 - self.drift)
                + jumped_s
                + self.jitter_s * rng.random_range(-1.0..1.0);
            let announced =
                wall_s >= self.late_start * end_s && (is_image || self.adapters != Adapters::Secret);
            let kind = match is_image {
                true => TaskEventKind::Presentation(announcement(&truths.len().to_string(), condition)),
                false => TaskEventKind::Adapter { condition: condition.to_owned() },
            };
            let input = Input::Task(TaskEvent { time_s, kind });
            // Nothing is delivered across a restart.
            let disorder =
                if self.jump.is_some() && (wall_s - jump_s).abs() < 3.0 { 0.0 } else { self.disorder };
            if announced {
                let late_s = if rng.random_bool(disorder) { rng.random_range(0.0..2.0) } else { 0.0 };
                if rng.random_bool(disorder) {
                    inputs.push((wall_s + rng.random_range(0.0..2.0), input.clone()));
                }
                inputs.push((wall_s + late_s, input));
            }
            if is_image {
                let onset = locate(wall_s);
                let near = |reach_s: f64| {
                    let is_near = |other: &&(u16, i64)| {
                        onset
                            .is_some_and(|own| own.0 == other.0 && (own.1 - other.1).abs() <= sample(reach_s))
                    };
                    spurious.iter().find(is_near).map(|other| other.1)
                };
                let recorded = onset.is_some() && locate(wall_s + 0.2).is_some();
                let untouched = announced && recorded && !lost && near(0.026 + self.jitter_s).is_none();
                let twin = near(0.026 + self.jitter_s).filter(|_| lost);
                truths.push(Truth { wall_s, condition, announced, onset, lost, twin, untouched });
            }
        }
        scene.takes.iter_mut().for_each(|take| take.signal.pulses.sort_unstable());
        scene.inputs = inputs;
        Session { plan: self, scene, truths }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub wrong: usize,
    /// Given the spurious pulse that stood in for their lost one.
    pub twins: usize,
    pub untouched: usize,
    pub kept: usize,
}

impl Tally {
    pub fn share_kept(&self) -> f64 {
        self.kept as f64 / self.untouched as f64
    }

    pub fn add(&mut self, other: Self) {
        self.wrong += other.wrong;
        self.twins += other.twins;
        self.untouched += other.untouched;
        self.kept += other.kept;
    }
}

impl Session {
    pub fn truth(&self, presentation: &Presentation) -> &Truth {
        &self.truths[presentation.stimulus.parse::<usize>().unwrap()]
    }

    pub fn tally<'a>(&self, presentations: impl IntoIterator<Item = &'a Presentation>) -> Tally {
        let mut tally = Tally::default();
        let mut ids = Vec::new();
        for presentation in presentations {
            let truth = self.truth(presentation);
            assert_eq!(presentation.condition, truth.condition);
            ids.push(presentation.id);
            tally.untouched += usize::from(truth.untouched);
            tally.kept += usize::from(truth.untouched && presentation.is_valid());
            let onset = presentation.recording.zip(presentation.onset_sample);
            assert!(onset.is_some() || !presentation.is_valid());
            if onset.is_some() && presentation.onset_sample == truth.twin {
                tally.twins += 1;
            } else if onset.is_some() && (onset != truth.onset || truth.lost) {
                tally.wrong += 1;
            }
        }
        let announced = self.truths.iter().filter(|truth| truth.announced).count() as u32;
        assert!(
            ids.into_iter().eq(0..announced),
            "not one presentation for each announcement: {:?}",
            self.plan
        );
        tally
    }
}

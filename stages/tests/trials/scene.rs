//! Small sessions written out by hand, and the two ways to run them.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use spikeloop_devices::events::{Announcement, StimulusId, TaskEvent, TaskEventKind};
use spikeloop_devices::notice::{Level, Notice};
use spikeloop_stages::signal::{Signal, Span, Spike};
use spikeloop_stages::stimuli::{Stimuli, Stimulus};
use spikeloop_stages::trials::*;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const RATE: f64 = 20_000.0;
/// The task's clock is ahead of the amplifier's by this much.
pub const AHEAD_S: f64 = 5_000.0;

pub fn sample(seconds: f64) -> i64 {
    (seconds * RATE).round() as i64
}

pub fn span(start_s: f64, end_s: f64) -> Span {
    Span { start: sample(start_s), end: sample(end_s) }
}

pub fn announcement(name: &str, condition: &str) -> Announcement {
    let stimulus = StimulusId { name: Some(name.to_owned()), ..StimulusId::default() };
    Announcement { stimulus, condition: condition.to_owned(), ..Announcement::default() }
}

pub fn table(names: impl IntoIterator<Item = String>) -> Arc<Stimuli> {
    let row = |name: String| Stimulus { normalizer: name.starts_with("norm"), name, ..Stimulus::default() };
    Arc::new(Stimuli::new(names.into_iter().map(row).collect()).unwrap())
}

/// A recording, and when it began on the wall clock.
#[derive(Clone, Default)]
pub struct Take {
    pub start_s: f64,
    pub signal: Signal,
}

#[derive(Clone, Default)]
pub struct Scene {
    pub settings: TrialSettings,
    pub context: Context,
    pub stimuli: Arc<Stimuli>,
    pub channels: usize,
    pub takes: Vec<Take>,
    /// With the wall time of arrival.
    pub inputs: Vec<(f64, Input)>,
    /// How far the voltage runs behind.
    pub lag_s: f64,
}

impl Scene {
    pub fn lasting(seconds: f64) -> Self {
        let signal = Signal { span: span(0.0, seconds), ..Signal::default() };
        Self { channels: 4, takes: vec![Take { start_s: 0.0, signal }], ..Self::default() }
    }

    /// Images at these times, each with its pulse.
    pub fn showing(times_s: &[f64]) -> Self {
        let mut scene = Self::lasting(times_s.last().unwrap() + 2.0);
        times_s.iter().enumerate().for_each(|(n, &time_s)| scene.show(time_s, &format!("im{n}"), "baseline"));
        scene
    }

    /// Begins with enough irregular images to lock, ending well before `LOCKED_S`.
    pub fn locked(seconds: f64) -> Self {
        let mut scene = Self::showing(&trials_of(2, 12));
        scene.signal().span = span(0.0, seconds);
        scene
    }

    pub fn signal(&mut self) -> &mut Signal {
        &mut self.takes[0].signal
    }

    pub fn say(&mut self, time_s: f64, kind: TaskEventKind) {
        self.say_at(time_s, time_s, kind);
    }

    pub fn say_at(&mut self, arrival_s: f64, time_s: f64, kind: TaskEventKind) {
        self.inputs.push((arrival_s, Input::Task(TaskEvent { time_s: time_s + AHEAD_S, kind })));
    }

    pub fn show(&mut self, time_s: f64, name: &str, condition: &str) {
        self.show_as(time_s, announcement(name, condition));
    }

    pub fn show_as(&mut self, time_s: f64, announcement: Announcement) {
        self.say(time_s, TaskEventKind::Presentation(announcement));
        self.pulse(time_s);
    }

    pub fn pulse(&mut self, time_s: f64) {
        let pulses = &mut self.signal().pulses;
        pulses.insert(pulses.partition_point(|&pulse| pulse < sample(time_s)), sample(time_s));
    }

    fn arrivals(&self) -> Vec<(f64, Input)> {
        let mut inputs = self.inputs.clone();
        inputs.sort_by(|a, b| a.0.total_cmp(&b.0));
        inputs
    }

    fn recording(&self, signal: &Signal) -> RecordingEvidence {
        let signal = Signal { spikes: Vec::new(), ..signal.clone() };
        RecordingEvidence { sample_rate_hz: RATE, channels: self.channels, signal }
    }

    pub fn try_settle(&self) -> anyhow::Result<Settled> {
        let evidence = Evidence {
            recordings: self.takes.iter().map(|take| self.recording(&take.signal)).collect(),
            heard: self.arrivals().into_iter().map(|(_, input)| Heard { input, at: None }).collect(),
        };
        let mut spikes: Vec<Vec<Spike>> = self.takes.iter().map(|take| take.signal.spikes.clone()).collect();
        settle(&self.settings, self.context, &self.stimuli, &evidence, &mut spikes)
    }

    pub fn settle(&self) -> Settled {
        self.try_settle().unwrap()
    }

    pub fn live(&self) -> Log {
        self.live_with(0.032, f64::INFINITY)
    }

    /// Feeds the stage every `step_s`, and at `crash_s` replaces it by one resumed from what was stored.
    pub fn live_with(&self, step_s: f64, mut crash_s: f64) -> Log {
        let mut trials = Trials::new(&self.settings, self.context, self.stimuli.clone());
        let (mut log, mut stored) = (Log::default(), Evidence::default());
        let mut inputs = self.arrivals().into_iter().peekable();
        let (mut take, mut at, mut step) = (0, None::<(u16, i64)>, 0);
        while take < self.takes.len() || inputs.peek().is_some() {
            step += 1;
            let now_s = f64::from(step) * step_s;
            while let Some((_, input)) = inputs.next_if(|input| input.0 <= now_s) {
                stored.heard.push(Heard { input: input.clone(), at });
                trials.hear(Heard { input, at });
            }
            if let Some(Take { start_s, signal }) =
                self.takes.get(take).filter(|it| it.start_s + self.lag_s < now_s)
            {
                if at.is_none() {
                    trials.recording_started(take as u16, RATE, self.channels);
                    stored.recordings.push(self.recording(&Signal::default()));
                }
                let end = (signal.span.start + sample(now_s - self.lag_s - start_s)).min(signal.span.end);
                let part = slice(signal, Span { start: at.map_or(signal.span.start, |at| at.1), end });
                trials.signal(&part);
                stored.recordings[take].signal.append(&Signal { spikes: Vec::new(), ..part });
                at = Some((take as u16, end));
                if end == signal.span.end {
                    trials.recording_ended();
                    (take, at) = (take + 1, None);
                }
            }
            trials.tick(now_s);
            log.outputs.extend(trials.drain().map(|output| (now_s, output)));
            if now_s >= crash_s {
                crash_s = f64::INFINITY;
                trials = Trials::resume(
                    &self.settings,
                    self.context,
                    self.stimuli.clone(),
                    &stored,
                    &log.last_word(),
                );
                trials.recording_started(take as u16, RATE, self.channels);
            }
        }
        trials.finish();
        log.outputs.extend(trials.drain().map(|output| (f64::INFINITY, output)));
        log
    }

    /// The final result, having checked that the live stage's last word was the same.
    pub fn both(&self) -> Vec<Presentation> {
        let (settled, live) = (self.settle().presentations, self.live().last_word());
        assert_eq!(settled.len(), live.len());
        // New wording alone is not worth a revision.
        let gist = |it: &Presentation| (kind(it), Presentation { rejection: None, ..it.clone() });
        for (settled, live) in settled.iter().zip(&live) {
            assert_eq!(gist(settled), gist(live));
        }
        settled
    }
}

/// The images of [`Scene::locked`], and a time by which they are over.
pub const LOCKING: usize = 24;
pub const LOCKED_S: f64 = 30.0;

/// Trials of images 200 ms apart, with irregular pauses between.
pub fn trials_of(images: usize, trials: usize) -> Vec<f64> {
    let (mut rng, mut time_s, mut times) = (Pcg64::seed_from_u64(7), 0.0, Vec::new());
    for _ in 0..trials {
        time_s += rng.random_range(0.6..2.0);
        for _ in 0..images {
            time_s += 0.2;
            times.push(time_s);
        }
    }
    times
}

pub fn slice(signal: &Signal, span: Span) -> Signal {
    fn starting<T: Clone>(list: &[T], span: Span, start: fn(&T) -> i64) -> Vec<T> {
        let [from, to] = [span.start, span.end].map(|edge| list.partition_point(|item| start(item) < edge));
        list[from..to].to_vec()
    }
    Signal {
        span,
        spikes: starting(&signal.spikes, span, |spike| spike.sample),
        pulses: starting(&signal.pulses, span, |&pulse| pulse),
        lights: starting(&signal.lights, span, |&light| light),
        clipped: starting(&signal.clipped, span, |clipped| clipped.start),
        gaps: starting(&signal.gaps, span, |gap| gap.start),
        ..Signal::default()
    }
}

/// What the live stage gave out, and when.
#[derive(Default)]
pub struct Log {
    pub outputs: Vec<(f64, Output)>,
}

impl Log {
    pub fn first_word(&self) -> Vec<(f64, &Presentation)> {
        let firsts = self.outputs.iter().filter_map(|(at_s, output)| match output {
            Output::Presentation(presentation) => Some((*at_s, presentation)),
            _ => None,
        });
        let mut firsts: Vec<_> = firsts.collect();
        firsts.sort_by_key(|first| first.1.id);
        firsts
    }

    /// Also checks that each presentation came once, and before any revision.
    pub fn last_word(&self) -> Vec<Presentation> {
        let mut latest = BTreeMap::new();
        for (_, output) in &self.outputs {
            match output {
                Output::Presentation(it) => {
                    assert!(latest.insert(it.id, it.clone()).is_none(), "{it:?} came twice")
                }
                Output::Revision(it) => {
                    assert!(latest.insert(it.id, it.clone()).is_some(), "{it:?} is unheard of")
                }
                _ => {}
            }
        }
        latest.into_values().collect()
    }

    pub fn block_ends(&self) -> Vec<(f64, u32)> {
        let end = |(at_s, output): &(f64, Output)| match output {
            Output::BlockEnd(end) => Some((*at_s, end.block)),
            _ => None,
        };
        self.outputs.iter().filter_map(end).collect()
    }

    pub fn notices(&self, key: &str) -> Vec<&Notice> {
        let notices = self.outputs.iter().filter_map(|(_, output)| match output {
            Output::Notice(notice) => Some(notice),
            _ => None,
        });
        notices.filter(|notice| notice.key == key).collect()
    }

    pub fn levels(&self, key: &str) -> Vec<Level> {
        self.notices(key).iter().map(|notice| notice.level).collect()
    }
}

pub fn kind(presentation: &Presentation) -> Option<RejectionKind> {
    presentation.rejection.as_ref().map(|rejection| rejection.kind)
}

pub fn kinds(presentations: &[Presentation]) -> Vec<Option<RejectionKind>> {
    presentations.iter().map(kind).collect()
}

pub fn rejected(presentations: &[Presentation]) -> Vec<(u32, RejectionKind)> {
    presentations.iter().filter_map(|it| Some((it.id, kind(it)?))).collect()
}

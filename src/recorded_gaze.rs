//! The gaze that a session holds, as degrees or as the analog card's volts.

use crate::config::Config;
use crate::fixation::{GazeByCondition, GazeMapper, GazeNews, GazeSink, Moment, RecordedGaze, interleave};
use crate::gaze_file::read_calibration;
use crate::heard;
use crate::record::{Decoded, Record};
use crate::store::Session;
use crate::trials::{ClockFit, Evidence, Settling};
use anyhow::Result;
use spikeloop_devices::events::{Eye, GazeSample};

impl RecordedGaze for Session {
    fn for_each(&self, sink: &mut GazeSink) -> Result<()> {
        self.for_each_gaze(sink)
    }
}

pub fn analog_sample(time_s: f64, volts: [f32; 2]) -> GazeSample {
    GazeSample { time_s, eyes: [Eye::At(volts), Eye::Untracked] }
}

/// The volts that a clock fit puts on the task's clock.
struct Volts<'a> {
    session: &'a Session,
    clocks: Vec<ClockFit>,
}

impl RecordedGaze for Volts<'_> {
    fn for_each(&self, sink: &mut GazeSink) -> Result<()> {
        self.session.for_each_eye_volts(|recording, samples| {
            let timed = samples.iter().filter_map(|&(sample, volts)| {
                let time_s = ClockFit::nearest(&self.clocks, recording, sample)?.task_time(sample)?;
                Some(analog_sample(time_s, volts))
            });
            sink(&Vec::from_iter(timed))
        })
    }
}

/// Gives `sink` the analog card's gaze in degrees on the task's clock, and returns the calibrations
/// learnt on the way.
pub fn from_volts(
    session: &Session,
    config: &Config,
    evidence: &Evidence,
    sink: &mut GazeSink,
) -> Result<Vec<Record>> {
    let clocks =
        Settling::of(&config.trials, config.trial_context(), &*session.stimuli()?, evidence)?.clocks();
    let mut mapper = GazeMapper::new(&config.gaze, read_calibration(&config.gaze)?)?;
    mapper.map_recorded(heard::task_events(&evidence.heard), &Volts { session, clocks }, sink)?;
    Ok(mapper.drain().map(Record::from).collect())
}

/// Gives `by_condition` the session's events and gaze in step, and `also` each piece of gaze.
pub fn feed(
    session: &Session,
    by_condition: &mut GazeByCondition,
    mut also: impl FnMut(&[GazeSample]),
) -> Result<()> {
    if session.last_gaze_s()?.is_none() {
        return Ok(());
    }
    interleave(heard::task_events(&session.heard()?), session, |moment| {
        match moment {
            Moment::Task(event) => by_condition.task(event),
            Moment::Gaze(samples) => {
                samples.iter().for_each(|sample| by_condition.gaze(sample));
                also(samples);
            }
            Moment::Stray(samples) => also(samples),
        }
        Ok(())
    })
}

/// Mean gaze by condition, if `by_condition` was fed any.
pub fn summary(by_condition: &GazeByCondition, presentations: &[Decoded]) -> Vec<Record> {
    let summary = by_condition.summary(presentations.iter().map(|decoded| &decoded.presentation));
    let notice = summary.warning.is_some().then(|| Record::Notice(summary.notice()));
    let has_gaze = !summary.conditions.is_empty();
    has_gaze.then_some(Record::GazeByCondition(summary)).into_iter().chain(notice).collect()
}

impl From<GazeNews> for Record {
    fn from(news: GazeNews) -> Self {
        match news {
            GazeNews::Calibration(calibration) => Self::Calibration(calibration),
            GazeNews::Notice(notice) => Self::Notice(notice),
        }
    }
}

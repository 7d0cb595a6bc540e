//! Judging gaze after the fact.

use crate::config::Config;
use crate::fixation::{GazeByCondition, GazeMapper, GazeNews};
use crate::gaze_file::read_calibration;
use crate::record::{Decoded, Record};
use crate::store::Session;
use crate::task_files;
use crate::trials::{Evidence, TrialSettings, settle};
use anyhow::Result;
use spikeloop_devices::events::{Eye, GazeSample, TaskEvent, TaskEventKind};

/// A task that does not say when the animal must fixate is taken to require it in each trial, from
/// its adapter or first image to the end of its last counting window. Without announced trials,
/// one begins with an adapter, another condition or a pause.
pub fn arm_where_missing(events: Vec<TaskEvent>, settings: &TrialSettings) -> Vec<TaskEvent> {
    use TaskEventKind::{Adapter, Arm, Disarm, Presentation, TrialStart};
    if events.iter().any(|event| matches!(event.kind, Arm { .. })) {
        return events;
    }
    let numbered = events.iter().any(|event| matches!(event.kind, TrialStart { .. }));
    let window_end_s = settings.window_ms[1].max(settings.image_ms) / 1e3;
    let mut armed = Vec::with_capacity(2 * events.len());
    let (mut trial, mut is_armed) = (0, false);
    let mut last_image: Option<(f64, String)> = None;
    for event in events {
        let time_s = event.time_s;
        let goes_on = |(last_s, condition): &(f64, String)| match &event.kind {
            Presentation(shown) => {
                numbered
                    || (shown.condition == *condition && time_s - last_s <= settings.trial_pause_ms / 1e3)
            }
            _ => false,
        };
        if let Some((last_s, _)) = last_image.take_if(|last| !goes_on(last)) {
            armed.push(TaskEvent { time_s: time_s.clamp(last_s, last_s + window_end_s), kind: Disarm });
            is_armed = false;
        }
        if let TrialStart { trial: number } = event.kind {
            (trial, is_armed) = (number, false);
        }
        if matches!(event.kind, Adapter { .. }) || matches!(event.kind, Presentation(_)) && !is_armed {
            trial += i64::from(!numbered);
            is_armed = true;
            armed.push(TaskEvent { time_s, kind: Arm { trial, centre_deg: [0.0; 2], acquired: true } });
        }
        if let Presentation(shown) = &event.kind {
            last_image = Some((time_s, shown.condition.clone()));
        }
        armed.push(event);
    }
    armed.extend(last_image.map(|(last_s, _)| TaskEvent { time_s: last_s + window_end_s, kind: Disarm }));
    armed
}

pub fn analog_sample(time_s: f64, volts: [f32; 2]) -> GazeSample {
    GazeSample { time_s, eyes: [Eye::At(volts), Eye::Untracked] }
}

/// The analog card's gaze in degrees on the task's clock, and the calibrations learnt on the way.
pub fn from_volts(
    session: &Session,
    config: &Config,
    events: &[TaskEvent],
) -> Result<(Vec<GazeSample>, Vec<Record>)> {
    let heard = task_files::in_order(events.to_vec(), Vec::new());
    let evidence = Evidence { recordings: session.recording_evidence()?, heard };
    let settled = settle(
        &config.trials,
        config.trial_context(),
        &*session.stimuli()?,
        &evidence,
        &mut session.spikes()?,
    )?;
    let mut mapper = GazeMapper::new(&config.gaze, read_calibration(&config.gaze)?)?;
    let mut cursor = Cursor::new(events);
    let mut gaze = Vec::new();
    session.for_each_eye_volts(|recording, samples| {
        for &(sample, volts) in samples {
            if let Some(time_s) = settled.task_time(recording, sample) {
                cursor.due(time_s).iter().for_each(|event| mapper.task(event, event.time_s));
                gaze.extend(mapper.map(analog_sample(time_s, volts), time_s));
            }
        }
        Ok(())
    })?;
    Ok((gaze, mapper.drain().map(Record::from).collect()))
}

/// Gives `by_condition` the session's events and gaze in step, and `also` each batch of gaze.
pub fn feed(
    session: &Session,
    by_condition: &mut GazeByCondition,
    mut also: impl FnMut(&[GazeSample]),
) -> Result<()> {
    let events = session.task_events()?;
    let mut cursor = Cursor::new(&events);
    session.for_each_gaze(|samples| {
        for sample in samples {
            cursor.due(sample.time_s).iter().for_each(|event| by_condition.task(event));
            by_condition.gaze(sample);
        }
        also(samples);
        Ok(())
    })
}

/// Mean gaze by condition, if the session has any gaze.
pub fn by_condition(session: &Session, config: &Config, presentations: &[Decoded]) -> Result<Vec<Record>> {
    let mut by_condition = GazeByCondition::new(&config.gaze);
    feed(session, &mut by_condition, |_| {})?;
    let summary = by_condition.summary(presentations.iter().map(|decoded| &decoded.presentation));
    let notice = summary.warning.is_some().then(|| Record::Notice(summary.notice()));
    let has_gaze = !summary.conditions.is_empty();
    Ok(has_gaze.then_some(Record::GazeByCondition(summary)).into_iter().chain(notice).collect())
}

/// Hands out task events in step with gaze.
struct Cursor<'a> {
    events: &'a [TaskEvent],
    gaze_s: f64,
}

impl<'a> Cursor<'a> {
    fn new(events: &'a [TaskEvent]) -> Self {
        Self { events, gaze_s: f64::NEG_INFINITY }
    }

    fn due(&mut self, gaze_s: f64) -> &'a [TaskEvent] {
        let is_restart = |event: &TaskEvent| event.kind == TaskEventKind::ClockRestart;
        let count = if gaze_s < self.gaze_s - 1.0 {
            self.events.iter().position(is_restart).map_or(0, |restart| restart + 1)
        } else {
            self.events.iter().take_while(|event| event.time_s <= gaze_s).count()
        };
        self.gaze_s = gaze_s;
        self.events.split_off(..count).unwrap_or_default()
    }
}

impl From<GazeNews> for Record {
    fn from(news: GazeNews) -> Self {
        match news {
            GazeNews::Calibration(calibration) => Self::Calibration(calibration),
            GazeNews::Notice(notice) => Self::Notice(notice),
        }
    }
}

//! The task's and the tracker's side of the preflight check. No abort is sent.

use super::Checklist;
use super::voltage::status;
use crate::config::{Config, TaskSource};
use crate::engine::{CLOCK_SKEW_S, Inputs, SKEW_REMEDY};
use crate::fixation::{GazeMapper, GazeSource};
use crate::gaze_file::read_calibration;
use crate::stimuli::Stimuli;
use anyhow::Result;
use spikeloop_devices::clock::Clock;
use spikeloop_devices::events::{Eye, Incoming, StimulusId, TaskEventKind};
use spikeloop_devices::mworks::CODEC_NOTICE;
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Seen {
    events: usize,
    images: Vec<StimulusId>,
    samples: usize,
    gaze_s: Option<f64>,
    /// The last event's time minus that of the gaze before it.
    skew_s: Option<f64>,
    samples_with_eye: usize,
    malformed: Option<String>,
    notices: BTreeMap<String, Notice>,
}

impl Seen {
    fn take(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Task(event) => {
                self.events += 1;
                self.skew_s = self.gaze_s.map(|gaze_s| event.time_s - gaze_s);
                if let TaskEventKind::Presentation(announced) = event.kind {
                    self.images.push(announced.stimulus);
                }
            }
            Incoming::Gaze(sample) => {
                self.samples += 1;
                self.gaze_s = Some(sample.time_s);
                self.samples_with_eye += usize::from(sample.eyes.iter().any(|eye| matches!(eye, Eye::At(_))));
            }
            Incoming::Malformed(why) => self.malformed = Some(why),
            Incoming::Notice(notice) => drop(self.notices.insert(notice.key.clone(), notice)),
            Incoming::Raw(_) => {}
        }
    }
}

pub fn check(config: &Config, stimuli: &Stimuli, listen: Duration) -> Checklist {
    let mut list = Checklist::default();
    if config.task.source == TaskSource::None {
        list.warn("task", "`task.source` is \"none\", so only spikes are detected");
        return list;
    }
    let Some(mut seen) = list.passed("task", listen_to(config, listen)) else { return list };
    // A client that joins a running MWorks is not told its variables, so their absence proves nothing.
    let is_blind = seen.notices.get(CODEC_NOTICE).is_some_and(|notice| notice.level == Level::Warning);
    if is_blind {
        seen.notices.retain(|key, _| key != CODEC_NOTICE && key != "abort.mworks");
        list.warn(
            "task",
            "MWorks has not named its variables, so image numbers, verdicts, its gaze and its abort variable \
             were not checked. Open a data file while `check --seconds 30` listens.",
        );
    }
    for notice in seen.notices.values() {
        let subject = if notice.key.starts_with("abort") {
            "abort"
        } else if notice.key.starts_with("gaze") {
            "gaze"
        } else {
            "task"
        };
        list.add(status(notice), subject, &notice.message);
    }
    let seconds = listen.as_secs_f64();
    match seen.events {
        0 => list.warn(
            "task",
            format!("no event in {seconds} s. Run the task while checking, and look at `task.address`."),
        ),
        events => {
            list.ok("task", format!("{events} events in {seconds} s, {} of them images", seen.images.len()))
        }
    }
    if let Some(why) = &seen.malformed {
        list.fail("task", format!("a message could not be read: {why}"));
    }
    if let Some(unknown) =
        seen.images.iter().find(|id| !stimuli.rows().is_empty() && stimuli.identify(id).is_none())
    {
        let why = stimuli.why_unknown(unknown);
        if is_blind && !stimuli.lists_files() {
            list.warn("stimuli", format!("{why}, or images are lost after a late start or a crash"));
        } else {
            list.fail("stimuli", format!("{why}. Is it today's table?"));
        }
    }

    let mapper =
        read_calibration(&config.gaze).and_then(|calibration| GazeMapper::new(&config.gaze, calibration));
    if list
        .passed("gaze", mapper)
        .is_some_and(|mapper| config.gaze.source != GazeSource::None && !mapper.is_calibrated())
    {
        list.warn(
            "gaze",
            "not calibrated: show calibration targets before the first trial, or set `gaze.calibration`",
        );
    }
    if config.gaze.source == GazeSource::Zmq && seen.skew_s.is_some_and(|skew_s| skew_s.abs() > CLOCK_SKEW_S)
    {
        list.fail("gaze", SKEW_REMEDY);
    }
    match (config.gaze.source, seen.samples, seen.samples_with_eye) {
        (GazeSource::None, ..) => list.ok("gaze", "off: fixation is left to the task"),
        (GazeSource::Analog, ..) => {
            list.ok("gaze", "analog: it marks validity, and comes too late to abort a trial")
        }
        (GazeSource::Mworks, 0, _) if is_blind => {}
        (_, 0, _) => {
            list.warn("gaze", format!("no sample in {seconds} s. Start the tracker, and look at [gaze]."))
        }
        (_, samples, with_eye) => {
            list.ok("gaze", format!("{samples} samples in {seconds} s, {with_eye} with an eye in view"))
        }
    }
    list
}

fn listen_to(config: &Config, listen: Duration) -> Result<Seen> {
    let (clock, since) = (Clock::real(), Instant::now());
    let mut inputs = Inputs::open(config, &clock)?;
    let mut seen = Seen::default();
    while since.elapsed() < listen {
        for source in inputs.task.iter_mut().chain(&mut inputs.gaze) {
            source.poll(Duration::from_millis(5), &mut |incoming| seen.take(incoming))?;
        }
        for line in &mut inputs.aborts {
            line.output.tend(clock.now_s(), &mut |notice| seen.take(Incoming::Notice(notice)));
        }
    }
    Ok(seen)
}

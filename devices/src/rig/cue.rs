//! What the task does, before it is put into any protocol's words.

use super::faults::Fault;
use super::images::Image;
use super::settings::Direction;
use crate::events::{Announcement, BASELINE, StimulusId, TaskEvent, TaskEventKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Cue {
    /// On the task's clock.
    pub time_s: f64,
    pub kind: CueKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CueKind {
    Target(Option<[f64; 2]>),
    /// The fixation point appears.
    TrialStart(i64),
    /// The eye has reached it.
    Acquired,
    AdapterOn(Direction),
    AdapterOff,
    ImageOn(Showing),
    ImageOff,
    /// The task's judgement of the image that came on at `presentation_s`.
    Verdict {
        presentation_s: f64,
        fixated: bool,
    },
    TrialEnd(i64),
    /// A fault that the protocol has to act out.
    Fault(Fault),
    /// The task is back after a pause, a reload or a restart.
    Resumed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Showing {
    /// The image's row in the stimulus table.
    pub number: usize,
    pub image: Image,
    pub adapter: Option<Direction>,
    pub adapter_was_short: bool,
    pub block: Option<u32>,
}

impl Showing {
    pub fn condition(&self) -> &'static str {
        self.adapter.map_or(BASELINE, Direction::name)
    }
}

impl Cue {
    /// The event that a task without MWorks reports for it, if any.
    pub fn event(&self) -> Option<TaskEvent> {
        let kind = match &self.kind {
            &CueKind::Target(position_deg) => TaskEventKind::Target { position_deg },
            &CueKind::TrialStart(trial) => TaskEventKind::TrialStart { trial },
            &CueKind::TrialEnd(trial) => TaskEventKind::TrialEnd { trial },
            CueKind::AdapterOn(direction) => {
                TaskEventKind::Adapter { condition: direction.name().to_owned() }
            }
            CueKind::ImageOn(showing) => TaskEventKind::Presentation(Announcement {
                stimulus: StimulusId { name: Some(showing.image.name.clone()), ..StimulusId::default() },
                condition: showing.condition().to_owned(),
                block: showing.block.map(|block| block.to_string()),
                rejected: showing.adapter_was_short.then(|| "the adapter was cut short".to_owned()),
            }),
            &CueKind::Verdict { presentation_s, fixated } => {
                TaskEventKind::Verdict { presentation_s, fixated }
            }
            CueKind::Fault(Fault::Pause | Fault::MworksReload | Fault::ClockRestart) => TaskEventKind::Paused,
            CueKind::Resumed => TaskEventKind::Resumed,
            CueKind::Acquired | CueKind::AdapterOff | CueKind::ImageOff | CueKind::Fault(_) => return None,
        };
        Some(TaskEvent { time_s: self.time_s, kind })
    }
}

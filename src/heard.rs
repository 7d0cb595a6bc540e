//! Taking the fixation breaks out of what a session heard, and putting others in.

use crate::fixation::PlacedBreak;
use crate::trials::{Heard, Input};
use spikeloop_devices::events::TaskEvent;

/// Events from a file, which have no time of arrival.
pub fn from_file(events: Vec<TaskEvent>) -> Vec<Heard> {
    events.into_iter().map(|event| Heard { input: Input::Task(event), at: None }).collect()
}

pub fn task_events(heard: &[Heard]) -> impl Iterator<Item = &TaskEvent> {
    heard.iter().filter_map(|heard| if let Input::Task(event) = &heard.input { Some(event) } else { None })
}

pub fn take_breaks(heard: &mut Vec<Heard>) -> Vec<PlacedBreak> {
    let (mut breaks, mut events) = (Vec::new(), 0_usize);
    heard.retain(|heard| {
        match heard.input {
            Input::Task(_) => events += 1,
            Input::Break(broken) => breaks.push(PlacedBreak { after: events.saturating_sub(1), broken }),
            Input::CloseBlock => {}
        }
        !matches!(heard.input, Input::Break(_))
    });
    breaks
}

/// The places of `breaks` count the [`task_events`] of `heard`.
pub fn with_breaks(heard: Vec<Heard>, mut breaks: Vec<PlacedBreak>) -> impl Iterator<Item = Heard> {
    breaks.sort_by_key(|placed| placed.after);
    let (mut heard, mut breaks, mut events) = (heard.into_iter(), breaks.into_iter().peekable(), 0);
    std::iter::from_fn(move || match breaks.next_if(|placed| placed.after < events) {
        Some(placed) => Some(Heard { input: Input::Break(placed.broken), at: None }),
        None => heard.next().inspect(|heard| events += usize::from(matches!(heard.input, Input::Task(_)))),
    })
}

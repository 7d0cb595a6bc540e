//! Which pulse each event made.
//!
//! [`search`] finds a lock, a [`follower`] carries it along, and [`doubt`] says when it has slipped.
//! The [`Matcher`] drives them alike for a growing stream and for a whole stored day.

mod doubt;
mod follower;
mod line;
mod lock;
mod matcher;
mod one_to_one;
mod search;
mod surprise;
mod walk;

pub(super) use lock::Lock;
pub(super) use matcher::{Effort, Matcher};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Placement {
    /// No lock covers it.
    Open,
    /// It has a pulse, under a lock that is in doubt.
    Held {
        recording: u16,
        sample: i64,
    },
    Pulse {
        recording: u16,
        sample: i64,
    },
    Missing {
        recording: u16,
        expected: i64,
    },
    Contested {
        recording: u16,
        why: &'static str,
    },
}

/// An event that may have pulsed the sync line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub time_s: f64,
    /// The presentation's id; an adapter has none.
    pub image: Option<u32>,
    pub heard_at: Option<(u16, i64)>,
    pub placement: Placement,
}

impl Mark {
    fn is_image(&self) -> bool {
        self.image.is_some()
    }
}

/// The events of one run of the task's clock, in time order.
#[derive(Debug, Default)]
struct Lane {
    marks: Vec<Mark>,
    images: usize,
    /// The presentations whose placement has changed.
    changed: Vec<u32>,
}

impl Lane {
    /// The index of the first mark later than this.
    fn after(&self, time_s: f64) -> usize {
        self.marks.partition_point(|mark| mark.time_s <= time_s)
    }

    /// The marks beyond `from_s`, in the direction of travel, as far as `to_s`.
    fn stretch(&self, from_s: f64, to_s: f64, forward: bool) -> Range<usize> {
        if forward {
            self.after(from_s)..self.after(to_s)
        } else {
            self.after(to_s.next_down())..self.after(from_s.next_down())
        }
    }

    fn place(&mut self, index: usize, placement: Placement) {
        let mark = &mut self.marks[index];
        if std::mem::replace(&mut mark.placement, placement) != placement {
            self.changed.extend(mark.image);
        }
    }
}

/// What a lock starts from.
struct Seed {
    recording: u16,
    /// The time of the image that it is surest of.
    start_s: f64,
    /// Task and amplifier seconds.
    pairs: Vec<(f64, f64)>,
    /// It was accepted on less evidence than rules out chance.
    provisional: bool,
    lost: u32,
    extras: u32,
}

/// How many pulses lie between two runs of them, in either order.
fn between(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.start.max(b.start).saturating_sub(a.end.min(b.end))
}

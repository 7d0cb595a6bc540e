//! Finds the task's time for each moment of a tracker's file.

use anyhow::{Result, bail, ensure};
use spikeloop_devices::events::{GazeSample, TaskEvent, TaskEventKind};
use statrs::statistics::{Data, Median};

/// A message may be sent a frame early or late.
const TOLERANCE_S: f64 = 0.02;
const MAX_DRIFT: f64 = 2e-4;
/// How many moments must agree where both sides have as many, and where one has more.
const MIN_ONE_TO_ONE: usize = 3;
const MIN_PART: usize = 8;
/// The median offset over this long evens out jitter, and still follows drift.
const STRETCH_S: f64 = 30.0;
/// Offsets that differ by more belong to different runs of a clock.
const JUMP_S: f64 = 1.0;

/// Moments in a tracker's file that the task may have caused, on the tracker's clock.
#[derive(Default)]
pub struct Marks {
    pub trials_s: Vec<f64>,
    pub blocks_s: Vec<f64>,
    /// With the bits of the input port that rose.
    pub rises: Vec<(f64, u16)>,
}

/// The tracker's time, and the task's time minus that.
type Anchor = (f64, f64);

/// Never empty, and in order of the tracker's time.
pub struct Offsets(Vec<Anchor>);

impl Offsets {
    /// Tries the best evidence first: the task's readings of the tracker's clock, trial messages,
    /// edges on the input port, and the starts of recording blocks.
    pub fn find(marks: &Marks, events: &[TaskEvent]) -> Result<Self> {
        let (mut stated, mut trials_s, mut images_s) = (Vec::new(), Vec::new(), Vec::new());
        for event in events {
            match event.kind {
                TaskEventKind::TrackerTime { tracker_s } => {
                    stated.push((tracker_s, event.time_s - tracker_s))
                }
                TaskEventKind::TrialStart { .. } => trials_s.push(event.time_s),
                TaskEventKind::Presentation(_) => images_s.push(event.time_s),
                _ => {}
            }
        }
        stated.retain(|(_, offset_s)| offset_s.is_finite());
        if !stated.is_empty() {
            return Ok(Self::smooth(stated));
        }
        let line = |bit: u16| -> Vec<f64> {
            marks.rises.iter().filter(|(_, bits)| bits >> bit & 1 == 1).map(|&(time_s, _)| time_s).collect()
        };
        let lines: Vec<Vec<f64>> = (0..16).map(line).collect();
        let evidence = [
            ("trial messages", std::slice::from_ref(&marks.trials_s), vec![&trials_s]),
            ("input edges", &lines[..], vec![&images_s, &trials_s]),
            ("recording blocks", std::slice::from_ref(&marks.blocks_s), vec![&trials_s]),
        ];
        for (what, in_file, in_task) in evidence {
            let pairs = in_file.iter().flat_map(|file_s| in_task.iter().map(move |task_s| (file_s, task_s)));
            let mut found =
                pairs.flat_map(|(file_s, task_s)| matches(file_s, task_s).take(2)).map(Self::smooth);
            let Some(first) = found.next() else { continue };
            let agrees = |other: Self| (first.at(other.0[0].0) - other.0[0].1).abs() <= TOLERANCE_S;
            ensure!(
                found.all(agrees),
                "its {what} fit the events in more than one way; set gaze.clock_offset_s to the task's time \
                 minus the tracker's, in seconds"
            );
            return Ok(first);
        }
        bail!(
            "none of its {} trial messages, {} input edges and {} recording blocks are spaced like the task's {} \
             trials or {} images; set gaze.clock_offset_s to the task's time minus the tracker's, in seconds \
             (0 if the events are on the tracker's clock)",
            marks.trials_s.len(),
            marks.rises.len(),
            marks.blocks_s.len(),
            trials_s.len(),
            images_s.len()
        )
    }

    fn smooth(mut anchors: Vec<Anchor>) -> Self {
        anchors.sort_by(|a, b| a.0.total_cmp(&b.0));
        let together = |a: &Anchor, b: &Anchor| {
            (a.0 / STRETCH_S).floor() == (b.0 / STRETCH_S).floor() && (a.1 - b.1).abs() < JUMP_S
        };
        let ends = anchors.chunk_by(together).flat_map(|stretch| {
            let offset_s = Data::new(stretch.iter().map(|anchor| anchor.1).collect::<Vec<_>>()).median();
            [(stretch[0].0, offset_s), (stretch[stretch.len() - 1].0, offset_s)]
        });
        Self(ends.collect())
    }

    /// Puts samples on the task's clock.
    pub fn apply(&self, samples: &mut [GazeSample]) {
        let (mut next, mut between_s) = (0, 0.0..0.0);
        for GazeSample { time_s, .. } in samples {
            // Thousands in a row lie between the same two anchors.
            if !between_s.contains(time_s) {
                next = self.next_after(*time_s);
                between_s = *time_s..self.0.get(next).map_or(f64::INFINITY, |anchor| anchor.0);
            }
            *time_s += self.before(next, *time_s);
        }
    }

    fn at(&self, tracker_s: f64) -> f64 {
        self.before(self.next_after(tracker_s), tracker_s)
    }

    fn next_after(&self, tracker_s: f64) -> usize {
        self.0.partition_point(|anchor| anchor.0 <= tracker_s)
    }

    /// The offset at a time that the anchor `next` is the first to follow.
    fn before(&self, next: usize, tracker_s: f64) -> f64 {
        let (before, after) = (self.0[next.saturating_sub(1)], self.0[next.min(self.0.len() - 1)]);
        if before.0 == after.0 {
            return before.1;
        }
        let share = (tracker_s - before.0) / (after.0 - before.0);
        let share = if (after.1 - before.1).abs() < JUMP_S { share } else { share.round() };
        before.1 + share * (after.1 - before.1)
    }
}

/// Each way in which the shorter list is spaced like a run of the longer one.
fn matches<'a>(file_s: &'a [f64], task_s: &'a [f64]) -> impl Iterator<Item = Vec<Anchor>> + 'a {
    let count = file_s.len().min(task_s.len());
    let spare = file_s.len().abs_diff(task_s.len());
    let enough = count >= if spare == 0 { MIN_ONE_TO_ONE } else { MIN_PART };
    (0..=spare).take_while(move |_| enough).filter_map(move |skipped| {
        let part = |times_s: &'a [f64]| &times_s[skipped.min(times_s.len() - count)..][..count];
        let anchors =
            part(file_s).iter().zip(part(task_s)).map(|(&file_s, &task_s)| (file_s, task_s - file_s));
        let alike = |(a, b): (Anchor, Anchor)| (b.1 - a.1).abs() <= TOLERANCE_S + MAX_DRIFT * (b.0 - a.0);
        anchors.clone().zip(anchors.clone().skip(1)).all(alike).then(|| anchors.collect())
    })
}

//! Gaze, on the task's clock and on the amplifier's.

use super::folder::Output;
use super::npy::Row;
use crate::signal::Span;
use crate::store::{Results, Session};
use crate::trials::{ClockFit, Settling};
use anyhow::Result;
use spikeloop_devices::events::Eye;

const DTYPE: &str = "[('time_s', '<f8'), ('recording', '<i4'), ('sample', '<i8'), \
    ('x_deg', '<f4'), ('y_deg', '<f4'), ('other_x_deg', '<f4'), ('other_y_deg', '<f4')]";
/// A step back of more than this is a restart of the task's clock.
const RESTART_S: f64 = 1.0;

/// A clock fit, and the samples of its recording.
type Lock = (ClockFit, Span);

/// Returns how many samples there were.
pub fn write(file: &mut Output, session: &Session, results: &Results) -> Result<u64> {
    let mut eras = Eras::default();
    session.for_each_gaze(|samples| {
        samples.iter().for_each(|sample| _ = eras.add([sample.time_s; 2]));
        Ok(())
    })?;
    let locks = if eras.0.is_empty() { Vec::new() } else { locks_by_era(&eras, session, results)? };

    let mut array = Row::<36>::begin(file, DTYPE)?;
    let (mut eras, mut count) = (Eras::default(), 0);
    session.for_each_gaze(|samples| {
        for gaze in samples {
            let (recording, sample) =
                place(gaze.time_s, &locks[eras.add([gaze.time_s; 2])]).unwrap_or((-1, 0));
            let mut tracked = gaze.eyes.iter().filter(|&&eye| eye != Eye::Untracked);
            let [[x, y], [other_x, other_y]] = [tracked.next(), tracked.next()].map(|eye| {
                if let Some(&Eye::At(at)) = eye { at } else { [f32::NAN; 2] }.map(f32::to_le_bytes)
            });
            let (time, recording, sample) =
                (gaze.time_s.to_le_bytes(), recording.to_le_bytes(), sample.to_le_bytes());
            array.push(&Row::of(&[&time, &recording, &sample, &x, &y, &other_x, &other_y]))?;
        }
        count += samples.len() as u64;
        Ok(())
    })?;
    array.finish()?;
    Ok(count)
}

/// The first and last time of each run of the task's clock.
#[derive(Default)]
struct Eras(Vec<[f64; 2]>);

impl Eras {
    /// Returns the era of a stretch of time that follows those added before.
    fn add(&mut self, [start_s, end_s]: [f64; 2]) -> usize {
        match self.0.last_mut() {
            Some([_, last_s]) if start_s >= *last_s - RESTART_S => *last_s = end_s.max(*last_s),
            _ => self.0.push([start_s, end_s]),
        }
        self.0.len() - 1
    }

    fn overlapping(&self, [start_s, end_s]: [f64; 2]) -> Vec<usize> {
        (0..self.0.len()).filter(|&era| self.0[era][0] <= end_s && start_s <= self.0[era][1]).collect()
    }
}

/// After a restart one time means several moments. Gaze gets no lock where that leaves doubt.
fn locks_by_era(gaze_eras: &Eras, session: &Session, results: &Results) -> Result<Vec<Vec<Lock>>> {
    let (config, evidence) = (&results.config, session.evidence()?);
    let clocks =
        Settling::of(&config.trials, config.trial_context(), &results.day.stimuli, &evidence)?.clocks();
    let (mut task_eras, mut locks) = (Eras::default(), Vec::new());
    for fit in clocks.into_iter().filter(|fit| fit.locked) {
        let span = evidence.recordings[usize::from(fit.recording)].signal.span;
        locks.push((task_eras.add(fit.task_span_s), (fit, span)));
    }
    let are_paired = gaze_eras.0.len() == task_eras.0.len();
    let own_locks = |(era, &times): (usize, &[f64; 2])| {
        let own = match task_eras.overlapping(times)[..] {
            ref candidates if are_paired && candidates.contains(&era) => Some(era),
            [only] if gaze_eras.overlapping(task_eras.0[only]) == [era] => Some(only),
            _ => None,
        };
        locks.iter().filter(|(era, _)| Some(*era) == own).map(|(_, lock)| lock.clone()).collect()
    };
    Ok(gaze_eras.0.iter().enumerate().map(own_locks).collect())
}

/// The recording and sample by the nearest lock, among those whose recording was running then.
fn place(time_s: f64, locks: &[Lock]) -> Option<(i32, i64)> {
    let placed = locks.iter().filter_map(|(fit, span)| {
        let sample = fit.sample_at(time_s).filter(|sample| (span.start..span.end).contains(sample))?;
        Some((fit.distance_s(time_s), (fit.recording.into(), sample)))
    });
    placed.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, place)| place)
}

//! What an `.asc` file holds.

use super::asc::{self, Position, Record};
use anyhow::Result;
use serde::Serialize;
use std::path::Path;

/// An eye that was never tracked is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PerEye<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right: Option<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AscSummary {
    /// Of the first block. `None` in a file without samples, such as MWorks has the tracker write.
    pub sample_rate_hz: Option<f64>,
    /// Missing ones included.
    pub sample_count: u64,
    pub missing: PerEye<u64>,
    pub position: Option<Position>,
    /// x, y and pupil size, over the samples that are not missing.
    pub mean: PerEye<[f64; 3]>,
    pub first_time_ms: Option<f64>,
    pub last_time_ms: Option<f64>,
    pub blocks: u64,
    pub messages: u64,
    pub fixations: u64,
    pub saccades: u64,
    pub blinks: u64,
    /// The first `GAZE_COORDS`: left, top, right, bottom.
    pub screen: Option<[f64; 4]>,
    /// Screen units per degree in the first block.
    pub resolution: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    seen: u64,
    missing: u64,
    sums: [f64; 3],
}

pub fn inspect(path: &Path) -> Result<AscSummary> {
    let mut summary = AscSummary::default();
    let mut tallies = [Tally::default(); 2];
    asc::read(path, &mut |record| {
        match record {
            Record::Sample(sample) => {
                summary.sample_count += 1;
                summary.first_time_ms.get_or_insert(sample.time_ms);
                summary.last_time_ms = Some(sample.time_ms);
                for (tally, eye) in tallies.iter_mut().zip(sample.eyes) {
                    match eye.map(|eye| (eye.position, eye.pupil)) {
                        Some((Some([x, y]), pupil)) => {
                            tally.seen += 1;
                            tally.sums = [tally.sums[0] + x, tally.sums[1] + y, tally.sums[2] + pupil];
                        }
                        Some((None, _)) => tally.missing += 1,
                        None => {}
                    }
                }
            }
            Record::Start { .. } => summary.blocks += 1,
            Record::Format(format) => {
                summary.sample_rate_hz = summary.sample_rate_hz.or(format.rate_hz);
                summary.position.get_or_insert(format.position);
            }
            Record::End { resolution, .. } => summary.resolution = summary.resolution.or(resolution),
            Record::Message { text, .. } => {
                summary.messages += 1;
                summary.screen = summary.screen.or_else(|| asc::coordinates(text, "GAZE_COORDS"));
            }
            Record::Event { keyword: b"SFIX" } => summary.fixations += 1,
            Record::Event { keyword: b"SSACC" } => summary.saccades += 1,
            Record::Event { keyword: b"SBLINK" } => summary.blinks += 1,
            Record::Event { .. } | Record::Input { .. } => {}
        }
        Ok(())
    })?;
    let [left, right] = tallies.map(|tally| (tally.seen + tally.missing > 0).then_some(tally.missing));
    summary.missing = PerEye { left, right };
    let [left, right] =
        tallies.map(|tally| (tally.seen > 0).then(|| tally.sums.map(|sum| sum / tally.seen as f64)));
    summary.mean = PerEye { left, right };
    Ok(summary)
}

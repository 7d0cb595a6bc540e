//! Holds what a consumer kept against the truth.

use super::truth::Truth;
use serde::Serialize;
use std::collections::HashMap;

/// A presentation that the consumer calls valid.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    pub stimulus: &'a str,
    pub condition: &'a str,
    pub recording: usize,
    /// The light's or the pulse's.
    pub onset_sample: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Audit {
    pub shown: usize,
    pub kept: usize,
    /// Each claim that is false, and why.
    pub wrong: Vec<String>,
    /// The presentations that nothing gave cause to reject.
    pub untouched: usize,
    /// Those of them that were not kept, as indices into the truth's.
    pub untouched_lost: Vec<usize>,
}

impl Truth {
    pub fn audit<'a>(&self, claims: impl IntoIterator<Item = Claim<'a>>) -> Audit {
        let mut by_edge = HashMap::new();
        for (index, shown) in self.presentations.iter().enumerate() {
            for sample in [shown.pulse_sample, shown.onset_sample] {
                by_edge.extend(shown.recording.zip(sample).map(|edge| (edge, index)));
            }
        }
        let mut audit = Audit { shown: self.presentations.len(), ..Audit::default() };
        let mut is_kept = vec![false; audit.shown];
        for Claim { stimulus, condition, recording, onset_sample } in claims {
            audit.kept += 1;
            let flaw = match by_edge
                .get(&(recording, onset_sample))
                .map(|&index| (index, &self.presentations[index]))
            {
                None => "no image came on then".to_owned(),
                Some((_, shown)) if shown.stimulus != stimulus || shown.condition != condition => {
                    format!("that was {} in {}", shown.stimulus, shown.condition)
                }
                Some((_, shown)) if shown.spoiled => format!("it was spoiled by one of {:?}", shown.faults),
                Some((_, shown)) if !shown.fixated => format!("fixation had broken in trial {}", shown.trial),
                Some((index, _)) if std::mem::replace(&mut is_kept[index], true) => {
                    "it counts twice".to_owned()
                }
                Some(_) => continue,
            };
            audit.wrong.push(format!(
                "{stimulus} in {condition} at sample {onset_sample} of recording {recording}: {flaw}"
            ));
        }
        for (index, _) in self.presentations.iter().enumerate().filter(|(_, shown)| shown.is_untouched()) {
            audit.untouched += 1;
            audit.untouched_lost.extend((!is_kept[index]).then_some(index));
        }
        audit
    }
}

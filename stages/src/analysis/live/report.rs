//! What is shown after each adapter block.

use crate::analysis::decoder::{Accuracy, Axes, describe_accuracy};
use crate::analysis::shifts::{Contrast, ImagePositions};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShiftReport {
    /// Of the block that has just ended.
    pub condition: String,
    pub block: u32,
    /// By name, such as `right-baseline` or `left-right`. Empty while there is no decoder.
    pub shifts: BTreeMap<String, Contrast>,
    /// The one that the conclusion rests on.
    pub main_contrast: Option<String>,
    /// Today's unadapted presentations minus the training baseline.
    pub drift: Option<Contrast>,
    pub sites_kept: usize,
    pub accuracy: Axes<Accuracy>,
    pub gain: Axes<Option<f64>>,
    pub has_signal: bool,
    /// If not, more baseline will change the decoder, and with it these numbers.
    pub frozen: bool,
    pub images: Vec<ImagePositions>,
    pub conclusion: String,
}

impl fmt::Display for ShiftReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Shift after block {} ({})", self.block, self.condition)?;
        if self.sites_kept > 0 {
            let state = if self.frozen { "" } else { "; decoder not frozen" };
            write!(
                f,
                ": {} sites; {}{state}",
                self.sites_kept,
                describe_accuracy(&self.accuracy, &self.gain)
            )?;
        }
        for (name, contrast) in &self.shifts {
            write!(f, "\n  {name:<16} {contrast}")?;
        }
        if let Some(drift) = &self.drift {
            write!(f, "\n  {:<16} {drift}", "unadapted-stored")?;
        }
        write!(f, "\n  {}", self.conclusion)
    }
}

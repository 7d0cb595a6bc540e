//! The analysis while recording: refits, shift reports and advice, block by block.

mod advice;
mod analyst;
mod report;

pub use advice::{Advice, Forecast};
pub use analyst::{Analyst, Finding};
pub use report::ShiftReport;

//! Decoders, shifts and population statistics, for the live reports and for `analyze`.
//!
//! [`Analyst`] follows a day block by block, and [`analyze`] takes whole days at once. Both train
//! the same model and measure shifts with the same code. In their results an undefined value is
//! `None`, never NaN.

mod conclusion;
mod correction;
mod day;
mod decoder;
mod live;
pub mod math;
mod model;
pub mod offline;
mod pairing;
mod responses;
mod schedule;
mod settings;
mod shifts;
mod sites;
mod study;
mod text;

pub use day::{Counting, Day, Origin};
pub use decoder::{Accuracy, Axes, Decoder, DecoderSummary, HeldOut, Training};
pub use live::{Advice, Analyst, Finding, Forecast, ShiftReport};
pub use math::{Normalisation, Tests};
pub use offline::{Analysis, Options, analyze, analyze_responses};
pub use responses::{Response, Responses, Values};
pub use schedule::{ScheduledTrial, schedule};
pub use settings::{AnalysisSettings, Method};
pub use shifts::{Contrast, ImagePositions, Interval, Shift};
pub use sites::SiteSummary;

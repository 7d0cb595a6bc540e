//! The whole analysis of finished days, and of responses from other sources.

mod adaptation;
mod columns;
mod human;
mod network;
mod pool;
mod population;
mod profiles;
mod summary;
mod tolerance;
mod whole;

pub use adaptation::{ADAPTER_BINS, ADAPTER_WINDOW_MS, AdapterCounts, Decay, DecayFit, TimeConstant};
pub use columns::ColumnDecoding;
pub use human::{Agreement, HumanAnalysis, HumanContrast, PositionReport, analyze_reports};
pub use network::{Features, MeanShifts, Network, Suppression, analyze_features, scale_features, suppress};
pub use population::{CurvePoint, Geometry, PredictionReliability, Spread};
pub use profiles::{ModelFit, ProfileAnalysis, compare_profiles};
pub use tolerance::{ToleranceAnalysis, tolerance};
pub use whole::{Analysis, Options, TimePoint, analyze, analyze_responses, analyze_window};

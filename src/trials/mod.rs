//! From pulses, task events and spikes to labelled, counted presentations.

mod clock;
mod counts;
mod evidence;
mod live;
mod presentation;
mod settings;
mod settle;

pub use clock::ClockFit;
pub use counts::{count_bins, window_span};
pub use evidence::{Evidence, Heard, Input, RecordingEvidence, SpikeSource};
pub use live::{Output, Trials};
pub use presentation::{BlockEnd, Presentation, Rejection, RejectionKind};
pub use settings::{Alignment, Anchor, Context, TrialSettings};
pub use settle::{Settled, settle};

//! From pulses, task events and spikes to labelled, counted presentations.

mod artefact;
mod clock;
mod counts;
mod evidence;
mod history;
mod ledger;
mod live;
mod presentation;
mod settings;
mod settle;
mod sync;
mod task;
mod track;
mod watch;

pub use clock::ClockFit;
pub use counts::{count_bins, window_span};
pub use evidence::{Evidence, Heard, Input, RecordingEvidence, SpikeSource};
pub use live::{Output, Trials};
pub use presentation::{BlockEnd, Presentation, Rejection, RejectionKind};
pub use settings::{Alignment, Anchor, Context, TrialSettings};
pub use settle::{Settled, Settling, settle};
pub use task::arm_where_missing;

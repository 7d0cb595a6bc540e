//! The session file: one SQLite database with everything that a result depends on.

mod audit;
mod background;
mod batch;
mod channels;
pub mod gaze_codec;
mod heap;
mod reanalysis;
mod room;
mod session;
mod setup;
pub mod spike_codec;
mod spikes;
mod summary;
mod unjudged;
mod writer;

pub use audit::SessionAudit;
pub use background::{BackgroundStore, StoreHandle};
pub use batch::{Batch, Checkpoint, Stretch};
pub use channels::{common_channels, keep_channels, keep_columns};
pub use reanalysis::{Reanalysis, Results, day_name};
pub use room::Room;
pub use session::Session;
pub use setup::Setup;
pub use spikes::StoredSpikes;
pub use summary::Summary;
pub use writer::Writer;

/// Raise it when an older file would not read back the same, and migrate those.
pub const FORMAT_VERSION: i32 = 1;
/// "SPKL", in the database header.
const APPLICATION_ID: i32 = 0x5350_4b4c;

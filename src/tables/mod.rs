//! The tables that users bring, read as people and spreadsheets really save them.

mod events;
mod gaze;
mod header;
mod numbers;
mod reader;
mod responses;
mod stimuli;
mod table;
mod text;

pub use events::read_events;
pub use gaze::read_gaze;
pub use header::column_key;
pub use responses::{PRESENTATION_COLUMNS, Response, Responses, read_responses};
pub use stimuli::read_stimuli;
pub use table::Table;
pub use text::read_text;

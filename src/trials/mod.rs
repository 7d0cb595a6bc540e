//! From pulses, task events and spikes to labelled, counted presentations.

mod presentation;

pub use presentation::{BlockEnd, Presentation, Rejection, RejectionKind};

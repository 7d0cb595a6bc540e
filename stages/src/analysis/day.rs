//! What the analysis reads.

use crate::stimuli::Stimuli;
use crate::trials::Presentation;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One session's presentations, rejected ones included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Day {
    /// What messages call it: its file name.
    pub name: String,
    /// The animal, if the rig file names it.
    pub subject: Option<String>,
    /// The native names, in the order of each presentation's `counts`.
    pub channels: Vec<String>,
    /// The channels that the operator excluded.
    pub excluded: Vec<String>,
    pub stimuli: Arc<Stimuli>,
    pub presentations: Vec<Presentation>,
}

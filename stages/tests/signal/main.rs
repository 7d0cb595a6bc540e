//! The detector and the onset inputs.

mod allocation;
mod bad_channels;
mod identity;
mod onsets;
mod quality;
mod scipy;
mod settings;
mod support;
mod thresholds;
mod virtual_rig;

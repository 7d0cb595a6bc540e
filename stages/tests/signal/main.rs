//! The detector and the onset inputs.

mod allocation;
mod bad_channels;
#[path = "../../../devices/tests/common/counting.rs"]
mod counting;
mod identity;
mod onsets;
mod quality;
mod scipy;
mod settings;
mod support;
mod thresholds;
mod virtual_rig;

//! Drivers and file readers for the devices of a recording rig, and a virtual rig that stands in
//! for them.
//!
//! Voltage comes from an [`amplifier::AmplifierSource`]; task events and gaze from an
//! [`events::EventSource`]. Nothing here knows what is done with them.

pub mod amplifier;
pub mod clock;
pub mod events;
pub mod eyelink;
pub mod intan;
pub mod messages;
pub mod mworks;
pub mod notice;
pub mod rig;
pub mod serial;

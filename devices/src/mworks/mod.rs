//! MWorks: its network protocol and its data files.
#![allow(dead_code)]

mod rows;
mod server;
mod settings;
mod wire;

pub use rmpv::Value;
pub use server::{Server, draw};
pub use settings::{MworksSettings, StimulusFrom, Wanted};
pub use wire::{DEFAULT_PORT, Event};

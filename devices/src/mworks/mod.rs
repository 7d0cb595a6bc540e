//! MWorks: its network protocol and its data files.
//!
//! A [`Client`] listens to a running server and [`read_file`] reads a `.mwk2` file, both through one
//! [`Interpreter`]. A [`Server`] stands in for MWorks in the virtual rig and in tests.

mod abort;
mod client;
mod codec;
mod file;
mod gaze;
mod interpreter;
mod kept;
mod link;
mod repeats;
mod rows;
mod screen;
mod server;
mod settings;
mod summary;
mod task;
mod wire;

pub use client::Client;
pub use codec::NOTICE_KEY as CODEC_NOTICE;
pub use file::read_file;
pub use interpreter::Interpreter;
pub use rmpv::Value;
pub use server::{Server, draw};
pub use settings::{MworksSettings, StimulusFrom, Wanted};
pub use summary::{Summary, inspect};
pub use wire::{DEFAULT_PORT, Event};

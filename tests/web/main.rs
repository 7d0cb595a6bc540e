//! The dashboard's server, `view` and `report`. The page itself is tested in tools/browser.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../devices/tests/common/counting.rs"]
mod counting;

mod access;
mod client;
mod live;
mod saved;
mod stage;
mod voltage;

//! Results for other programs and for the terminal.

mod terminal;
mod zeromq;

pub use terminal::{Terminal, describe, printable};
pub use zeromq::Publisher;

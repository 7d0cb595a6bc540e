//! The EyeLink drivers and the serial abort.

mod asc;
mod link;
mod real_files;
#[cfg(unix)]
mod serial;
mod stand_in;

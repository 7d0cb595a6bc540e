//! MWorks and the ZeroMQ messages, over real loopback sockets and real files.

mod abort;
mod connection;
mod files;
mod fixation;
mod lab;
mod labels;
mod malformed;
mod messages;

mod allocations;
#[path = "../common/counting.rs"]
mod counting;
mod damaged;
mod files;
mod follower;
mod samples;
mod stream;
mod support;
mod tcp;

mod allocations;
mod damaged;
mod files;
mod follower;
mod samples;
mod stream;
mod support;
mod tcp;

//! The trials stage, against sessions whose truth is known.

mod blocks;
mod counts;
mod live;
mod rig;
mod scene;
mod session;
mod sweeps;
mod sync;
mod validity;

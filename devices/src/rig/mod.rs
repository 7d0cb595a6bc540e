//! The virtual rig: a seeded simulation of the experiment, with known truth.

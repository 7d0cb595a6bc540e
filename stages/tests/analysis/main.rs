//! Simulations of many experiments. They are in this crate because it is always optimised.

mod coverage;
mod population;
mod scenarios;

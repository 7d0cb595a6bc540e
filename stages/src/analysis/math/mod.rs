//! The arithmetic, on plain arrays. Random choices are arguments, and an undefined value is NaN.

mod bank;
mod by_images;
mod by_sites;
mod decay;
mod geometry;
mod inference;
mod normalise;
mod pls;
mod random;
mod repeats;
mod ridge;
mod sequence;
mod stats;

pub use bank::{Bank, Readout};
pub use decay::{Exponential, fit_exponentials};
pub use geometry::{Tolerance, cka, cka_reliability, noise_ceiling, rdm, site_stability, top_sites};
pub use inference::{Tests, t_test_below};
pub use normalise::{Normalisation, Scaler};
pub use pls::neuralize;
pub use random::{Folds, Splits, stream};
pub use repeats::Repeats;
pub use ridge::{Basis, Fits, MOST_IMAGES_WITH_ANY_SITES, Ridge, Solver};
pub use sequence::{confidence_sequence, half_width};
pub use stats::{
    ceiling, correlation_interval, defined, mean, median, pearson, sd, slope, spearman, spearman_brown,
    standardise, standardise_columns, standardise_rows, varies,
};

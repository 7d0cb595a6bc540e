//! Ridge regression with a free intercept and a leave-one-out choice of penalty.

use super::by_images::ByImages;
use super::by_sites::BySites;
use super::random::stream;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1};
use rand::seq::SliceRandom;

pub(super) type Penalties = [f64; 5];

const PENALTIES: Penalties = [0.01, 0.1, 1.0, 10.0, 100.0];
const BATCH: usize = 100;
/// Six matrices of images × images take 3 GB at this many.
pub const MOST_IMAGES_WITH_ANY_SITES: usize = 8192;

/// The training images' features, centred.
pub struct Basis {
    pub centre: Array1<f64>,
    pub centred: Array2<f64>,
}

/// One ridge fit.
#[derive(Clone, Debug)]
pub struct Ridge {
    pub weights: Array1<f64>,
    pub intercept: f64,
    pub alpha: f64,
    pub loo_mse: [f64; 5],
}

impl Basis {
    /// `features` is `[image, site]`.
    pub fn new(mut features: Array2<f64>) -> Self {
        let centre = features.sum_axis(Axis(0)) / features.nrows() as f64;
        features -= &centre;
        Self { centre, centred: features }
    }

    /// The quicker way to make this many `fits`. Both give the same answers.
    pub fn solver(&self, fits: usize) -> Box<dyn Solver + '_> {
        let (images, sites) = self.centred.dim();
        let [n, p, fits] = [images, sites, fits].map(|count| count as f64);
        // A penalty that rounding would swallow could leave the matrix singular.
        let scale = self.centred.fold(0.0, |sum, value| sum + value * value) / n;
        let penalties = PENALTIES.map(|alpha| alpha.max(1e-10 * scale));
        // Measured, in nanoseconds.
        let by_images = n.powi(3) * (0.3 + 0.005 * fits) + 0.03 * n * n * p;
        let by_sites = fits * (2e4 + p * (8.0 * n + 0.04 * n * p + 0.7 * p * p));
        if by_sites < by_images || images > MOST_IMAGES_WITH_ANY_SITES {
            Box::new(BySites::new(self.centred.view(), penalties))
        } else {
            Box::new(ByImages::new(self.centred.view(), penalties))
        }
    }

    /// One fit for each target, on all images.
    pub fn ridges(&self, targets: &[&[f64]]) -> Vec<Ridge> {
        let solver = self.solver(1);
        let ridge = |fits: Fits| {
            let coefficients = fits.coefficients.row(0);
            let weights =
                if solver.is_dual() { coefficients.dot(&self.centred) } else { coefficients.to_owned() };
            let intercept = fits.intercepts[0] - weights.dot(&self.centre);
            Ridge { weights, intercept, alpha: fits.alphas[0], loo_mse: fits.loo_mse[0] }
        };
        solver.fit_without(targets, &[Vec::new()]).into_iter().map(ridge).collect()
    }
}

/// All that fits to one set of features have in common.
pub trait Solver {
    /// `[image, coefficient]`: a fit predicts its intercept plus this times its coefficients.
    fn design(&self) -> ArrayView2<'_, f64>;

    /// Whether the coefficients weigh the centred images, not the sites.
    fn is_dual(&self) -> bool;

    /// For each target, one fit without each set of `held` images.
    fn fit_without(&self, targets: &[&[f64]], held: &[Vec<usize>]) -> Vec<Fits>;

    /// For each row of `targets`, the mean squared leave-one-out error under each penalty.
    fn loo_errors(&self, targets: ArrayView2<f64>) -> Vec<[f64; 5]>;

    /// How often the target, dealt to the images at random, is predicted as well as it really is.
    /// From 100 to 2,000 deals are tried: the nearer the result is to 1 %, the more.
    fn permutation_p(&self, target: &[f64], seed: u64) -> f64 {
        let least_errors = |targets: ArrayView2<f64>| {
            self.loo_errors(targets).into_iter().map(|errors| errors[least(errors)])
        };
        let real = least_errors(aview1(target).insert_axis(Axis(0))).sum::<f64>() * (1.0 + 1e-9);
        let (mut rng, mut dealt) = (stream(seed, "permutations"), target.to_vec());
        let mut batch = Array2::zeros((BATCH, target.len()));
        let (mut as_good, mut tried) = (0, 0);
        while as_good < 20 && tried < if as_good == 0 { 3 * BATCH } else { 20 * BATCH } {
            for mut row in batch.rows_mut() {
                dealt.shuffle(&mut rng);
                row.assign(&aview1(&dealt));
            }
            as_good += least_errors(batch.view()).filter(|&error| error <= real).count();
            tried += BATCH;
        }
        (1 + as_good) as f64 / (1 + tried) as f64
    }
}

/// Fits to one target.
#[derive(Clone)]
pub struct Fits {
    /// `[fit, coefficient]`
    pub coefficients: Array2<f64>,
    pub intercepts: Vec<f64>,
    pub alphas: Vec<f64>,
    pub loo_mse: Vec<[f64; 5]>,
}

impl Fits {
    pub(super) fn new(coefficients: usize, fits: usize) -> Self {
        let coefficients = Array2::zeros((fits, coefficients));
        Self { coefficients, intercepts: Vec::new(), alphas: Vec::new(), loo_mse: Vec::new() }
    }

    pub(super) fn push(
        &mut self,
        coefficients: ArrayView1<f64>,
        intercept: f64,
        alpha: f64,
        loo_mse: [f64; 5],
    ) {
        self.coefficients.row_mut(self.alphas.len()).assign(&coefficients);
        self.intercepts.push(intercept);
        self.alphas.push(alpha);
        self.loo_mse.push(loo_mse);
    }
}

/// The penalty with the least error; the smallest on a tie.
pub(super) fn least(errors: [f64; 5]) -> usize {
    (1..errors.len()).fold(0, |best, next| if errors[next] < errors[best] { next } else { best })
}

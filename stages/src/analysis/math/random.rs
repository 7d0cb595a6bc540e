//! The random choices of an analysis, all from one seed.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

/// Each purpose has its own stream, so that one part's draws never move another's.
pub fn stream(seed: u64, purpose: &str) -> Pcg64Mcg {
    let mixed = purpose.bytes().fold(seed, |sum, byte| sum.wrapping_mul(257).wrapping_add(byte.into()));
    Pcg64Mcg::seed_from_u64(mixed)
}

fn shuffled(seed: u64, purpose: &str, items: Vec<usize>, count: usize) -> Vec<Vec<usize>> {
    let mut rng = stream(seed, purpose);
    let mut copies = vec![items; count];
    copies.iter_mut().for_each(|copy| copy.shuffle(&mut rng));
    copies
}

/// Permutations of the repetitions. The first half of each, rounded down, faces the rest.
#[derive(Clone, Debug)]
pub struct Splits(pub Vec<Vec<usize>>);

impl Splits {
    pub fn draw(seed: u64, repetitions: usize, count: usize) -> Self {
        Self(shuffled(seed, "splits", (0..repetitions).collect(), count))
    }
}

/// For each shuffle, the fold in which each image is held out.
#[derive(Clone, Debug)]
pub struct Folds(pub Vec<Vec<usize>>);

impl Folds {
    pub fn draw(seed: u64, images: usize, folds: usize, shuffles: usize) -> Self {
        Self(shuffled(seed, "folds", (0..images).map(|image| image % folds).collect(), shuffles))
    }

    pub fn fits(&self) -> usize {
        self.0.len() * self.count()
    }

    /// Folds per shuffle.
    pub fn count(&self) -> usize {
        self.0[0].iter().max().map_or(0, |last| last + 1)
    }
}

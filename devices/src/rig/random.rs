//! Independent random streams, so that changing one part of a simulation leaves the others alone.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

pub type Random = Pcg64Mcg;

#[derive(Clone, Copy)]
pub enum Stream {
    Images,
    Tuning,
    Electrodes,
    SiteGains,
    Order,
    Task,
    Eye,
    Spikes,
    Noise,
    Field,
    Lines,
    Display,
    Faults,
    Post,
}

impl Stream {
    /// The same on every day of one animal.
    pub fn of_animal(self, animal: u64) -> Random {
        let key = Random::seed_from_u64(animal).random::<u64>();
        Random::seed_from_u64(key.wrapping_add(self as u64))
    }

    pub fn of_day(self, animal: u64, day: u64) -> Random {
        Random::seed_from_u64(self.of_animal(animal).random::<u64>().wrapping_add(day))
    }
}

pub fn normal(random: &mut Random) -> f64 {
    random.sample(StandardNormal)
}

//! An eye that drifts, makes microsaccades, goes where it is sent, and blinks.

use super::random::{Random, Stream, normal};
use super::settings::Settings;
use rand::RngExt;

const SACCADE_DEG_PER_MS: f64 = 0.3;
const DRIFT_DEG_PER_ROOT_MS: f64 = 0.005;
const MICROSACCADES_PER_MS: f64 = 0.0015;
/// Drift and microsaccades never take the eye further than this from its goal on either axis.
const STRAY_DEG: f64 = 0.6;
const TRACKER_NOISE_DEG: f64 = 0.03;

pub struct Eyeball {
    goal: [f64; 2],
    stray: [f64; 2],
    position: [f64; 2],
    shut_ms: u32,
    random: Random,
}

impl Eyeball {
    pub fn new(settings: &Settings) -> Self {
        let goal = [4.0, -3.0];
        let random = Stream::Eye.of_day(settings.animal, settings.day);
        Self { goal, stray: [0.0; 2], position: goal, shut_ms: 0, random }
    }

    pub fn look_at(&mut self, goal: [f64; 2]) {
        self.goal = goal;
    }

    /// Looks at something well outside any fixation window.
    pub fn look_away(&mut self) {
        let (sin, cos) = self.random.random_range(0.0..std::f64::consts::TAU).sin_cos();
        let distance = self.random.random_range(5.0..8.0);
        self.goal = [distance * cos, distance * sin];
    }

    pub fn blink(&mut self) {
        self.shut_ms = self.random.random_range(80..140);
    }

    pub fn is_shut(&self) -> bool {
        self.shut_ms > 0
    }

    /// Moves on by a millisecond, and says what a tracker would measure.
    pub fn tick(&mut self) -> Option<[f32; 2]> {
        let microsaccade = self.random.random_bool(MICROSACCADES_PER_MS);
        for stray in &mut self.stray {
            let step = normal(&mut self.random);
            let next = if microsaccade { 0.2 * step } else { *stray + DRIFT_DEG_PER_ROOT_MS * step };
            *stray = next.clamp(-STRAY_DEG, STRAY_DEG);
        }
        let way = [0, 1].map(|axis| self.goal[axis] + self.stray[axis] - self.position[axis]);
        let part = (SACCADE_DEG_PER_MS / (way[0] * way[0] + way[1] * way[1]).sqrt()).min(1.0);
        self.position = [0, 1].map(|axis| self.position[axis] + part * way[axis]);
        if self.is_shut() {
            self.shut_ms -= 1;
            return None;
        }
        // Thousandths of a degree survive every file format unchanged.
        Some(self.position.map(|deg| {
            let measured = deg + self.random.random_range(-TRACKER_NOISE_DEG..TRACKER_NOISE_DEG);
            ((measured * 1e3).round() / 1e3) as f32
        }))
    }
}

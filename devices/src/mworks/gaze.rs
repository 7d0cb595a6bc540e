//! Joins `eye_h` and `eye_v` into samples, and sees through a blink.

use super::codec::GazeRole;
use super::settings::MworksSettings;
use crate::events::{Eye, GazeSample};

/// Half the time between samples of the fastest trackers.
const PAIR_S: f64 = 0.000_25;
const MISSING: f64 = -32768.0;

pub(super) struct GazePairs {
    limit: f64,
    filter_samples: u32,
    /// The time and value of each coordinate that waits for the other.
    waiting: [Option<(f64, f64)>; 2],
    /// How many more samples have the missing value averaged into them.
    tainted: u32,
    latest_s: f64,
}

impl GazePairs {
    pub fn new(settings: &MworksSettings) -> Self {
        let (limit, filter_samples) = (settings.eye_limit, settings.eye_filter_samples);
        Self { limit, filter_samples, waiting: [None; 2], tainted: 0, latest_s: f64::NEG_INFINITY }
    }

    pub fn push(&mut self, role: GazeRole, time_s: f64, value: f64) -> Option<GazeSample> {
        let axis = match role {
            GazeRole::Horizontal => 0,
            GazeRole::Vertical => 1,
            // Calibrated and averaged, the missing value can pass for a place on the screen.
            GazeRole::Raw if value == MISSING => {
                self.tainted = self.filter_samples.saturating_sub(1);
                return self.sample(time_s, Eye::Lost);
            }
            GazeRole::Raw => return None,
        };
        if time_s <= self.latest_s {
            return None;
        }
        self.waiting[axis] = Some((time_s, value));
        let position = match self.waiting {
            _ if value.is_nan() || value.abs() > self.limit => None,
            [Some((h_s, h)), Some((v_s, v))] if (h_s - v_s).abs() <= PAIR_S => Some([h as f32, v as f32]),
            _ => return None,
        };
        let eye = position.filter(|_| self.tainted == 0).map_or(Eye::Lost, Eye::At);
        self.tainted = self.tainted.saturating_sub(1);
        self.sample(time_s, eye)
    }

    fn sample(&mut self, time_s: f64, eye: Eye) -> Option<GazeSample> {
        self.waiting = [None; 2];
        (time_s > self.latest_s).then(|| {
            self.latest_s = time_s;
            GazeSample { time_s, eyes: [eye, Eye::Untracked] }
        })
    }
}

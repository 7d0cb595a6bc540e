//! When the animal is bound to fixate, and where a calibration's target is.

use super::Out;
use crate::events::TaskEventKind;

#[derive(Default)]
pub(super) struct Fixation {
    pub is_in_window: bool,
    pub is_in_saccade: bool,
    point_deg: Option<[f64; 2]>,
    shown_s: f64,
    armed: Option<(i64, [f64; 2])>,
    target_deg: Option<[f64; 2]>,
}

/// What the fixation point is for at the moment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    None,
    Calibration,
    /// Without the experiment's own window flag, the guard must judge acquisition.
    Trial {
        number: i64,
        has_flag: bool,
    },
}

impl Fixation {
    pub fn show(&mut self, time_s: f64, point_deg: Option<[f64; 2]>) {
        if point_deg != self.point_deg {
            // After a move, the flag still speaks of the old place.
            self.is_in_window &= self.point_deg.is_none() || point_deg.is_none();
            (self.point_deg, self.shown_s) = (point_deg, time_s);
        }
    }

    /// Reports any change in what the guard or a calibration must know.
    pub fn update(&mut self, time_s: f64, purpose: Purpose, out: &mut Out) {
        let time_s = time_s.max(self.shown_s);
        let (due, has_flag) = match purpose {
            Purpose::Trial { number, has_flag } => (self.point_deg.map(|point| (number, point)), has_flag),
            _ => (None, false),
        };
        if self.armed.take_if(|armed| Some(*armed) != due).is_some() {
            out(time_s, TaskEventKind::Disarm);
        }
        // An eye that only flies through the window has not acquired it.
        let is_acquired = has_flag && self.is_in_window && !self.is_in_saccade;
        if let Some((trial, centre_deg)) = due.filter(|_| self.armed.is_none() && (is_acquired || !has_flag))
        {
            self.armed = due;
            out(time_s, TaskEventKind::Arm { trial, centre_deg, acquired: is_acquired });
        }
        let position_deg = self.point_deg.filter(|_| purpose == Purpose::Calibration);
        if position_deg != self.target_deg {
            self.target_deg = position_deg;
            out(time_s, TaskEventKind::Target { position_deg });
        }
    }
}

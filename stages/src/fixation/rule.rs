//! The fixation rule, for task events and samples that come in time order.

use super::{Break, BreakReason, Eyes, FixationSettings, MAX_GAZE_DEG, Shape};
use spikeloop_devices::events::{Eye, TaskEventKind};

/// Times are sums of rounded numbers: closer than this they are the same.
const SAME_TIME_S: f64 = 1e-6;

/// What a task event means for the rule.
#[derive(Clone, Copy, Debug)]
pub enum Cue {
    TrialStart(i64),
    TrialEnd(i64),
    Arm { trial: i64, centre_deg: [f64; 2], acquired: bool },
    Disarm,
    Stimulus,
    Paused(bool),
    Calibrating(bool),
}

impl Cue {
    pub fn of(kind: &TaskEventKind) -> Option<Self> {
        use TaskEventKind as Kind;
        Some(match *kind {
            Kind::TrialStart { trial } => Self::TrialStart(trial),
            Kind::TrialEnd { trial } => Self::TrialEnd(trial),
            Kind::Arm { trial, centre_deg, acquired } => Self::Arm { trial, centre_deg, acquired },
            Kind::Disarm => Self::Disarm,
            Kind::Adapter { .. } | Kind::Presentation(_) => Self::Stimulus,
            Kind::Paused => Self::Paused(true),
            Kind::Resumed => Self::Paused(false),
            Kind::Target { position_deg } => Self::Calibrating(position_deg.is_some()),
            _ => return None,
        })
    }

    /// Whether the eye is free after it, as far as `trial` goes.
    pub fn releases(self, trial: i64) -> bool {
        match self {
            Self::TrialEnd(ended) => ended == trial,
            Self::TrialStart(next) | Self::Arm { trial: next, .. } => next != trial,
            Self::Disarm | Self::Paused(true) | Self::Calibrating(true) => true,
            Self::Stimulus | Self::Paused(false) | Self::Calibrating(false) => false,
        }
    }
}

/// Where an eye is, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    InAcquireWindow,
    InHoldWindow,
    Outside,
    Lost,
    Absurd,
}

fn look(settings: &FixationSettings, eyes: [Eye; 2], centre_deg: [f64; 2]) -> Look {
    let [left, right] = eyes.map(|eye| match eye {
        Eye::Untracked => None,
        Eye::Lost => Some(Look::Lost),
        Eye::At(position) => Some(place(settings, position.map(f64::from), centre_deg)),
    });
    match settings.eyes {
        Eyes::Left => left,
        Eyes::Right => right,
        Eyes::Both => left.max(right),
        Eyes::Either => left.into_iter().chain(right).min(),
    }
    .unwrap_or(Look::Lost)
}

fn place(settings: &FixationSettings, [x, y]: [f64; 2], centre_deg: [f64; 2]) -> Look {
    let (dx, dy) = ((x - centre_deg[0]).abs(), (y - centre_deg[1]).abs());
    let inside = |half_width: f64| match settings.shape {
        Shape::Square => dx < half_width && dy < half_width,
        Shape::Circle => dx * dx + dy * dy < half_width * half_width,
    };
    if !(x.abs() <= MAX_GAZE_DEG && y.abs() <= MAX_GAZE_DEG) {
        Look::Absurd
    } else if inside(settings.acquire_deg) {
        Look::InAcquireWindow
    } else if inside(settings.hold_deg) {
        Look::InHoldWindow
    } else {
        Look::Outside
    }
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Waiting,
    /// A stimulus has come on, so the next sample is the eye's last chance to have acquired.
    Due {
        since_s: f64,
    },
    Holding,
    Away {
        since_s: f64,
        blinked: bool,
    },
}

#[derive(Clone, Copy, Debug)]
struct Watch {
    trial: i64,
    centre_deg: [f64; 2],
    phase: Phase,
    /// The last sample, or the start of the watch.
    heard_s: f64,
    /// Whether that sample had no eye. MWorks sends nothing more until a blink is over.
    blind: bool,
}

/// All that the rule remembers. It is small, so that the guard can keep one per sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    watch: Option<Watch>,
    paused: bool,
    calibrating: bool,
    last_sample: Option<(f64, [Eye; 2])>,
    /// The latest trial, and when it began. Tasks reuse numbers.
    trial: Option<(i64, f64)>,
}

impl State {
    pub fn trial_began_s(&self) -> f64 {
        self.trial.map_or(f64::NEG_INFINITY, |(_, began_s)| began_s)
    }

    fn suspended(&self) -> bool {
        self.paused || self.calibrating
    }

    /// Lets time pass without a sample.
    pub fn wait(&mut self, settings: &FixationSettings, until_s: f64) -> Option<Break> {
        let watch = self.watch.filter(|_| !self.suspended())?;
        let silent_s = watch.heard_s + settings.silence_ms / 1e3;
        let (reason, time_s, decided_s) = match watch.phase {
            Phase::Waiting if watch.blind => return None,
            Phase::Away { since_s, .. } if watch.blind => {
                (BreakReason::EyeLost, since_s, silent_s.max(since_s + settings.blink_ms / 1e3))
            }
            Phase::Away { since_s, .. } => (BreakReason::TrackerSilent, since_s, silent_s),
            _ => (BreakReason::TrackerSilent, watch.heard_s, silent_s),
        };
        (until_s > decided_s + SAME_TIME_S).then(|| {
            self.watch = None;
            Break { trial: watch.trial, reason, time_s, decided_s }
        })
    }

    /// Call [`wait`](Self::wait) first.
    pub fn cue(&mut self, settings: &FixationSettings, time_s: f64, cue: Cue) {
        let was_suspended = self.suspended();
        // The task going on ends a pause or a calibration too, so that one lost event cannot
        // leave the guard off for the rest of the day.
        match cue {
            Cue::Paused(paused) => self.paused = paused,
            Cue::Calibrating(calibrating) => self.calibrating = calibrating,
            Cue::Stimulus => self.calibrating = false,
            Cue::TrialStart(trial) => {
                self.paused = false;
                self.trial = Some((trial, time_s));
                self.watch.take_if(|watch| watch.trial != trial);
            }
            Cue::TrialEnd(trial) => drop(self.watch.take_if(|watch| watch.trial == trial)),
            Cue::Disarm => self.watch = None,
            Cue::Arm { trial, centre_deg, acquired } => {
                self.trial = self.trial.filter(|&(known, _)| known == trial).or(Some((trial, time_s)));
                self.begin(settings, time_s, trial, centre_deg, acquired);
            }
        }
        if let Some(watch) = self.watch.filter(|_| was_suspended && !self.suspended()) {
            self.begin(settings, time_s, watch.trial, watch.centre_deg, false);
        }
        if let (Cue::Stimulus, Some(watch @ Watch { phase: Phase::Waiting, .. })) = (cue, &mut self.watch) {
            watch.phase = Phase::Due { since_s: time_s };
            if watch.blind {
                watch.heard_s = time_s;
            }
        }
    }

    fn begin(
        &mut self,
        settings: &FixationSettings,
        time_s: f64,
        trial: i64,
        centre_deg: [f64; 2],
        held: bool,
    ) {
        let already_there = self.last_sample.is_some_and(|(seen_s, eyes)| {
            time_s - seen_s <= settings.silence_ms / 1e3
                && look(settings, eyes, centre_deg) == Look::InAcquireWindow
        });
        let phase = if held || already_there { Phase::Holding } else { Phase::Waiting };
        let blind =
            !held && self.last_sample.is_some_and(|(_, eyes)| look(settings, eyes, centre_deg) >= Look::Lost);
        self.watch = Some(Watch { trial, centre_deg, phase, heard_s: time_s, blind });
    }

    /// Call [`wait`](Self::wait) first.
    pub fn sample(&mut self, settings: &FixationSettings, time_s: f64, eyes: [Eye; 2]) -> Option<Break> {
        self.last_sample = Some((time_s, eyes));
        let suspended = self.suspended();
        let watch = self.watch.as_mut().filter(|_| !suspended)?;
        let look = look(settings, eyes, watch.centre_deg);
        watch.heard_s = time_s;
        watch.blind = look >= Look::Lost;
        let (since_s, blinked) = match (watch.phase, look) {
            (_, Look::InAcquireWindow) | (Phase::Holding | Phase::Away { .. }, Look::InHoldWindow) => {
                watch.phase = Phase::Holding;
                return None;
            }
            (Phase::Waiting, _) => return None,
            (Phase::Holding, _) => (time_s, watch.blind),
            (Phase::Due { since_s }, _) => (since_s, false),
            (Phase::Away { since_s, blinked }, _) => (since_s, blinked || watch.blind),
        };
        let due = matches!(watch.phase, Phase::Due { .. });
        let (reason, allowed_ms) = match look {
            Look::Absurd => (BreakReason::AbsurdGaze, settings.blink_ms),
            Look::Lost => (BreakReason::EyeLost, settings.blink_ms),
            // The opening lid drags the measured position out of the window.
            _ if blinked => (BreakReason::LeftWindow, settings.blink_ms.max(settings.grace_ms)),
            _ => (BreakReason::LeftWindow, settings.grace_ms),
        };
        if !due && time_s - since_s + SAME_TIME_S < allowed_ms / 1e3 {
            watch.phase = Phase::Away { since_s, blinked };
            return None;
        }
        let trial = self.watch.take()?.trial;
        Some(Break { trial, reason, time_s: since_s, decided_s: time_s })
    }
}

//! The experiment as MWorks would announce it, with the lab's variables.

use super::links::{ABORT_VARIABLE, BLOCK_VARIABLE, GazeLink, Keep, Links};
use super::outlet::{Outlet, has_reached, position};
use super::pace::Progress;
use crate::events::GazeSample;
use crate::mworks::{Server, Value, draw};
use crate::rig::{Cue, CueKind, Direction, Fault};
use anyhow::Result;
use std::time::Duration;

const REFRESH_S: f64 = 1.0 / 60.0;
const WINDOW_DEG: f32 = 2.0;
/// How long a restarted server waits for a client that it had before.
const RECONNECTION: Duration = Duration::from_secs(10);
const CALIBRATION: &str = "eye calibration";
const EXPERIMENT: &str = "motion adaptation";
/// Code 6 is `#announceMessage`, which no presentation depends on.
const GARBLED: [&[&[u8]]; 3] = [&[b"\x00\x06"], &[b"\x06", b"\x00\x01"], &[b"\x00\x06", b"\xce\x01"]];

pub struct Experiment {
    server: Server,
    links: Links,
    had_client: bool,
    time_s: f64,
    loads: usize,
    protocol: Option<&'static str>,
    /// What has stopped the task until it resumes.
    halt: Option<Fault>,
    /// A drifting grating is announced again at every refresh: what, and when next.
    moving: Option<(Vec<Value>, f64)>,
    in_window: bool,
    eye_is_lost: bool,
    sent_gaze_s: Option<f64>,
    /// When the guard was last armed.
    sent_guard_s: Option<f64>,
}

impl Experiment {
    pub fn open(links: &Links) -> Result<Self> {
        Ok(Self {
            server: if links.offline { Server::offline() } else { Server::bind(0)? },
            links: links.clone(),
            had_client: false,
            time_s: 0.0,
            loads: 0,
            protocol: None,
            halt: None,
            moving: None,
            in_window: false,
            eye_is_lost: false,
            sent_gaze_s: None,
            sent_guard_s: None,
        })
    }

    pub fn address(&self) -> String {
        self.server.address()
    }

    /// Each load gives the variables other codes, and starts another data file.
    fn load(&mut self, time_s: f64) -> Result<()> {
        let mut variables = Server::lab_variables();
        variables.push((BLOCK_VARIABLE, 0.into()));
        let turn = self.loads % variables.len();
        variables.rotate_left(turn);
        self.server.load(time_s, &variables)?;
        self.loads += 1;
        if self.links.keep == Keep::All {
            self.server.open_data_file(time_s, &self.links.event_file(self.loads))?;
        }
        Ok(())
    }

    fn switch_to(&mut self, time_s: f64, protocol: Option<&'static str>) -> Result<()> {
        if self.protocol == protocol {
            return Ok(());
        }
        // A data file keeps no order among events of one time.
        if self.protocol.is_some() {
            self.server.stop(time_s - 2e-4)?;
        }
        self.protocol = protocol;
        protocol.map_or(Ok(()), |name| self.server.start(time_s - 1e-4, name))
    }

    fn display(&mut self, time_s: f64, stimuli: impl IntoIterator<Item = Value>) -> Result<Vec<Value>> {
        let screen: Vec<Value> = [draw::background()].into_iter().chain(stimuli).collect();
        self.moving = None;
        self.server.display(time_s, screen.clone())?;
        Ok(screen)
    }

    fn set_in_window(&mut self, time_s: f64, inside: bool) -> Result<()> {
        if std::mem::replace(&mut self.in_window, inside) == inside {
            return Ok(());
        }
        self.server.set(time_s, "eye_in_window", inside)
    }

    fn suffer(&mut self, time_s: f64, fault: Fault) -> Result<()> {
        match fault {
            Fault::MworksRepeat => return self.server.repeat_variables(time_s),
            Fault::Pause => self.server.pause(time_s)?,
            Fault::MworksReload => self.switch_to(time_s, None)?,
            Fault::ClockRestart => {
                self.server.restart(time_s)?;
                (self.protocol, self.sent_guard_s) = (None, None);
            }
            _ => return Ok(()),
        }
        self.halt = Some(fault);
        Ok(())
    }

    fn resume(&mut self, time_s: f64) -> Result<()> {
        let halt = self.halt.take();
        if halt == Some(Fault::Pause) {
            return self.server.resume(time_s);
        }
        if halt == Some(Fault::ClockRestart) && self.had_client {
            self.server.wait_for_subscribers(1, RECONNECTION)?;
        }
        self.load(time_s)
    }
}

impl Outlet for Experiment {
    fn is_heard(&mut self, timeout: Duration) -> Result<bool> {
        self.had_client = !self.links.offline && self.server.wait_for_subscribers(1, timeout)?;
        Ok(self.had_client || self.links.offline)
    }

    fn tick(&mut self, time_s: f64) -> Result<()> {
        self.time_s = time_s;
        if self.loads == 0 {
            self.load(time_s)?;
        }
        if let Some((screen, due_s)) = self.moving.as_mut().filter(|(_, due_s)| *due_s <= time_s) {
            self.server.display(*due_s, screen.clone())?;
            *due_s += REFRESH_S;
        }
        Ok(())
    }

    fn cue(&mut self, cue: &Cue) -> Result<()> {
        let (time_s, point) = (cue.time_s, draw::fixation_point([0.0; 2]));
        match cue.kind {
            CueKind::Target(position) => {
                self.switch_to(time_s, Some(CALIBRATION))?;
                self.display(time_s, position.map(draw::fixation_point))?;
            }
            CueKind::TrialStart(trial) => {
                self.switch_to(time_s, Some(EXPERIMENT))?;
                self.server.set(time_s, "trial_number", trial)?;
                self.server.set(time_s + 1e-4, "trial_start_line", 1)?;
                self.server.set(time_s + 2e-4, "trial_start_line", 0)?;
                self.display(time_s + 3e-4, [point])?;
            }
            CueKind::Acquired(_) => {
                self.sent_guard_s = Some(time_s);
                self.set_in_window(time_s, true)?;
            }
            CueKind::AdapterOn(direction) => {
                let grating = draw::grating(if direction == Direction::Left { 180.0 } else { 0.0 }, time_s);
                self.moving = Some((self.display(time_s, [grating, point])?, time_s + REFRESH_S));
            }
            CueKind::AdapterOff | CueKind::ImageOff => drop(self.display(time_s, [point])?),
            CueKind::ImageOn(ref showing) => {
                if let Some(block) = showing.block {
                    self.server.set(time_s - 2e-4, BLOCK_VARIABLE, block)?;
                }
                self.server.set(time_s - 1e-4, "stimulus_presented", showing.number as u64)?;
                let image = draw::image(&showing.image.file, &showing.image.sha1);
                self.display(time_s, [image, draw::photodiode_patch(), point])?;
            }
            CueKind::Verdict { fixated, .. } => {
                self.server.set(time_s - 3e-4, "correct_fixation", i64::from(fixated))?
            }
            CueKind::TrialEnd(_) => {
                self.display(time_s + 1e-4, [])?;
                self.set_in_window(time_s + 1e-4, false)?;
            }
            CueKind::Fault(fault) => self.suffer(time_s, fault)?,
            CueKind::Resumed => self.resume(time_s)?,
        }
        Ok(())
    }

    fn gaze(&mut self, sample: &GazeSample) -> Result<()> {
        let at = position(sample);
        // MWorks announces a variable after those that are derived from it.
        if !at.is_some_and(|at| at.iter().all(|deg| deg.abs() < WINDOW_DEG)) {
            self.set_in_window(sample.time_s, false)?;
        }
        let still_lost = std::mem::replace(&mut self.eye_is_lost, at.is_none()) && at.is_none();
        if self.links.gaze != GazeLink::Mworks
            || still_lost
            || self.halt.is_some_and(|halt| halt != Fault::Pause)
        {
            return Ok(());
        }
        self.sent_gaze_s = Some(sample.time_s);
        self.server.gaze(sample.time_s, at.map(|at| at.map(f64::from)))
    }

    fn garble(&mut self, variety: usize) -> Result<()> {
        self.server.send_frames(GARBLED[variety % GARBLED.len()])
    }

    fn aborts(&mut self, timeout: Duration, trials: &mut Vec<i64>) -> Result<()> {
        let written = self.server.serve(self.time_s, timeout)?;
        trials.extend(
            written.iter().filter(|(name, _)| name == ABORT_VARIABLE).filter_map(|(_, to)| to.as_i64()),
        );
        Ok(())
    }

    fn is_handled(&self, progress: &Progress) -> bool {
        if self.links.gaze == GazeLink::Mworks {
            return has_reached(progress.gaze_s, self.sent_gaze_s);
        }
        progress.task_s >= self.sent_guard_s.map(|time_s| time_s - 1e-5)
    }

    fn finish(&mut self) -> Result<()> {
        self.switch_to(self.time_s, None)?;
        self.server.close_data_file(self.time_s)
    }
}

//! The stages as a session starts with them: fresh, or as an interrupted one left them.

use super::analyst::Worker;
use super::detector::Current;
use crate::config::Config;
use crate::detection;
use crate::fixation::{Break, BreakReason, Calibration, GazeSource};
use crate::gaze_file::read_calibration;
use crate::record::Action;
use crate::signal::Span;
use crate::store::{Session, Setup, Writer, day_name};
use crate::trials::{Evidence, Heard, Input, Trials};
use anyhow::{Context, Result, bail, ensure};
use spikeloop_devices::events::TaskEventKind;
use spikeloop_devices::intan::Resume;
use std::path::{Path, PathBuf};

pub struct Stages {
    pub trials: Trials,
    pub worker: Worker,
    pub interrupted: Option<Current>,
    pub multiplier: Option<f32>,
    pub calibration: Option<Calibration>,
    /// Nobody watched the eye in the rest of the trial that was interrupted.
    pub unwatched: Option<Break>,
}

impl Stages {
    pub fn fresh(path: &Path, setup: Setup) -> Result<Self> {
        let config = &setup.config;
        Ok(Self {
            trials: Trials::new(&config.trials, config.trial_context(), setup.stimuli.clone()),
            calibration: read_calibration(&config.gaze)?,
            worker: Worker { name: day_name(path), setup, ..Worker::default() },
            interrupted: None,
            multiplier: None,
            unwatched: None,
        })
    }

    /// The session's own stimulus table and earlier days stay in force.
    pub fn resumed(writer: &Writer, config: &Config, earlier: &[PathBuf]) -> Result<Self> {
        let session = writer.read()?;
        let setup = session.setup()?;
        check_unchanged(&session, &setup.config, config)?;
        let name = session.path().display();
        ensure!(
            earlier.is_empty()
                || earlier
                    .iter()
                    .map(|path| day_name(path))
                    .eq(setup.earlier.iter().map(|day| day.name.clone())),
            "{name} was started with other --baseline sessions; leave the option out, and its own stay in force"
        );
        let recordings = session.recordings()?;
        // The detector will compute the last recording's tail again.
        let evidence =
            Evidence { recordings: session.recording_evidence_up_to_checkpoint()?, heard: session.heard()? };
        let mut interrupted = None;
        if let Some(start) = recordings.last() {
            let mut extractor = detection::extractor(config, &start.electrodes, &start.info)?;
            if let Some(saved) = session.checkpoint()?.filter(|saved| saved.recording == start.recording) {
                extractor
                    .restore(&saved.state)
                    .context("the stored detector cannot be taken up; start a new session")?;
            } else if evidence.recordings.last().is_some_and(|last| last.signal.span != Span::default()) {
                bail!("{name} was made by `replay` and cannot be continued; `run` with another --out");
            } else if let Some(multiplier) = last_multiplier(&session)? {
                extractor.change_multiplier(i64::MIN, multiplier)?;
            }
            interrupted = Some(Current { start: start.clone(), extractor });
        }

        let decided: Vec<_> =
            session.presentations()?.into_iter().map(|decoded| decoded.presentation).collect();
        Ok(Self {
            trials: Trials::resume(
                &config.trials,
                config.trial_context(),
                setup.stimuli.clone(),
                &evidence,
                &decided,
            ),
            calibration: calibration_to_resume(&session, config)?,
            worker: Worker {
                name: day_name(writer.path()),
                setup,
                recordings,
                presentations: decided.into_iter().map(|shown| (shown.id, shown)).collect(),
                block_ends: session.block_ends()?,
                actions: session.actions()?,
            },
            interrupted,
            unwatched: unwatched_trial(&evidence.heard, session.last_gaze_s()?)
                .filter(|_| config.gaze.source != GazeSource::None),
            multiplier: last_multiplier(&session)?,
        })
    }

    /// Where the source should go on.
    pub fn resume_point(&self) -> Option<Resume> {
        let Current { start, extractor } = self.interrupted.as_ref()?;
        Some(Resume { origin: start.info.origin.clone(), sample: extractor.consumed().unwrap_or(i64::MIN) })
    }
}

/// The last one in force, unless the rig file now names one that the session has not had.
fn calibration_to_resume(session: &Session, config: &Config) -> Result<Option<Calibration>> {
    let mut stored: Vec<Calibration> = session.bodies("calibration")?;
    Ok(read_calibration(&config.gaze)?.filter(|named| !stored.contains(named)).or(stored.pop()))
}

fn unwatched_trial(heard: &[Heard], last_gaze_s: Option<f64>) -> Option<Break> {
    for heard in heard.iter().rev() {
        let Input::Task(event) = &heard.input else {
            if let Input::Break(_) = heard.input {
                return None;
            }
            continue;
        };
        match event.kind {
            TaskEventKind::Arm { trial, .. } => {
                let time_s = last_gaze_s.unwrap_or(event.time_s).max(event.time_s);
                return Some(Break { trial, reason: BreakReason::TrackerSilent, time_s, decided_s: time_s });
            }
            TaskEventKind::Disarm | TaskEventKind::TrialEnd { .. } => return None,
            _ => {}
        }
    }
    None
}

fn last_multiplier(session: &Session) -> Result<Option<f32>> {
    let mut actions = session.actions()?.into_iter().rev();
    Ok(actions.find_map(|timed| {
        if let Action::Threshold { multiplier } = timed.action { Some(multiplier) } else { None }
    }))
}

/// Addresses may change between the parts of a session. What shapes its results may not.
fn check_unchanged(session: &Session, stored: &Config, now: &Config) -> Result<()> {
    let tables = [
        ("[detector]", stored.detector == now.detector),
        ("[onsets]", stored.onsets == now.onsets),
        ("[trials]", stored.trials == now.trials),
        ("[fixation]", stored.fixation == now.fixation),
        ("[analysis]", stored.analysis == now.analysis),
        ("[[arrays]]", stored.arrays == now.arrays),
        ("[abort]", stored.abort.is_configured() == now.abort.is_configured()),
    ];
    for (table, is_same) in tables {
        ensure!(
            is_same,
            "{table} differs from what {} was started with; put it back as it was, or start a new session",
            session.path().display()
        );
    }
    Ok(())
}

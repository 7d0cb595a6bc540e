//! Runs a recorder on its own thread. A real tracker does not fall silent while RHX's disk is busy.

use super::recorder::Recorder;
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Result, anyhow};
use crossbeam_channel::{Sender, bounded};
use std::thread::JoinHandle;

/// At least two seconds of bursts.
const JOBS_QUEUED: usize = 128;

type Job = Box<dyn FnOnce(&mut dyn Recorder) -> Result<()> + Send>;

pub struct Background {
    worker: Option<(Sender<Job>, JoinHandle<Result<()>>)>,
    end: Option<i64>,
}

impl Background {
    pub fn new(mut recorder: Box<dyn Recorder>) -> Self {
        let (jobs, queued) = bounded::<Job>(JOBS_QUEUED);
        let thread = std::thread::spawn(move || queued.into_iter().try_for_each(|job| job(&mut *recorder)));
        Self { worker: Some((jobs, thread)), end: None }
    }

    /// The worker leaves early only with an error, which is then returned.
    fn queue(&mut self, job: Job) -> Result<()> {
        if self.worker.as_ref().is_some_and(|(jobs, _)| jobs.send(job).is_ok()) {
            Ok(())
        } else {
            self.finish()
        }
    }
}

impl Recorder for Background {
    fn start(&mut self, info: &RecordingInfo, now_s: f64) -> Result<()> {
        let info = info.clone();
        self.queue(Box::new(move |recorder| recorder.start(&info, now_s)))
    }

    fn write(&mut self, block: &Block) -> Result<()> {
        self.end = Some(block.end());
        let block = block.clone();
        self.queue(Box::new(move |recorder| recorder.write(&block)))
    }

    fn stop(&mut self) -> Result<()> {
        self.end = None;
        self.queue(Box::new(|recorder| recorder.stop()))
    }

    fn end(&self) -> Option<i64> {
        self.end
    }

    fn forget(&mut self, sample: i64) -> Result<()> {
        self.queue(Box::new(move |recorder| recorder.forget(sample)))
    }

    fn finish(&mut self) -> Result<()> {
        let Some((jobs, thread)) = self.worker.take() else { return Ok(()) };
        drop(jobs);
        thread.join().map_err(|_| anyhow!("the thread that writes the recording has panicked"))?
    }
}

//! RHX's two ways to hand over voltage: a folder of files, and TCP.

use crate::amplifier::{Block, RecordingInfo};
use crate::intan::{Format, RunMode, Writer, WriterOptions, rhx};
use crate::rig::Fault;
use anyhow::Result;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Files that are deleted once read are split this often, so that few bytes wait on the disk.
pub const SHORT_SPLIT_S: f64 = 4.0;
/// An overloaded RHX delivers this share of real time, for this long.
const LAG_SHARE: f64 = 0.7;
const LAG_S: f64 = 25.0;

pub trait Recorder: Send {
    /// Waits up to `timeout` for the consumer to be connected.
    fn is_heard(&mut self, _timeout: Duration) -> bool {
        true
    }

    fn start(&mut self, info: &RecordingInfo, now_s: f64) -> Result<()>;

    fn write(&mut self, block: &Block) -> Result<()>;

    /// Hands over all that it can of a recording that is about to stop.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn stop(&mut self) -> Result<()>;

    /// One past the last sample of the present recording that the consumer can get now.
    fn end(&self) -> Option<i64>;

    /// Deletes what it can of all that lies before this sample of the present recording.
    fn forget(&mut self, _sample: i64) -> Result<()> {
        Ok(())
    }

    fn suffer(&mut self, _fault: Fault) {}

    /// Returns once all that was asked of it is done.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Folder {
    folder: PathBuf,
    format: Format,
    short_splits: bool,
    opened: SystemTime,
    writer: Option<Writer>,
    /// The directories of earlier recordings.
    stopped: Vec<PathBuf>,
}

impl Folder {
    pub fn new(folder: PathBuf, format: Format, short_splits: bool) -> Self {
        Self { folder, format, short_splits, opened: SystemTime::now(), writer: None, stopped: Vec::new() }
    }
}

impl Recorder for Folder {
    fn start(&mut self, info: &RecordingInfo, now_s: f64) -> Result<()> {
        let options = WriterOptions {
            started: self.opened + Duration::from_secs_f64(now_s),
            split_samples: self.short_splits.then_some((SHORT_SPLIT_S * info.sample_rate_hz) as u64),
            ..WriterOptions::new(self.format)
        };
        self.writer = Some(Writer::create(&self.folder, info, options)?);
        Ok(())
    }

    fn write(&mut self, block: &Block) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.write(block))
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), Writer::flush)
    }

    fn stop(&mut self) -> Result<()> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        self.stopped.push(writer.directory().to_owned());
        writer.finish().map(drop)
    }

    fn end(&self) -> Option<i64> {
        self.writer.as_ref()?.readable_end()
    }

    fn forget(&mut self, sample: i64) -> Result<()> {
        if sample > 0 {
            self.stopped.drain(..).try_for_each(std::fs::remove_dir_all)?;
        }
        self.writer.as_mut().map_or(Ok(()), |writer| writer.delete_before(sample))
    }
}

pub struct Stream {
    server: rhx::Server,
    rate_hz: f64,
    /// How many more frames are handed over too slowly.
    lagging_frames: Option<usize>,
}

impl Stream {
    pub fn open(info: &RecordingInfo) -> Result<Self> {
        let server = rhx::Server::start(info, rhx::ServerOptions::default())?;
        Ok(Self { server, rate_hz: info.sample_rate_hz, lagging_frames: None })
    }

    pub fn address(&self) -> String {
        self.server.address().to_string()
    }
}

impl Recorder for Stream {
    fn is_heard(&mut self, timeout: Duration) -> bool {
        self.server.wait_for_client(timeout)
    }

    fn start(&mut self, _: &RecordingInfo, _: f64) -> Result<()> {
        self.server.set_mode(RunMode::Record);
        Ok(())
    }

    fn write(&mut self, block: &Block) -> Result<()> {
        if let Some(frames) = self.lagging_frames {
            self.lagging_frames = frames.checked_sub(block.frames());
            if self.lagging_frames.is_none() {
                self.server.inject(rhx::Fault::FallBehind(1.0));
            }
        }
        self.server.push(block);
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.server.set_mode(RunMode::Stop);
        Ok(())
    }

    fn end(&self) -> Option<i64> {
        self.server.released_end()
    }

    fn suffer(&mut self, fault: Fault) {
        self.server.inject(match fault {
            Fault::RhxDisconnect => rhx::Fault::DropDataConnection,
            Fault::RhxLayoutChange => rhx::Fault::ChangeLayout,
            Fault::RhxLag => {
                self.lagging_frames = Some((LAG_S * self.rate_hz) as usize);
                rhx::Fault::FallBehind(LAG_SHARE)
            }
            _ => return,
        });
    }
}

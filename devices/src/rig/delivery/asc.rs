//! Gaze as an EyeLink `.asc` file: the left eye, in pixels, on the task's clock.

use super::outlet::{Outlet, position};
use super::tables::TextFile;
use crate::events::GazeSample;
use anyhow::Result;
use std::path::Path;

pub const SCREEN_TOML: &str =
    "{ width_px = 1920, height_px = 1080, width_mm = 480, height_mm = 270, distance_mm = 500 }";
const CENTRE_PX: [f32; 2] = [959.5, 539.5];
/// The distance to that screen, in its pixels.
const DISTANCE_PX: f32 = 2000.0;

pub struct AscFile {
    file: TextFile,
    rate_hz: u32,
    last_ms: Option<i64>,
}

impl AscFile {
    pub fn create(path: &Path, rate_hz: u32) -> Result<Self> {
        let file = TextFile::create(
            path,
            "** CONVERTED FROM virtual.edf\n** SOURCE: spikeloop's virtual rig\n**\n",
        )?;
        Ok(Self { file, rate_hz, last_ms: None })
    }
}

impl Outlet for AscFile {
    fn gaze(&mut self, sample: &GazeSample) -> Result<()> {
        let ms = (sample.time_s * 1e3).round() as i64;
        match self.last_ms.replace(ms) {
            // A slow task clock now and then puts two samples in one millisecond.
            Some(last_ms) if last_ms == ms => return Ok(()),
            Some(_) => {}
            None => self.file.line(format_args!(
                "MSG\t{ms} GAZE_COORDS 0.00 0.00 1919.00 1079.00\nSTART\t{ms} \tLEFT\tSAMPLES\tEVENTS\n\
                 PRESCALER\t1\nVPRESCALER\t1\nPUPIL\tAREA\n\
                 EVENTS\tGAZE\tLEFT\tRATE\t{0}.00\tTRACKING\tCR\tFILTER\t2\n\
                 SAMPLES\tGAZE\tLEFT\tRATE\t{0}.00\tTRACKING\tCR\tFILTER\t2",
                self.rate_hz
            ))?,
        }
        match position(sample).map(|at| at.map(|deg| DISTANCE_PX * deg.to_radians().tan())) {
            Some([x, y]) => {
                let (x, y) = (CENTRE_PX[0] + x, CENTRE_PX[1] - y);
                self.file.line(format_args!("{ms}\t{x:7.1}\t{y:7.1}\t 1200.0\t..."))
            }
            None => self.file.line(format_args!("{ms}\t   .\t   .\t    0.0\t...")),
        }
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(ms) = self.last_ms {
            self.file.line(format_args!("END\t{} \tSAMPLES\tEVENTS\tRES\t  34.91\t  34.91", ms + 1))?;
        }
        self.file.flush()
    }
}

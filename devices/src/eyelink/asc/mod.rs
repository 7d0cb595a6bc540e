//! Reads the text that SR Research's converter makes of a tracker's file, plain or gzipped.

mod fields;
mod gzip;

use anyhow::{Context, Result, bail, ensure};
use fields::Fields;
use serde::Serialize;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

/// The longest line. The tracker's messages are cut at a few hundred bytes.
pub const MAX_LINE_BYTES: usize = 1 << 18;

/// What a sample's x and y are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    /// In the tracker's screen coordinates.
    Gaze,
    Href,
    Pupil,
}

/// What a block's `SAMPLES` line says about the samples that follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub position: Position,
    /// Left, right.
    pub eyes: [bool; 2],
    pub rate_hz: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EyeSample {
    /// `None` while the eye is lost.
    pub position: Option<[f64; 2]>,
    pub pupil: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// At 2000 Hz the converter writes each millisecond twice; the second has 0.5 added here.
    pub time_ms: f64,
    /// Left, right; `None` for an eye that is not tracked.
    pub eyes: [Option<EyeSample>; 2],
}

/// Only samples are in time order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    Start {
        time_ms: f64,
    },
    Format(Format),
    Sample(Sample),
    /// With the block's mean screen units per degree.
    End {
        time_ms: f64,
        resolution: Option<[f64; 2]>,
    },
    Message {
        time_ms: f64,
        text: &'a [u8],
    },
    /// The input port has changed.
    Input {
        time_ms: f64,
        value: u16,
    },
    /// A button, or a fixation, saccade or blink that the tracker found.
    Event {
        keyword: &'a [u8],
    },
}

/// The left, top, right and bottom in a message such as `GAZE_COORDS 0 0 1023 767`.
pub fn coordinates(text: &[u8], name: &str) -> Option<[f64; 4]> {
    let mut fields = Fields(text);
    // A number before the name is an offset in time.
    fields.by_ref().take(2).find(|field| *field == name.as_bytes())?;
    let mut numbers = fields.filter(|field| *field != b"=").map(fields::number);
    Some([numbers.next()??, numbers.next()??, numbers.next()??, numbers.next()??])
}

/// Streams the file through `visit`, in constant memory. A name that ends in `.gz` is unpacked.
pub fn read(path: &Path, visit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
    let mut read = || {
        let mut file = File::open(path)?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            parse(&mut gzip::Unpacker::new(file), visit)
        } else {
            parse(&mut file, visit)
        }
    };
    read().with_context(|| format!("cannot read the EyeLink file {}", path.display()))
}

/// Streams unpacked text through `visit`.
pub fn parse(text: &mut dyn Read, visit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
    let mut parser = Parser { format: None, prescaler: 1.0, last_ms: f64::NAN, recognised: false };
    let mut buffer = vec![0; MAX_LINE_BYTES];
    let (mut filled, mut number) = (0, 1_u64);
    loop {
        let count = match text.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            outcome => outcome.with_context(|| format!("it is damaged at line {number}; copy it again"))?,
        };
        if count == 0 {
            break;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[filled..filled + count]).map(|end| filled + end) {
            let record = parser.line(&buffer[start..end]);
            record
                .and_then(|record| record.map_or(Ok(()), &mut *visit))
                .with_context(|| format!("line {number}"))?;
            start = end + 1;
            number += 1;
        }
        buffer.copy_within(start..filled + count, 0);
        filled = filled + count - start;
        ensure!(
            filled < MAX_LINE_BYTES,
            "line {number} is over {MAX_LINE_BYTES} bytes; convert the .edf with edf2asc"
        );
    }
    // A last line without its end may have been cut short, and then it is left out.
    if let Ok(Some(record)) = parser.line(&buffer[..filled]) {
        visit(record).with_context(|| format!("line {number}"))?;
    }
    ensure!(
        parser.recognised,
        "it has no header, block or message of an .asc file; convert the .edf with edf2asc"
    );
    Ok(())
}

struct Parser {
    format: Option<Format>,
    prescaler: f64,
    last_ms: f64,
    recognised: bool,
}

impl Parser {
    fn line<'a>(&mut self, line: &'a [u8]) -> Result<Option<Record<'a>>> {
        match line.first() {
            Some(b'0'..=b'9') => Ok(Some(Record::Sample(self.sample(Fields(line))?))),
            Some(b'A'..=b'Z') => {
                let record = self.keyword(Fields(line))?;
                self.recognised |= record.is_some();
                Ok(record)
            }
            // Comments, and the indented rest of a calibration message, which can look like a sample.
            _ => {
                self.recognised |= line.starts_with(b"** ");
                Ok(None)
            }
        }
    }

    fn sample(&mut self, mut fields: Fields) -> Result<Sample> {
        let Some(format) = self.format else {
            bail!("a sample comes before any START or SAMPLES line; convert the .edf again, with its events")
        };
        let written_ms = fields.number("a time")?;
        let repeated = std::mem::replace(&mut self.last_ms, written_ms) == written_ms;
        let mut eyes = [None; 2];
        for (eye, _) in eyes.iter_mut().zip(format.eyes).filter(|(_, tracked)| *tracked) {
            let (x, y) = (fields.optional_number("x")?, fields.optional_number("y")?);
            let pupil = fields.optional_number("a pupil size")?.unwrap_or(0.0);
            // The converter can be told to write the tracker's own mark, or a huge number.
            let position = x.zip(y).map(<[f64; 2]>::from);
            let seen =
                position.filter(|position| position.iter().all(|&value| value != -32768.0 && value < 1e8));
            *eye = Some(EyeSample {
                position: seen.map(|[x, y]| [x / self.prescaler, y / self.prescaler]),
                pupil,
            });
        }
        Ok(Sample { time_ms: if repeated { written_ms + 0.5 } else { written_ms }, eyes })
    }

    fn keyword<'a>(&mut self, mut fields: Fields<'a>) -> Result<Option<Record<'a>>> {
        let keyword = fields.next().unwrap_or_default();
        let has = move |word: &[u8]| { fields }.any(|field| field == word);
        let after = move |word: &[u8]| {
            let mut rest = fields;
            rest.find(|field| *field == word);
            rest.map(fields::number)
        };
        let eyes = || [has(b"LEFT"), has(b"RIGHT")];
        Ok(Some(match keyword {
            b"MSG" => Record::Message { time_ms: fields.number("a time")?, text: fields.0.trim_ascii() },
            b"START" => {
                self.format = Some(Format { position: Position::Gaze, eyes: eyes(), rate_hz: None });
                (self.prescaler, self.last_ms) = (1.0, f64::NAN);
                Record::Start { time_ms: fields.number("a time")? }
            }
            b"SAMPLES" => {
                let position = match fields.next() {
                    Some(b"GAZE") => Position::Gaze,
                    Some(b"HREF") => Position::Href,
                    Some(b"PUPIL") => Position::Pupil,
                    _ => bail!("SAMPLES is not followed by GAZE, HREF or PUPIL; convert the .edf again"),
                };
                let format = Format { position, eyes: eyes(), rate_hz: after(b"RATE").next().flatten() };
                Record::Format(*self.format.insert(format))
            }
            b"END" => {
                let mut numbers = after(b"RES");
                let resolution = numbers.next().flatten().zip(numbers.next().flatten()).map(<[f64; 2]>::from);
                Record::End { time_ms: fields.number("a time")?, resolution }
            }
            b"INPUT" => {
                Record::Input { time_ms: fields.number("a time")?, value: fields.number("a value")? as u16 }
            }
            b"PRESCALER" => {
                self.prescaler = fields.number("a divisor")?;
                ensure!(self.prescaler >= 1.0, "PRESCALER is below 1; convert the .edf again");
                return Ok(None);
            }
            b"SFIX" | b"EFIX" | b"SSACC" | b"ESACC" | b"SBLINK" | b"EBLINK" | b"BUTTON" => {
                Record::Event { keyword }
            }
            _ => return Ok(None),
        }))
    }
}

//! The header that all three file formats share.

use crate::amplifier::{AnalogScale, Channel, DigitalLine, MAX_CHANNELS, RecordingInfo};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

pub(super) const RHD_MAGIC: u32 = 0xC691_2702;
const RHS_MAGIC: u32 = 0xD691_27AC;
/// What an unsigned amplifier word reads at zero volts.
pub(super) const AMPLIFIER_ZERO: u16 = 0x8000;
const MAX_HEADER_BYTES: u64 = 8 << 20;
const MAX_TEXT_BYTES: u32 = 1 << 18;
const MAX_OTHER_SIGNALS: usize = 1024;

pub(super) const BOARD_MODES: [(i16, AnalogScale); 4] = [
    (0, USB_BOARD_SCALE),
    (1, AnalogScale { volts_per_step: 152.59e-6, zero: 32768 }),
    (13, CONTROLLER_SCALE),
    (14, CONTROLLER_SCALE),
];
pub(super) const USB_BOARD_SCALE: AnalogScale = AnalogScale { volts_per_step: 50.354e-6, zero: 0 };
pub(super) const CONTROLLER_SCALE: AnalogScale = AnalogScale { volts_per_step: 312.5e-6, zero: 32768 };

/// What a header says, counting only the signals that are saved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// From a stimulation controller (`.rhs`).
    pub rhs: bool,
    pub version: (i16, i16),
    pub board_mode: i16,
    /// RHX's notch filter. From version 3.0 the saved voltage has been through it.
    pub notch_hz: Option<u8>,
    pub notes: [String; 3],
    /// Controller inputs that exist but are not being saved.
    pub unsaved_inputs: Vec<String>,
    pub(super) info: RecordingInfo,
    pub(super) others: OtherSignals,
    pub(super) bytes: u64,
}

/// Signals that take room in a file and are not delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct OtherSignals {
    pub auxiliary: usize,
    pub supply: usize,
    pub temperature: usize,
    pub analog_out: usize,
    pub digital_out: usize,
    pub dc: bool,
}

impl Header {
    /// `None` while the file ends inside its header.
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let mut fields = Fields { input: BufReader::with_capacity(1 << 16, file), offset: 0 };
        match fields.header() {
            Ok(header) => Ok(Some(header)),
            Err(error) if is_end_of_file(&error) => Ok(None),
            Err(error) => Err(error.context(format!(
                "{}: cannot read an Intan header near byte {}; name an intact .rhd or .rhs file",
                path.display(),
                fields.offset
            ))),
        }
    }

    /// Whether data under the two headers have the same layout and meaning.
    pub(super) fn matches(&self, other: &Self) -> bool {
        (self.rhs, self.version, self.notch_hz, self.others, &self.info)
            == (other.rhs, other.version, other.notch_hz, other.others, &other.info)
    }

    /// The sample number that a recording's first timestamp stands for.
    pub(super) fn first_sample(&self, timestamp: i32) -> i64 {
        if !self.rhs && self.version < (1, 2) { i64::from(timestamp as u32) } else { timestamp.into() }
    }
}

fn is_end_of_file(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

struct Fields {
    input: BufReader<File>,
    offset: u64,
}

impl Fields {
    fn header(&mut self) -> Result<Header> {
        let rhs = match u32::from_le_bytes(self.take()?) {
            RHD_MAGIC => false,
            RHS_MAGIC => true,
            other => bail!("it starts with {other:#010x}, which is not Intan's mark"),
        };
        let version = (self.i16()?, self.i16()?);
        let mut header = Header { rhs, version, ..Header::default() };
        let rate = self.f32()?;
        ensure!((100.0..=1e6).contains(&rate), "the sample rate of {rate} Hz is impossible");
        header.info.sample_rate_hz = rate.into();
        self.skip(if rhs { 34 } else { 26 })?;
        header.notch_hz = match self.i16()? {
            1 => Some(50),
            2 => Some(60),
            _ => None,
        };
        self.skip(if rhs { 24 } else { 8 })?;
        header.notes = [self.text()?, self.text()?, self.text()?];
        if rhs {
            header.others.dc = self.i16()? != 0;
        } else if version >= (1, 1) {
            header.others.temperature = self.count()?;
        }
        if rhs || version >= (1, 3) {
            header.board_mode = self.i16()?;
        }
        let mode = BOARD_MODES.iter().find(|(mode, _)| *mode == header.board_mode);
        header.info.analog_scale =
            mode.with_context(|| format!("board mode {} is unknown", header.board_mode))?.1;
        if rhs || version >= (2, 0) {
            let _reference = self.text()?;
        }
        for _ in 0..self.count()? {
            let (_name, _prefix, enabled) = (self.text()?, self.text()?, self.i16()? != 0);
            let (channels, _amplifiers) = (self.count()?, self.i16()?);
            // RHX writes and reads the records of a disabled group; older programs wrote none.
            if enabled || version >= (3, 0) {
                (0..channels).try_for_each(|_| self.channel(&mut header))?;
            }
        }
        header.bytes = self.offset;
        Ok(header)
    }

    fn channel(&mut self, header: &mut Header) -> Result<()> {
        let (name, custom_name) = (self.text()?, self.text()?);
        let (order, _display_order) = (self.i16()?, self.i16()?);
        let (kind, enabled) = (self.i16()?, self.i16()? != 0);
        self.skip(if header.rhs { 14 } else { 12 })?;
        let (impedance, _phase) = (self.f32()?, self.f32()?);
        // The name becomes part of a file name.
        ensure!(!name.contains(['/', '\\']), "the channel name {name:?} holds a path");
        let Header { info, others, .. } = header;
        match (kind, header.rhs, enabled) {
            (3, _, false) | (4, false, false) | (5, true, false) => header.unsaved_inputs.push(name),
            (_, _, false) => {}
            (0, ..) => {
                let impedance_ohms = (impedance.is_finite() && impedance > 0.0).then_some(impedance);
                info.channels.push(Channel { name, custom_name, impedance_ohms });
            }
            (1, false, _) => others.auxiliary += 1,
            (2, false, _) => others.supply += 1,
            (3, ..) => info.analog_inputs.push(name),
            (4, true, _) => others.analog_out += 1,
            (4, false, _) | (5, true, _) => {
                ensure!((0..16).contains(&order), "digital input {name:?} claims bit {order} of 16");
                info.digital_inputs.push(DigitalLine { name, bit: order as u8 });
            }
            (5, false, _) | (6, true, _) => others.digital_out += 1,
            _ => bail!("channel {name:?} has the unknown type {kind}"),
        }
        ensure!(info.channels.len() <= MAX_CHANNELS, "it has more than {MAX_CHANNELS} amplifier channels");
        let inputs = info.analog_inputs.len() + info.digital_inputs.len();
        ensure!(
            inputs + others.auxiliary + others.supply + others.analog_out <= MAX_OTHER_SIGNALS,
            "it has more than {MAX_OTHER_SIGNALS} signals besides its amplifier channels"
        );
        Ok(())
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.input.read_exact(bytes)?;
        self.offset += bytes.len() as u64;
        ensure!(self.offset <= MAX_HEADER_BYTES, "it is longer than {MAX_HEADER_BYTES} bytes");
        Ok(())
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn skip(&mut self, bytes: usize) -> Result<()> {
        self.fill(&mut [0; 64][..bytes])
    }

    fn i16(&mut self) -> Result<i16> {
        self.take().map(i16::from_le_bytes)
    }

    fn f32(&mut self) -> Result<f32> {
        self.take().map(f32::from_le_bytes)
    }

    fn count(&mut self) -> Result<usize> {
        usize::try_from(self.i16()?).ok().context("a count is negative")
    }

    fn text(&mut self) -> Result<String> {
        let bytes = match u32::from_le_bytes(self.take()?) {
            u32::MAX => 0,
            bytes => bytes,
        };
        ensure!(bytes <= MAX_TEXT_BYTES && bytes % 2 == 0, "a text claims to be {bytes} bytes long");
        let mut units = vec![0_u16; bytes as usize / 2];
        self.fill(bytemuck::cast_slice_mut(&mut units))?;
        Ok(String::from_utf16_lossy(&units))
    }
}

//! A version 3.4 `.rhd` header for a set of channels.

use super::header::{BOARD_MODES, RHD_MAGIC};
use crate::amplifier::RecordingInfo;

struct Record<'a> {
    name: &'a str,
    custom_name: &'a str,
    order: usize,
    impedance_ohms: f32,
}

#[derive(Default)]
struct Bytes(Vec<u8>);

pub(super) fn header_bytes(info: &RecordingInfo) -> Vec<u8> {
    let mut out = Bytes::default();
    out.0.extend(RHD_MAGIC.to_le_bytes());
    out.words(&[3, 4]);
    out.floats(&[info.sample_rate_hz as f32]);
    // The chip's filters as RHX sets them by default, no notch, and the impedance test frequency.
    out.words(&[1]);
    out.floats(&[0.777, 0.0945, 7604.0, 1.0, 0.1, 7500.0]);
    out.words(&[0]);
    out.floats(&[1000.0, 1000.0]);
    (0..3).for_each(|_note| out.text(""));
    let mode = BOARD_MODES.iter().find(|(_, scale)| *scale == info.analog_scale);
    out.words(&[0, mode.map_or(13, |(mode, _)| *mode as usize)]);
    out.text("n/a");

    let ports: Vec<_> = info.channels.chunk_by(|a, b| port(&a.name) == port(&b.name)).collect();
    out.words(&[ports.len() + 2]);
    for channels in ports {
        let records = channels.iter().enumerate().map(|(order, channel)| Record {
            name: &channel.name,
            custom_name: &channel.custom_name,
            order,
            impedance_ohms: channel.impedance_ohms.unwrap_or(0.0),
        });
        let port = port(&channels[0].name);
        out.group(&format!("Port {port}"), port, 0, records.collect());
    }
    let input = |order, name| Record { name, custom_name: name, order, impedance_ohms: 0.0 };
    let analog = info.analog_inputs.iter().enumerate().map(|(order, name)| input(order, name));
    out.group("Analog Input Ports", "ANALOG-IN", 3, analog.collect());
    let digital = info.digital_inputs.iter().map(|line| input(line.bit.into(), &line.name));
    out.group("Digital Input Ports", "DIGITAL-IN", 4, digital.collect());
    out.0
}

/// The `A` of `A-003`.
pub(super) fn port(channel: &str) -> &str {
    channel.split_once('-').map_or("", |(port, _)| port)
}

impl Bytes {
    fn group(&mut self, name: &str, prefix: &str, kind: usize, records: Vec<Record>) {
        self.text(name);
        self.text(prefix);
        let amplifiers = if kind == 0 { records.len() } else { 0 };
        self.words(&[usize::from(!records.is_empty()), records.len(), amplifiers]);
        for Record { name, custom_name, order, impedance_ohms } in records {
            self.text(name);
            self.text(custom_name);
            self.words(&[order, order, kind, 1, order % 32, order / 32, 1, 0, 0, 0]);
            self.floats(&[impedance_ohms, 0.0]);
        }
    }

    fn words(&mut self, words: &[usize]) {
        self.0.extend(words.iter().flat_map(|&word| (word as u16).to_le_bytes()));
    }

    fn floats(&mut self, floats: &[f32]) {
        self.0.extend(floats.iter().flat_map(|float| float.to_le_bytes()));
    }

    fn text(&mut self, text: &str) {
        self.0.extend((2 * text.encode_utf16().count() as u32).to_le_bytes());
        self.0.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    }
}

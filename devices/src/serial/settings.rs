//! The `[abort.serial]` table of the rig file.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SerialSignal {
    Byte,
    /// A pulse on a pin of a board that runs Firmata 2.5 or later.
    Firmata,
    /// A pulse on one of the port's own control lines.
    Rts,
    Dtr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SerialSettings {
    pub port: String,
    pub baud: u32,
    pub signal: SerialSignal,
    pub byte: u8,
    /// It has no default, since a wrong pin could be the reward line.
    pub pin: Option<u8>,
    pub pulse_ms: f64,
}

impl Default for SerialSettings {
    fn default() -> Self {
        Self {
            port: String::new(),
            baud: 57_600,
            signal: SerialSignal::Byte,
            byte: b'A',
            pin: None,
            pulse_ms: 20.0,
        }
    }
}

impl SerialSettings {
    pub fn validate(&self) -> Result<()> {
        let Self { port, baud, signal, pin, pulse_ms, .. } = self;
        ensure!(!port.is_empty(), "abort.serial needs a port, such as \"COM3\" or \"/dev/ttyACM0\"");
        ensure!((300..=12_000_000).contains(baud), "abort.serial.baud is {baud}; give 300 to 12000000");
        ensure!((1.0..=1000.0).contains(pulse_ms), "abort.serial.pulse_ms is {pulse_ms}; give 1 to 1000");
        if *signal == SerialSignal::Firmata {
            ensure!(
                pin.is_some_and(|pin| pin < 128),
                "a Firmata pulse needs abort.serial.pin, from 0 to 127"
            );
        } else {
            ensure!(pin.is_none(), "abort.serial.pin needs abort.serial.signal = \"firmata\"");
        }
        Ok(())
    }

    /// Without a pin, the number that Firmata keeps for none.
    pub(super) fn firmata_pin(&self) -> u8 {
        self.pin.unwrap_or(127)
    }
}

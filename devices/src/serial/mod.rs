//! Trial aborts over a serial port.

mod settings;

pub use settings::{SerialSettings, SerialSignal};

use crate::events::AbortOutput;
use crate::notice::Notice;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use serialport::{ClearBuffer, SerialPort};
use std::time::Duration;

const KEY: &str = "abort.serial";
const CHECK_EVERY_S: f64 = 0.1;
const REOPEN_EVERY: Duration = Duration::from_millis(250);
/// On Windows a write waits for the device, and a timeout of zero means for ever.
const WRITE_TIMEOUT: Duration = Duration::from_millis(if cfg!(windows) { 10 } else { 0 });

const FIRMATA_SET_PIN_MODE: u8 = 0xF4;
const FIRMATA_SET_PIN_VALUE: u8 = 0xF5;
const FIRMATA_OUTPUT: u8 = 1;

type Port = Box<dyn SerialPort>;

/// Signals an abort as a byte or a pulse. Opening and closing a port can take seconds, so a thread
/// of its own does both, and opens the port again whenever it has failed.
pub struct SerialAbort {
    settings: SerialSettings,
    port: Option<Port>,
    opened: Receiver<serialport::Result<Port>>,
    failed: Sender<Port>,
    pulse_ends_s: Option<f64>,
    next_check_s: f64,
    notice: Option<Notice>,
    /// Whether the operator knows that the port is gone.
    alarmed: bool,
}

impl SerialAbort {
    /// Returns at once. A port that cannot be opened is an alarm from [`tend`](Self::tend).
    pub fn new(settings: &SerialSettings) -> Self {
        let (send_opened, opened) = bounded(1);
        let (failed, receive_failed) = bounded(1);
        let for_thread = settings.clone();
        std::thread::spawn(move || keep_open(&for_thread, &send_opened, &receive_failed));
        Self {
            settings: settings.clone(),
            port: None,
            opened,
            failed,
            pulse_ends_s: None,
            next_check_s: 0.0,
            notice: None,
            alarmed: false,
        }
    }

    fn adopt_port(&mut self) {
        match self.opened.try_recv() {
            Ok(Ok(port)) => {
                self.port = Some(port);
                self.alarmed = false;
                self.notice = Some(Notice::info(KEY, format!("aborts go to {}", self.settings.port)));
            }
            Ok(Err(error)) if !self.alarmed => self.alarm(&format!("cannot be opened ({error})")),
            _ => {}
        }
    }

    fn alarm(&mut self, what: &str) {
        let port = &self.settings.port;
        let message =
            format!("the serial port {port} {what}; check its cable and abort.serial. It is retried");
        self.notice = Some(Notice::alarm(KEY, message));
        self.alarmed = true;
    }

    /// Returns whether it worked.
    fn with_port(
        &mut self,
        action: impl FnOnce(&mut Port, &SerialSettings) -> serialport::Result<()>,
    ) -> bool {
        let Some(mut port) = self.port.take() else { return false };
        match action(&mut port, &self.settings) {
            Ok(()) => self.port = Some(port),
            Err(error) => {
                self.alarm(&format!("has failed ({error})"));
                self.pulse_ends_s = None;
                drop(self.failed.try_send(port));
            }
        }
        self.port.is_some()
    }
}

impl AbortOutput for SerialAbort {
    fn abort(&mut self, trial: i64, now_s: f64) {
        if self.port.is_none() {
            self.adopt_port();
        }
        if self.with_port(|port, settings| signal(port, settings, true)) {
            self.pulse_ends_s = Some(now_s + self.settings.pulse_ms / 1e3);
        } else {
            self.alarm(&format!("is not working, so the abort of trial {trial} was not sent"));
        }
    }

    fn tend(&mut self, now_s: f64, sink: &mut dyn FnMut(Notice)) {
        // An alarm is passed on before a port that has come back can replace it.
        if self.port.is_none() && self.notice.is_none() {
            self.adopt_port();
        }
        if self.pulse_ends_s.take_if(|ends_s| now_s >= *ends_s).is_some() {
            self.with_port(|port, settings| signal(port, settings, false));
        }
        if now_s >= self.next_check_s && self.pulse_ends_s.is_none() {
            self.next_check_s = now_s + CHECK_EVERY_S;
            self.with_port(check);
        }
        self.notice.take().into_iter().for_each(sink);
    }
}

impl Drop for SerialAbort {
    fn drop(&mut self) {
        // A line left high would abort every later trial.
        if self.pulse_ends_s.is_some() {
            self.with_port(|port, settings| signal(port, settings, false));
        }
    }
}

fn signal(port: &mut Port, settings: &SerialSettings, on: bool) -> serialport::Result<()> {
    match settings.signal {
        SerialSignal::Byte if on => Ok(port.write_all(&[settings.byte])?),
        SerialSignal::Byte => Ok(()),
        SerialSignal::Firmata => {
            Ok(port.write_all(&[FIRMATA_SET_PIN_VALUE, settings.firmata_pin(), on.into()])?)
        }
        SerialSignal::Rts => port.write_request_to_send(on),
        SerialSignal::Dtr => port.write_data_terminal_ready(on),
    }
}

fn prepare(port: &mut Port, settings: &SerialSettings) -> serialport::Result<()> {
    if settings.signal == SerialSignal::Firmata {
        port.write_all(&[FIRMATA_SET_PIN_MODE, settings.firmata_pin(), FIRMATA_OUTPUT])?;
    }
    signal(port, settings, false)
}

/// Fails once the port is unplugged.
fn check(port: &mut Port, settings: &SerialSettings) -> serialport::Result<()> {
    if port.bytes_to_read()? > 0 {
        port.clear(ClearBuffer::Input)?;
        // Opening the port resets an Arduino, which announces itself when it is ready to listen.
        prepare(port, settings)?;
    }
    Ok(())
}

/// Runs until the [`SerialAbort`] is dropped.
fn keep_open(settings: &SerialSettings, opened: &Sender<serialport::Result<Port>>, failed: &Receiver<Port>) {
    loop {
        let port = serialport::new(&settings.port, settings.baud).timeout(WRITE_TIMEOUT).open();
        let port = port.and_then(|mut port| prepare(&mut port, settings).map(|()| port));
        let is_open = port.is_ok();
        if opened.send(port).is_err() {
            return;
        }
        if is_open {
            let Ok(port) = failed.recv() else { return };
            // An abort that is still queued would hit a later trial.
            drop(port.clear(ClearBuffer::Output));
        }
        if matches!(failed.recv_timeout(REOPEN_EVERY), Err(RecvTimeoutError::Disconnected)) {
            return;
        }
    }
}

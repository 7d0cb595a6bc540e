use serialport::{SerialPort, TTYPort};
use spikeloop_devices::events::AbortOutput;
use spikeloop_devices::notice::{Level, Notice};
use spikeloop_devices::serial::{SerialAbort, SerialSettings, SerialSignal};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);

struct Bench {
    output: SerialAbort,
    now_s: f64,
    socket: PathBuf,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new(signal: SerialSignal, pin: Option<u8>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("port");
        let settings =
            SerialSettings { port: socket.to_str().unwrap().into(), signal, pin, ..Default::default() };
        settings.validate().unwrap();
        Self { output: SerialAbort::new(&settings), now_s: 0.0, socket, _folder: folder }
    }

    /// Both ends of a pseudo-terminal: the device's, and one that keeps it from hanging up.
    fn plug_in(&self) -> (TTYPort, TTYPort) {
        let (mut device, port) = TTYPort::pair().unwrap();
        device.set_timeout(PATIENCE).unwrap();
        std::os::unix::fs::symlink(port.name().unwrap(), &self.socket).unwrap();
        (device, port)
    }

    fn tend(&mut self, step_s: f64) -> Vec<Notice> {
        self.now_s += step_s;
        let mut notices = Vec::new();
        self.output.tend(self.now_s, &mut |notice| notices.push(notice));
        notices
    }

    fn until(&mut self, mut done: impl FnMut(Vec<Notice>) -> bool) {
        let start = Instant::now();
        while !done(self.tend(0.2)) {
            assert!(start.elapsed() < PATIENCE);
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn until_notice(&mut self, level: Level, words: &str) {
        self.until(|notices| {
            notices.iter().any(|notice| notice.level == level && notice.message.contains(words))
        });
    }
}

fn next<const N: usize>(device: &mut TTYPort) -> [u8; N] {
    let mut bytes = [0; N];
    device.read_exact(&mut bytes).unwrap();
    bytes
}

#[test]
fn an_unplugged_port_is_an_alarm_and_reopens_without_sending_old_aborts() {
    let mut bench = Bench::new(SerialSignal::Byte, None);
    bench.until_notice(Level::Alarm, "cannot be opened");
    let (mut device, port) = bench.plug_in();
    bench.until_notice(Level::Info, "aborts go to");
    bench.output.abort(1, bench.now_s);
    assert_eq!(next(&mut device), *b"A");

    // The link goes first, or it could lead to a terminal that is by then someone else's.
    std::fs::remove_file(&bench.socket).unwrap();
    drop((device, port));
    bench.until_notice(Level::Alarm, "has failed");
    bench.output.abort(2, bench.now_s);
    bench.until_notice(Level::Alarm, "trial 2 was not sent");

    let (mut device, mut port) = bench.plug_in();
    bench.until_notice(Level::Info, "aborts go to");
    bench.output.abort(3, bench.now_s);
    port.write_all(b".").unwrap();
    assert_eq!(next(&mut device), *b"A.");
}

#[test]
fn a_firmata_pin_is_set_up_pulsed_and_left_low() {
    const SET_UP: [u8; 6] = [0xF4, 7, 1, 0xF5, 7, 0];
    let mut bench = Bench::new(SerialSignal::Firmata, Some(7));
    let (mut device, mut port) = bench.plug_in();
    bench.until_notice(Level::Info, "aborts go to");
    assert_eq!(next(&mut device), SET_UP);

    // The board reports its version when it has booted, and has heard nothing until then.
    device.write_all(&[0xF9, 2, 5]).unwrap();
    bench.until(|_| device.bytes_to_read().unwrap() > 0);
    assert_eq!(next(&mut device), SET_UP);

    bench.output.abort(1, bench.now_s);
    bench.tend(0.019);
    port.write_all(b".").unwrap();
    bench.tend(0.002);
    assert_eq!(next(&mut device), [0xF5, 7, 1, b'.', 0xF5, 7, 0]);

    bench.output.abort(2, bench.now_s);
    drop(bench);
    assert_eq!(next(&mut device), [0xF5, 7, 1, 0xF5, 7, 0]);
}

#[test]
fn a_device_that_stops_reading_does_not_hold_up_the_guard() {
    let mut bench = Bench::new(SerialSignal::Byte, None);
    let _ends = bench.plug_in();
    bench.until_notice(Level::Info, "aborts go to");
    let refused = (0..10_000_000).any(|trial| {
        bench.output.abort(trial, 0.0);
        bench.tend(0.0).iter().any(|notice| notice.level == Level::Alarm)
    });
    assert!(refused);
}

#[test]
#[cfg(target_os = "linux")]
fn a_port_without_control_lines_is_an_alarm() {
    for signal in [SerialSignal::Rts, SerialSignal::Dtr] {
        let (_device, port) = TTYPort::pair().unwrap();
        let mut bench = Bench::new(signal, None);
        bench.output =
            SerialAbort::new(&SerialSettings { port: port.name().unwrap(), signal, ..Default::default() });
        bench.until_notice(Level::Alarm, "cannot be opened");
    }
}

#[test]
fn a_firmata_pin_is_never_guessed() {
    let settings =
        SerialSettings { port: "COM3".into(), signal: SerialSignal::Firmata, ..Default::default() };
    assert!(settings.validate().unwrap_err().to_string().contains("abort.serial.pin"));
}

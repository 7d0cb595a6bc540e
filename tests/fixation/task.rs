//! A task computer's side of the closed loop. The abort benchmark uses it too.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use spikeloop_devices::mworks::{Server, draw};
use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::os::fd::AsRawFd;

pub fn connect(context: &zmq::Context, kind: zmq::SocketType, address: &str) -> Result<zmq::Socket> {
    let socket = context.socket(kind)?;
    socket.set_linger(0)?;
    socket.set_rcvtimeo(60_000)?;
    socket.connect(address)?;
    Ok(socket)
}

/// The device's end of a new pseudo-terminal, and the name of the port.
pub fn serial_device() -> Result<(File, String)> {
    unsafe extern "C" {
        fn grantpt(device: c_int) -> c_int;
        fn unlockpt(device: c_int) -> c_int;
        fn ptsname(device: c_int) -> *const c_char;
    }
    let device = File::options().read(true).write(true).open("/dev/ptmx")?;
    let descriptor = device.as_raw_fd();
    // SAFETY: the descriptor is open, and the name is copied at once by the only thread that asks.
    let port = unsafe {
        ensure!(grantpt(descriptor) == 0 && unlockpt(descriptor) == 0 && !ptsname(descriptor).is_null());
        CStr::from_ptr(ptsname(descriptor)).to_str()?.to_owned()
    };
    Ok((device, port))
}

pub enum Task {
    Zmq { events: zmq::Socket, gaze: zmq::Socket },
    Mworks(Box<Server>),
}

fn send(socket: &zmq::Socket, message: Value) -> Result<()> {
    Ok(socket.send(message.to_string().as_bytes(), 0)?)
}

impl Task {
    pub fn start(&mut self, time_s: f64, trial: i64) -> Result<()> {
        match self {
            Self::Zmq { events, .. } => {
                send(events, json!({"type": "trial_start", "time_s": time_s, "trial": trial}))
            }
            Self::Mworks(server) => {
                server.set(time_s, "trial_number", trial)?;
                server.set(time_s, "trial_start_line", 1)?;
                server.set(time_s, "trial_start_line", 0)?;
                server.display(time_s, vec![draw::fixation_point([0.0; 2])])?;
                server.set(time_s, "eye_in_window", 1)
            }
        }
    }

    /// Shows the image whose file is `<number>.png`, or with `None` takes it away.
    pub fn show(&mut self, time_s: f64, image: Option<usize>) -> Result<()> {
        let file = image.map(|number| format!("{number}.png"));
        match self {
            Self::Zmq { events, .. } => file.map_or(Ok(()), |file| {
                send(events, json!({"type": "presentation", "time_s": time_s, "file": file}))
            }),
            Self::Mworks(server) => {
                let image =
                    file.zip(image).map(|(file, number)| draw::image(&file, &format!("{number:040}")));
                server.display(time_s, image.into_iter().chain([draw::fixation_point([0.0; 2])]).collect())
            }
        }
    }

    pub fn end(&mut self, time_s: f64, trial: i64) -> Result<()> {
        match self {
            Self::Zmq { events, .. } => {
                send(events, json!({"type": "trial_end", "time_s": time_s, "trial": trial}))
            }
            Self::Mworks(server) => {
                server.display(time_s, Vec::new())?;
                server.set(time_s, "eye_in_window", 0)
            }
        }
    }

    /// `None` is a lost eye.
    pub fn gaze(&mut self, time_s: f64, y_deg: Option<f64>) -> Result<()> {
        match self {
            Self::Zmq { gaze, .. } => {
                send(gaze, json!({"time_s": time_s, "x_deg": y_deg.map(|_| 0.0), "y_deg": y_deg}))
            }
            Self::Mworks(server) => server.gaze(time_s, y_deg.map(|y_deg| [0.0, y_deg])),
        }
    }
}

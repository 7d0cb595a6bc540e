//! A stand-in for MWServer, with the habits that a client must put up with.

mod data_file;
pub mod draw;
mod sockets;

use super::wire::{Event, builtin, code, map, system};
use anyhow::{Context, Result};
use data_file::DataFile;
use rmpv::Value;
use sockets::Sockets;
use std::path::Path;
use std::time::Duration;

const IDLE: i64 = 0;
const STOPPING: i64 = 1;
const RUNNING: i64 = 2;
const PAUSED: i64 = 3;

/// It has no thread and no clock: each call says what time it is, and clients are heard only in
/// [`serve`](Self::serve). A client that joins after [`load`](Self::load) has no codec until
/// [`announce_codec`](Self::announce_codec) or [`open_data_file`](Self::open_data_file).
pub struct Server {
    sockets: Option<Sockets>,
    /// In the order of their codes.
    variables: Vec<(String, Value)>,
    file: Option<DataFile>,
    messages_from_clients: usize,
    is_deaf: bool,
}

impl Server {
    /// Listens on loopback at `port` and the next one. With 0 the system chooses.
    pub fn bind(port: u16) -> Result<Self> {
        let mut server = Self::offline();
        server.sockets = Some(Sockets::bind(port)?);
        Ok(server)
    }

    /// A server without sockets, which can only write a data file.
    pub fn offline() -> Self {
        let variables = system_variables();
        Self { sockets: None, variables, file: None, messages_from_clients: 0, is_deaf: false }
    }

    /// The variables that [`MworksSettings`](super::MworksSettings) looks for by default, and
    /// `abort_trial`, with their first values.
    pub fn lab_variables() -> Vec<(&'static str, Value)> {
        let floats = ["eye_h_raw", "eye_v_raw", "eye_h", "eye_v", "eye_time"].map(|name| (name, 0.0.into()));
        let zeros = ["eye_in_window", "saccade", "trial_number", "trial_start_line", "correct_fixation"];
        let unset = ["stimulus_presented", "abort_trial"].map(|name| (name, (-1).into()));
        floats.into_iter().chain(zeros.map(|name| (name, 0.into()))).chain(unset).collect()
    }

    /// As [`Client::connect`](super::Client::connect) takes it.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub fn port(&self) -> u16 {
        self.sockets.as_ref().map_or(0, |sockets| sockets.port)
    }

    /// Whether `count` clients have subscribed since the server last started. What is announced
    /// before a client subscribes never reaches it.
    pub fn wait_for_subscribers(&mut self, count: usize, timeout: Duration) -> Result<bool> {
        self.sockets.as_mut().map_or(Ok(false), |sockets| sockets.wait_for_subscribers(count, timeout))
    }

    /// Loads an experiment, in place of any other. The order of its variables decides their codes.
    pub fn load(&mut self, time_s: f64, variables: &[(&str, Value)]) -> Result<()> {
        self.close_data_file(time_s)?;
        self.set(time_s, builtin::LOAD_PROGRESS, 0.5)?;
        self.variables = system_variables();
        self.variables.extend(variables.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
        self.announce_codec(time_s)
    }

    /// Sends the codec, and then every variable again.
    pub fn announce_codec(&mut self, time_s: f64) -> Result<()> {
        let entries = self.variables.iter().zip(code::FIRST_VARIABLE..).map(|((name, _), code)| {
            (code.into(), map([("tagname", name.as_str().into()), ("logging", 4.into())]))
        });
        self.announce(time_s, code::CODEC, Value::Map(entries.collect()))?;
        self.repeat_variables(time_s)
    }

    /// Announces every variable's current value with a fresh time.
    pub fn repeat_variables(&mut self, time_s: f64) -> Result<()> {
        let mut values = self.variables.iter().zip(code::FIRST_VARIABLE..);
        values.try_for_each(|((_, value), code)| self.announce(time_s, code, value.clone()))
    }

    /// Starts a protocol. One whose name holds "calibration" is a calibration by default.
    pub fn start(&mut self, time_s: f64, protocol: &str) -> Result<()> {
        let payload = map([("experiment name", "stand-in".into()), ("current protocol", protocol.into())]);
        self.send(&Event::system(microseconds(time_s), system::PROTOCOLS, Some(payload)))?;
        self.set(time_s, builtin::MODE, RUNNING)?;
        self.repeat_variables(time_s)
    }

    pub fn stop(&mut self, time_s: f64) -> Result<()> {
        self.repeat_variables(time_s)?;
        self.set(time_s, builtin::MODE, STOPPING)?;
        self.set(time_s, builtin::MODE, IDLE)
    }

    pub fn pause(&mut self, time_s: f64) -> Result<()> {
        self.set(time_s, builtin::MODE, PAUSED)
    }

    pub fn resume(&mut self, time_s: f64) -> Result<()> {
        self.set(time_s, builtin::MODE, RUNNING)
    }

    /// Quits and starts afresh on the same ports, with no experiment and no subscribers.
    pub fn restart(&mut self, time_s: f64) -> Result<()> {
        self.close_data_file(time_s)?;
        self.announce(time_s, code::TERMINATION, Value::Nil)?;
        if let Some(port) = self.sockets.take().map(|sockets| sockets.port) {
            self.sockets = Some(Sockets::bind(port)?);
        }
        self.variables = system_variables();
        self.is_deaf = false;
        Ok(())
    }

    /// Assigns a variable, which announces it.
    pub fn set(&mut self, time_s: f64, name: &str, value: impl Into<Value>) -> Result<()> {
        let index = self.index(name).with_context(|| format!("the experiment has no variable {name}"))?;
        self.variables[index].1 = value.into();
        self.announce(time_s, code::FIRST_VARIABLE + index as u16, self.variables[index].1.clone())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.index(name).map(|index| &self.variables[index].1)
    }

    /// Announces the whole screen, back to front, as built by [`draw`].
    pub fn display(&mut self, time_s: f64, stimuli: Vec<Value>) -> Result<()> {
        self.set(time_s, builtin::DISPLAY, stimuli)
    }

    /// Announces `eye_h` and `eye_v`. `None` is the one wild pair with which a blink begins; MWorks
    /// then says nothing until the eye is back.
    pub fn gaze(&mut self, time_s: f64, position_deg: Option<[f64; 2]>) -> Result<()> {
        let [h, v] = position_deg.unwrap_or([-32768.0 / 5.0; 2]);
        self.set(time_s, "eye_h", h)?;
        self.set(time_s, "eye_v", v)
    }

    /// Sends any frames at all, to try a client with.
    pub fn send_frames(&self, frames: &[&[u8]]) -> Result<()> {
        self.sockets.as_ref().map_or(Ok(()), |sockets| sockets.publish(frames.iter().copied()))
    }

    /// Starts a new `.mwk2` file, which announces the codec and every variable.
    pub fn open_data_file(&mut self, time_s: f64, path: &Path) -> Result<()> {
        self.close_data_file(time_s)?;
        self.file = Some(DataFile::create(path)?);
        self.announce(time_s, code::COMPONENT_CODEC, Value::Map(Vec::new()))?;
        self.announce_codec(time_s)?;
        let payload = Value::Array(vec![5001.into(), path.to_string_lossy().into()]);
        self.send(&Event::system(microseconds(time_s), system::FILE_OPENED, Some(payload)))
    }

    /// Until this is called the file is locked, and holds nothing.
    pub fn close_data_file(&mut self, time_s: f64) -> Result<()> {
        let Some(file) = self.file.take() else { return Ok(()) };
        file.write(&Event { code: code::TERMINATION, time_us: microseconds(time_s), data: Value::Nil })?;
        file.close()
    }

    /// Waits up to `timeout` for clients, answers them, and returns the variables that they set.
    pub fn serve(&mut self, time_s: f64, mut timeout: Duration) -> Result<Vec<(String, Value)>> {
        let mut written = Vec::new();
        while let Some(frames) = self.sockets.as_ref().map_or(Ok(None), |sockets| sockets.command(timeout))? {
            timeout = Duration::ZERO;
            self.messages_from_clients += 1;
            let event = match &frames[..] {
                [code, body] => Event::decode(code, body).ok().filter(|event| is_convertible(&event.data)),
                _ => None,
            };
            match event {
                Some(event) if !self.is_deaf => written.extend(self.obey(time_s, event)?),
                _ => self.is_deaf = true,
            }
        }
        Ok(written)
    }

    /// Every message that [`serve`](Self::serve) has received, well formed or not.
    pub fn messages_from_clients(&self) -> usize {
        self.messages_from_clients
    }

    /// One malformed message stops the server from hearing any client until it restarts.
    pub fn is_deaf(&self) -> bool {
        self.is_deaf
    }

    fn obey(&mut self, time_s: f64, event: Event) -> Result<Option<(String, Value)>> {
        if let Some(id) = event.payload(system::HELLO) {
            self.send(&Event::system(microseconds(time_s), system::WELCOME, Some(id.clone())))?;
        } else if event.payload(system::REQUEST_CODEC).is_some() {
            // The operator's MWClient answers every codec by asking for all variables.
            self.announce_codec(time_s)?;
        } else if event.payload(system::REQUEST_VARIABLES).is_some() {
            self.repeat_variables(time_s)?;
        } else if let Some(index) = event.code.checked_sub(code::FIRST_VARIABLE)
            && let Some((name, _)) = self.variables.get(usize::from(index)).cloned()
        {
            self.set(time_s, &name, event.data.clone())?;
            return Ok(Some((name, event.data)));
        }
        Ok(None)
    }

    fn index(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|(other, _)| other == name)
    }

    fn announce(&self, time_s: f64, code: u16, data: Value) -> Result<()> {
        self.send(&Event { code, time_us: microseconds(time_s), data })
    }

    fn send(&self, event: &Event) -> Result<()> {
        self.sockets.as_ref().map_or(Ok(()), |sockets| sockets.publish(event.encode()))?;
        self.file.as_ref().map_or(Ok(()), |file| file.write(event))
    }
}

fn system_variables() -> Vec<(String, Value)> {
    let variables: [(&str, Value); 8] = [
        ("#allowAltFailover", true.into()),
        (builtin::MODE, IDLE.into()),
        ("#announceMessage", 0.into()),
        (builtin::DISPLAY, Value::Array(Vec::new())),
        (builtin::LOAD_PROGRESS, 1.0.into()),
        ("#announceTrial", 0.into()),
        (builtin::SERVER_NAME, "stand-in".into()),
        (builtin::SCREEN, map([("refresh_rate_hz", 60.0.into())])),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}

/// MWServer has no conversion for a 32-bit float or an extension type.
fn is_convertible(value: &Value) -> bool {
    match value {
        Value::F32(_) | Value::Ext(..) => false,
        Value::Array(items) => items.iter().all(is_convertible),
        Value::Map(entries) => {
            entries.iter().all(|(key, value)| is_convertible(key) && is_convertible(value))
        }
        _ => true,
    }
}

fn microseconds(time_s: f64) -> i64 {
    (time_s * 1e6).round() as i64
}

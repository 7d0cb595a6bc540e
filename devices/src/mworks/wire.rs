//! Events, and their form on the network.

use anyhow::{Context, Result, bail, ensure};
use rmpv::Value;

pub const DEFAULT_PORT: u16 = 19989;

/// Codes with a fixed meaning. Higher ones are variables, named by the codec.
pub(super) mod code {
    pub const CODEC: u16 = 0;
    pub const SYSTEM: u16 = 1;
    pub const COMPONENT_CODEC: u16 = 2;
    pub const TERMINATION: u16 = 3;
    pub const FIRST_VARIABLE: u16 = 4;
}

/// The `payload_type` of a system event.
pub(super) mod system {
    pub const PROTOCOLS: i64 = 2001;
    pub const REQUEST_CODEC: i64 = 3010;
    pub const REQUEST_VARIABLES: i64 = 3012;
    pub const FILE_OPENED: i64 = 4007;
    pub const HELLO: i64 = 4009;
    pub const WELCOME: i64 = 4011;
    pub const STATE: i64 = 4013;
}

/// MWorks' own variables.
pub(super) mod builtin {
    pub const DISPLAY: &str = "#stimDisplayUpdate";
    pub const MODE: &str = "#state_system_mode";
    pub const LOAD_PROGRESS: &str = "#experimentLoadProgress";
    pub const SOURCE: &str = "#loadedExperiment";
    pub const SERVER_NAME: &str = "#serverName";
    pub const SCREEN: &str = "#mainScreenInfo";
}

/// The largest value that is decoded. A codec of thousands of variables takes about a megabyte.
pub(super) const MAX_VALUE_BYTES: usize = 8 << 20;
/// The decoder counts two for each level of nesting.
const MAX_DEPTH: usize = 2 * 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub code: u16,
    /// On the server's clock, which starts when the server does.
    pub time_us: i64,
    pub data: Value,
}

impl Event {
    /// The two frames of its ZeroMQ message.
    pub fn encode(&self) -> [Vec<u8>; 2] {
        let mut body = pack(&self.time_us.into());
        body.extend(pack(&self.data));
        [self.code.to_be_bytes().to_vec(), body]
    }

    pub fn decode(code_frame: &[u8], mut body: &[u8]) -> Result<Self> {
        let code = decode_code(code_frame)?;
        ensure!(body.len() <= MAX_VALUE_BYTES, "it is over the limit of {MAX_VALUE_BYTES} bytes");
        let time_us = unpack(&mut body)?.as_i64().context("its time is not an integer")?;
        let data = unpack(&mut body)?;
        ensure!(body.is_empty(), "{} bytes follow its value", body.len());
        Ok(Self { code, time_us, data })
    }

    pub fn time_s(&self) -> f64 {
        seconds(self.time_us)
    }

    pub(super) fn system(time_us: i64, payload_type: i64, payload: Option<Value>) -> Self {
        let event_type = match payload_type {
            system::PROTOCOLS => 1001,
            system::REQUEST_CODEC | system::REQUEST_VARIABLES | system::HELLO => 1000,
            _ => 1002,
        };
        let types = [("event_type", event_type.into()), ("payload_type", payload_type.into())];
        let data = map(types.into_iter().chain(payload.map(|payload| ("payload", payload))));
        Self { code: code::SYSTEM, time_us, data }
    }

    /// The payload, if this is a system event of that type.
    pub(super) fn payload(&self, payload_type: i64) -> Option<&Value> {
        (self.code == code::SYSTEM && self.data["payload_type"].as_i64() == Some(payload_type))
            .then(|| &self.data["payload"])
    }
}

pub(super) fn decode_code(frame: &[u8]) -> Result<u16> {
    match frame {
        &[high, low] => Ok(u16::from_be_bytes([high, low])),
        _ => bail!("its first frame has {} bytes, not 2", frame.len()),
    }
}

pub(super) fn seconds(time_us: i64) -> f64 {
    time_us as f64 / 1e6
}

pub(super) fn pack(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("writing to memory cannot fail");
    bytes
}

/// Takes one value from the front of `bytes`.
pub(super) fn unpack(bytes: &mut &[u8]) -> Result<Value> {
    rmpv::decode::read_value_with_max_depth(bytes, MAX_DEPTH).context("it is not valid MessagePack")
}

pub(super) fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// Variables are untyped, so a number may come as a boolean, an integer or a float.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_bool().map(f64::from))
}

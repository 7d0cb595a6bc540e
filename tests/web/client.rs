//! As much HTTP and WebSocket as it takes to play a page.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);
pub const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                           Sec-WebSocket-Key: c3Bpa2Vsb29wIHRlc3RzIQ==\r\n";

pub fn port(url: &str) -> u16 {
    url.split([':', '/']).nth(4).unwrap().parse().unwrap()
}

/// The status, and the stream after the headers.
pub fn get(port: u16, target: &str, headers: &str) -> (u16, BufReader<TcpStream>) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("GET {target} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    let mut stream = BufReader::new(stream);
    let head: Vec<String> =
        (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    (head[0].split(' ').nth(1).unwrap().parse().unwrap(), stream)
}

pub struct Page {
    stream: BufReader<TcpStream>,
    /// The latest of each topic.
    pub model: Value,
    pub frames: usize,
    /// It takes no more frames.
    pub is_frozen: bool,
}

impl Page {
    /// Returns with the first frame.
    pub fn open(url: &str) -> Self {
        let (status, stream) = get(port(url), "/socket", &format!("Host: localhost\r\n{UPGRADE}"));
        assert_eq!(status, 101);
        let mut page = Self { stream, model: json!({}), frames: 0, is_frozen: false };
        page.receive();
        page
    }

    pub fn send(&mut self, text: &str) {
        let mut frame = vec![0x81, 0x80 | 126];
        frame.extend(u16::try_from(text.len()).unwrap().to_be_bytes());
        frame.extend([0; 4]);
        frame.extend(text.as_bytes());
        self.stream.get_mut().write_all(&frame).unwrap();
    }

    /// Returns the message if it is a reply.
    fn receive(&mut self) -> Option<Value> {
        let mut read = |count: usize| {
            let mut bytes = vec![0; count];
            self.stream.read_exact(&mut bytes).unwrap();
            bytes
        };
        let length = match read(2)[1] {
            short @ ..126 => vec![short],
            126 => read(2),
            _ => read(8),
        };
        let text = read(length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)));
        let mut message: serde_json::Map<String, Value> = serde_json::from_slice(&text).unwrap();
        if let Some(reply) = message.remove("reply") {
            return Some(reply);
        }
        self.model.as_object_mut().unwrap().extend(message);
        self.frames += 1;
        if !self.is_frozen {
            self.send("\"ready\"");
        }
        None
    }

    pub fn watch(&mut self, channel: &str) {
        self.send(&json!({ "watch": { "channel": channel, "hidden": false } }).to_string());
    }

    /// Why the request was refused, if it was.
    pub fn ask(&mut self, request: &str) -> Option<String> {
        self.send(request);
        let reply = std::iter::repeat_with(|| self.receive()).flatten().next().unwrap();
        reply["refusal"].as_str().map(str::to_owned)
    }

    pub fn act(&mut self, action: Value) -> Option<String> {
        self.ask(&json!({ "act": action }).to_string())
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&Value) -> bool) -> &Value {
        let since = Instant::now();
        while !done(&self.model) {
            assert!(since.elapsed() < PATIENCE, "gave up waiting until {what}: {}", self.model);
            self.receive();
        }
        &self.model
    }
}

pub fn numbers(array: &Value) -> Vec<f64> {
    serde_json::from_value(array.clone()).unwrap_or_default()
}

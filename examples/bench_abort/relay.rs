//! The least that a process can do: take each gaze message, and answer the one that looks away.

use crate::task::connect;
use anyhow::{Context, Result, anyhow};
use std::io::Write;

pub const AWAY_DEG: f64 = 9.0;

/// `address` is the serial port, or MWServer's port number.
pub fn run(output: &str, address: &str) -> Result<()> {
    let context = zmq::Context::new();
    if output == "mworks" {
        let port: u16 = address.parse()?;
        let events = connect(&context, zmq::SUB, &format!("tcp://127.0.0.1:{port}"))?;
        let commands = connect(&context, zmq::PUSH, &format!("tcp://127.0.0.1:{}", port + 1))?;
        events.set_subscribe(b"")?;
        eprintln!("Ready");
        loop {
            let frames = events.recv_multipart(0)?;
            if frames[1].ends_with(&AWAY_DEG.to_be_bytes()) {
                commands.send_multipart([&frames[0][..], &[0, 1]], 0)?;
            }
        }
    }
    let bind = |kind, name| {
        let socket = context.socket(kind)?;
        socket.bind("tcp://127.0.0.1:*")?;
        eprintln!("{name}: {}", socket.get_last_endpoint()?.map_err(|_| anyhow!("no endpoint"))?);
        anyhow::Ok(socket)
    };
    let (gaze, aborts) = (bind(zmq::PULL, "Gaze")?, bind(zmq::PUB, "Publishing")?);
    let port = (output == "serial").then(|| std::fs::File::options().write(true).open(address));
    let mut port = port.transpose().context("cannot open the port")?;
    let (away, mut message) = (format!("{AWAY_DEG:?}}}"), zmq::Message::new());
    eprintln!("Ready");
    loop {
        gaze.recv(&mut message, 0)?;
        match &mut port {
            _ if !message.ends_with(away.as_bytes()) => {}
            Some(port) => port.write_all(b"A")?,
            None => aborts.send_multipart([b"abort", &message[..]], 0)?,
        }
    }
}

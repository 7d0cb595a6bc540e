//! RHX's command port, whose replies have no terminator.

use super::acknowledge_at_once;
use anyhow::{Context, Result, ensure};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A query whose whole answer is known, and so marks the end of the replies before it.
const MARK: &str = "get version;";
const VERSION: &str = "Return: Version ";
/// RHX keeps no remainder between reads, so a write must fit one TCP segment.
const MAX_WRITE_BYTES: usize = 1200;
const MAX_REPLY_BYTES: usize = 1 << 20;

/// The one connection that RHX accepts until a person presses Connect again. Calls wait as long as RHX
/// takes, and must run to their end. An [`io::Error`] means that the connection is lost.
pub struct CommandPort {
    socket: TcpStream,
    /// The answer to [`MARK`].
    mark: String,
    unasked: String,
}

impl CommandPort {
    pub async fn connect(address: &str) -> Result<Self> {
        let socket = TcpStream::connect(address).await.with_context(|| {
            format!(
                "cannot reach RHX at {address}; in RHX, open Network > Remote TCP Control and press Connect"
            )
        })?;
        socket.set_nodelay(true)?;
        let mut port = Self { socket, mark: String::new(), unasked: String::new() };
        // The first answer ends where the second begins, and the second when it equals the first.
        port.send(&MARK.repeat(2)).await?;
        let mut text = String::new();
        loop {
            port.receive(&mut text).await?;
            if let [_, first, second] = text.split(VERSION).collect::<Vec<_>>()[..]
                && !first.is_empty()
                && second.starts_with(first)
            {
                port.mark = format!("{VERSION}{first}");
                return Ok(port);
            }
        }
    }

    pub fn version(&self) -> &str {
        &self.mark[VERSION.len()..]
    }

    pub(super) fn peer(&self) -> Result<IpAddr> {
        Ok(self.socket.peer_addr()?.ip())
    }

    /// Sends the commands in as few writes as is safe, and returns RHX's reply to each.
    pub async fn exchange(&mut self, commands: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let mut replies = Vec::new();
        while replies.len() < commands.len() {
            let (mut write, mut count) = (String::new(), 0);
            for command in &commands[replies.len()..] {
                let command = format!("{};{MARK}", command.as_ref());
                if count > 0 && write.len() + command.len() > MAX_WRITE_BYTES {
                    break;
                }
                write += &command;
                count += 1;
            }
            self.send(&write).await?;
            let mut text = String::new();
            while text.matches(&self.mark).count() < count {
                self.receive(&mut text).await?;
            }
            let mut pieces = text.splitn(count + 1, &self.mark);
            replies.extend(pieces.by_ref().take(count).map(str::to_owned));
            self.unasked.extend(pieces);
        }
        Ok(replies)
    }

    /// The value of each parameter, or `None` where RHX has none of that name.
    pub async fn get(&mut self, names: &[impl AsRef<str>]) -> Result<Vec<Option<String>>> {
        let commands: Vec<_> = names.iter().map(|name| format!("get {}", name.as_ref())).collect();
        Ok(self.exchange(&commands).await?.iter().map(|reply| value(reply)).collect())
    }

    pub(super) async fn get_one(&mut self, name: &str) -> Result<String> {
        self.get(&[name]).await?.remove(0).with_context(|| format!("RHX does not know the parameter {name}"))
    }

    /// Commands that are silent on success, so that any reply is an error.
    pub async fn order(&mut self, commands: &[impl AsRef<str>]) -> Result<()> {
        for (command, reply) in commands.iter().zip(self.exchange(commands).await?) {
            ensure!(reply.is_empty(), "RHX refused `{}`: {reply}", command.as_ref());
        }
        Ok(())
    }

    /// Sends a write as it is. Text that has come since the last reply is set aside first.
    pub(super) async fn send(&mut self, write: &str) -> Result<()> {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = self.socket.try_read(&mut bytes) {
            self.unasked.extend(latin1(&bytes[..count]));
            within_limit(&self.unasked)?;
        }
        self.socket.write_all(write.as_bytes()).await.context("RHX's command connection is lost")
    }

    /// Errors that RHX has sent of its own accord.
    pub fn take_unasked(&mut self) -> String {
        std::mem::take(&mut self.unasked)
    }

    async fn receive(&mut self, text: &mut String) -> Result<()> {
        let mut bytes = [0; 4096];
        acknowledge_at_once(&self.socket);
        let count = match self.socket.read(&mut bytes).await {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            other => other,
        };
        text.extend(latin1(&bytes[..count.context("RHX's command connection is lost")?]));
        Ok(within_limit(text)?)
    }
}

fn latin1(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.iter().map(|&byte| char::from(byte))
}

fn within_limit(text: &str) -> io::Result<()> {
    if text.len() > MAX_REPLY_BYTES {
        return Err(io::Error::other("the replies never end; check that the address is RHX's command port"));
    }
    Ok(())
}

/// `Return: <Name> <value>`, or `Return: <value>` for the current time.
fn value(reply: &str) -> Option<String> {
    let (_, answer) = reply.split_once("Return: ")?;
    // An overrun sends this error at any moment, with nothing to set it apart.
    let answer = answer.split("Board must be").next()?;
    Some(answer.split_once(' ').map_or(answer, |(_name, value)| value).to_owned())
}

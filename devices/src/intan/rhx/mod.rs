//! A stand-in for RHX's TCP interface on loopback, with its quirks, for the virtual rig and for tests.

mod commands;
mod sockets;
mod state;

use super::RunMode;
use crate::amplifier::{Block, RecordingInfo};
use anyhow::{Context, Result, ensure};
use state::{Link, State};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// 0 lets the system choose.
    pub command_port: u16,
    /// 0 lets the system choose, which gives numbers above the real one's limit of 9999.
    pub data_port: u16,
    /// Blocks released together. `None` is RHX's burst of about 32 ms.
    pub burst_blocks: Option<usize>,
    /// It stops acquiring when its client is this far behind.
    pub stall_limit_s: f64,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { command_port: 0, data_port: 0, burst_blocks: None, stall_limit_s: 15.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The next frames are lost, as when USB frames are damaged.
    DropFrames(u64),
    DropDataConnection,
    /// The data connection goes quiet and stays open, as after Disconnect in RHX's window.
    AbandonDataConnection,
    /// It stays closed until [`Server::press_connect`].
    DropCommandConnection,
    /// Somebody switches the first channel's output, in the middle of a block.
    ChangeLayout,
    /// Only this share of real time is delivered from now on; 1 ends the fault.
    FallBehind(f64),
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// The state once it is `ready`; `None` when the server shuts down.
    fn when(&self, ready: impl Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        let state = self.changed.wait_while(self.lock(), |state| !state.shut_down && !ready(state));
        Some(state.unwrap_or_else(PoisonError::into_inner)).filter(|state| !state.shut_down)
    }
}

/// It starts out stopped, with its command port open. Dropping it closes everything.
pub struct Server {
    shared: Arc<Shared>,
    address: SocketAddr,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// The channels must be named as a controller names them: from `A-000` up, on ports A to H.
    pub fn start(info: &RecordingInfo, options: ServerOptions) -> Result<Self> {
        ensure!(
            info.channels.iter().all(|channel| channel.name.starts_with(|port| ('A'..='H').contains(&port))),
            "RHX has only the ports A to H; put more channels on each"
        );
        let listener = listen(options.command_port)?;
        let address = listener.local_addr()?;
        let state = Mutex::new(State::new(info.clone(), options, listener));
        let shared = Arc::new(Shared { state, changed: Condvar::new() });
        let spawn = |serve: fn(&Shared) -> Option<()>| {
            let shared = shared.clone();
            std::thread::Builder::new().name("rhx".into()).spawn(move || _ = serve(&shared))
        };
        let threads = vec![spawn(sockets::serve_commands)?, spawn(sockets::serve_data)?];
        Ok(Self { shared, address, threads })
    }

    /// The command port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What the operator does with RHX's buttons. A stop discards what has not been sent.
    pub fn set_mode(&self, mode: RunMode) {
        self.shared.change(|state| state.set_mode(mode));
    }

    pub fn mode(&self) -> RunMode {
        self.shared.lock().mode
    }

    /// Opens the command port again after its client has gone.
    pub fn press_connect(&self) -> Result<()> {
        let listener = listen(self.address.port())?;
        self.shared.change(|state| state.command_listener = Some(listener));
        Ok(())
    }

    /// Acquires frames, and never waits. They are lost if it is stopped or has no client.
    pub fn push(&self, block: &Block) {
        self.shared.change(|state| state.acquire(block));
    }

    pub fn inject(&self, fault: Fault) {
        self.shared.change(|state| state.inject(fault));
    }

    pub fn is_streaming(&self) -> bool {
        self.shared.lock().is_streaming()
    }

    /// Whether a client connected to the waveform port in time.
    pub fn wait_for_client(&self, timeout: Duration) -> bool {
        let waited = self
            .shared
            .changed
            .wait_timeout_while(self.shared.lock(), timeout, |state| !state.is_streaming());
        waited.is_ok_and(|(state, _)| state.is_streaming())
    }

    /// The waveform connection, for a benchmark that writes blocks itself instead of pushing them.
    pub fn data_connection(&self) -> Option<Arc<TcpStream>> {
        match &self.shared.lock().link {
            Link::Connected(socket) => Some(socket.clone()),
            _ => None,
        }
    }

    /// One past the last sample of this run that the present client gets without a further push.
    pub fn released_end(&self) -> Option<i64> {
        self.shared.lock().released_end
    }

    /// Whether it has ever stopped because its client was too far behind.
    pub fn has_overrun(&self) -> bool {
        self.shared.lock().has_overrun
    }

    /// How often a client has tried to start or stop it.
    pub fn run_mode_commands(&self) -> usize {
        self.shared.lock().run_mode_commands
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.shut_down = true;
            state.inject(Fault::DropDataConnection);
            state.inject(Fault::DropCommandConnection);
        });
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn listen(port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("the virtual RHX cannot listen on port {port}; choose another"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

//! The stand-in's threads. Each listener accepts one client and then closes.

use super::Shared;
use super::state::{Link, State};
use crate::intan::RunMode;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

const ACCEPT_POLL: Duration = Duration::from_millis(5);

fn accept(listener: &TcpListener) -> Option<Arc<TcpStream>> {
    let (socket, _) = listener.accept().ok()?;
    socket.set_nonblocking(false).and(socket.set_nodelay(true)).ok()?;
    Some(Arc::new(socket))
}

/// Runs until the server shuts down.
pub(super) fn serve_commands(shared: &Shared) -> Option<()> {
    loop {
        let mut state = shared.when(|state| state.command_listener.is_some())?;
        let Some(socket) = state.command_listener.as_ref().and_then(accept) else {
            drop(state);
            std::thread::sleep(ACCEPT_POLL);
            continue;
        };
        (state.command_listener, state.command_socket) = (None, Some(socket.clone()));
        drop(state);
        // However the conversation ends, the client has gone.
        let _ = converse(shared, &socket);
        shared.lock().command_socket = None;
    }
}

fn converse(shared: &Shared, mut socket: &TcpStream) -> std::io::Result<()> {
    socket.set_read_timeout(Some(Duration::from_millis(50)))?;
    let mut bytes = [0; 4096];
    loop {
        let count = match socket.read(&mut bytes) {
            Ok(0) => return Ok(()),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                0
            }
            other => other?,
        };
        let replies = shared.change(|state| {
            let mut replies = vec![std::mem::take(&mut state.unasked)];
            replies.extend(state.interpret(&String::from_utf8_lossy(&bytes[..count])));
            if state.mode == RunMode::Stop {
                let deferred = std::mem::take(&mut state.deferred);
                replies.extend(state.interpret(&deferred));
            }
            replies.concat()
        });
        let latin1: Vec<u8> = replies.chars().map(|letter| letter.try_into().unwrap_or(b'?')).collect();
        // Replies reach a client cut at arbitrary places.
        let (first, second) = latin1.split_at(latin1.len() / 2);
        socket.write_all(first).and_then(|()| socket.write_all(second))?;
    }
}

/// Runs until the server shuts down.
pub(super) fn serve_data(shared: &Shared) -> Option<()> {
    // Each client has threads of its own, since one that was abandoned may be blocked for good.
    std::thread::scope(|scope| {
        loop {
            let mut state = shared.when(|state| matches!(state.link, Link::Pending(Some(_))))?;
            if let Link::Pending(Some(listener)) = &state.link
                && let Some(socket) = accept(listener)
            {
                state.set_link(Link::Connected(socket.clone()));
                shared.changed.notify_all();
                let watched = socket.clone();
                scope.spawn(move || send_blocks(shared, &socket));
                scope.spawn(move || {
                    let _ = std::io::copy(&mut &*watched, &mut std::io::sink());
                    hang_up(shared, &watched);
                });
            }
            drop(state);
            std::thread::sleep(ACCEPT_POLL);
        }
    })
}

fn is_current(state: &State, socket: &Arc<TcpStream>) -> bool {
    matches!(&state.link, Link::Connected(current) if Arc::ptr_eq(current, socket))
}

fn send_blocks(shared: &Shared, socket: &Arc<TcpStream>) -> Option<()> {
    loop {
        let state = shared.when(|state| state.released > 0 || !is_current(state, socket));
        let mut state = state.filter(|state| is_current(state, socket))?;
        state.released -= 1;
        let (words, _) = state.queue.pop_front()?;
        drop(state);
        if (&**socket).write_all(bytemuck::cast_slice(&words)).is_err() {
            hang_up(shared, socket);
        }
    }
}

fn hang_up(shared: &Shared, socket: &Arc<TcpStream>) {
    let _ = socket.shutdown(Shutdown::Both);
    shared.change(|state| {
        if is_current(state, socket) {
            state.set_link(Link::Disconnected);
        }
    });
}

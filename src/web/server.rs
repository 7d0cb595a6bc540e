//! The dashboard's thread: HTTP, the pages' sockets, and the beat that drives them.

use super::access::Access;
use super::board::Board;
use super::state::State as SessionState;
use super::viewer::Viewer;
use super::{DashboardSettings, page};
use crate::record::Action;
use crate::store::Session;
use anyhow::{Context, Result};
use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use crossbeam_channel::{Receiver, bounded};
use serde::Deserialize;
use serde_json::json;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{MissedTickBehavior, interval, timeout};

const BEAT: Duration = Duration::from_millis(66);
const MOMENT: Duration = Duration::from_secs(1);
const MAX_PAGES: usize = 32;
const MAX_REQUEST_BYTES: usize = 128 << 10;
/// A page that takes no frame for this long loses its place. It reconnects when it wakes.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Listener {
    socket: TcpListener,
    access: Access,
}

struct Shared {
    access: Access,
    board: Mutex<Board>,
    /// The closed session file, until a page is there to be shown it.
    closed: Mutex<Option<PathBuf>>,
    beat: Notify,
    stop: Notify,
    places: Arc<Semaphore>,
}

/// Serves until it is dropped.
pub struct Dashboard {
    url: String,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum PageSays {
    /// It has taken the last frame.
    Ready,
    Watch {
        channel: Option<String>,
        hidden: bool,
    },
    Act(Action),
}

#[derive(Deserialize)]
struct Credentials {
    token: Option<String>,
}

impl Listener {
    /// `None` if the dashboard is off.
    pub fn bind(settings: &DashboardSettings) -> Result<Option<Self>> {
        settings.validate()?;
        let Some(address) = settings.socket_address()? else { return Ok(None) };
        let socket = TcpListener::bind(address).with_context(|| {
            format!(
                "the dashboard cannot listen on {address}; if another spikeloop is there, choose another port"
            )
        })?;
        socket.set_nonblocking(true)?;
        Ok(Some(Self { access: Access::new(socket.local_addr()?, settings.token.clone()), socket }))
    }

    pub fn serve(self, board: Board) -> Result<Dashboard> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(self.socket)?.tap_io(|stream| drop(stream.set_nodelay(true)))
        };
        let shared = Arc::new(Shared {
            access: self.access,
            board: Mutex::new(board),
            closed: Mutex::default(),
            beat: Notify::new(),
            stop: Notify::new(),
            places: Arc::new(Semaphore::new(MAX_PAGES)),
        });
        let routes = Router::new()
            .route("/", get(document))
            .route("/socket", get(connect))
            .layer(from_fn_with_state(shared.clone(), admit))
            .with_state(shared.clone());
        let served = shared.clone();
        let thread = std::thread::Builder::new().name("dashboard".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = axum::serve(socket, routes).into_future() => {}
                    () = beat(&served) => {}
                    () = served.stop.notified() => {}
                }
            });
        })?;
        Ok(Dashboard { url: shared.access.url(), shared, thread: Some(thread) })
    }
}

impl Dashboard {
    /// With the token, if there is one.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Puts the closed session's final results in place of the provisional ones. Returns at once.
    pub fn show_final(&self, session: &Path) {
        *lock(&self.shared.closed) = Some(session.to_owned());
    }

    /// Puts the whole session in place of its outline. It waits a moment, which is enough for a usual day.
    pub(super) fn complete(&self, session: &Path) {
        load(self.shared.clone(), session.to_owned()).recv_timeout(MOMENT).ok();
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.shared.stop.notify_one();
        self.thread.take().map(JoinHandle::join);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn beat(shared: &Arc<Shared>) {
    let mut beats = interval(BEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        beats.tick().await;
        lock(&shared.board).tend();
        shared.beat.notify_waiters();
        if let Some(path) = lock(&shared.closed).take_if(|_| shared.places.available_permits() < MAX_PAGES) {
            load(shared.clone(), path);
        }
    }
}

/// A long day takes seconds, for which neither the pages nor an exit should wait. The receiver hears of the end.
fn load(shared: Arc<Shared>, path: PathBuf) -> Receiver<()> {
    let (done, ended) = bounded(1);
    std::thread::spawn(move || {
        match Session::open(&path).and_then(|session| SessionState::saved(&session)) {
            Ok(state) => lock(&shared.board).replace(state),
            Err(error) => lock(&shared.board).state.stay(&error),
        }
        done.send(()).ok();
    });
    ended
}

async fn admit(
    State(shared): State<Arc<Shared>>,
    Query(given): Query<Credentials>,
    request: Request,
    next: Next,
) -> Response {
    match shared.access.check(request.headers(), given.token.as_deref()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    }
}

async fn document() -> impl IntoResponse {
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, Html(page::dashboard()))
}

async fn connect(State(shared): State<Arc<Shared>>, upgrade: WebSocketUpgrade) -> Response {
    let Ok(place) = shared.places.clone().try_acquire_owned() else {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_PAGES} pages are open; close one."))
            .into_response();
    };
    // The whole read buffer is zeroed for every message, and a page's messages are tiny.
    let upgrade =
        upgrade.read_buffer_size(4096).max_message_size(MAX_REQUEST_BYTES).max_frame_size(MAX_REQUEST_BYTES);
    upgrade.on_upgrade(async move |socket| {
        converse(socket, &shared).await;
        drop(place);
    })
}

/// Returns when the page has gone, or has been frozen for too long.
async fn converse(mut socket: WebSocket, shared: &Shared) -> Option<()> {
    let mut viewer = Viewer::default();
    let mut untaken_since: Option<Instant> = None;
    loop {
        let reply = tokio::select! {
            () = shared.beat.notified() => match untaken_since {
                Some(since) if since.elapsed() > PATIENCE => return None,
                Some(_) => None,
                None => viewer.frame(&mut lock(&shared.board)).inspect(|_| untaken_since = Some(Instant::now())),
            },
            message = socket.recv() => {
                let Message::Text(text) = message?.ok()? else { continue };
                let refusal = match serde_json::from_str(&text) {
                    Ok(PageSays::Ready) => {
                        untaken_since = None;
                        continue;
                    }
                    Ok(PageSays::Watch { channel, hidden }) => {
                        viewer.watch(channel, hidden);
                        continue;
                    }
                    Ok(PageSays::Act(action)) => lock(&shared.board).act(action).err().map(|error| format!("{error:#}")),
                    Err(error) => Some(format!("the request cannot be read: {error}")),
                };
                Some(json!({ "reply": { "refusal": refusal } }).to_string())
            }
        };
        if let Some(text) = reply {
            timeout(PATIENCE, socket.send(text.into())).await.ok()?.ok()?;
        }
    }
}

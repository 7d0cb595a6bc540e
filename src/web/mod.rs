//! The dashboard, and the report that shares its figures.
//!
//! The engine's threads only hand data over (`feed`, `tap`). One thread folds them into the `state`
//! and serves it (`server`). A page is sent what has changed when it has taken its previous frame
//! (`viewer`), so nothing ever queues up for it.

mod access;
mod board;
mod feed;
mod page;
mod probe;
mod scope;
mod server;
mod settings;
mod state;
mod tap;
mod viewer;

pub use server::Dashboard;
pub use settings::DashboardSettings;

use crate::analysis::Analysis;
use crate::engine::{Observer, Operator, Tap};
use crate::record::Decoded;
use crate::store::{Results, Session};
use anyhow::{Context, Result};
use board::{Board, Link};
use serde_json::{Value, json};
use server::Listener;
use state::{State, Topic};

pub struct Live {
    /// `None` if the address is `config::OFF`.
    pub dashboard: Option<Dashboard>,
    pub observer: Box<dyn Observer>,
    pub tap: Box<dyn Tap>,
}

/// `session` is what has been stored so far. Bad channels are flagged even without a page to serve.
pub fn start(settings: &DashboardSettings, session: &Session, operator: Operator) -> Result<Live> {
    let listener = Listener::bind(settings)?;
    let (feed, inbox) = feed::pair();
    let (tap, outlet) = tap::pair();
    let link = Link { inbox, probe: probe::Probe::new(outlet), operator };
    let board = Board::new(State::resumed(session)?, Some(link));
    let dashboard = match listener {
        Some(listener) => Some(listener.serve(board)?),
        None => {
            std::thread::Builder::new().name("dashboard".into()).spawn(|| board.tend_unseen())?;
            None
        }
    };
    Ok(Live { dashboard, observer: Box::new(feed), tap: Box::new(tap) })
}

/// The same page on a stored session, without controls.
pub fn view(settings: &DashboardSettings, session: &Session) -> Result<Dashboard> {
    let listener = Listener::bind(settings)?.context("give an address to show the session on")?;
    let dashboard = listener.serve(Board::new(State::outline(session)?, None))?;
    dashboard.complete(session.path());
    Ok(dashboard)
}

/// All of a report but its analysis.
pub struct Report(Value);

impl Report {
    pub fn new(session: &Session, Results { config, day, .. }: Results) -> Result<Self> {
        let mut settings = toml::Table::try_from(&config)?;
        settings.remove("dashboard");
        let presentations = day.presentations.into_iter();
        let presentations = presentations.map(|presentation| Decoded { presentation, position_deg: None });
        let state = State::recounted(session, config, presentations.collect())?;
        let topics: serde_json::Map<_, _> =
            Topic::ALL.iter().map(|&topic| (topic.name().into(), state.show(topic))).collect();
        Ok(Self(
            json!({ "topics": topics, "settings": settings.to_string(), "version": env!("CARGO_PKG_VERSION") }),
        ))
    }

    /// One self-contained page. If there is no `analysis`, it says why.
    pub fn page(mut self, analysis: &Result<Analysis, String>) -> String {
        self.0["analysis"] = json!(analysis.as_ref().ok());
        self.0["no_analysis"] = json!(analysis.as_ref().err());
        page::report(&self.0)
    }
}

//! All that the dashboard's thread holds: the state, and its ties to a running engine.

use super::feed::Inbox;
use super::probe::Probe;
use super::state::State;
use crate::engine::Operator;
use crate::record::Action;
use anyhow::{Context, Result};

pub struct Link {
    pub inbox: Inbox,
    pub probe: Probe,
    pub operator: Operator,
}

pub struct Board {
    pub state: State,
    pub link: Option<Link>,
    /// Rises when `state` is replaced, so that pages are sent all of it again.
    pub generation: u32,
}

impl Board {
    pub fn new(state: State, link: Option<Link>) -> Self {
        Self { state, link, generation: 0 }
    }

    pub fn tend(&mut self) {
        let Some(Link { inbox, probe, operator }) = &mut self.link else { return };
        let state = &mut self.state;
        if !inbox.drain(|update| state.update(update)) {
            state.stop();
            self.link = None;
            return;
        }
        if let Some(qualities) = probe.tend(state) {
            state.judged(qualities);
        }
        // What the engine is too busy to take is offered again next time.
        state.findings.retain(|record| !operator.report(record.clone()));
        state.watch_engine();
    }

    /// Returns when the engine has stopped.
    pub fn tend_unseen(mut self) {
        while self.link.is_some() {
            self.tend();
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }

    pub fn replace(&mut self, mut state: State) {
        state.inherit(&self.state);
        *self = Self { state, link: None, generation: self.generation + 1 };
    }

    pub fn act(&self, action: Action) -> Result<()> {
        let link = self.link.as_ref().context("the session is not running")?;
        if let Action::Exclude { channel, .. } = &action {
            self.state
                .channels
                .index_of(channel)
                .with_context(|| format!("there is no channel {channel}"))?;
        }
        link.operator.act(action)
    }
}

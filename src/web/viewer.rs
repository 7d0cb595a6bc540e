//! What one page has been sent, and what it is due.

use super::board::Board;
use super::state::Topic;
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A page that hears nothing for a few of these says that it has lost its server.
const HEARTBEAT: Duration = Duration::from_secs(1);
const SHAPES_EVERY: Duration = Duration::from_millis(400);
const RASTER_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Viewer {
    /// The name of the channel that it shows.
    channel: Option<String>,
    /// It is in a background tab, where only alarms matter.
    is_hidden: bool,
    generation: u32,
    /// By topic: the version last sent, and when.
    sent: HashMap<&'static str, (u64, Instant)>,
    last_frame: Option<Instant>,
}

impl Viewer {
    pub fn watch(&mut self, channel: Option<String>, is_hidden: bool) {
        if channel != self.channel {
            self.sent.retain(|name, _| Topic::ALL.iter().any(|topic| topic.name() == *name));
        }
        (self.channel, self.is_hidden) = (channel, is_hidden);
    }

    /// The topics that have changed, or `None` if there is no need for a frame.
    pub fn frame(&mut self, board: &mut Board) -> Option<String> {
        if std::mem::replace(&mut self.generation, board.generation) != board.generation {
            self.sent.clear();
        }
        let mut frame = Map::new();
        let mut offer = |name: &'static str, version: u64, every: Duration, show: &dyn Fn() -> Value| {
            if self.sent.get(name).is_none_or(|(sent, at)| *sent != version && at.elapsed() >= every) {
                self.sent.insert(name, (version, Instant::now()));
                frame.insert(name.to_owned(), show());
            }
        };
        let state = &board.state;
        for topic in Topic::ALL {
            let every =
                if self.is_hidden && topic != Topic::Alarms { Duration::MAX } else { topic.least_interval() };
            offer(topic.name(), state.version(topic), every, &|| state.show(topic));
        }
        let name = self.channel.as_deref().filter(|_| !self.is_hidden);
        if let Some((name, index)) = name.and_then(|name| Some((name, state.channels.index_of(name)?))) {
            let named = |mut shown: Value| {
                shown["channel"] = name.into();
                shown
            };
            offer("raster", state.version(Topic::Population), RASTER_EVERY, &|| {
                named(state.responses.show_channel(name))
            });
            let live = board.link.as_mut().zip(state.channels.current());
            if let Some(scope) = live.and_then(|(link, start)| link.probe.watch(start, index)) {
                let version = scope.traced.end as u64;
                offer("trace", version, Duration::ZERO, &|| named(scope.show_trace()));
                offer("shapes", version, SHAPES_EVERY, &|| named(scope.show_shapes()));
            }
        }
        let is_due = !frame.is_empty() || self.last_frame.is_none_or(|at| at.elapsed() >= HEARTBEAT);
        is_due.then(|| {
            self.last_frame = Some(Instant::now());
            Value::Object(frame).to_string()
        })
    }
}

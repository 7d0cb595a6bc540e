//! The thread that listens to the task.

use super::hub::News;
use super::shared::{Mailbox, Shared};
use anyhow::Result;
use crossbeam_channel::Sender;
use spikeloop_devices::events::{EventSource, Incoming, TaskEvent};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);
/// Once told to stop, it takes what has already come, for at most this long.
const DRAIN: Duration = Duration::from_secs(1);

/// The guard hears each event, with its time of arrival, before the hub does.
pub fn run(
    mut source: Box<dyn EventSource>,
    guard: Option<Sender<(TaskEvent, f64)>>,
    hub: Mailbox<News>,
    shared: &Shared,
) -> Result<()> {
    let mut stopping_since = None;
    loop {
        if shared.is_stopping() {
            stopping_since.get_or_insert_with(Instant::now);
        }
        let (mut quiet, mut messages) = (true, 0);
        source.poll(POLL, &mut |incoming| {
            quiet = false;
            messages += u64::from(matches!(incoming, Incoming::Raw(_) | Incoming::Malformed(_)));
            if let (Incoming::Task(event), Some(guard)) = (&incoming, &guard) {
                guard.send((event.clone(), shared.clock.now_s())).ok();
            }
            hub.post(News::Incoming(incoming));
        })?;
        if messages > 0 {
            hub.post(News::Handled(messages));
        }
        if stopping_since.is_some_and(|since| quiet || since.elapsed() > DRAIN) {
            return Ok(());
        }
    }
}

//! The thread that takes voltage from its source.

use super::hub::News;
use super::ring::Producer;
use super::shared::{Mailbox, Shared};
use anyhow::Result;
use spikeloop_devices::amplifier::{AmplifierEvent, AmplifierSource, Block, RecordingInfo};
use spikeloop_devices::events::Incoming;
use spikeloop_devices::notice::Notice;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// Once told to stop, it takes what has already come, for at most this long.
const DRAIN: Duration = Duration::from_secs(20);
const LOOK_UP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Voltage {
    pub event: VoltageEvent,
    pub block: Block,
}

#[derive(Default)]
pub enum VoltageEvent {
    Started(RecordingInfo),
    /// The block arrived at this moment.
    Data(Instant),
    #[default]
    Ended,
}

/// A source that `can_wait`, as files can, is held back while the ring is full. Any other is
/// drained regardless, and the blocks dropped reach the detector as a gap.
pub fn run(
    mut source: impl AmplifierSource,
    can_wait: bool,
    mut ring: Producer<Voltage>,
    hub: Mailbox<News>,
    shared: &Shared,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut block = Block::default();
    let mut stopping_since = None;
    runtime.block_on(async {
        loop {
            let event = if shared.is_stopping() {
                let Some(event) = source.drain(&mut block) else { return Ok(()) };
                if stopping_since.get_or_insert_with(Instant::now).elapsed() > DRAIN {
                    let message =
                        "The session ends before the recording does. `run --resume` reads the rest.";
                    hub.post(News::Incoming(Incoming::Notice(Notice::alarm("amplifier.unread", message))));
                    return Ok(());
                }
                event
            } else {
                let Ok(event) = tokio::time::timeout(LOOK_UP, source.next(&mut block)).await else {
                    continue;
                };
                event?
            };
            let event = match event {
                AmplifierEvent::Started(info) => VoltageEvent::Started(info),
                AmplifierEvent::Data => VoltageEvent::Data(Instant::now()),
                AmplifierEvent::Ended => VoltageEvent::Ended,
                AmplifierEvent::Notice(notice) => {
                    hub.post(News::Incoming(Incoming::Notice(notice)));
                    continue;
                }
            };
            let is_data = matches!(event, VoltageEvent::Data(_));
            if let Some(mut slot) = if is_data && !can_wait { ring.try_slot() } else { ring.slot() } {
                slot.event = event;
                std::mem::swap(&mut slot.block, &mut block);
                ring.send(slot);
            }
            shared.backlog.store(source.backlog(), Ordering::Relaxed);
            if ring.is_abandoned() {
                return Ok(());
            }
        }
    })
}

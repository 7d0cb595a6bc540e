//! The live source `intan-folder`: follows the files that RHX is writing.

use super::Format;
use super::names::{Entry, list};
use super::part::Part;
use super::timestamps::unwrap;
use super::watch::{Footprint, Watch};
use crate::amplifier::{AmplifierEvent, AmplifierSource, Block, RecordingInfo};
use crate::clock::Clock;
use crate::notice::Notice;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const STATE: &str = "amplifier.state";
const FILES: &str = "amplifier.files";
/// How much earlier than its predecessor a file may seem to have been written, and still be new.
const DATE_TOLERANCE: Duration = Duration::from_secs(10);
/// How long a file that cannot be read holds back later ones, in case the disk comes back.
const PATIENCE_S: f64 = 30.0;

/// Where an interrupted session stopped reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    pub origin: String,
    pub sample: i64,
}

struct Current {
    info: RecordingInfo,
    part: Part,
    /// Samples before this were delivered in an earlier session.
    resume_at: Option<i64>,
    last_data_s: f64,
    silent: bool,
    /// A file with an earlier name is waiting to take over.
    challenged: bool,
}

/// Waits for a recording in a folder and delivers it from its first sample, and then each later one.
///
/// Files do not tell a stop from a stall, so silence is only a [`Notice`]: a recording has
/// [`Ended`](AmplifierEvent::Ended) when the next one begins. Reads block, so give it its own thread.
pub struct Follower {
    clock: Clock,
    created: SystemTime,
    watch: Watch,
    current: Option<Current>,
    /// Files still to be read, some perhaps without samples yet.
    pending: BTreeSet<Entry>,
    events: VecDeque<AmplifierEvent>,
    /// The trouble last reported, and since when there has been any.
    trouble: Option<(String, f64)>,
    skipped: u32,
    last_data: Instant,
    next_look: Instant,
    next_wide_look: Instant,
}

impl Follower {
    /// What is in `folder` now is old unless it grows. With `resume`, the named recording is delivered
    /// from that sample, followed by all those made since.
    pub fn new(folder: impl AsRef<Path>, clock: Clock, resume: Option<Resume>) -> Result<Self> {
        let folder: PathBuf = std::path::absolute(folder)?.components().collect();
        let (created, now) = (SystemTime::now(), Instant::now());
        let (watch, present) = Watch::new(folder);
        let mut follower = Self {
            clock,
            created,
            watch,
            current: None,
            pending: BTreeSet::new(),
            events: VecDeque::new(),
            trouble: None,
            skipped: 0,
            last_data: now,
            next_look: now,
            next_wide_look: now,
        };
        match resume {
            Some(resume) => follower.resume(&resume, present).with_context(|| {
                format!("cannot resume the recording {}; put it back, or start a new session", resume.origin)
            })?,
            None => {
                let folder = follower.watch.folder.display();
                follower.tell(Notice::info(STATE, format!("Waiting for RHX to record into {folder}")));
            }
        }
        Ok(follower)
    }

    fn resume(&mut self, resume: &Resume, present: Vec<Entry>) -> Result<()> {
        let origin = Entry::of_origin(Path::new(&resume.origin));
        let siblings = list(origin.directory())?.entries;
        // The first split files may have been deleted once they were read.
        let mut own = siblings
            .iter()
            .filter(|entry| **entry == origin || (**entry > origin && entry.is_sibling_of(&origin)));
        let Some(mut part) = own.next().map(Part::open).transpose()?.flatten() else {
            bail!("its files are gone")
        };
        if part.entry != origin {
            ensure!(part.reader.first_sample() > 0, "its files are gone");
            part.reader.start_at(unwrap(part.reader.first_sample() as i32, resume.sample));
        }
        let written = Footprint::of(&part.entry).modified;
        let is_later = |entry: &Entry| match (entry.stamp, origin.stamp) {
            (Some(_), Some(_)) => *entry > part.entry,
            _ => *entry != part.entry && Footprint::of(entry).modified > written,
        };
        self.pending.extend(own.cloned().chain(present.into_iter().filter(is_later)));
        self.pending.iter().for_each(|entry| self.watch.claim(entry));
        let info = RecordingInfo { origin: resume.origin.clone(), ..part.info() };
        self.begin(part, info, Some(resume.sample));
        Ok(())
    }

    fn tell(&mut self, notice: Notice) {
        self.events.push_back(AmplifierEvent::Notice(notice));
    }

    fn step(&mut self, block: &mut Block, thorough: bool) -> Option<AmplifierEvent> {
        while self.events.is_empty() {
            let unreadable = match self.read(block) {
                Ok(true) => return Some(AmplifierEvent::Data),
                Ok(false) => None,
                Err(error) => Some(error),
            };
            if !thorough && !self.look_is_due() {
                break;
            }
            let may_pass = unreadable.as_ref().is_some_and(|error| error.is::<std::io::Error>());
            let patient =
                self.trouble.as_ref().is_none_or(|(_, since)| self.clock.now_s() - since < PATIENCE_S);
            let looked = self.look(thorough);
            let advanced = if may_pass && patient { Ok(false) } else { self.advance(unreadable.is_some()) };
            let moved = matches!(advanced, Ok(true));
            self.report(unreadable.or(advanced.err()).or(looked.err()));
            if !moved {
                self.notice_silence();
                break;
            }
            self.next_look = Instant::now();
        }
        self.events.pop_front()
    }

    fn read(&mut self, block: &mut Block) -> Result<bool> {
        let Some(current) = &mut self.current else { return Ok(false) };
        let reader = &mut current.part.reader;
        if reader.unread() == 0 {
            reader.refresh()?;
        }
        if let Some(sample) = current.resume_at.filter(|_| reader.unread() > 0) {
            reader.seek(sample)?;
        }
        if !reader.read(&current.info, block)? {
            return Ok(false);
        }
        (current.resume_at, current.last_data_s) = (None, self.clock.now_s());
        self.last_data = Instant::now();
        // RHX writes one recording at a time, so the challenger was not its work.
        if std::mem::take(&mut current.challenged) {
            self.pending.retain(|entry| entry.stamp >= current.part.entry.stamp);
        }
        if std::mem::take(&mut current.silent) {
            let notice = following(&current.info);
            self.tell(notice);
        }
        Ok(true)
    }

    /// Listing folders costs far more than asking a file's size, so it waits for a pause in the data.
    fn look_is_due(&self) -> bool {
        let now = Instant::now();
        let unsettled = self.trouble.is_some() || !self.pending.is_empty();
        let paused = self.is_virtual() || now - self.last_data > Duration::from_millis(50);
        (unsettled || paused) && now >= self.next_look
    }

    fn is_virtual(&self) -> bool {
        matches!(self.clock, Clock::Virtual(_))
    }

    fn look(&mut self, thorough: bool) -> Result<()> {
        let start = Instant::now();
        let (pause_ms, thrift, longest_ms) = if self.is_virtual() { (0, 10, 20) } else { (100, 400, 2000) };
        self.next_look = start + Duration::from_millis(pause_ms);
        let wide = thorough || start >= self.next_wide_look;
        let part = self.current.as_ref().map(|current| &current.part);
        let splitting = part.filter(|part| part.reader.format() == Format::Traditional);
        let directory = splitting.filter(|_| !wide).map(|part| part.entry.directory());
        if !wide && directory.is_none() {
            return Ok(());
        }
        let not_before = || {
            let written = part.map(|part| Footprint::of(&part.entry)).filter(|footprint| footprint.bytes > 0);
            let time = written.map_or(self.created, |footprint| footprint.modified);
            time.checked_sub(DATE_TOLERANCE).unwrap_or(time)
        };
        let found = self.watch.scan(directory, not_before);
        if wide || found.is_err() {
            let rest = (start.elapsed() * thrift).min(Duration::from_millis(longest_ms));
            self.next_wide_look = if found.is_ok() { start + rest } else { start };
        }
        self.pending.extend(found?);
        Ok(())
    }

    /// Moves on to the next file that has samples, if the current one is finished. Whether it got further.
    fn advance(&mut self, abandon: bool) -> Result<bool> {
        let Some((mut next, skipped)) = self.next_part()? else { return Ok(false) };
        if let Some(current) = &mut self.current {
            // RHX closes a file before it opens the next, so this look finds its last samples.
            if !abandon {
                current.part.reader.refresh()?;
                if current.part.reader.unread() > 0 {
                    return Ok(true);
                }
            }
            let Part { entry, header, reader } = &mut current.part;
            if let Some(first) = next.continues(entry, header, reader.next_sample()) {
                reader.switch_to(&next.entry.path, next.header.bytes, first)?;
                *entry = next.entry.clone();
                self.take_up_to(&next.entry, skipped);
                return Ok(true);
            }
            // A name that is not later may be a copy of something old: it must not cut in.
            if next.entry.stamp < entry.stamp && !current.silent {
                current.challenged = true;
                return Ok(false);
            }
        }
        let earlier = self.earlier_splits(&mut next)?;
        self.pending.extend(earlier);
        self.take_up_to(&next.entry, skipped);
        if self.current.take().is_some() {
            self.events.push_back(AmplifierEvent::Ended);
        }
        let info = next.info();
        self.begin(next, info, None);
        Ok(true)
    }

    /// The first pending file with samples, preferring those named after the current one, and the
    /// errors of the files before it.
    fn next_part(&self) -> Result<Option<(Part, Vec<anyhow::Error>)>> {
        let stamp = self.current.as_ref().and_then(|current| current.part.entry.stamp);
        let (earlier, later): (Vec<_>, Vec<_>) = self.pending.iter().partition(|entry| entry.stamp < stamp);
        let mut candidates = [later, earlier].concat();
        let mut found = None;
        // An earlier file can get its samples during the search, so it is repeated up to the find.
        loop {
            let mut errors = Vec::new();
            let mut open = |entry| {
                Part::open(entry).unwrap_or_else(|error| {
                    errors.push(error);
                    None
                })
            };
            match candidates.iter().enumerate().find_map(|(at, entry)| Some((at, open(entry)?))) {
                Some((at, part)) => {
                    candidates.truncate(at);
                    found = Some(part);
                }
                None if found.is_none() => return errors.pop().map_or(Ok(None), Err),
                None => return Ok(found.map(|part| (part, errors))),
            }
        }
    }

    /// Puts the first file of its recording in the place of `part`, and returns the others.
    fn earlier_splits(&self, part: &mut Part) -> Result<Vec<Entry>> {
        let mut siblings = list(part.entry.directory())?.entries;
        siblings.retain(|entry| *entry < part.entry && entry.is_sibling_of(&part.entry));
        if let Some(current) = &self.current {
            siblings.retain(|entry| *entry > current.part.entry || part.entry < current.part.entry);
        }
        let mut others = Vec::new();
        while let Some(entry) = siblings.pop() {
            let Ok(Some(earlier)) = Part::open(&entry) else { continue };
            if part.continues(&earlier.entry, &earlier.header, earlier.reader.end_sample()?).is_none() {
                break;
            }
            others.push(std::mem::replace(part, earlier).entry);
        }
        Ok(others)
    }

    /// Forgets `entry` and the empty or unreadable files before it.
    fn take_up_to(&mut self, entry: &Entry, skipped: Vec<anyhow::Error>) {
        self.pending.retain(|pending| pending > entry);
        self.watch.claim(entry);
        for error in skipped {
            // Each has its own subject, or acknowledging one would silence the next.
            self.skipped += 1;
            let key = format!("amplifier.skipped.{}", self.skipped);
            self.tell(Notice::alarm(&key, format!("A file was left out: {error:#}")));
        }
    }

    fn begin(&mut self, part: Part, info: RecordingInfo, resume_at: Option<i64>) {
        self.watch.claim(&part.entry);
        self.events.push_back(AmplifierEvent::Started(info.clone()));
        self.tell(following(&info));
        self.current = Some(Current {
            info,
            part,
            resume_at,
            last_data_s: self.clock.now_s(),
            silent: false,
            challenged: false,
        });
    }

    fn report(&mut self, error: Option<anyhow::Error>) {
        let message = error.map(|error| format!("{error:#}"));
        if message.as_ref() == self.trouble.as_ref().map(|(message, _)| message) {
            return;
        }
        self.tell(match &message {
            Some(message) => Notice::alarm(FILES, message),
            None => Notice::info(FILES, "RHX's files can be read"),
        });
        let since = self.trouble.take().map_or(self.clock.now_s(), |(_, since)| since);
        self.trouble = message.map(|message| (message, since));
    }

    fn notice_silence(&mut self) {
        let Some(current) = self.current.as_mut().filter(|current| !current.silent) else { return };
        let delay_s = current.part.reader.format().delay_s(&current.info, current.part.reader.frame_bytes());
        let limit_s = (2.0 + 1.5 * delay_s).ceil();
        if self.clock.now_s() - current.last_data_s > limit_s {
            current.silent = true;
            let message = format!(
                "{} has not grown for {limit_s} s: RHX has stopped recording, or the disk is stalled. \
                 Waiting for more, or for a new recording",
                current.info.origin
            );
            self.tell(Notice::warning(STATE, message));
        }
    }

    fn pause(&self) -> Duration {
        let flowing = self.current.as_ref().filter(|current| !current.silent);
        Duration::from_millis(match flowing.map(|current| current.part.reader.format()) {
            _ if self.is_virtual() => 1,
            Some(Format::Traditional) => 8,
            _ => 25,
        })
    }
}

fn following(info: &RecordingInfo) -> Notice {
    Notice::info(STATE, format!("Following {}", info.origin))
}

impl AmplifierSource for Follower {
    async fn next(&mut self, block: &mut Block) -> Result<AmplifierEvent> {
        // While catching up there is never a wait, and the thread's other tasks need their turn.
        tokio::task::coop::consume_budget().await;
        loop {
            if let Some(event) = self.step(block, false) {
                return Ok(event);
            }
            tokio::time::sleep(self.pause()).await;
        }
    }

    fn drain(&mut self, block: &mut Block) -> Option<AmplifierEvent> {
        self.step(block, true)
    }

    fn backlog(&self) -> u64 {
        let Some(Current { part, .. }) = &self.current else { return 0 };
        let later = self.pending.iter().filter(|entry| entry.is_sibling_of(&part.entry)).count() as u64;
        // Split files are of equal length, except for the last.
        part.reader.unread() + later.saturating_sub(1) * part.reader.frames()
    }
}

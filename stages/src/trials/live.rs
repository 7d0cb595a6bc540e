//! The live stage: each presentation as soon as it can be decided, and again if news changes it.

use super::clock::ClockFit;
use super::evidence::{Evidence, Heard, Input};
use super::history::History;
use super::ledger::{Counted, Judged, Ledger, Location, Wait};
use super::presentation::{BlockEnd, Presentation, RejectionKind};
use super::settings::{Context, TrialSettings};
use super::sync::Effort;
use super::track::{Track, track_of};
use super::watch::{SYNC, Watch};
use crate::signal::{Signal, Spike};
use crate::stimuli::Stimuli;
use spikeloop_devices::events::{TaskEvent, TaskEventKind};
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;
use std::sync::Arc;

/// At least this many of the latest presentations can be revised.
const REVISABLE: u32 = 1_024;
/// Beyond this many, the oldest stop waiting.
const MOST_WAITING: usize = 100_000;
/// A block's end overtakes no more than this many that still wait, so that a flood costs no more for being long.
const MOST_PASSED_OVER: usize = 16;
/// A lock is reported again after this many matches.
const REPORT_EVERY: u32 = 25;
/// The operator hears of a wait for a lock once it has used this share of the longest wait.
const WORRYING_WAIT: f64 = 0.5;
/// Voltage that comes this much faster than time passes is catching up, which is not waiting.
const CATCHING_UP: f64 = 1.5;

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Presentation(Presentation),
    /// Late news has changed it.
    Revision(Presentation),
    BlockEnd(BlockEnd),
    Clock(ClockFit),
    Notice(Notice),
}

/// Time as the ticks tell it.
#[derive(Debug, Default)]
struct Time {
    /// The tick that began the present second.
    counted_s: Option<f64>,
    /// Voltage received since then.
    voltage_s: f64,
    /// Stands still while the voltage catches up.
    waited_s: f64,
    /// Time since the last presentation was announced.
    quiet_s: f64,
    /// Time for which the intake has held events back.
    held_s: f64,
}

/// Turns the detector's output and the task's events into presentations.
///
/// Every announcement gives one [`Output::Presentation`]. Under a lock it comes from the call that
/// closes its window; otherwise it waits, for `longest_wait_s` at most.
pub struct Trials {
    ledger: Ledger,
    stimuli: Arc<Stimuli>,
    history: History,
    watch: Watch,
    time: Time,
    /// The ids before this have been taken in.
    next_id: u32,
    /// With the reading of `waited_s` at which each was announced.
    undecided: BTreeMap<u32, f64>,
    decided: BTreeMap<u32, Judged>,
    /// Those to look at again: now, or with the next voltage.
    touched: Vec<u32>,
    closing: Vec<u32>,
    disagreements: u32,
    /// The lock last reported, whether it was being followed, and its matches then.
    reported: Option<(usize, bool, u32)>,
    spikes: Vec<Spike>,
    outputs: Vec<Output>,
}

impl Trials {
    pub fn new(settings: &TrialSettings, context: Context, stimuli: Arc<Stimuli>) -> Self {
        Self {
            ledger: Ledger::new(settings, context, &stimuli),
            stimuli,
            history: History::default(),
            watch: Watch::default(),
            time: Time::default(),
            next_id: 0,
            undecided: BTreeMap::new(),
            decided: BTreeMap::new(),
            touched: Vec::new(),
            closing: Vec::new(),
            disagreements: 0,
            reported: None,
            spikes: Vec::new(),
            outputs: Vec::new(),
        }
    }

    /// Carries on from a stored session, in which `decided` were last given out as they are here.
    /// Call [`recording_started`](Self::recording_started) next, with the last recording's number or a new one.
    pub fn resume(
        settings: &TrialSettings,
        context: Context,
        stimuli: Arc<Stimuli>,
        evidence: &Evidence,
        decided: &[Presentation],
    ) -> Self {
        let mut trials = Self::new(settings, context, stimuli);
        let ledger = &mut trials.ledger;
        ledger.load(evidence, &trials.stimuli);
        if decided.iter().any(|presentation| !ledger.script.announcements.ids().contains(&presentation.id)) {
            ledger.flush(&trials.stimuli, None);
        }
        if let Some(last) = ledger.tracks.last_mut() {
            last.ended = false;
        }
        ledger.matcher.advance(&ledger.tracks, Effort::Sweep);
        ledger.matcher.take_changed(&mut Vec::new());
        trials.next_id = ledger.script.announcements.ids().end;
        trials.undecided = (0..trials.next_id).map(|id| (id, 0.0)).collect();

        let mut renumbered = false;
        for presentation in decided {
            let Some(announced) = ledger.script.announcements.get_mut(presentation.id) else { continue };
            renumbered |= std::mem::replace(&mut announced.block, presentation.block) != presentation.block;
            ledger.script.blocks.number_after(presentation.block);
            trials.undecided.remove(&presentation.id);
            let disputed = ledger.is_disputed(presentation.id, 0.0);
            trials.disagreements += u32::from(disputed);
            if presentation.id + 2 * REVISABLE >= trials.next_id {
                let artefact =
                    presentation.rejection.as_ref().filter(|it| it.kind == RejectionKind::Artefact);
                let artefact = artefact.map(|rejection| rejection.detail.clone());
                let judged =
                    Judged { presentation: presentation.clone(), artefact, disputed, signal_fault: None };
                trials.decided.insert(presentation.id, judged);
            }
        }
        // Ticks are not stored, so a pause may have closed a block that the events alone leave open.
        if renumbered {
            ledger.script.blocks.close_all();
        }
        trials.end_blocks();
        trials.outputs.clear();
        trials.touched.extend(trials.undecided.keys());
        trials
    }

    pub fn recording_started(&mut self, recording: u16, sample_rate_hz: f64, channels: usize) {
        match self.ledger.tracks.last_mut() {
            Some(last) if last.recording == recording => last.ended = false,
            _ => {
                self.recording_ended();
                self.history = History::default();
                // The last one stays, for events that come late.
                self.ledger.tracks.drain(..self.ledger.tracks.len().saturating_sub(1));
                self.ledger.tracks.push(Track::new(recording, sample_rate_hz, channels));
                self.outputs.push(Output::Clock(ClockFit::unlocked(recording, sample_rate_hz)));
            }
        }
    }

    pub fn signal(&mut self, signal: &Signal) {
        let Some(track) = self.ledger.tracks.last_mut().filter(|track| !track.ended) else { return };
        track.extend(signal);
        track.forget_oldest();
        let settings = &self.ledger.settings;
        self.history
            .extend(signal, track.sample(settings.longest_wait_s + 5.0 - settings.window_ms[0] / 1e3));
        self.time.voltage_s += track.seconds(signal.span.end - signal.span.start);
        self.watch.pulsed(signal.pulses.len());
        self.touched.append(&mut self.closing);
        self.advance(Effort::Routine);
    }

    pub fn recording_ended(&mut self) {
        if let Some(track) = self.ledger.tracks.last_mut().filter(|track| !track.ended) {
            track.ended = true;
            self.touched.append(&mut self.closing);
            self.advance(Effort::Prompt);
        }
    }

    pub fn hear(&mut self, heard: Heard) {
        if matches!(heard.input, Input::Task(TaskEvent { kind: TaskEventKind::Presentation(_), .. })) {
            self.watch.heard_presentation();
        }
        self.ledger.hear(heard, &self.stimuli, Some(&mut self.touched));
        self.advance(Effort::Routine);
        while self.undecided.len() > MOST_WAITING && self.give_up_oldest(f64::INFINITY) {}
    }

    /// `now_s` is any monotonic clock. Call it at least once a second.
    pub fn tick(&mut self, now_s: f64) {
        let time = &mut self.time;
        let elapsed_s = now_s - *time.counted_s.get_or_insert(now_s);
        if elapsed_s < 1.0 {
            return;
        }
        time.counted_s = Some(now_s);
        let voltage_s = std::mem::take(&mut time.voltage_s);
        time.waited_s += if voltage_s > CATCHING_UP * elapsed_s { 0.0 } else { elapsed_s };
        time.quiet_s += elapsed_s;
        time.held_s = if self.ledger.intake.is_holding() { time.held_s + elapsed_s } else { 0.0 };
        self.watch.tick(now_s, voltage_s > 0.0);

        let longest_s = self.ledger.settings.longest_wait_s;
        if time.held_s >= longest_s {
            self.ledger.flush(&self.stimuli, Some(&mut self.touched));
        } else if time.held_s == 0.0 && time.quiet_s > self.ledger.settings.block_pause_s + 1.0 {
            self.ledger.script.blocks.close_all();
        }
        self.advance(Effort::Prompt);
        if let Some((&id, since_s)) = self.undecided.first_key_value()
            && self.time.waited_s - since_s >= WORRYING_WAIT * longest_s
            // Those that a new lock has left behind are no cause to look at the rig.
            && [id, self.next_id - 1].iter().all(|&id| self.ledger.locate(id).is_ambiguous())
            && !self.watch.is_raised(SYNC)
        {
            self.watch.ambiguous(Level::Warning, "Presentations are waiting for the clocks to lock.");
        }
        while self.give_up_oldest(self.time.waited_s - longest_s - 1.0) {}
        self.forget();
    }

    /// Decides all that is left, and closes the blocks.
    pub fn finish(&mut self) {
        self.ledger.flush(&self.stimuli, Some(&mut self.touched));
        self.recording_ended();
        self.ledger.script.blocks.close_all();
        self.advance(Effort::Final);
        while self.give_up_oldest(f64::INFINITY) {}
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Output> + '_ {
        self.outputs.drain(..).chain(self.watch.notices.drain(..).map(Output::Notice))
    }

    /// The task's time at a sample, by the current lock.
    pub fn task_time(&self, recording: u16, sample: i64) -> Option<f64> {
        self.ledger.matcher.task_time(track_of(&self.ledger.tracks, recording)?, sample)
    }

    fn advance(&mut self, effort: Effort) {
        let announcements = &self.ledger.script.announcements;
        for id in std::mem::replace(&mut self.next_id, announcements.ids().end)..self.next_id {
            let Some(announced) = announcements.get(id) else { continue };
            self.watch.announced(&announced.stimulus, announced.unknown.is_none());
            self.undecided.insert(id, self.time.waited_s);
            self.time.quiet_s = 0.0;
        }
        self.ledger.matcher.advance(&self.ledger.tracks, effort);
        self.ledger.matcher.take_changed(&mut self.touched);
        self.report_lock(effort == Effort::Final);

        let mut touched = std::mem::take(&mut self.touched);
        touched.sort_unstable();
        touched.dedup();
        for id in touched.drain(..) {
            let location = self.ledger.locate(id);
            match location.wait {
                Some(Wait::Voltage) => self.closing.push(id),
                Some(Wait::Lock) if self.undecided.contains_key(&id) => {}
                _ => self.decide(id, location),
            }
        }
        self.touched = touched;
        self.end_blocks();
    }

    /// Decides the oldest undecided presentation, if it was announced by `announced_by_s`.
    fn give_up_oldest(&mut self, announced_by_s: f64) -> bool {
        let Some((&id, _)) = self.undecided.first_key_value().filter(|oldest| *oldest.1 <= announced_by_s)
        else {
            return false;
        };
        let location = self.ledger.locate(id);
        if location.is_ambiguous() && !self.ledger.matcher.locks.last().is_some_and(|lock| lock.following) {
            self.watch.ambiguous(
                Level::Alarm,
                "Presentations are being rejected because the clocks have not locked.",
            );
        }
        self.decide(id, location);
        self.end_blocks();
        true
    }

    fn decide(&mut self, id: u32, location: Location) {
        let is_new = self.undecided.remove(&id).is_some();
        let earlier = self.decided.get(&id);
        let is_unplaced = location.wait.is_some();
        let counted = location.recording.zip(location.window).and_then(|(recording, window)| {
            if let Some(Judged { presentation, artefact, .. }) = earlier
                && (presentation.recording, presentation.onset_sample) == (location.recording, location.onset)
                && (presentation.is_valid() || !presentation.counts.is_empty())
            {
                return Some(Counted { counts: presentation.counts.clone(), artefact: artefact.clone() });
            }
            let is_current = self.ledger.tracks.last().is_some_and(|track| track.recording == recording);
            let is_held = is_current && self.history.copy(window, &mut self.spikes);
            is_held.then(|| self.ledger.count(recording, window, &self.spikes))?
        });
        let Some(judged) = self.ledger.judge(id, location, counted) else { return };
        let now = &judged.presentation;
        match earlier.map(|earlier| &earlier.presentation) {
            None if is_new => {
                self.watch.decided(&judged, self.ledger.aligns_to_light);
                self.outputs.push(Output::Presentation(now.clone()));
            }
            None => return,
            // One reason for having no onset is as good as another.
            Some(before) if is_unplaced && !before.is_valid() && before.onset_sample.is_none() => {}
            Some(before) if gist(before) != gist(now) => self.outputs.push(Output::Revision(now.clone())),
            Some(_) => {}
        }
        let was_disputed = earlier.is_some_and(|earlier| earlier.disputed);
        if judged.disputed != was_disputed {
            self.disagreements = self.disagreements + u32::from(judged.disputed) - u32::from(was_disputed);
            self.watch.disagreements(self.disagreements);
        }
        self.decided.insert(id, judged);
    }

    fn end_blocks(&mut self) {
        let script = &mut self.ledger.script;
        let mut waiting = 0;
        while let Some((end, last_id)) =
            script.blocks.closed.get(waiting).filter(|_| waiting < MOST_PASSED_OVER)
        {
            let is_member =
                |id| script.announcements.get(id).is_some_and(|announced| announced.block == end.block);
            if self.undecided.range(..=*last_id).rev().any(|(&id, _)| is_member(id)) {
                waiting += 1;
            } else {
                self.outputs
                    .extend(script.blocks.closed.remove(waiting).map(|(end, _)| Output::BlockEnd(end)));
            }
        }
    }

    fn report_lock(&mut self, is_last_word: bool) {
        let locks = &self.ledger.matcher.locks;
        let Some(index) = locks.iter().rposition(|lock| lock.following).or(locks.len().checked_sub(1)) else {
            return;
        };
        let lock = &locks[index];
        let is_same =
            self.reported.is_some_and(|(was, following, _)| (was, following) == (index, lock.following));
        let reported_at = self.reported.map_or(0, |(.., matched)| matched);
        if is_same && lock.matched() < reported_at + if is_last_word { 1 } else { REPORT_EVERY } {
            return;
        }
        self.reported = Some((index, lock.following, lock.matched()));
        let has_ended = track_of(&self.ledger.tracks, lock.recording).is_none_or(|track| track.ended);
        let locked = lock.following || (has_ended && lock.stands());
        self.outputs.push(Output::Clock(ClockFit { locked, ..lock.fit() }));
        if locked {
            self.watch.clear(SYNC, "The task's clock is locked to the pulses.");
        } else {
            let message = "Events and pulses have stopped agreeing, as when the task's clock jumps. Presentations wait \
                           for a new lock.";
            self.watch.raise(Level::Warning, SYNC, message.to_owned());
        }
    }

    fn forget(&mut self) {
        let announcements = &mut self.ledger.script.announcements;
        let oldest_undecided = self.undecided.keys().next().copied().unwrap_or(self.next_id);
        let keep_from = oldest_undecided.saturating_sub(REVISABLE);
        if keep_from >= announcements.ids().start + REVISABLE / 8 {
            let (era, time_s) = announcements.forget_before(keep_from);
            self.ledger.matcher.forget_before(era, time_s);
            self.decided = self.decided.split_off(&keep_from);
            self.closing.retain(|&id| id >= keep_from);
        }
    }
}

/// What a revision is worth sending for.
fn gist(it: &Presentation) -> impl PartialEq + use<> {
    let kind = it.rejection.as_ref().map(|rejection| rejection.kind);
    (kind, it.recording, it.onset_sample, it.trial, it.position_in_trial, it.counts.len())
}

//! Deciding when and where to look for a lock, and keeping the ones found going.

use super::follower::{Follower, Ground, Stop};
use super::one_to_one::{Pair, pair_up};
use super::search::Search;
use super::{Lane, Lock, Mark, Placement, Seed};
use crate::signal::Span;
use crate::trials::settings::{Anchor, TrialSettings};
use crate::trials::track::{Track, track_of};
use std::collections::BTreeMap;
use std::ops::Range;

/// Runs of this many events are tried: long ones for sparse irregularity, short ones for short recordings.
const RUN_LENGTHS: [usize; 4] = [512, 256, 128, 32];
/// Steps that a search may spend without finding a lock: for each length of run, and for a live attempt.
const SWEEP_WORK: usize = 60_000_000;
const LIVE_WORK: usize = 3_000_000;
/// A live attempt starts its guesses from the new pulses and this many before; older ones have had their turn.
const RECENT_PULSES: usize = 1_024;
/// Between ticks, an attempt waits for one new event or pulse per this many pulses so far.
const PULSES_PER_NEWS: usize = 20;
/// More events than this between two ticks are a flood, in which an attempt waits until they have doubled.
const USUAL_EVENTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(in crate::trials) enum Effort {
    /// Search the latest events if enough is new.
    Routine,
    /// Search them if anything is new.
    Prompt,
    /// Search everything, with more to come.
    Sweep,
    /// Search everything, and conclude.
    Final,
}

#[derive(Debug)]
pub(in crate::trials) struct Matcher {
    tolerance_s: f64,
    light_search_ms: f64,
    /// Those not yet used, with their presentation's era and time once it is announced.
    anchors: Vec<(Anchor, Option<(usize, f64)>)>,
    /// By era.
    lanes: Vec<Lane>,
    followers: BTreeMap<usize, Follower>,
    pub locks: Vec<Lock>,
    marks_heard: usize,
    /// How many of them had come by the last effort that was more than routine.
    marks_at_tick: usize,
    /// Events and pulses that there were at the last search.
    searched: usize,
    has_forgotten: bool,
}

impl Matcher {
    pub fn new(settings: &TrialSettings) -> Self {
        Self {
            tolerance_s: settings.match_tolerance_ms / 1e3,
            light_search_ms: settings.light_search_ms,
            anchors: settings.anchors.iter().map(|&anchor| (anchor, None)).collect(),
            lanes: Vec::new(),
            followers: BTreeMap::new(),
            locks: Vec::new(),
            marks_heard: 0,
            marks_at_tick: 0,
            searched: 0,
            has_forgotten: false,
        }
    }

    pub fn add(&mut self, era: usize, mark: Mark, tracks: &[Track]) {
        if self.lanes.len() <= era {
            self.lanes.resize_with(era + 1, Lane::default);
        }
        let lane = &mut self.lanes[era];
        let index = lane.after(mark.time_s);
        lane.marks.insert(index, mark);
        lane.images += usize::from(mark.is_image());
        self.marks_heard += 1;
        for (anchor, event) in &mut self.anchors {
            if mark.image == anchor.presentation.checked_sub(1) {
                *event = Some((era, mark.time_s));
            }
        }
        if let Some(mut follower) = self.followers.remove(&era) {
            if let Some(mut ground) = self.ground(&follower, tracks)
                && mark.time_s >= ground.lock.span_s[0]
            {
                follower.take_late(index, &mut ground);
            }
            self.followers.insert(era, follower);
        }
    }

    /// The placement of a presentation or, without an id, of an adapter.
    pub fn placement(&self, era: usize, time_s: f64, image: Option<u32>) -> Placement {
        let Some(lane) = self.lanes.get(era) else { return Placement::Open };
        let same_time = &lane.marks[lane.stretch(time_s.next_down(), time_s, true)];
        same_time.iter().find(|mark| mark.image == image).map_or(Placement::Open, |mark| mark.placement)
    }

    pub fn take_changed(&mut self, into: &mut Vec<u32>) {
        self.lanes.iter_mut().for_each(|lane| into.append(&mut lane.changed));
    }

    /// By the latest lock on that recording.
    pub fn task_time(&self, track: &Track, sample: i64) -> Option<f64> {
        let index = self.locks.iter().rposition(|lock| lock.recording == track.recording && lock.stands())?;
        match self.followers.values().find(|follower| follower.lock == index) {
            Some(follower) => Some(follower.line.time_at(track.seconds(sample))),
            None => self.locks[index].fit().task_time(sample).filter(|_| track.ended),
        }
    }

    pub fn unused_anchors(&self) -> impl Iterator<Item = Anchor> {
        self.anchors.iter().map(|&(anchor, _)| anchor)
    }

    /// Drops the events before a time, and those of earlier eras.
    pub fn forget_before(&mut self, era: usize, time_s: f64) {
        self.has_forgotten = true;
        self.followers.retain(|&followed, follower| {
            self.locks[follower.lock].following = followed >= era;
            followed >= era
        });
        self.lanes.iter_mut().take(era).for_each(|lane| *lane = Lane::default());
        if let Some(lane) = self.lanes.get_mut(era) {
            lane.marks.drain(..lane.after(time_s));
        }
    }

    pub fn advance(&mut self, tracks: &[Track], effort: Effort) {
        let mut era = 0;
        while let Some((&followed, _)) = self.followers.range(era..).next() {
            self.follow(followed, tracks, effort);
            era = followed + 1;
        }
        self.use_anchors(tracks, effort);
        if effort == Effort::Final && self.locks.is_empty() && !self.has_forgotten {
            self.accept_one_to_one(tracks);
        }
        if effort > Effort::Routine {
            self.marks_at_tick = self.marks_heard;
        }
        if effort >= Effort::Sweep {
            return self.sweep(tracks, effort);
        }
        let pulses = tracks.last().map_or(0, |track| track.pulses.len());
        let items = self.marks_heard + pulses + tracks.last().map_or(0, |track| track.forgotten_pulses);
        let news = items.abs_diff(self.searched);
        let flood = (self.marks_heard - self.marks_at_tick).saturating_sub(USUAL_EVENTS);
        let enough = (pulses / PULSES_PER_NEWS).min(RECENT_PULSES / 4).max(flood / 2);
        if news > 0 && (effort == Effort::Prompt || news >= enough) {
            self.searched = items;
            // Voltage that lags may still lie in the era before.
            for era in (0..self.lanes.len()).rev().take(3) {
                self.search_latest(era, tracks, news + RECENT_PULSES, effort);
            }
        }
    }

    fn ground<'a>(&'a mut self, follower: &Follower, tracks: &'a [Track]) -> Option<Ground<'a>> {
        let lock = &mut self.locks[follower.lock];
        let track = track_of(tracks, lock.recording)?;
        Some(Ground { lane: &mut self.lanes[lock.era], lock, track, tolerance_s: self.tolerance_s })
    }

    fn follow(&mut self, era: usize, tracks: &[Track], effort: Effort) {
        let Some(follower) = self.followers.get_mut(&era) else { return };
        let lock = &mut self.locks[follower.lock];
        let stop = track_of(tracks, lock.recording).map_or(Stop::Ended, |track| {
            follower.run(&mut Ground {
                lane: &mut self.lanes[era],
                lock,
                track,
                tolerance_s: self.tolerance_s,
            })
        });
        if stop != Stop::Waiting || effort == Effort::Final {
            self.conclude(era, stop, tracks);
        }
    }

    fn conclude(&mut self, era: usize, stop: Stop, tracks: &[Track]) {
        let Some(follower) = self.followers.remove(&era) else { return };
        self.locks[follower.lock].following = false;
        if let Some(mut ground) = self.ground(&follower, tracks) {
            follower.conclude(stop, &mut ground);
        }
    }

    fn adopt(&mut self, era: usize, seed: &Seed, tracks: &[Track], effort: Effort) {
        let Some(track) = track_of(tracks, seed.recording) else { return };
        if self.followers.get(&era).is_some_and(|follower| follower.cursor_s < seed.start_s) {
            self.conclude(era, Stop::Ended, tracks);
        }
        let lock = self.locks.len();
        self.locks.push(Lock::new(era, track, seed.start_s, self.light_search_ms));
        for forward in [false, true] {
            let mut follower = Follower::new(lock, seed, forward);
            let may_wait = effort != Effort::Final && !self.followers.contains_key(&era);
            let Some(mut ground) = self.ground(&follower, tracks) else { return };
            match follower.run(&mut ground) {
                Stop::Waiting if may_wait => {
                    ground.lock.following = true;
                    self.followers.insert(era, follower);
                }
                stop => follower.conclude(stop, &mut ground),
            }
        }
    }

    fn use_anchors(&mut self, tracks: &[Track], effort: Effort) {
        let seed_of = |&(anchor, event): &(Anchor, Option<(usize, f64)>)| {
            let ((era, start_s), track) = (event?, track_of(tracks, anchor.recording)?);
            let pulse = *track.pulses.get(anchor.pulse.checked_sub(1 + track.forgotten_pulses)?)?;
            let pairs = vec![(start_s, track.seconds(pulse))];
            Some((
                era,
                Seed { recording: anchor.recording, start_s, pairs, provisional: true, lost: 0, extras: 0 },
            ))
        };
        while let Some((index, (era, seed))) =
            self.anchors.iter().enumerate().find_map(|(i, a)| Some((i, seed_of(a)?)))
        {
            self.anchors.remove(index);
            self.adopt(era, &seed, tracks, effort);
        }
    }

    fn accept_one_to_one(&mut self, tracks: &[Track]) {
        let pairs = pair_up(&self.lanes, tracks, self.tolerance_s, self.light_search_ms).unwrap_or_default();
        for run in pairs.chunk_by(Pair::shares_clocks) {
            let (lane, track) = (&mut self.lanes[run[0].era], &tracks[run[0].track]);
            let mut lock = Lock::new(run[0].era, track, lane.marks[run[0].mark].time_s, self.light_search_ms);
            for &Pair { mark, sample, .. } in run {
                lane.place(mark, Placement::Pulse { recording: track.recording, sample });
                if lane.marks[mark].is_image() {
                    lock.add(lane.marks[mark].time_s, sample, track);
                }
            }
            // Adapters that do not pulse, back to the one before the first image.
            let fit = lock.fit();
            for index in run[0].mark.saturating_sub(1)..run[run.len() - 1].mark {
                let mark = lane.marks[index];
                if let (None, Placement::Open, Some(expected)) =
                    (mark.image, mark.placement, fit.sample_at(mark.time_s))
                {
                    lane.place(index, Placement::Missing { recording: track.recording, expected });
                }
            }
            self.locks.push(lock);
        }
    }

    /// Tries the newest events and, for voltage that lags, the oldest that are still unplaced.
    fn search_latest(&mut self, era: usize, tracks: &[Track], recent: usize, effort: Effort) {
        let lane = &self.lanes[era];
        let may_search = self.followers.get(&era).is_none_or(|follower| {
            track_of(tracks, self.locks[follower.lock].recording)
                .is_none_or(|track| follower.is_stalled(lane, track))
        });
        if !may_search {
            return;
        }
        let end = lane.marks.len();
        let start =
            lane.marks.iter().rposition(|mark| mark.placement != Placement::Open).map_or(0, |last| last + 1);
        let mut runs: Vec<_> =
            RUN_LENGTHS.iter().map(|&length| end.saturating_sub(length).max(start)..end).collect();
        runs.dedup();
        if end - start > RUN_LENGTHS[0] {
            // The events that arrived about when the voltage's present end was recorded lie in between.
            let stride = ((end - start) / 4).max(RUN_LENGTHS[0]);
            runs.extend(
                (start..end - RUN_LENGTHS[0]).step_by(stride).map(|from| from..from + RUN_LENGTHS[0]),
            );
        }
        let (mut free, mut work) = (self.free_pulses(tracks), LIVE_WORK);
        free.retain_mut(|(track, pulses)| {
            pulses.start = pulses.start.max(tracks[*track].pulses.len().saturating_sub(recent));
            pulses.start < pulses.end
        });
        if let Some(seed) =
            runs.into_iter().find_map(|run| self.search(era, run, tracks, &free, effort, &mut work))
        {
            self.adopt(era, &seed, tracks, effort);
        }
    }

    /// Tries every stretch of unplaced events, in overlapping runs.
    fn sweep(&mut self, tracks: &[Track], effort: Effort) {
        for length in RUN_LENGTHS {
            let (mut free, mut work) = (self.free_pulses(tracks), SWEEP_WORK);
            for era in 0..self.lanes.len() {
                let is_open = |mark: &Mark| mark.placement == Placement::Open;
                let mut from = 0;
                while let Some(skipped) = self.lanes[era].marks[from..].iter().position(is_open) {
                    from += skipped;
                    let open =
                        self.lanes[era].marks[from..].iter().take(length).take_while(|m| is_open(m)).count();
                    if let Some(seed) = self.search(era, from..from + open, tracks, &free, effort, &mut work)
                    {
                        self.adopt(era, &seed, tracks, effort);
                        (free, work) = (self.free_pulses(tracks), SWEEP_WORK);
                    }
                    from += if open == length { length / 2 } else { open };
                }
            }
        }
    }

    fn search(
        &self,
        era: usize,
        run: Range<usize>,
        tracks: &[Track],
        free: &[(usize, Range<usize>)],
        effort: Effort,
        work: &mut usize,
    ) -> Option<Seed> {
        if free.is_empty() || run.len() < 3 {
            return None;
        }
        let marks = &self.lanes[era].marks;
        let beside = [run.start.checked_sub(1), Some(run.end)].map(|index| marks.get(index?));
        let is_whole = beside.iter().flatten().all(|mark| mark.placement != Placement::Open);
        let search = Search {
            tracks,
            free,
            tolerance_s: self.tolerance_s,
            era_images: self.lanes[era].images,
            all_images: self.lanes.iter().map(|lane| lane.images).sum(),
            complete: effort == Effort::Final && is_whole,
        };
        search.run(&marks[run], work)
    }

    /// The runs of pulses that lie outside every lock, by index of track.
    fn free_pulses(&self, tracks: &[Track]) -> Vec<(usize, Range<usize>)> {
        let mut free = Vec::new();
        for (index, track) in tracks.iter().enumerate() {
            let locks = self.locks.iter().filter(|lock| lock.recording == track.recording && lock.stands());
            let mut claimed: Vec<Span> = locks.map(|lock| lock.fit().span).collect();
            claimed.sort_by_key(|span| span.start);
            let mut start = i64::MIN;
            for span in claimed.into_iter().chain([Span { start: i64::MAX, end: i64::MAX }]) {
                free.push((index, track.pulses_in(Span { start, end: span.start })));
                start = start.max(span.end);
            }
        }
        free.retain(|(_, pulses)| pulses.len() >= 3);
        free
    }
}

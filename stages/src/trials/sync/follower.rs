//! Carrying a lock from event to event, forward or backward in time.

use super::doubt::Doubt;
use super::line::Line;
use super::lock::Lock;
use super::{Lane, Placement, Seed, between};
use crate::signal::Span;
use crate::trials::track::Track;
use std::collections::VecDeque;

/// The fit remembers about this many pulses, so it follows a crystal that warms up.
const MEMORY: f64 = 500.0;
/// A provisional lock that slips before this many checkpoints was probably never right.
const PROBATION: u32 = 10;
const RECENT_RESIDUALS: usize = 63;
/// A pulse stands out if it is this many median residuals, and `LEAST_ODD_S`, from its place.
const ODD: f64 = 6.0;
const LEAST_ODD_S: f64 = 2e-3;

/// All that a follower reads and writes.
pub(super) struct Ground<'a> {
    pub lane: &'a mut Lane,
    pub lock: &'a mut Lock,
    pub track: &'a Track,
    pub tolerance_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    /// It needs more events or more voltage.
    Waiting,
    /// It has reached the end of the recording, or has slipped.
    Ended,
    /// It has reached an image that another lock has matched.
    Met,
    MetAcrossJump,
}

#[derive(Clone, Debug)]
pub(super) struct Follower {
    pub lock: usize,
    pub line: Line,
    forward: bool,
    provisional: bool,
    start_s: f64,
    /// The time of the last event dealt with.
    pub cursor_s: f64,
    /// Where that event's pulse was looked for.
    gate: Option<Span>,
    extras: usize,
    doubt: Doubt,
    residuals_s: VecDeque<f64>,
    odd_pulses: u32,
    /// Images without a pulse and pulses without an image, over `elapsed_s`, the seed's included.
    faults: [f64; 2],
    elapsed_s: f64,
}

impl Follower {
    /// Going forward it begins with the seed's own start, and going backward just before.
    pub fn new(lock: usize, seed: &Seed, forward: bool) -> Self {
        let line = Line::through(&seed.pairs);
        let cursor_s = if forward { seed.start_s.next_down() } else { seed.start_s };
        let residual = |&(time_s, pulse_s): &(f64, f64)| (pulse_s - line.pulse_at(time_s)).abs();
        Self {
            lock,
            line,
            forward,
            provisional: seed.provisional,
            start_s: cursor_s,
            cursor_s,
            gate: None,
            extras: 0,
            doubt: Doubt::new(cursor_s),
            residuals_s: seed.pairs.iter().take(RECENT_RESIDUALS).map(residual).collect(),
            odd_pulses: 0,
            faults: [seed.lost, seed.extras].map(f64::from),
            elapsed_s: seed
                .pairs
                .last()
                .zip(seed.pairs.first())
                .map_or(0.0, |(last, first)| last.0 - first.0),
        }
    }

    pub fn run(&mut self, ground: &mut Ground) -> Stop {
        let mut next = self.next_mark(ground.lane);
        while let Some(index) = next {
            let mark = ground.lane.marks[index];
            let gate = self.gate_of(mark.time_s, ground);
            if let (true, Placement::Pulse { recording, sample }) = (mark.is_image(), mark.placement) {
                // Beyond this recording's end lies the next one, which is no jump of the task's clock.
                if recording != ground.track.recording && !gate.overlaps(ground.track.span) {
                    return Stop::Ended;
                }
                let agrees = recording == ground.track.recording && (gate.start..gate.end).contains(&sample);
                return if agrees { Stop::Met } else { Stop::MetAcrossJump };
            }
            if self.forward && gate.end > ground.track.span.end && !ground.track.ended {
                return Stop::Waiting;
            }
            if !gate.overlaps(ground.track.span) {
                return Stop::Ended;
            }
            self.step(index, gate, ground);
            if self.doubt.has_slipped() {
                return Stop::Ended;
            }
            next = if self.forward { Some(index + 1) } else { index.checked_sub(1) };
            next = next.filter(|&index| index < ground.lane.marks.len());
        }
        if self.forward { Stop::Waiting } else { Stop::Ended }
    }

    /// Settles what it has held back, and withdraws what it cannot stand by.
    pub fn conclude(mut self, stop: Stop, ground: &mut Ground) {
        ground.lock.following = false;
        if !self.doubt.has_slipped() && !self.doubt.is_unsafe(stop == Stop::MetAcrossJump) {
            return self.release(ground);
        }
        if self.provisional && self.doubt.has_slipped() && self.doubt.checkpoints < PROBATION {
            self.doubt.sure_s = if self.forward { ground.lock.span_s[0].next_down() } else { self.start_s };
        }
        for index in ground.lane.stretch(self.doubt.sure_s, self.cursor_s, self.forward) {
            ground.lane.place(index, Placement::Open);
        }
        ground.lock.end_at(self.doubt.sure_s, self.forward);
        // What is still held lies before the doubt began.
        self.cursor_s = self.doubt.sure_s;
        self.release(ground);
    }

    /// Places an event that arrived after the follower had passed its time.
    pub fn take_late(&mut self, index: usize, ground: &mut Ground) {
        let time_s = ground.lane.marks[index].time_s;
        if time_s <= self.cursor_s && self.gate_of(time_s, ground).overlaps(ground.track.span) {
            // Its pulse has been counted as an extra one.
            let hit = self.place(index, ground);
            ground.lock.extra = ground.lock.extra.saturating_sub(u32::from(hit));
        }
    }

    /// Whether pulses keep coming while the next event seems still to lie ahead, as after a jump forward.
    pub fn is_stalled(&self, lane: &Lane, track: &Track) -> bool {
        let passed = |gate: Span| track.pulses_in(Span { start: gate.end, end: track.span.end }).len();
        self.next_mark(lane).is_some() && self.gate.is_some_and(|gate| passed(gate) >= 8)
    }

    fn next_mark(&self, lane: &Lane) -> Option<usize> {
        if self.forward {
            Some(lane.after(self.cursor_s)).filter(|&index| index < lane.marks.len())
        } else {
            lane.after(self.cursor_s.next_down()).checked_sub(1)
        }
    }

    fn gate_of(&self, time_s: f64, ground: &Ground) -> Span {
        ground.track.around(self.line.pulse_at(time_s), ground.tolerance_s)
    }

    fn step(&mut self, index: usize, gate: Span, ground: &mut Ground) {
        let (mark, track) = (ground.lane.marks[index], ground.track);
        if let Some(previous) = self.gate.replace(gate) {
            self.extras += between(&track.pulses_in(previous), &track.pulses_in(gate));
        }
        self.elapsed_s += (mark.time_s - self.cursor_s).abs();
        self.cursor_s = mark.time_s;
        let hit = !track.pulses_in(gate).is_empty();
        let was_holding = self.doubt.holding;
        if mark.is_image() && (hit || !track.has_gap_in(gate)) {
            let extras = std::mem::take(&mut self.extras);
            self.doubt.observe(mark.time_s, hit, extras, ground.tolerance_s);
            self.faults = [self.faults[0] + f64::from(!hit), self.faults[1] + extras as f64];
            ground.lock.extra = ground.lock.extra.saturating_add(extras as u32);
        }
        self.place(index, ground);
        if was_holding && !self.doubt.holding {
            self.release(ground);
        }
    }

    /// Returns whether there was any pulse for it.
    fn place(&mut self, index: usize, ground: &mut Ground) -> bool {
        let (mark, track) = (ground.lane.marks[index], ground.track);
        let recording = track.recording;
        let expected_s = self.line.pulse_at(mark.time_s);
        let pulses = &track.pulses[track.pulses_in(self.gate_of(mark.time_s, ground))];
        let placement = match *pulses {
            [sample] if !mark.is_image() => Placement::Pulse { recording, sample },
            [sample] => self.judge_pulse(index, sample, ground),
            [_, _, ..] if mark.is_image() => Placement::Contested { recording, why: "two pulses fit it" },
            _ => Placement::Missing { recording, expected: track.sample(expected_s) },
        };
        if mark.is_image() {
            ground.lock.lost += u32::from(pulses.is_empty());
            ground.lock.extra += pulses.len().saturating_sub(1) as u32;
        }
        ground.lane.place(index, placement);
        !pulses.is_empty()
    }

    fn judge_pulse(&mut self, index: usize, sample: i64, ground: &mut Ground) -> Placement {
        let recording = ground.track.recording;
        let (time_s, pulse_s) = (ground.lane.marks[index].time_s, ground.track.seconds(sample));
        let shared = Placement::Contested { recording, why: "its pulse fits another presentation too" };
        let middle_s = self.line.time_at(pulse_s);
        let rivals = ground.lane.stretch(middle_s - ground.tolerance_s, middle_s + ground.tolerance_s, true);
        let mut contested = false;
        // The nearest are enough, as each of them contests its own neighbours.
        for other in rivals.start.max(index.saturating_sub(4))..rivals.end.min(index + 5) {
            if other != index && ground.lane.marks[other].is_image() {
                contested = true;
                ground.lane.place(other, shared);
            }
        }
        if contested {
            return shared;
        }
        if self.may_be_impostor((pulse_s - self.line.pulse_at(time_s)).abs(), ground.tolerance_s) {
            return Placement::Contested {
                recording,
                why: "its pulse is out of place, on a line with spurious ones",
            };
        }
        self.line.fade(1.0 - 1.0 / MEMORY);
        self.line.add(time_s, pulse_s);
        ground.lock.add(time_s, sample, ground.track);
        if self.doubt.holding {
            Placement::Held { recording, sample }
        } else {
            Placement::Pulse { recording, sample }
        }
    }

    /// A pulse that stands out is a late frame, or a spurious pulse beside a lost one. It is believed
    /// only if such pulses are far commoner than that coincidence.
    fn may_be_impostor(&mut self, residual_s: f64, tolerance_s: f64) -> bool {
        let seen = self.residuals_s.len();
        let smaller = || self.residuals_s.iter().filter(|&&other| ODD * other < residual_s).count();
        let odd = seen >= 8 && residual_s > LEAST_ODD_S && 4 * smaller() > 3 * seen;
        if seen == RECENT_RESIDUALS {
            self.residuals_s.pop_front();
        }
        self.residuals_s.push_back(residual_s);
        if !odd {
            return false;
        }
        let [lost, extra] = self.faults;
        let coincidences = (lost + 1.0) * extra / self.elapsed_s * 2.0 * tolerance_s;
        self.odd_pulses += 1;
        20.0 * coincidences > f64::from(self.odd_pulses.saturating_sub(2)).max(0.01)
    }

    fn release(&self, ground: &mut Ground) {
        let lane = &mut *ground.lane;
        let since_s =
            if self.forward { self.start_s.min(ground.lock.span_s[0].next_down()) } else { self.start_s };
        for index in lane.stretch(since_s, self.cursor_s, self.forward) {
            let Placement::Held { recording, sample } = lane.marks[index].placement else { continue };
            let missing = |mark: &&super::Mark| matches!(mark.placement, Placement::Missing { .. });
            let before = lane.marks[..index].iter().rev().filter(|mark| mark.is_image()).take(2);
            let after = lane.marks[index + 1..].iter().filter(|mark| mark.is_image()).take(2);
            let placement = if before.chain(after).filter(missing).count() == 4 {
                Placement::Contested { recording, why: "its pulse came alone while the line was down" }
            } else {
                Placement::Pulse { recording, sample }
            };
            lane.place(index, placement);
        }
    }
}

//! From MWorks' events to ours. It has no I/O and no clock, and serves both the network and files.

use super::codec::{self, Codec, Role, TaskRole};
use super::gaze::GazePairs;
use super::kept::Kept;
use super::repeats::Repeats;
use super::screen::has_display_shape;
use super::settings::{MworksSettings, Wanted};
use super::task::Task;
use super::wire::{Event, builtin, code, number, system};
use crate::events::{Incoming, TaskEvent, TaskEventKind};
use crate::notice::Notice;
use anyhow::Result;
use rmpv::Value;
use std::sync::Arc;

/// Events come out of time order by milliseconds, or by a blink's length.
const MAX_DISORDER_S: f64 = 30.0;
const TRACKER_TIME_PERIOD_S: f64 = 1.0;
const MAX_KEPT_TEXT_BYTES: usize = 1024;

type Sink<'a> = dyn FnMut(Incoming) + 'a;

pub struct Interpreter {
    settings: Arc<MworksSettings>,
    wanted: Wanted,
    codec: Option<Codec>,
    roles: Vec<(u16, Role)>,
    blind: Blind,
    repeats: Repeats,
    task: Task,
    gaze: GazePairs,
    tracker_time_due_s: f64,
    /// The latest time on the server's clock.
    latest_s: Option<f64>,
    is_clock_in_doubt: bool,
}

/// What is known while there is no codec.
#[derive(Default)]
struct Blind {
    kept: Kept,
    display_code: Option<u16>,
    has_warned: bool,
}

fn task_events(sink: &mut Sink) -> impl FnMut(f64, TaskEventKind) {
    |time_s, kind| sink(Incoming::Task(TaskEvent { time_s, kind }))
}

fn raw(event: &Event) -> Incoming {
    Incoming::Raw(event.encode().concat())
}

impl Interpreter {
    pub fn new(settings: &MworksSettings, wanted: Wanted) -> Result<Self> {
        settings.validate()?;
        let settings = Arc::new(settings.clone());
        Ok(Self {
            wanted,
            codec: None,
            roles: Vec::new(),
            blind: Blind::default(),
            repeats: Repeats::default(),
            task: Task::new(settings.clone(), &[]),
            gaze: GazePairs::new(&settings),
            tracker_time_due_s: f64::NEG_INFINITY,
            latest_s: None,
            is_clock_in_doubt: false,
            settings,
        })
    }

    /// Whether events with this code are worth decoding.
    pub fn wants(&self, code: u16) -> bool {
        self.codec.is_none()
            || code < code::FIRST_VARIABLE
            || self.roles.iter().any(|&(other, _)| other == code)
    }

    pub fn has_codec(&self) -> bool {
        self.codec.is_some()
    }

    /// The code of a variable, if the codec is current.
    pub fn code_of(&self, variable: &str) -> Option<u16> {
        self.codec.as_ref()?.code_of(variable)
    }

    /// The memory held by events that wait for a codec.
    pub fn kept_bytes(&self) -> usize {
        self.blind.kept.bytes()
    }

    /// Takes events in order of arrival, or of time.
    pub fn interpret(&mut self, event: &Event, sink: &mut Sink) {
        if !self.wants(event.code) || event.code == code::COMPONENT_CODEC {
            return;
        }
        let time_s = event.time_s();
        if self.latest_s.is_some_and(|latest_s| time_s < latest_s - MAX_DISORDER_S) {
            self.restart_clock(sink);
        }
        if std::mem::take(&mut self.is_clock_in_doubt) && self.wanted.task {
            task_events(sink)(time_s, TaskEventKind::ClockRestart);
        }
        self.latest_s = Some(self.latest_s.map_or(time_s, |latest_s| latest_s.max(time_s)));
        match event.code {
            code::CODEC => self.take_codec(event, sink),
            code::TERMINATION => self.forget_experiment(sink),
            _ if self.codec.is_some() => self.read(event, sink),
            _ => self.read_blind(event, sink),
        }
    }

    /// Reports an event that could not be read. If it may have been a display update, the rest of
    /// its trial cannot be vouched for.
    pub fn skip(&mut self, code: Option<u16>, reason: String, sink: &mut Sink) {
        let display = self.roles.iter().find(|(_, role)| *role == Role::Task(TaskRole::Display));
        let display_code = display.map(|&(code, _)| code).or(self.blind.display_code);
        if code == Some(code::CODEC) {
            self.forget_experiment(sink);
        } else if let Some(code) = display_code.filter(|&display_code| code == Some(display_code)) {
            self.task.lose_sight();
            if self.codec.is_none() {
                self.blind.kept.push(&Event { code, time_us: 0, data: Value::Nil });
            }
        }
        sink(Incoming::Malformed(reason));
    }

    /// Hands over a presentation that still waits for its number. For when the server is quiet.
    pub fn flush(&mut self, sink: &mut Sink) {
        self.task.release(&mut task_events(sink));
    }

    /// The events have ended or been interrupted. Any that follow may have other codes and another
    /// clock.
    pub fn disconnect(&mut self, sink: &mut Sink) {
        self.forget_experiment(sink);
        self.restart_clock(sink);
    }

    fn restart_clock(&mut self, sink: &mut Sink) {
        let Some(latest_s) = self.latest_s else { return };
        self.task.forget_pause(latest_s, &mut task_events(sink));
        self.start_afresh(sink);
        (self.latest_s, self.is_clock_in_doubt) = (None, true);
    }

    pub(super) fn forget_experiment(&mut self, sink: &mut Sink) {
        (self.codec, self.roles) = (None, Vec::new());
        self.start_afresh(sink);
    }

    fn start_afresh(&mut self, sink: &mut Sink) {
        self.task.finish(self.latest_s.unwrap_or(0.0), &mut task_events(sink));
        self.task = self.task.successor(&self.roles);
        self.blind = Blind::default();
        self.repeats = Repeats::default();
        self.gaze = GazePairs::new(&self.settings);
        self.tracker_time_due_s = f64::NEG_INFINITY;
    }

    fn read(&mut self, event: &Event, sink: &mut Sink) {
        let time_s = event.time_s();
        self.task.advance(time_s, &mut task_events(sink));
        if event.code == code::SYSTEM && self.wanted.task {
            self.task.system(event, &mut task_events(sink));
            return sink(raw(event));
        }
        let mut repeat = None;
        let mut is_news = false;
        for index in 0..self.roles.len() {
            let (code, role) = self.roles[index];
            if code != event.code {
                continue;
            }
            let mut is_repeat = || *repeat.get_or_insert_with(|| self.repeats.is_repeat(event));
            match (role, number(&event.data)) {
                (Role::RepeatMarker, _) => self.repeats.begin_round(time_s),
                // Variables have new codes from the start of a load, though the codec comes at its end.
                (Role::LoadProgress, _) if is_loading(event) => return self.forget_experiment(sink),
                (Role::Task(TaskRole::Display), _) => {
                    let outcome = self.task.display(event, &mut task_events(sink));
                    is_news = report(outcome, event, sink);
                }
                (Role::Task(role), _) => {
                    self.task.variable(role, event, is_repeat(), &mut task_events(sink));
                    is_news = true;
                }
                (Role::Gaze(role), Some(value)) if !is_repeat() => {
                    self.gaze
                        .push(role, time_s, value)
                        .into_iter()
                        .for_each(|sample| sink(Incoming::Gaze(sample)));
                }
                (Role::TrackerTime, Some(ms))
                    if !is_repeat() && time_s >= self.tracker_time_due_s && ms > 0.0 =>
                {
                    self.tracker_time_due_s = time_s + TRACKER_TIME_PERIOD_S;
                    task_events(sink)(time_s, TaskEventKind::TrackerTime { tracker_s: ms.min(1e15) / 1e3 });
                }
                _ => {}
            }
        }
        if is_news {
            sink(raw(event));
        }
    }

    fn read_blind(&mut self, event: &Event, sink: &mut Sink) {
        if event.code >= code::FIRST_VARIABLE && !std::mem::replace(&mut self.blind.has_warned, true) {
            let message = "MWorks' variables are not known yet, so gaze, verdicts and aborts must wait. \
                They become known when an experiment loads or a data file opens";
            sink(Incoming::Notice(Notice::warning(codec::NOTICE_KEY, message)));
        }
        if !self.wanted.task {
            return;
        }
        if self.blind.display_code.is_none() && has_display_shape(&event.data) {
            self.blind.display_code = Some(event.code);
            // An empty screen has no shape to be known by.
            let earlier = self.blind.kept.events(|code| code == event.code).last();
            earlier.iter().for_each(|earlier| _ = self.display_blind(earlier, sink));
        }
        let is_worth_keeping = match &event.data {
            _ if self.blind.display_code == Some(event.code) => self.display_blind(event, sink),
            _ if event.code == code::SYSTEM => {
                self.task.system(event, &mut task_events(sink));
                sink(raw(event));
                event.payload(system::PROTOCOLS).is_some()
            }
            Value::String(text) => text.as_bytes().len() <= MAX_KEPT_TEXT_BYTES,
            Value::Array(items) => items.is_empty(),
            data => number(data).is_some(),
        };
        if is_worth_keeping {
            self.blind.kept.push(event);
        }
    }

    /// Returns whether the update told us anything.
    fn display_blind(&mut self, event: &Event, sink: &mut Sink) -> bool {
        if !self.settings.display_is_enough() {
            // The task only sifts the frames here; it speaks when it has the variables too.
            return self.task.display(event, &mut |_, _| ()).unwrap_or(true);
        }
        let outcome = self.task.display(event, &mut task_events(sink));
        let is_news = report(outcome, event, sink);
        if is_news {
            sink(raw(event));
        }
        is_news
    }

    fn take_codec(&mut self, event: &Event, sink: &mut Sink) {
        let codec = match Codec::read(&event.data) {
            Ok(codec) if self.codec.as_ref() == Some(&codec) => return,
            Ok(codec) => codec,
            Err(error) => return self.skip(Some(code::CODEC), format!("MWorks: {error}"), sink),
        };
        if self.codec.is_some() || !self.explains_kept_events(&codec) {
            self.forget_experiment(sink);
        }
        if self.wanted.task {
            sink(raw(event));
        }
        sink(Incoming::Notice(codec.notice(&self.settings, self.wanted)));
        self.roles = codec.roles(&self.settings, self.wanted);
        self.codec = Some(codec);
        self.catch_up(event.time_s(), sink);
    }

    /// A codec that follows a load or an unload names other variables than those that were heard.
    fn explains_kept_events(&self, codec: &Codec) -> bool {
        let Blind { kept, display_code, .. } = &self.blind;
        let progress = codec.code_of(builtin::LOAD_PROGRESS);
        kept.codes().all(|code| code == code::SYSTEM || codec.names.contains_key(&code))
            && display_code.is_none_or(|code| codec.code_of(builtin::DISPLAY) == Some(code))
            && !kept.events(|code| Some(code) == progress).any(|event| is_loading(&event))
    }

    /// Reads the kept events, and passes on what is both new and still of use.
    fn catch_up(&mut self, time_s: f64, sink: &mut Sink) {
        let kept = std::mem::take(&mut self.blind).kept;
        let successor = self.task.successor(&self.roles);
        let blind_task = std::mem::replace(&mut self.task, successor);
        let had_spoken = self.settings.display_is_enough();
        let roles = self.roles.clone();
        let has_role =
            |code, is_it: fn(Role) -> bool| roles.iter().any(|&(other, role)| other == code && is_it(role));
        let is_of_task = |code| has_role(code, |role| matches!(role, Role::Task(_) | Role::RepeatMarker));
        for event in kept.events(|code| code == code::SYSTEM || is_of_task(code)) {
            let is_display = has_role(event.code, |role| role == Role::Task(TaskRole::Display));
            let is_on_record = event.code == code::SYSTEM || (is_display && had_spoken);
            self.read(&event, &mut |incoming| {
                if is_still_news(&incoming, had_spoken, is_on_record) {
                    sink(incoming);
                }
            });
        }
        if had_spoken {
            self.task.release(&mut |_, _| ());
        }
        self.task.take_over(&blind_task, time_s, &mut task_events(sink));
    }
}

fn is_still_news(incoming: &Incoming, had_spoken: bool, is_on_record: bool) -> bool {
    use TaskEventKind::*;
    match incoming {
        Incoming::Task(TaskEvent { kind: Verdict { .. }, .. }) => true,
        Incoming::Task(TaskEvent {
            kind: Arm { .. } | Disarm | Target { .. } | Paused | Resumed, ..
        }) => false,
        Incoming::Raw(_) => !is_on_record,
        _ => !had_spoken,
    }
}

fn is_loading(progress: &Event) -> bool {
    number(&progress.data).is_some_and(|fraction| fraction > 0.0 && fraction < 1.0)
}

/// Returns whether a display update changed what is known of the screen, as an unreadable one does.
fn report(outcome: Result<bool>, event: &Event, sink: &mut Sink) -> bool {
    outcome.unwrap_or_else(|error| {
        sink(Incoming::Malformed(format!("MWorks, at {:.6} s: {error}", event.time_s())));
        true
    })
}

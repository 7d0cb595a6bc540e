//! Aborts a trial by assigning its number to a variable of the experiment.

use super::interpreter::Interpreter;
use super::link::{Endpoint, Link, State};
use super::wire::{Event, number, system};
use crate::events::AbortOutput;
use crate::notice::Notice;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

const NOTICE_KEY: &str = "abort.mworks";
const ECHO_TIMEOUT_S: f64 = 0.5;
/// The connection and the codec take a moment at start-up, which is no cause for alarm.
const SETTLING_S: f64 = 3.0;
const MAX_UNANSWERED: usize = 64;

const NO_CODEC: u16 = 0;
const NO_VARIABLE: u16 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Echo {
    Hello,
    Abort(i64),
}

/// What the listening thread tells the sending one.
pub(super) struct Shared {
    variable: String,
    /// Without it the trials' numbers are our own, and could be those of other trials of the experiment.
    trial_number_variable: String,
    hello_id: i64,
    /// The listener's connection number (0 for none) above the variable's code. They share a word
    /// so that a code can never be paired with another server's connection.
    route: AtomicU64,
    echoes: (crossbeam_channel::Sender<Echo>, crossbeam_channel::Receiver<Echo>),
}

impl Shared {
    pub fn new(variable: &str, trial_number_variable: &str) -> Self {
        Self {
            trial_number_variable: trial_number_variable.to_owned(),
            variable: variable.to_owned(),
            hello_id: i64::from(std::process::id()),
            route: AtomicU64::new(0),
            echoes: crossbeam_channel::bounded(4 * MAX_UNANSWERED),
        }
    }

    pub fn update(&self, connection: Option<u32>, interpreter: &Interpreter) {
        let absence = if interpreter.has_codec() { NO_VARIABLE } else { NO_CODEC };
        let code = interpreter
            .code_of(&self.trial_number_variable)
            .and(interpreter.code_of(&self.variable))
            .unwrap_or(absence);
        self.route.store(
            connection.map_or(0, |number| u64::from(number) << 16 | u64::from(code)),
            Ordering::Release,
        );
    }

    pub fn code(&self) -> Option<u16> {
        Some(self.route().1).filter(|&code| code > NO_VARIABLE)
    }

    pub fn hear(&self, event: &Event) {
        let echo = match event.payload(system::WELCOME) {
            Some(id) => (id.as_i64() == Some(self.hello_id)).then_some(Echo::Hello),
            None if self.code() == Some(event.code) => {
                event.data.as_i64().or(number(&event.data).map(|trial| trial as i64)).map(Echo::Abort)
            }
            None => None,
        };
        // The queue fills only if nobody tends the output.
        echo.into_iter().for_each(|echo| _ = self.echoes.0.try_send(echo));
    }

    fn route(&self) -> (u32, u16) {
        let route = self.route.load(Ordering::Acquire);
        ((route >> 16) as u32, route as u16)
    }
}

/// A virtual clock can outrun the network, so a wait is measured on the machine's clock too.
#[derive(Clone, Copy)]
struct Moment(f64, Instant);

impl Moment {
    fn age_s(self, now_s: f64) -> f64 {
        (now_s - self.0).min(self.1.elapsed().as_secs_f64())
    }
}

pub(super) struct AbortVariable {
    endpoint: Endpoint,
    shared: Arc<Shared>,
    /// The link, and the number of the listener's connection that it goes with.
    link: Option<(Link, u32)>,
    is_up: bool,
    /// The listener's connection during which a link was lost, or 0.
    lost_connection: u32,
    awaited: VecDeque<(Echo, Moment)>,
    /// Not yet reported.
    failure: Option<String>,
    has_been_answered: bool,
    unready_since: Option<Moment>,
    reported: Option<Notice>,
}

impl AbortVariable {
    pub fn new(endpoint: Endpoint, shared: Arc<Shared>) -> Self {
        Self {
            endpoint,
            shared,
            link: None,
            is_up: false,
            lost_connection: 0,
            awaited: VecDeque::new(),
            failure: None,
            has_been_answered: false,
            unready_since: None,
            reported: None,
        }
    }

    /// Where an abort can go, or why it cannot.
    fn route(&self) -> Result<(&Link, u16), String> {
        match (self.shared.route(), &self.link) {
            ((0, _), _) => Err("MWorks is not connected".to_owned()),
            ((_, NO_CODEC), _) => {
                Err("MWorks' variables are not known yet: open a data file or reload".to_owned())
            }
            ((_, NO_VARIABLE), _) => Err(format!(
                "the experiment has no variable {}, or no {:?} (task.mworks.trial_number_variable)",
                self.shared.variable, self.shared.trial_number_variable
            )),
            ((now, code), Some((link, connection))) if self.is_trusted() && now == *connection => {
                Ok((link, code))
            }
            _ => Err(format!("the port after {} does not answer: check the firewall", self.endpoint)),
        }
    }

    /// A second link may lead to a restarted server that the listener has yet to notice. Its hello
    /// coming back over the listener's connection shows that it does not.
    fn is_trusted(&self) -> bool {
        let is_second = self.link.as_ref().is_some_and(|(_, connection)| *connection == self.lost_connection);
        self.is_up && !is_second
    }

    fn tend_link(&mut self, now_s: f64) {
        let (connection, _) = self.shared.route();
        // Dropping a link drops whatever it has not sent.
        self.link.take_if(|(link, own)| *own != connection || link.is_spent());
        if self.link.is_none() {
            self.is_up = false;
            self.link = (connection != 0)
                .then(|| self.endpoint.speak().ok())
                .flatten()
                .map(|link| (link, connection));
        }
        let Some((link, _)) = &mut self.link else { return };
        let state = link.state();
        if state == State::Lost {
            self.lost_connection = connection;
        }
        if !std::mem::replace(&mut self.is_up, state == State::Up) && self.is_up {
            link.send(&Event::system(0, system::HELLO, Some(self.shared.hello_id.into())));
            self.has_been_answered = false;
            self.expect(Echo::Hello, now_s);
        }
    }

    fn expect(&mut self, echo: Echo, now_s: f64) {
        if self.awaited.len() < MAX_UNANSWERED {
            self.awaited.push_back((echo, Moment(now_s, Instant::now())));
        }
    }
}

impl AbortOutput for AbortVariable {
    fn abort(&mut self, trial: i64, now_s: f64) {
        let sent = self.route().and_then(|(link, code)| {
            let is_sent = link.send(&Event { code, time_us: 0, data: trial.into() });
            is_sent.then_some(()).ok_or_else(|| "MWorks is not taking messages".to_owned())
        });
        match sent {
            Ok(()) => self.expect(Echo::Abort(trial), now_s),
            Err(reason) => self.failure = Some(format!("trial {trial} could not be aborted: {reason}")),
        }
    }

    fn tend(&mut self, now_s: f64, sink: &mut dyn FnMut(Notice)) {
        let untold = self.failure.take();
        self.tend_link(now_s);
        for echo in self.shared.echoes.1.try_iter() {
            let before = self.awaited.len();
            self.awaited.retain(|(awaited, _)| *awaited != echo);
            self.has_been_answered |= self.awaited.len() < before || echo == Echo::Hello;
            if echo == Echo::Hello && self.is_up {
                self.lost_connection = 0;
            }
        }
        let overdue =
            self.awaited.pop_front_if(|(_, sent)| sent.age_s(now_s) > ECHO_TIMEOUT_S).map(|(echo, _)| {
                let what = if let Echo::Abort(trial) = echo {
                    format!("the abort of trial {trial}")
                } else {
                    "us".to_owned()
                };
                format!("MWorks did not acknowledge {what}: if it ignores MWClient too, restart MWServer")
            });
        let obstacle = self.route().err();
        let unready_since = self.unready_since.unwrap_or(Moment(now_s, Instant::now()));
        self.unready_since = obstacle.is_some().then_some(unready_since);
        let notice = match (untold.or(overdue), obstacle) {
            (Some(failure), obstacle) => {
                // When the obstacle goes, so does the alarm. Otherwise only an answer ends it.
                self.has_been_answered &= obstacle.is_some();
                Notice::alarm(NOTICE_KEY, failure)
            }
            (None, Some(obstacle)) if unready_since.age_s(now_s) > SETTLING_S => {
                Notice::alarm(NOTICE_KEY, format!("aborts cannot reach MWorks: {obstacle}"))
            }
            (None, None) if self.has_been_answered => {
                Notice::info(NOTICE_KEY, format!("MWorks answers; aborts set {}", self.shared.variable))
            }
            _ => return,
        };
        if self.reported.as_ref() != Some(&notice) {
            sink(self.reported.insert(notice).clone());
        }
    }
}

//! Testing a rig before the animal is in the chair.

mod behaviour;
mod voltage;

use crate::arrays::Arrays;
use crate::config::{Config, OFF};
use crate::publish::Publisher;
use anyhow::Result;
use serde::Serialize;
use std::fmt;
use std::path::Path;
use std::time::Duration;

/// What a session needs for each channel and hour, with room to spare.
const SESSION_BYTES_PER_CHANNEL_HOUR: f64 = 1e6;
const DAY_HOURS: f64 = 4.0;

pub struct Request<'a> {
    /// How long to wait for signs of life.
    pub listen: Duration,
    /// Whether RHX's one command connection may be used up.
    pub connect_rhx: bool,
    /// Where the session will be written.
    pub out_folder: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// It could not be confirmed, or is worth a look.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub subject: &'static str,
    pub status: Status,
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Checklist {
    pub checks: Vec<Line>,
}

impl Checklist {
    fn add(&mut self, status: Status, subject: &'static str, message: impl Into<String>) {
        self.checks.push(Line { subject, status, message: message.into() });
    }

    fn ok(&mut self, subject: &'static str, message: impl Into<String>) {
        self.add(Status::Ok, subject, message);
    }

    fn warn(&mut self, subject: &'static str, message: impl Into<String>) {
        self.add(Status::Warning, subject, message);
    }

    fn fail(&mut self, subject: &'static str, message: impl Into<String>) {
        self.add(Status::Failed, subject, message);
    }

    /// An error becomes a failed line.
    fn passed<T>(&mut self, subject: &'static str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.fail(subject, format!("{error:#}"))).ok()
    }

    fn room(&mut self, subject: &'static str, folder: &Path, bytes_per_hour: f64) {
        let free =
            fs4::available_space(folder).map_err(|error| anyhow::anyhow!("{}: {error}", folder.display()));
        let Some(free) = self.passed(subject, free) else { return };
        let hours = free as f64 / bytes_per_hour;
        let lasting = if hours > 99.0 { "days".to_owned() } else { format!("{hours:.1} h") };
        let said = format!("{:.0} GB free in {}, enough for {lasting}", free as f64 / 1e9, folder.display());
        match hours {
            ..0.5 => self.fail(subject, format!("{said}. Make room.")),
            ..DAY_HOURS => self.warn(subject, format!("{said}. Make room for a whole day.")),
            _ => self.ok(subject, said),
        }
    }

    pub fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|line| line.status == status).count()
    }
}

impl fmt::Display for Checklist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks.iter().try_for_each(|Line { subject, status, message }| {
            let mark = ["ok", "WARN", "FAIL"][*status as usize];
            writeln!(f, "{mark:<5} {subject:<15} {message}")
        })
    }
}

pub fn check(config: &Config, request: &Request) -> Checklist {
    let mut list = Checklist::default();
    if list.passed("rig file", config.validate_live()).is_none() {
        return list;
    }
    list.ok("rig file", "every setting is known and in range");
    let stimuli = list.passed("stimuli", config.read_stimuli());
    match stimuli.as_ref().map(|table| table.rows().len()) {
        Some(0) => list.warn("stimuli", "no table, so no position can be decoded. Name one with `stimuli`."),
        Some(count) => list.ok("stimuli", format!("{count} in the table")),
        None => {}
    }
    let arrays = list.passed("arrays", Arrays::load(&config.arrays)).unwrap_or_default();

    // Both listen for the same few seconds.
    let (channels, heard) = std::thread::scope(|scope| {
        let heard = scope.spawn(|| behaviour::check(config, &stimuli.unwrap_or_default(), request.listen));
        (voltage::check(&mut list, config, &arrays, request), heard.join().expect("the check does not panic"))
    });
    list.checks.extend(heard.checks);

    if let Some(publisher) = list.passed("publish", Publisher::bind(&config.publish.address)) {
        list.ok(
            "publish",
            publisher.address().map_or("off".to_owned(), |address| format!("{address} is free")),
        );
    }
    match config.dashboard.address.as_str() {
        OFF => list.ok("dashboard", "off"),
        address => match std::net::TcpListener::bind(address) {
            Ok(_) => list.ok("dashboard", format!("{address} is free")),
            Err(error) => {
                list.fail("dashboard", format!("{address}: {error}. Choose another `dashboard.address`."))
            }
        },
    }
    list.room(
        "session disk",
        request.out_folder,
        SESSION_BYTES_PER_CHANNEL_HOUR * channels.unwrap_or(288) as f64,
    );
    list
}

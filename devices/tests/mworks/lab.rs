//! A stand-in server, a client listening to it, and the experiment that the tests play.

use spikeloop_devices::clock::Clock;
use spikeloop_devices::events::{Announcement, EventSource, Eye, Incoming, TaskEvent, TaskEventKind as Kind};
use spikeloop_devices::mworks::{Client, MworksSettings, Server, Value, Wanted, draw, read_file};
use spikeloop_devices::notice::{Level, Notice};
use std::time::{Duration, Instant};

pub const BOTH: Wanted = Wanted { task: true, gaze: true };
pub const DEADLINE: Duration = Duration::from_secs(60);
pub const STEP: Duration = Duration::from_millis(5);
/// How far ahead of its own time a display update is sent.
pub const LEAD_S: f64 = 0.025;

#[derive(Clone, Debug, Default)]
pub struct Heard(pub Vec<Incoming>);

impl Heard {
    pub fn until(&mut self, source: &mut dyn EventSource, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < DEADLINE, "heard only {:#?}", self.0);
            source.poll(STEP, &mut |incoming| self.0.push(incoming)).unwrap();
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &TaskEvent> {
        self.0
            .iter()
            .filter_map(|incoming| if let Incoming::Task(event) = incoming { Some(event) } else { None })
    }

    pub fn kinds(&self, is_chosen: impl Fn(&Kind) -> bool) -> Vec<Kind> {
        self.events().map(|event| event.kind.clone()).filter(is_chosen).collect()
    }

    pub fn presentations(&self) -> Vec<(i64, Announcement)> {
        let presentation = |event: &TaskEvent| match &event.kind {
            Kind::Presentation(announcement) => Some((ms(event.time_s), announcement.clone())),
            _ => None,
        };
        self.events().filter_map(presentation).collect()
    }

    /// Each presentation's condition, or `!` and the reason why it was rejected.
    pub fn labels(&self) -> Vec<String> {
        let label =
            |(_, one): (_, Announcement)| one.rejected.map_or(one.condition, |reason| format!("!{reason}"));
        self.presentations().into_iter().map(label).collect()
    }

    pub fn verdicts(&self) -> Vec<(i64, bool)> {
        let verdict = |event: &TaskEvent| match event.kind {
            Kind::Verdict { presentation_s, fixated } => Some((ms(presentation_s), fixated)),
            _ => None,
        };
        self.events().filter_map(verdict).collect()
    }

    pub fn gaze(&self) -> Vec<(i64, Eye)> {
        let sample = |incoming: &Incoming| match incoming {
            Incoming::Gaze(sample) => Some((ms(sample.time_s), sample.eyes[0])),
            _ => None,
        };
        self.0.iter().filter_map(sample).collect()
    }

    pub fn malformed(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter_map(|one| if let Incoming::Malformed(why) = one { Some(why.as_str()) } else { None })
            .collect()
    }

    pub fn notices(&self, level: Level) -> Vec<&Notice> {
        let notices = self
            .0
            .iter()
            .filter_map(|one| if let Incoming::Notice(notice) = one { Some(notice) } else { None });
        notices.filter(|notice| notice.level == level).collect()
    }
}

pub fn ms(time_s: f64) -> i64 {
    (time_s * 1e3).round() as i64
}

/// Each expected label is the whole condition, or `!` and part of the reason.
#[track_caller]
pub fn assert_labels(heard: &Heard, expected: &[&str]) {
    let labels = heard.labels();
    let fits = |(label, expected): (&String, &&str)| match expected.strip_prefix('!') {
        Some(part) => label.starts_with('!') && label.contains(part),
        None => label == expected,
    };
    assert!(labels.len() == expected.len() && labels.iter().zip(expected).all(fits), "{labels:#?}");
}

/// Plays an experiment on a server. Every variable is set at `now_s`, and every frame a little later.
pub struct Lab {
    pub server: Server,
    pub now_s: f64,
    pub trial: i64,
}

impl Lab {
    pub fn new(server: Server) -> Self {
        Self { server, now_s: 100.0, trial: 0 }
    }

    /// A server, and a client that has subscribed to it.
    pub fn with_client(settings: &MworksSettings) -> (Self, Client) {
        let mut lab = Self::new(Server::bind(0).unwrap());
        let client = lab.join(settings, Clock::real());
        (lab, client)
    }

    pub fn join(&mut self, settings: &MworksSettings, clock: Clock) -> Client {
        let client = Client::connect(&self.server.address(), settings, BOTH, clock).unwrap();
        assert!(self.server.wait_for_subscribers(1, DEADLINE).unwrap());
        client
    }

    /// Restarts the server, and polls the client until it is back.
    pub fn restart(&mut self, client: &mut Client, heard: &mut Heard) {
        self.server.restart(self.now_s).unwrap();
        self.now_s = 1.0;
        let server = std::cell::RefCell::new(&mut self.server);
        heard.until(client, |_| server.borrow_mut().wait_for_subscribers(1, Duration::ZERO).unwrap());
    }

    /// Quits the server, and gives the client all that it sent.
    pub fn quit(self, client: &mut Client, heard: &mut Heard) {
        let losses = |heard: &Heard| {
            heard.notices(Level::Alarm).iter().filter(|one| one.message.contains("lost")).count()
        };
        let before = losses(heard);
        drop(self);
        heard.until(client, |heard| losses(heard) > before);
    }

    pub fn run(&mut self, variables: &[(&str, Value)]) {
        self.server.load(self.now_s, variables).unwrap();
        self.start("RSVP");
    }

    pub fn start(&mut self, protocol: &str) {
        self.wait(1.0);
        self.server.start(self.now_s, protocol).unwrap();
        self.wait(1.0);
    }

    pub fn wait(&mut self, seconds: f64) {
        self.now_s += seconds;
    }

    /// Does nothing if the experiment lacks the variable.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        if self.server.get(name).is_some() {
            self.wait(1e-5);
            self.server.set(self.now_s, name, value).unwrap();
        }
    }

    pub fn screen(&mut self, stimuli: Vec<Value>) {
        self.server.display(self.now_s + LEAD_S, stimuli).unwrap();
    }

    /// Draws these behind the fixation point, and returns the frame's time.
    pub fn show(&mut self, stimuli: &[Value]) -> i64 {
        self.screen([&[draw::background()], stimuli, &[draw::fixation_point([0.0; 2])]].concat());
        ms(self.now_s + LEAD_S)
    }

    pub fn begin_trial(&mut self) {
        self.trial += 1;
        self.set("trial_number", self.trial);
        self.set("trial_start_line", 1);
        self.show(&[]);
        self.wait(0.2);
        self.set("eye_in_window", true);
        self.wait(0.3);
    }

    pub fn end_trial(&mut self) {
        self.screen(vec![draw::background()]);
        self.set("eye_in_window", false);
        self.set("trial_start_line", 0);
        self.wait(1.0);
    }

    /// Redraws the adapter ten times a second, and then leaves the published blank.
    pub fn adapt(&mut self, adapter: &Value, seconds: f64) {
        for frame in 0..(seconds * 10.0).round() as i64 {
            self.show(&[draw::with(adapter.clone(), "current_phase", frame)]);
            self.wait(0.1);
        }
        self.show(&[]);
        self.wait(0.3);
    }

    /// Shows an image for 100 ms and nothing for 100 ms, and returns its onset.
    pub fn flash(&mut self, number: i64) -> i64 {
        let onset = self.show(&[image(number), draw::photodiode_patch()]);
        self.set("stimulus_presented", number);
        self.wait(0.1);
        self.show(&[]);
        self.wait(0.1);
        onset
    }

    pub fn present(&mut self, number: i64, fixated: bool) -> i64 {
        let onset = self.flash(number);
        self.set("correct_fixation", fixated);
        onset
    }

    /// A whole trial of one image, after three seconds of any adapter.
    pub fn trial(&mut self, adapter: Option<Value>) -> i64 {
        self.begin_trial();
        adapter.iter().for_each(|adapter| self.adapt(adapter, 3.0));
        let onset = self.present(self.trial, true);
        self.end_trial();
        onset
    }
}

pub fn image(number: i64) -> Value {
    draw::image(&format!("im{number}.png"), &format!("{number:040x}"))
}

pub fn grating(direction_deg: f64) -> Value {
    draw::grating(direction_deg, 1.0)
}

pub fn variables_without(names: &[&str]) -> Vec<(&'static str, Value)> {
    Server::lab_variables().into_iter().filter(|(name, _)| !names.contains(name)).collect()
}

pub fn play(script: impl FnOnce(&mut Lab)) -> Heard {
    play_with(&MworksSettings::default(), &Server::lab_variables(), script)
}

/// What a client hears of the script, having checked that its data file says the same.
pub fn play_with(
    settings: &MworksSettings,
    variables: &[(&str, Value)],
    script: impl FnOnce(&mut Lab),
) -> Heard {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("day.mwk2");
    let (mut lab, mut client) = Lab::with_client(settings);
    lab.server.load(50.0, variables).unwrap();
    lab.server.open_data_file(60.0, &path).unwrap();
    lab.start("RSVP");
    script(&mut lab);
    lab.server.stop(lab.now_s + 1.0).unwrap();
    lab.server.close_data_file(lab.now_s + 2.0).unwrap();
    lab.server.serve(lab.now_s, Duration::ZERO).unwrap();
    assert_eq!(lab.server.messages_from_clients(), 0);
    let (mut live, mut saved) = (Heard::default(), Heard::default());
    lab.quit(&mut client, &mut live);
    read_file(&path, settings, BOTH, &mut |incoming| saved.0.push(incoming)).unwrap();
    assert_eq!(live.presentations(), saved.presentations());
    assert_eq!(live.verdicts(), saved.verdicts());
    assert_eq!(live.gaze(), saved.gaze());
    let is_for_guard = |kind: &Kind| matches!(kind, Kind::Arm { .. } | Kind::Disarm | Kind::Target { .. });
    assert_eq!(live.kinds(is_for_guard), saved.kinds(is_for_guard));
    live
}

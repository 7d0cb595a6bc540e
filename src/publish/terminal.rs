//! Reports and alarms in the terminal.

use crate::engine::Observer;
use crate::record::Record;
use crossbeam_channel::{Sender, bounded};
use spikeloop_devices::notice::Level;
use std::io::Write;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const LINES_QUEUED: usize = 1024;
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Prints from its own thread: a terminal blocks while text in it is selected, and a pipe when it
/// is not read.
pub struct Terminal {
    lines: Option<Sender<(String, bool)>>,
    printer: JoinHandle<()>,
    reports_on_stdout: bool,
}

impl Terminal {
    /// Everything but shift reports goes to stderr; those too, unless `reports_on_stdout`.
    pub fn new(reports_on_stdout: bool) -> Self {
        let (lines, queued) = bounded::<(String, bool)>(LINES_QUEUED);
        let printer = std::thread::spawn(move || {
            for (text, on_stdout) in queued {
                // A closed terminal must not end the session.
                if on_stdout {
                    writeln!(std::io::stdout(), "{text}")
                } else {
                    writeln!(std::io::stderr(), "{text}")
                }
                .ok();
            }
        });
        Self { lines: Some(lines), printer, reports_on_stdout }
    }
}

impl Observer for Terminal {
    fn record(&mut self, record: &Record) {
        if let (Some(text), Some(lines)) = (describe(record), &self.lines) {
            lines.try_send((text, self.reports_on_stdout && matches!(record, Record::Shift(_)))).ok();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.lines = None;
        let since = Instant::now();
        while !self.printer.is_finished() && since.elapsed() < LAST_WORDS {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// What the operator should read about a record, if anything.
pub fn describe(record: &Record) -> Option<String> {
    let text = match record {
        Record::RecordingStarted(start) => format!(
            "Recording {}: {} channels at {} Hz from {}",
            start.recording,
            start.info.channels.len(),
            start.info.sample_rate_hz,
            start.info.origin
        ),
        Record::RecordingEnded { recording } => format!("Recording {recording} ended."),
        Record::Decoder(summary) => summary.to_string(),
        Record::Shift(report) => format!("\n{report}"),
        Record::Notice(notice) => match notice.level {
            Level::Info => notice.message.clone(),
            Level::Warning => format!("Warning: {}", notice.message),
            Level::Alarm => format!("ALARM: {}", notice.message),
        },
        _ => return None,
    };
    Some(printable(&text))
}

/// Names come from files and from the network, and must not act as terminal commands.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

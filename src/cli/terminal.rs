//! What every command needs of the terminal: results, progress and Ctrl-C.

use crate::publish::printable;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// A command's one result, on stdout.
    pub fn result(self, result: &(impl Serialize + Display)) -> Result<()> {
        self.either(result, result)
    }

    pub fn either(self, document: &impl Serialize, text: impl Display) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(document)? } else { printable(&text.to_string()) })
    }
}

pub fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        // The reader, such as `head`, has seen all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

/// A line for the operator, on stderr.
pub fn say(text: impl Display) {
    writeln!(std::io::stderr(), "{}", printable(&text.to_string())).ok();
}

/// Drawn on stderr, and only if that is a terminal.
pub fn progress_bar(label: &'static str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}").expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}

/// Whether the command has been asked to end: by Ctrl-C, SIGTERM, or the closing of its terminal.
#[derive(Clone)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From now on the first request only sets the flag. The third ends the process at once.
    pub fn catch() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut first, mut second, mut hangup) = {
            let _context = runtime.enter();
            #[cfg(unix)]
            {
                use tokio::signal::unix::{SignalKind, signal};
                // Under `nohup` there is no terminal, and the command is meant to outlive the login.
                let hangup = std::io::IsTerminal::is_terminal(&std::io::stderr())
                    .then(|| signal(SignalKind::hangup()));
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, hangup.transpose()?)
            }
            #[cfg(windows)]
            {
                use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
                (ctrl_c()?, ctrl_break()?, Some(ctrl_close()?))
            }
        };
        let interrupt = Self(Arc::default());
        let flag = interrupt.0.clone();
        std::thread::spawn(move || {
            for _ in 0..3 {
                runtime.block_on(async {
                    let closed = async { hangup.as_mut()?.recv().await };
tokio::select! { _ = first.recv() => {}, _ = second.recv() => {}, Some(()) = closed => {} }
                });
                flag.store(true, Ordering::Release);
            }
            std::process::exit(130);
        });
        Ok(interrupt)
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// Returns once it is set, or `done` says so.
    pub fn wait(&self, done: impl Fn() -> bool) {
        while !self.is_set() && !done() {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

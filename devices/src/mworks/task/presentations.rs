//! Ties the experiment's image number and verdict to the presentation that they are about.
//!
//! Both go by time, not by counting, so that one lost or surplus event harms nothing after it. A
//! display update is sent before its own time, so it comes earlier live than in a file, and
//! nothing here depends on which.

use super::{Out, TOGETHER_S};
use crate::events::{Announcement, TaskEventKind};

#[derive(Default)]
pub(super) struct Presentations {
    /// Has appeared, and waits a moment for its number.
    held: Option<(f64, Announcement)>,
    /// Assigned ahead of its image.
    number: Option<(f64, String)>,
    /// The last image had no number, so the next number may be a late one for it.
    is_number_owed: bool,
    /// The onsets of the last two, oldest first, and whether each has been judged.
    recent: [Option<(f64, bool)>; 2],
    /// A break with nothing to judge, unless an image is already on its way to the screen.
    early_break_s: Option<f64>,
}

impl Presentations {
    pub fn begin_trial(&mut self, time_s: f64) {
        self.number.take_if(|(assigned_s, _)| *assigned_s < time_s - TOGETHER_S);
        self.is_number_owed = false;
        self.recent = self.recent.map(|recent| recent.filter(|&(onset_s, _)| onset_s >= time_s));
    }

    pub fn appear(&mut self, time_s: f64, announcement: Announcement, expects_number: bool, out: &mut Out) {
        self.release(out);
        self.held = Some((time_s, announcement));
        self.recent = [self.recent[1], Some((time_s, false))];
        let has_number =
            self.number.as_ref().is_some_and(|(assigned_s, _)| time_s - assigned_s <= TOGETHER_S);
        if has_number || !expects_number {
            self.release(out);
        }
        if let Some(break_s) = self.early_break_s.take().filter(|break_s| time_s - break_s <= TOGETHER_S) {
            self.give_verdict(break_s, time_s, false, out);
        }
    }

    pub fn number(&mut self, time_s: f64, name: String, out: &mut Out) {
        if !std::mem::take(&mut self.is_number_owed) {
            self.number = Some((time_s, name));
        }
        self.release(out);
    }

    pub fn judge(&mut self, time_s: f64, fixated: bool, out: &mut Out) {
        let shown = self.recent.iter_mut().flatten().rfind(|(onset_s, _)| *onset_s <= time_s);
        if let Some((onset_s, is_judged @ false)) = shown {
            *is_judged = true;
            let onset_s = *onset_s;
            self.give_verdict(time_s, onset_s, fixated, out);
        } else if !fixated {
            match self.recent[1].filter(|&(onset_s, _)| onset_s > time_s && onset_s - time_s <= TOGETHER_S) {
                Some((onset_s, _)) => self.give_verdict(time_s, onset_s, false, out),
                None => self.early_break_s = Some(time_s),
            }
        }
    }

    /// Stops waiting for a number once the server's clock has moved on.
    pub fn advance(&mut self, time_s: f64, out: &mut Out) {
        if self.held.as_ref().is_some_and(|(onset_s, _)| time_s - onset_s > TOGETHER_S) {
            self.release(out);
        }
    }

    pub fn release(&mut self, out: &mut Out) {
        if let Some((onset_s, mut announcement)) = self.held.take() {
            if announcement.stimulus.name.is_none() {
                announcement.stimulus.name = self.number.take().map(|(_, name)| name);
                self.is_number_owed = announcement.stimulus.name.is_none();
            }
            out(onset_s, TaskEventKind::Presentation(announcement));
        }
    }

    fn give_verdict(&mut self, time_s: f64, presentation_s: f64, fixated: bool, out: &mut Out) {
        if self.held.as_ref().is_some_and(|&(onset_s, _)| onset_s == presentation_s) {
            self.release(out);
        }
        out(time_s, TaskEventKind::Verdict { presentation_s, fixated });
    }
}

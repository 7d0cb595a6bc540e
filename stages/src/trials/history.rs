//! The latest spikes of the live recording.

use super::evidence::within;
use crate::signal::{Signal, Span, Spike};
use std::collections::VecDeque;

/// Spikes are kept in pages, so that growing never copies them.
const PAGE: usize = 1 << 14;
/// 128 MB: a minute of 4,096 channels at 30 Hz.
const MOST_PAGES: usize = 512;

#[derive(Debug, Default)]
pub(super) struct History {
    pages: VecDeque<Vec<Spike>>,
    /// Every spike of this span is held.
    span: Option<Span>,
}

impl History {
    /// Pages older than `kept` samples are used again.
    pub fn extend(&mut self, signal: &Signal, kept: i64) {
        let span = self.span.get_or_insert(Span { start: signal.span.start, end: signal.span.start });
        let mut spikes = within(&signal.spikes, Span { start: span.end, end: i64::MAX });
        span.end = span.end.max(signal.span.end);
        while !spikes.is_empty() {
            if self.pages.back().is_none_or(|page| page.len() == PAGE) {
                let mut page = Vec::new();
                while let Some(last) = self.pages.front().and_then(|oldest| oldest.last())
                    && (last.sample < signal.span.start - kept || self.pages.len() >= MOST_PAGES)
                {
                    span.start = last.sample + 1;
                    page = self.pages.pop_front().unwrap_or_default();
                }
                page.clear();
                page.reserve_exact(PAGE);
                self.pages.push_back(page);
            }
            let Some(page) = self.pages.back_mut() else { return };
            let (now, later) = spikes.split_at(spikes.len().min(PAGE - page.len()));
            page.extend_from_slice(now);
            spikes = later;
        }
    }

    /// Returns whether it holds all of `span`.
    pub fn copy(&self, span: Span, into: &mut Vec<Spike>) -> bool {
        into.clear();
        let first =
            self.pages.partition_point(|page| page.last().is_some_and(|last| last.sample < span.start));
        for page in self.pages.range(first..).take_while(|page| page[0].sample < span.end) {
            into.extend_from_slice(within(page, span));
        }
        self.span.is_some_and(|held| held.start <= span.start && span.end <= held.end)
    }
}

//! Rasters and PSTHs of valid presentations by condition, and the response to the adapter.

use super::histogram::{Bins, Histogram, Tick};
use super::spikes::Source;
use super::{push_bounded, round};
use crate::analysis::math::fit_exponentials;
use crate::analysis::offline::ADAPTER_WINDOW_MS;
use crate::record::RecordingStart;
use crate::signal::{Span, Spike};
use crate::trials::{Presentation, window_span};
use anyhow::Result;
use ndarray::{Axis, aview1};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet, VecDeque};

/// How much longer than a presentation its adapter's spikes are kept.
pub const ADAPTER_LEAD_S: f64 = 5.0;
const ADAPTER_BINS: Bins = Bins { start_ms: -200.0, width_ms: 50.0, count: 64 };
const RASTER_ROWS: usize = 40;
const MOST_CONDITIONS: usize = 8;
const MOST_LAYOUTS: usize = 16;
const MOST_WAITING: usize = 4096;
/// A fit that explains less of the decay is not shown.
const LEAST_R2: f64 = 0.3;

/// What recordings with the same channels and sample rate have gathered.
struct Layout {
    channels: Vec<String>,
    rate_hz: f64,
    conditions: BTreeMap<String, Gathered>,
}

struct Gathered {
    image: Histogram,
    adapter: Histogram,
    /// The latest cuts, with their presentations' ids.
    rows: VecDeque<(u32, Vec<Tick>)>,
}

pub struct Responses {
    bins: Bins,
    layouts: Vec<Layout>,
    /// By recording.
    layout_of: BTreeMap<u16, usize>,
    waiting: VecDeque<Presentation>,
    counted: HashSet<u32>,
    last_adapter: Option<(u16, i64)>,
    spikes: Vec<Spike>,
}

impl Responses {
    /// The bins reach well beyond the counting window on both sides.
    pub fn new([start_ms, end_ms]: [f64; 2]) -> Self {
        let (start_ms, end_ms) = (start_ms.min(0.0) - 50.0, (end_ms + 80.0).max(250.0));
        let width_ms = 10.0 * ((end_ms - start_ms) / 1000.0).ceil();
        Self {
            bins: Bins { start_ms, width_ms, count: ((end_ms - start_ms) / width_ms).ceil() as usize },
            layouts: Vec::new(),
            layout_of: BTreeMap::new(),
            waiting: VecDeque::new(),
            counted: HashSet::new(),
            last_adapter: None,
            spikes: Vec::new(),
        }
    }

    pub fn begin(&mut self, start: &RecordingStart) {
        let channels: Vec<String> = start.info.channels.iter().map(|channel| channel.name.clone()).collect();
        let rate_hz = start.info.sample_rate_hz;
        let mut index =
            self.layouts.iter().position(|layout| layout.channels == channels && layout.rate_hz == rate_hz);
        if index.is_none() && self.layouts.len() < MOST_LAYOUTS {
            index = Some(self.layouts.len());
            self.layouts.push(Layout { channels, rate_hz, conditions: BTreeMap::new() });
        }
        self.layout_of.extend(index.map(|index| (start.recording, index)));
    }

    /// Takes a presentation, or a revision of one.
    pub fn announce(&mut self, shown: &Presentation) {
        self.waiting.retain(|waiting| waiting.id != shown.id);
        if self.counted.contains(&shown.id) {
            self.withdraw(shown.id);
        }
        if shown.is_valid() && !self.counted.contains(&shown.id) {
            push_bounded(&mut self.waiting, shown.clone(), MOST_WAITING);
        }
    }

    /// Possible as long as it is in the raster.
    fn withdraw(&mut self, id: u32) {
        for gathered in self.layouts.iter_mut().flat_map(|layout| layout.conditions.values_mut()) {
            let index = gathered.rows.iter().position(|(row, _)| *row == id);
            if let Some((_, ticks)) = index.and_then(|index| gathered.rows.remove(index)) {
                gathered.image.add(&ticks, u32::MAX, -1);
                self.counted.remove(&id);
            }
        }
    }

    /// Counts the presentations whose spikes are all there. Returns whether there were any.
    pub fn cut(&mut self, source: &mut dyn Source) -> Result<bool> {
        let mut changed = false;
        while let Some(shown) = self.waiting.pop_front() {
            let Some((recording, onset)) = shown.recording.zip(shown.onset_sample) else { continue };
            let Some(&index) = self.layout_of.get(&recording) else { continue };
            let Layout { channels, rate_hz, conditions } = &mut self.layouts[index];
            let span = window_span(onset, self.bins.window_ms(), *rate_hz);
            if source.awaits(recording, span) {
                self.waiting.push_front(shown);
                break;
            }
            if conditions.len() == MOST_CONDITIONS && !conditions.contains_key(&shown.condition) {
                continue;
            }
            let gathered = conditions.entry(shown.condition).or_insert_with(|| Gathered {
                image: Histogram::new(self.bins, channels.len(), *rate_hz),
                adapter: Histogram::new(ADAPTER_BINS, channels.len(), *rate_hz),
                rows: VecDeque::new(),
            });
            let mut ticks = |span: Span| {
                self.spikes.clear();
                let is_whole = source.read(recording, span, &mut self.spikes)?;
                let tick = |spike: &Spike| Tick {
                    offset: (spike.sample - span.start) as u32,
                    channel: spike.channel,
                };
                anyhow::Ok(is_whole.then(|| self.spikes.iter().map(tick).collect::<Vec<_>>()))
            };
            if let Some(adapter) = shown.adapter_sample
                && self.last_adapter.replace((recording, adapter)) != Some((recording, adapter))
            {
                let Span { start, end } = window_span(adapter, ADAPTER_BINS.window_ms(), *rate_hz);
                let end = end.min(onset).max(start);
                if let Some(ticks) = ticks(Span { start, end })? {
                    gathered.adapter.add(&ticks, (end - start) as u32, 1);
                }
            }
            if let Some(ticks) = ticks(span)? {
                gathered.image.add(&ticks, u32::MAX, 1);
                push_bounded(&mut gathered.rows, (shown.id, ticks), RASTER_ROWS);
                self.counted.insert(shown.id);
                changed = true;
            }
        }
        Ok(changed)
    }

    /// By condition: the number of cuts, and the mean rate of the wanted channels in each bin.
    fn curves(
        &self,
        wanted: &dyn Fn(&str) -> bool,
        bins: Bins,
        pick: fn(&Gathered) -> &Histogram,
    ) -> Vec<(&str, i32, Vec<f64>)> {
        let mut totals: BTreeMap<&str, (i32, Vec<[f64; 2]>)> = BTreeMap::new();
        for layout in &self.layouts {
            let channels: Vec<usize> =
                (0..layout.channels.len()).filter(|&index| wanted(&layout.channels[index])).collect();
            for (condition, histogram) in
                layout.conditions.iter().map(|(name, gathered)| (name, pick(gathered)))
            {
                if histogram.cuts[0] > 0 && !channels.is_empty() {
                    let (cuts, sums) =
                        totals.entry(condition).or_insert_with(|| (0, vec![[0.0; 2]; bins.count]));
                    *cuts += histogram.cuts[0];
                    for (sum, [spikes, exposure]) in sums.iter_mut().zip(histogram.totals(&channels)) {
                        *sum = [sum[0] + spikes, sum[1] + exposure];
                    }
                }
            }
        }
        let rates = |sums: Vec<[f64; 2]>| {
            let reached = sums.into_iter().take_while(|[_, exposure]| *exposure > 0.0);
            reached.map(|[spikes, exposure]| round(spikes / exposure * 1e3 / bins.width_ms, 2)).collect()
        };
        totals.into_iter().map(|(condition, (cuts, sums))| (condition, cuts, rates(sums))).collect()
    }

    fn show_psth(&self, wanted: &dyn Fn(&str) -> bool) -> Value {
        let curves = self.curves(wanted, self.bins, |gathered| &gathered.image).into_iter();
        show_curves(
            self.bins,
            curves.map(|(condition, n, rates)| json!({ "condition": condition, "n": n, "rates_hz": rates })),
        )
    }

    pub fn show_population(&self, is_sound: &dyn Fn(&str) -> bool) -> Value {
        let adapter = self.curves(is_sound, ADAPTER_BINS, |gathered| &gathered.adapter).into_iter();
        let adapter = adapter
            .map(|(condition, n, rates)| json!({ "condition": condition, "n": n, "tau_ms": tau_ms(&rates), "rates_hz": rates }));
        json!({ "image": self.show_psth(is_sound), "adapter": show_curves(ADAPTER_BINS, adapter) })
    }

    pub fn show_channel(&self, name: &str) -> Value {
        let mut rows: BTreeMap<&str, BTreeMap<u32, Vec<f64>>> = BTreeMap::new();
        for layout in &self.layouts {
            let Some(channel) = layout.channels.iter().position(|own| own == name) else { continue };
            let ms =
                |tick: &Tick| round(self.bins.start_ms + f64::from(tick.offset) * 1e3 / layout.rate_hz, 2);
            let times = |ticks: &[Tick]| {
                ticks.iter().filter(|tick| usize::from(tick.channel) == channel).map(ms).collect()
            };
            for (condition, gathered) in &layout.conditions {
                rows.entry(condition)
                    .or_default()
                    .extend(gathered.rows.iter().map(|(id, ticks)| (*id, times(ticks))));
            }
        }
        let groups = rows.iter().map(|(condition, rows)| json!({ "condition": condition, "rows_ms": rows.values().collect::<Vec<_>>() }));
        json!({ "psth": self.show_psth(&|own| own == name), "groups": groups.collect::<Vec<_>>() })
    }
}

fn show_curves(bins: Bins, curves: impl Iterator<Item = Value>) -> Value {
    json!({ "span_ms": bins.window_ms(), "bin_ms": bins.width_ms, "curves": curves.collect::<Vec<_>>() })
}

/// Fitted as in the full analysis, on coarser bins.
fn tau_ms(rates: &[f64]) -> Option<f64> {
    let Bins { start_ms, width_ms, .. } = ADAPTER_BINS;
    let [from, to] = ADAPTER_WINDOW_MS.map(|ms| ((ms - start_ms) / width_ms) as usize);
    let t_ms: Vec<f64> = (0..to - from).map(|bin| bin as f64 * width_ms).collect();
    let fit = fit_exponentials(&t_ms, aview1(rates.get(from..to)?).insert_axis(Axis(1))).pop()?;
    (fit.k_per_ms > 0.0 && fit.r2 > LEAST_R2).then(|| fit.k_per_ms.recip().round())
}

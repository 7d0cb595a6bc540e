//! Shifts of decoded position between conditions.

use super::Method;
use super::decoder::DecoderSummary;
use super::math::{Tests, confidence_sequence, defined, mean, sd};
use super::pairing::{Cell, Difference, Pairs, against, pair, trial_variance};
use super::study::{Row, Study, UNADAPTED};
use super::text::degrees;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// A 95 % interval that holds at every look together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The mean over pairs, which differs a little from that over images when blocks are ragged.
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn half_width(&self) -> f64 {
        (self.high - self.low) / 2.0
    }

    pub fn excludes_zero(&self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// A shift along one axis, in decoded degrees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    /// Over images, and for a controlled contrast over the paired blocks only. Undefined if the images
    /// do not differ on this axis.
    pub mean: Option<f64>,
    /// Undefined until there are five pairs.
    pub interval: Option<Interval>,
    /// The SD (divisor n − 1) of the pairs' differences.
    pub pair_sd: Option<f64>,
    /// What it would be from the noise of single presentations alone.
    pub trial_noise_sd: Option<f64>,
    /// The part of the half-width that is due to the baseline, and that no adapter block reduces.
    pub baseline_margin: f64,
    /// Offline only: the interval after each pair.
    pub trace: Vec<Option<Interval>>,
    /// Offline only: the published tests across images.
    pub tests: Option<Tests>,
}

/// One condition minus another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contrast {
    pub x: Shift,
    pub y: Shift,
    /// Whether the design cancels drift.
    pub controlled: bool,
    /// `controlled` or `uncontrolled`, and why.
    pub label: String,
    /// The two sides are not from the same days.
    pub across_days: bool,
    /// The days behind each side, if there are several to choose from.
    pub days: [Vec<String>; 2],
    /// Images seen in both conditions.
    pub images: usize,
    /// Pairs of blocks or, against the baseline, blocks.
    pub pairs: usize,
}

impl Contrast {
    pub(super) fn axis(&self, axis: usize) -> &Shift {
        [&self.x, &self.y][axis]
    }

    /// Its days, as the end of a sentence.
    pub(super) fn sources(&self) -> Option<String> {
        let [a, b] = self.days.each_ref().map(|days| days.join(" + "));
        (!a.is_empty())
            .then(|| if self.across_days { format!("in {a} against {b}") } else { format!("in {a}") })
    }
}

impl fmt::Display for Contrast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, shift) in [("Δx", &self.x), ("Δy", &self.y)] {
            let interval = match shift.interval {
                Some(Interval { low, high, .. }) => format!("[{low:+.2}, {high:+.2}]"),
                None => "[collecting]".to_owned(),
            };
            if shift.mean.is_some() {
                write!(f, "{name} {} {interval:<14}  ", degrees(shift.mean))?;
            }
        }
        write!(f, "n {:<3} {}", self.pairs, self.label)?;
        self.sources().map_or(Ok(()), |days| write!(f, ", {days}"))
    }
}

/// Where an image is, and where it is decoded in each condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImagePositions {
    pub stimulus: String,
    pub true_deg: [f64; 2],
    pub decoded_deg: BTreeMap<String, [f64; 2]>,
}

/// A study's decoded rows, ready to be compared.
pub(super) struct Comparison<'a> {
    study: &'a Study,
    decoder: &'a DecoderSummary,
    /// `[condition][image]`
    cells: Vec<Vec<Cell>>,
    baseline_days: BTreeSet<usize>,
    method: Method,
    offline: bool,
}

#[derive(Default)]
pub(super) struct Shifts {
    pub contrasts: BTreeMap<String, Contrast>,
    /// The contrast that conclusions rest on.
    pub main: Option<String>,
    /// It is between two adapters.
    pub paired: bool,
    /// The last day, if it has adapter blocks and none of them is in that contrast.
    pub left_out: Option<String>,
    /// What is wrong with the order of the blocks.
    pub order_warning: Option<String>,
}

impl<'a> Comparison<'a> {
    pub fn new(study: &'a Study, decoder: &'a DecoderSummary, method: Method, offline: bool) -> Self {
        let mut cells = vec![vec![Cell::default(); study.images.len()]; study.conditions.len()];
        let mut baseline_days = BTreeSet::new();
        for row in study.rows.iter().filter(|row| row.trains || row.condition != UNADAPTED) {
            if let Some(position) = row.decoded {
                cells[row.condition][row.image].add(position);
                if row.trains && baseline_days.last() != Some(&row.day) {
                    baseline_days.insert(row.day);
                }
            }
        }
        Self { study, decoder, cells, baseline_days, method, offline }
    }

    fn rows(&self, chosen: impl Fn(&Row) -> bool) -> Vec<&'a Row> {
        self.study.rows.iter().filter(|row| row.decoded.is_some() && chosen(row)).collect()
    }

    fn cells_of(&self, rows: &[&Row], condition: usize) -> Vec<Cell> {
        let mut cells = vec![Cell::default(); self.study.images.len()];
        for row in rows.iter().filter(|row| row.condition == condition) {
            row.decoded.into_iter().for_each(|position| cells[row.image].add(position));
        }
        cells
    }

    /// Every contrast. The main one involves the adapter in `focus`, if there is one.
    pub fn shifts(&self, focus: Option<usize>) -> Shifts {
        let mut shifts = Shifts::default();
        let mut best = None;
        for (name, a, b) in self.study.contrasts() {
            let found = match b {
                UNADAPTED => self.against_baseline(&self.rows(|row| row.condition == a), &self.cells[a]),
                _ => self.between(a, b, &mut shifts.order_warning),
            };
            let Some(contrast) = found else { continue };
            let involved = focus.is_none_or(|focus| focus == a || focus == b);
            let rank = Some((involved, name == "left-right", b != UNADAPTED, contrast.pairs));
            if rank > best {
                (best, shifts.main, shifts.paired) = (rank, Some(name.clone()), b != UNADAPTED);
            }
            shifts.contrasts.insert(name, contrast);
        }
        let today = &self.study.days[self.study.today()];
        let adapted =
            !self.rows(|row| row.day == self.study.today() && row.condition != UNADAPTED).is_empty();
        let days = shifts.main.as_ref().map_or(Vec::new(), |main| shifts.contrasts[main].days.concat());
        shifts.left_out = (adapted && !days.is_empty() && !days.contains(today)).then(|| today.clone());
        shifts
    }

    fn dated(&self, contrast: Contrast, days: [BTreeSet<usize>; 2]) -> Contrast {
        let names = |days: &BTreeSet<usize>| days.iter().map(|&day| self.study.days[day].clone()).collect();
        Contrast {
            across_days: days[0] != days[1],
            days: if self.study.days.len() > 1 { days.each_ref().map(names) } else { Default::default() },
            ..contrast
        }
    }

    /// A day's unadapted presentations minus the training baseline: what drift alone does.
    pub fn drift(&self, day: usize) -> Option<Contrast> {
        let rows = self.rows(|row| row.day == day && row.condition == UNADAPTED && !row.trains);
        let cells = self.cells_of(&rows, UNADAPTED);
        let label = "no adapter: any shift here is drift".to_owned();
        Some(Contrast { label, ..self.against_baseline(&rows, &cells)? })
    }

    fn against_baseline(&self, rows: &[&Row], cells: &[Cell]) -> Option<Contrast> {
        let baseline = &self.cells[UNADAPTED];
        let deltas = per_image(cells, baseline)?;
        let shared =
            || baseline.iter().zip(cells).filter(|(a, b)| a.count > 0 && b.count > 0).map(|pair| pair.0);
        // The baseline's own error is the same in every block, so the blocks' spread cannot show it.
        let weight: f64 = shared().map(|cell| (cell.count as f64).recip()).sum();
        let variance = trial_variance(shared()).or_else(|| trial_variance(cells.iter())).unwrap_or_default();
        let margins = variance.map(|variance| 2.0 * (variance * weight).sqrt() / deltas.len() as f64);
        let contrast = self.measure(
            &deltas,
            &against(rows, baseline, deltas.len()),
            trial_variance(cells.iter()),
            margins,
        );
        let contrast =
            self.dated(contrast, [rows.iter().map(|row| row.day).collect(), self.baseline_days.clone()]);
        let label = match contrast.across_days {
            true => "uncontrolled for drift between days",
            false => "uncontrolled for drift since the baseline",
        };
        Some(Contrast { label: label.to_owned(), ..contrast })
    }

    fn pair_up(&self, rows: &[&Row], a: usize, b: usize) -> Option<(Pairs, Contrast)> {
        let cells = [a, b].map(|condition| self.cells_of(rows, condition));
        let mut deltas = per_image(&cells[0], &cells[1])?;
        let pairs = pair(self.study, rows, a, deltas.len());
        let mut days =
            [a, b].map(|side| rows.iter().filter(|row| row.condition == side).map(|row| row.day).collect());
        let controlled = !self.study.pooled && !pairs.across_days && !pairs.confounded;
        // A block without a partner carries the very drift that the pairs cancel.
        if controlled && self.method != Method::Published {
            deltas = per_image(&pairs.cells[0], &pairs.cells[1]).unwrap_or_default();
            days = [pairs.days.clone(), pairs.days.clone()];
        }
        let contrast =
            self.measure(&deltas, &pairs.differences, trial_variance(cells.iter().flatten()), [0.0; 2]);
        Some((pairs, self.dated(Contrast { controlled, ..contrast }, days)))
    }

    fn between(&self, a: usize, b: usize, order_warning: &mut Option<String>) -> Option<Contrast> {
        let rows = self.rows(|row| row.condition == a || row.condition == b);
        // A day with one direction would spoil what days with adjacent pairs control for.
        let days = rows.chunk_by(|a, b| a.day == b.day);
        let both = days
            .filter(|day| day.iter().any(|row| row.condition != day[0].condition))
            .collect::<Vec<_>>()
            .concat();
        let (pairs, contrast) = match self.pair_up(&both, a, b) {
            Some(found) if both.len() == rows.len() || !found.0.confounded => found,
            _ => self.pair_up(&rows, a, b)?,
        };
        let names = [a, b].map(|condition| &self.study.conditions[condition]);
        let remedy = "run them in adjacent pairs, a coin choosing the order: `spikeloop schedule` writes one";
        let label = if self.study.pooled {
            "uncontrolled for drift: pooling loses the order of the blocks"
        } else if pairs.across_days {
            "uncontrolled for drift between days"
        } else if pairs.scattered {
            *order_warning = Some(
                "the rows of each block are scattered, so drift can pose as a shift; put the table in order of \
                 time, or give it a `time_s` column"
                    .to_owned(),
            );
            "uncontrolled: the rows are not in order of time"
        } else if pairs.confounded {
            let [a, b] = names;
            *order_warning = Some(format!(
                "`{a}` and `{b}` are not in adjacent pairs, so drift can pose as a shift; {remedy}"
            ));
            "uncontrolled: the conditions are not in adjacent pairs"
        } else {
            // A fair coin does this once in 128 sessions.
            if let Some(side) = (0..2).find(|&side| pairs.leads[side] >= 8 && pairs.leads[1 - side] == 0) {
                let first = names[side];
                *order_warning = Some(format!(
                    "`{first}` comes first in every pair, so a steady drift biases the shift; {remedy}"
                ));
            }
            "controlled for drift by adjacent pairs"
        };
        Some(Contrast { label: label.to_owned(), ..contrast })
    }

    fn measure(
        &self,
        deltas: &[[f64; 2]],
        differences: &[Difference],
        trial_variance: Option<[f64; 2]>,
        margins: [f64; 2],
    ) -> Contrast {
        let noise =
            mean(&differences.iter().map(|found| found.noise[0] + found.noise[1]).collect::<Vec<_>>());
        let [x, y] = [0, 1].map(|axis| {
            if self.decoder.gain[axis].is_none() || deltas.is_empty() {
                return Shift::default();
            }
            let deltas: Vec<f64> = deltas.iter().map(|delta| delta[axis]).collect();
            let differences: Vec<f64> = differences.iter().map(|found| found.value[axis]).collect();
            let interval = |(mean, half): (f64, f64)| {
                defined(half.hypot(margins[axis])).map(|half| Interval {
                    mean,
                    low: mean - half,
                    high: mean + half,
                })
            };
            let trace: Vec<_> = confidence_sequence(&differences).into_iter().map(interval).collect();
            let n = differences.len() as f64;
            Shift {
                mean: defined(mean(&deltas)),
                interval: trace.last().copied().flatten(),
                pair_sd: defined(sd(&differences) * (n / (n - 1.0)).sqrt()),
                trial_noise_sd: trial_variance.and_then(|variance| defined((variance[axis] * noise).sqrt())),
                baseline_margin: margins[axis],
                trace: if self.offline { trace } else { Vec::new() },
                tests: if self.offline { Tests::of(&deltas) } else { None },
            }
        });
        Contrast { x, y, images: deltas.len(), pairs: differences.len(), ..Contrast::default() }
    }

    /// The images that have been shown after an adapter.
    pub fn positions(&self) -> Vec<ImagePositions> {
        let describe = |image: usize| {
            let means = self.study.conditions.iter().zip(&self.cells);
            Some(ImagePositions {
                stimulus: self.study.images[image].name.clone(),
                true_deg: self.study.position(image)?,
                decoded_deg: means
                    .filter_map(|(name, cells)| Some((name.clone(), cells[image].mean()?)))
                    .collect(),
            })
        };
        let adapted = |&image: &usize| self.cells[1..].iter().any(|cells| cells[image].count > 0);
        (0..self.study.images.len()).filter(adapted).filter_map(describe).collect()
    }
}

fn per_image(a: &[Cell], b: &[Cell]) -> Option<Vec<[f64; 2]>> {
    let means = a.iter().zip(b).filter_map(|(a, b)| a.mean().zip(b.mean()));
    let deltas: Vec<[f64; 2]> = means.map(|(a, b)| [a[0] - b[0], a[1] - b[1]]).collect();
    (!deltas.is_empty()).then_some(deltas)
}

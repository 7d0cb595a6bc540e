//! Several days of one animal, brought to common sites, images and conditions.

use super::correction::Correction;
use super::math::Repeats;
use super::responses::{Responses, Values};
use crate::stimuli::{Stimuli, Stimulus};
use anyhow::{Context, Result, bail, ensure};
use ndarray::Array2;
use spikeloop_devices::events::BASELINE;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub(super) const MAX_CONDITIONS: usize = 32;
const MAX_SITES: usize = 200_000;
const MAX_RESPONSE: f64 = 1e15;
/// Tables may round one position differently.
const SAME_POSITION_DEG: f64 = 0.02;
/// The number of the baseline among the conditions.
pub(super) const UNADAPTED: usize = 0;

pub(super) struct Row {
    pub day: usize,
    /// Ascends within a day.
    pub id: u32,
    pub image: usize,
    pub condition: usize,
    pub block: u32,
    pub values: Values,
    /// Its block has ended. Results rest on these rows alone, so they do not depend on timing.
    pub closed: bool,
    /// It is part of the baseline that the decoder learns from and shifts are measured from.
    pub trains: bool,
    pub decoded: Option<[f64; 2]>,
}

/// The last day, "today", gives the order of the sites and the first images.
pub(super) struct Study {
    pub days: Vec<String>,
    pub sites: Vec<String>,
    /// Per site: absent or excluded on an earlier day.
    pub unmatched: Vec<bool>,
    /// Per site: excluded today.
    pub excluded: Vec<bool>,
    pub images: Vec<Stimulus>,
    pub stimuli: Arc<Stimuli>,
    pub conditions: Vec<String>,
    /// By day, then id.
    pub rows: Vec<Row>,
    /// Per day.
    pub corrections: Vec<Option<Correction>>,
    /// Per day: its blocks were given, not inferred from how often each image had been shown.
    pub labelled: Vec<bool>,
    /// Some response is negative.
    pub signed: bool,
    /// Its rows join several animals' presentations, in no order of time.
    pub pooled: bool,
}

impl Study {
    pub fn new(days: Vec<Responses>) -> Result<Self> {
        let today = days.last().context("there is nothing to analyse; name a session or a table")?;
        let mut subjects = days.iter().filter_map(|day| Some((&day.name, day.subject.as_ref()?)));
        if let Some((first, subject)) = subjects.next()
            && let Some((other, stranger)) = subjects.find(|(_, other)| *other != subject)
        {
            bail!(
                "{first} is from {subject} and {other} from {stranger}, so their channels are different \
                 neurons; use one animal's days, or pool the animals with `analyze --pool`"
            );
        }
        let excluded: HashSet<&String> = today.excluded.iter().collect();
        let mut study = Self {
            days: days.iter().map(|day| day.name.clone()).collect(),
            sites: today.sites.clone(),
            unmatched: vec![false; today.sites.len()],
            excluded: today.sites.iter().map(|site| excluded.contains(site)).collect(),
            images: Vec::new(),
            stimuli: today.stimuli.clone(),
            conditions: vec![BASELINE.to_owned()],
            rows: Vec::new(),
            corrections: vec![None; days.len()],
            labelled: days.iter().map(|day| day.rows.iter().all(|row| row.block.is_some())).collect(),
            signed: false,
            pooled: false,
        };
        days.iter().try_for_each(check)?;
        let images = unite_images(&days, &mut study.images)?;
        for (index, (day, images)) in days.into_iter().zip(images).enumerate() {
            study.add_day(index, day, &images)?;
        }
        Ok(study)
    }

    fn add_day(&mut self, index: usize, day: Responses, images: &[usize]) -> Result<()> {
        let earlier = index < self.today();
        ensure!(!earlier || !day.rows.is_empty(), "{} has no valid presentation; leave it out", day.name);
        let places: HashMap<&String, usize> = day.sites.iter().zip(0..).collect();
        let sources: Vec<Option<usize>> = self.sites.iter().map(|site| places.get(site).copied()).collect();
        let shared = sources.iter().flatten().count();
        ensure!(
            2 * shared >= self.sites.len().min(day.sites.len()),
            "{} and {} share only {shared} channel names; use days recorded with the same arrays on the \
             same ports",
            day.name,
            self.days[self.today()]
        );
        if earlier {
            let excluded: HashSet<&String> = day.excluded.iter().collect();
            for ((unmatched, source), site) in self.unmatched.iter_mut().zip(&sources).zip(&self.sites) {
                *unmatched |= source.is_none() || excluded.contains(site);
            }
        }
        let same_order = day.sites == self.sites;
        let mut showings: HashMap<(usize, usize), u32> = HashMap::new();
        for (id, row) in (0..).zip(day.rows) {
            let condition = self.condition(&row.condition).with_context(|| day.name.clone())?;
            let image = images[row.stimulus];
            let showing = showings.entry((image, condition)).or_default();
            *showing += 1;
            self.signed |= row.values.reals().iter().any(|&value| value < 0.0);
            self.rows.push(Row {
                day: index,
                id,
                image,
                condition,
                block: row.block.unwrap_or(*showing),
                values: if same_order { row.values } else { row.values.rearranged(&sources) },
                closed: true,
                trains: false,
                decoded: None,
            });
        }
        Ok(())
    }

    pub fn today(&self) -> usize {
        self.days.len() - 1
    }

    /// The number of a condition, which may be new.
    pub fn condition(&mut self, name: &str) -> Result<usize> {
        if let Some(known) = self.conditions.iter().position(|known| known == name) {
            return Ok(known);
        }
        ensure!(
            self.conditions.len() < MAX_CONDITIONS,
            "condition `{name}` is one more than the {MAX_CONDITIONS} that can be compared; a condition \
             should be `baseline` or an adapter's name"
        );
        self.conditions.push(name.to_owned());
        Ok(self.conditions.len() - 1)
    }

    pub fn contrasts(&self) -> Vec<(String, usize, usize)> {
        contrasts(&self.conditions)
    }

    pub fn position(&self, image: usize) -> Option<[f64; 2]> {
        self.images[image].position_deg.filter(|_| !self.images[image].normalizer)
    }

    /// Whether a row counts towards the results of a condition.
    pub fn belongs(&self, row: &Row, condition: usize) -> bool {
        row.closed
            && row.condition == condition
            && (row.trains || condition != UNADAPTED)
            && self.position(row.image).is_some()
    }

    /// Picks the training baseline among the first `days`: that of the days without adapters, and then
    /// of as few of the others as it takes, earliest first. What is left over checks for drift.
    pub fn choose_baseline(&mut self, days: usize, repetitions: usize) {
        let adapted: BTreeSet<usize> =
            self.rows.iter().filter(|row| row.condition != UNADAPTED).map(|row| row.day).collect();
        // Once adaptation has begun, the last day is measured against those before it, as it was live.
        let before = adapted.first().filter(|&&first| first < self.today()).map(|_| self.today().min(days));
        for days in before.into_iter().chain([days]) {
            for joined in 0..=days {
                for row in &mut self.rows {
                    let eligible = row.day < days && (row.day < joined || !adapted.contains(&row.day));
                    row.trains = eligible && row.condition == UNADAPTED;
                }
                if self.repeats(UNADAPTED, &[]).median_repetitions() >= repetitions {
                    return;
                }
            }
        }
    }

    pub fn usable_sites(&self) -> Vec<usize> {
        (0..self.sites.len()).filter(|&site| !self.unmatched[site] && !self.excluded[site]).collect()
    }

    /// Appends a row's responses at some sites, with its day's correction.
    pub fn append_values(&self, row: &Row, sites: &[usize], out: &mut Vec<f64>) {
        let start = out.len();
        row.values.append_to(sites, out);
        if let Some(correction) = &self.corrections[row.day] {
            correction.apply(sites, &mut out[start..]);
        }
    }

    pub fn repeats(&self, condition: usize, sites: &[usize]) -> Repeats {
        self.gather(&|row| self.belongs(row, condition), sites)
    }

    /// The chosen rows, by image.
    pub fn gather(&self, chosen: &dyn Fn(&Row) -> bool, sites: &[usize]) -> Repeats {
        let mut by_image: Vec<Vec<&Row>> = vec![Vec::new(); self.images.len()];
        self.rows.iter().filter(|row| chosen(row)).for_each(|row| by_image[row.image].push(row));
        let mut repeats = Repeats::default();
        for (image, rows) in by_image.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let mut values = Vec::with_capacity(rows.len() * sites.len());
            rows.iter().for_each(|row| self.append_values(row, sites, &mut values));
            repeats.ids.push(image);
            repeats
                .images
                .push(Array2::from_shape_vec((rows.len(), sites.len()), values).expect("full rows"));
        }
        repeats
    }
}

/// Each contrast's name and its two conditions, given the conditions' names with the baseline's
/// first. Adapters go in alphabetical order, which gives `left-right`.
pub(super) fn contrasts(names: &[String]) -> Vec<(String, usize, usize)> {
    let pairs = (1..names.len()).flat_map(|a| (0..names.len()).map(move |b| (a, b)));
    let ordered = pairs.filter(|&(a, b)| b == UNADAPTED || names[a] < names[b]);
    ordered.map(|(a, b)| (format!("{}-{}", names[a], names[b]), a, b)).collect()
}

fn check(day: &Responses) -> Result<()> {
    let (name, sites) = (&day.name, day.sites.len());
    ensure!(sites > 0 || !day.rows.is_empty(), "{name} has no data to analyse: nothing was recorded");
    ensure!(
        (1..=MAX_SITES).contains(&sites),
        "{name} has {sites} sites; from 1 to {MAX_SITES} can be analysed"
    );
    let mut seen = HashSet::new();
    if let Some(site) = day.sites.iter().find(|site| !seen.insert(*site)) {
        bail!("{name} has two sites called `{site}`; give each its own name");
    }
    for (number, row) in (1..).zip(&day.rows) {
        ensure!(
            row.values.sites() == sites && row.stimulus < day.stimuli.rows().len(),
            "{name}, presentation {number}: it needs a listed stimulus and one response for each of {sites} sites"
        );
        if let Some(site) =
            row.values.reals().iter().position(|value| value.is_nan() || value.abs() > MAX_RESPONSE)
        {
            bail!(
                "{name}, presentation {number}, site `{}`: {} is not a usable response; remove the \
                 presentation or the site",
                day.sites[site],
                row.values.reals()[site]
            );
        }
    }
    Ok(())
}

/// Lists every distinct image in `all`, today's first, and returns each day's numbers for them.
pub(super) fn unite_images(days: &[Responses], all: &mut Vec<Stimulus>) -> Result<Vec<Vec<usize>>> {
    let mut numbers: Vec<Vec<usize>> = vec![Vec::new(); days.len()];
    for (index, day) in days.iter().enumerate().rev() {
        let shown: HashSet<usize> = day.rows.iter().map(|row| row.stimulus).collect();
        let later = || (index + 1..days.len()).rev();
        let mut shares_an_image = index + 1 == days.len();
        for (row, stimulus) in day.stimuli.rows().iter().enumerate() {
            let id = stimulus.id();
            let known = later().find_map(|other| Some((other, days[other].stimuli.identify(&id)?)));
            let Some((other, other_row)) = known else {
                let mut new = stimulus.clone();
                if later().any(|other| days[other].stimuli.index_of(&new.name).is_some()) {
                    new.name = format!("{} ({})", new.name, day.name);
                }
                numbers[index].push(all.len());
                all.push(new);
                continue;
            };
            let image = numbers[other][other_row];
            numbers[index].push(image);
            if shown.contains(&row) {
                ensure!(
                    same_place(stimulus, &all[image]),
                    "stimulus `{}` is {} in {} but {} in {}; if they are different images, give the tables \
                     a `file` or `sha1` column, and otherwise correct one table",
                    stimulus.name,
                    place(stimulus),
                    day.name,
                    place(&all[image]),
                    days[other].name
                );
                shares_an_image |= !stimulus.normalizer;
            }
        }
        ensure!(
            shares_an_image || day.rows.iter().all(|row| day.stimuli.rows()[row.stimulus].normalizer),
            "{} shows none of the images of {} (they are matched by hash, then file, then name); use days \
             with the same image set",
            day.name,
            days[days.len() - 1].name
        );
    }
    Ok(numbers)
}

fn same_place(a: &Stimulus, b: &Stimulus) -> bool {
    match (a.position_deg, b.position_deg) {
        (Some(a), Some(b)) => (a[0] - b[0]).hypot(a[1] - b[1]) <= SAME_POSITION_DEG,
        (a, b) => a == b,
    }
}

fn place(stimulus: &Stimulus) -> String {
    stimulus.position_deg.map_or("without a position".to_owned(), |[x, y]| format!("at ({x}, {y})"))
}

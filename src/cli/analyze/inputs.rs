//! Sessions, tables and arrays, as responses.

use super::sessions::Opened;
use super::{Args, npy, settings_without_session, stimulus_table};
use crate::analysis::{AnalysisSettings, Day, Origin, Response, Responses, Values};
use crate::stimuli::Stimuli;
use crate::store::Session;
use crate::tables::{read_responses, read_stimuli};
use anyhow::{Context, Result, bail, ensure};
use spikeloop_devices::events::{BASELINE, StimulusId, condition_key};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Inputs {
    /// The last session's, or else the defaults, with `--set` applied.
    pub settings: AnalysisSettings,
    pub days: Vec<Responses>,
    pub sessions: Vec<Opened>,
    pub warnings: Vec<String>,
}

impl Inputs {
    pub fn read(args: &Args) -> Result<Self> {
        let changes = &args.changes;
        let named: Vec<_> = args.inputs.iter().map(|input| split_condition(input)).collect();
        ensure!(
            args.subjects.is_empty() || args.subjects.len() == named.len(),
            "--subjects names {} animals for {} inputs; give one for each",
            args.subjects.len(),
            named.len()
        );
        ensure!(
            changes.events.is_empty() || named.len() == 1,
            "--events belongs to one session; analyse it alone"
        );
        let (mut days, mut sessions, mut warnings) = (Vec::new(), Vec::<Opened>::new(), Vec::new());
        let last = named.iter().rev().find(|(_, path)| Session::is_session(path));
        let today = last.map(|(_, path)| Session::open(path)?.config()?.with(&changes.set)).transpose()?;
        let (mut settings, mut places) = (None, Vec::new());
        let (mut seen, mut array_sizes) = (HashSet::new(), HashMap::new());
        for (index, (condition, path)) in named.iter().enumerate() {
            let name = path.display().to_string();
            let place = path.canonicalize().with_context(|| format!("cannot open {name}"))?;
            ensure!(seen.insert(place), "{name} is named twice, which would count each presentation twice");
            let subject = args.subjects.get(index).cloned();
            if let Some(today) = today.as_ref().filter(|_| Session::is_session(path)) {
                ensure!(
                    condition.is_none(),
                    "{name} is a session, which knows its conditions; name it alone"
                );
                let session = Opened::new(path, changes, today, subject)?;
                warnings.extend(session.results.day.warnings.clone());
                places.push(days.len());
                days.push(Responses::from(&session.results.day));
                settings = Some(session.results.config.analysis.clone());
                sessions.push(session);
                continue;
            }
            let defaults =
                settings_without_session(changes).with_context(|| format!("{name} is not a session"))?;
            settings.get_or_insert(defaults);
            let stimuli = Arc::new(read_stimuli(
                stimulus_table(changes).with_context(|| format!("{name} is not a session"))?,
            )?);
            let mut day = read_file(path, condition.as_deref(), named.len() == 1, stimuli, &mut warnings)?;
            if npy::is_npy(path) {
                // An array's sites have no names, so only their number can show a mismatch.
                let (first, sites) =
                    array_sizes.entry(subject.clone()).or_insert((name.clone(), day.sites.len()));
                ensure!(
                    *sites == day.sites.len() || (args.pool && subject.is_none()),
                    "{first} has {sites} sites and {name} has {}; one animal's arrays need the same sites",
                    day.sites.len()
                );
            }
            if !changes.channels.is_empty() {
                let wanted = crate::arrays::select(&changes.channels, &day.sites)?;
                day.excluded = day.sites.iter().filter(|site| !wanted.contains(*site)).cloned().collect();
            }
            days.push(Responses { subject, ..day });
        }
        let mut inputs = Self { settings: settings.unwrap_or_default(), days, sessions, warnings };
        let earlier = if args.alone { Vec::new() } else { inputs.earlier_days(args, &places)? };
        inputs.compare(&earlier, args.pool)?;
        inputs.warnings.extend(earlier.iter().flat_map(|day| day.warnings.clone()));
        inputs.days.splice(..0, earlier.iter().map(Responses::from));
        Ok(inputs)
    }

    /// The days that the sessions were run with, each once, less those that are inputs themselves.
    /// `places` are the sessions' among the days.
    fn earlier_days(&mut self, args: &Args, places: &[usize]) -> Result<Vec<Day>> {
        let mut earlier: Vec<Day> = Vec::new();
        for (session, &place) in self.sessions.iter().zip(places) {
            for day in session.earlier_days()? {
                let responses = Responses::from(&day);
                let mut known = self.sessions.iter().map(|named| &named.results.day).chain(&earlier);
                if known.any(|other| same_session(other, &day))
                    || self
                        .days
                        .iter()
                        .enumerate()
                        .any(|(index, input)| index != place && input.holds(&responses))
                {
                    continue;
                }
                // Pooling would take days without a subject for different animals.
                let owner = &mut self.days[place];
                if args.pool && owner.subject.is_none() {
                    owner.subject = Some(day.subject.clone().unwrap_or_else(|| owner.name.clone()));
                }
                let day = session.update(day, &args.changes)?;
                earlier.push(Day { subject: owner.subject.clone().or(day.subject), ..day });
            }
        }
        Ok(earlier)
    }

    /// Each session's day against the last of the same animal.
    fn compare(&mut self, earlier: &[Day], pool: bool) -> Result<()> {
        let days: Vec<&Day> =
            earlier.iter().chain(self.sessions.iter().map(|named| &named.results.day)).collect();
        for day in &days {
            let same_animal =
                |other: &&&Day| !pool || (day.subject.is_some() && other.subject == day.subject);
            let last = days.iter().rfind(same_animal).and_then(|last| last.origin.as_ref());
            if let Some((own, last)) = day.origin.as_ref().zip(last) {
                self.warnings.extend(own.counting.compare(&day.name, &last.counting)?);
            }
        }
        Ok(())
    }
}

/// A session that has been replayed over its old file stands for it.
fn same_session(a: &Day, b: &Day) -> bool {
    let same = |(a, b): (&Origin, &Origin)| a.started_unix_s == b.started_unix_s || a.path == b.path;
    let by_name = || Path::new(&a.name).file_name() == Path::new(&b.name).file_name();
    a.origin.as_ref().zip(b.origin.as_ref()).map_or_else(by_name, same)
}

/// `CONDITION=FILE`, unless a file has that very name.
fn split_condition(input: &OsStr) -> (Option<String>, PathBuf) {
    match input.to_str().and_then(|text| text.split_once('=')).filter(|_| !Path::new(input).exists()) {
        Some((condition, path)) => (Some(condition_key(condition)), path.into()),
        None => (None, input.into()),
    }
}

/// A table or an array. An array that is the `only` input is a baseline, whatever it is called.
pub fn read_file(
    path: &Path,
    condition: Option<&str>,
    only: bool,
    stimuli: Arc<Stimuli>,
    warnings: &mut Vec<String>,
) -> Result<Responses> {
    let name = path.display().to_string();
    let (sites, rows) = if npy::is_npy(path) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let words: Vec<&str> = stem.split(|letter: char| !letter.is_alphabetic()).collect();
        let implied: Vec<&str> =
            [BASELINE, "left", "right"].into_iter().filter(|word| words.contains(word)).collect();
        let condition = match (condition, &implied[..]) {
            (Some(given), _) if !given.is_empty() => given,
            (None, _) if only => BASELINE,
            (None, [implied]) => implied,
            _ => bail!(
                "{name} does not say which condition it holds; write it as baseline={name} or left={name}"
            ),
        };
        read_array(path, condition, &stimuli)?
    } else {
        ensure!(
            condition.is_none(),
            "{name} is a table, which has its own `condition` column; name it alone"
        );
        read_table(path, &stimuli, warnings)?
    };
    Ok(Responses { name, sites, stimuli, rows, ..Responses::default() })
}

/// The stimulus table's row for each image of an array: all rows, or those that are not normalizers.
pub fn image_rows(path: &Path, images: usize, stimuli: &Stimuli) -> Result<Vec<usize>> {
    let rows = stimuli.rows();
    let listed: Vec<usize> =
        (0..rows.len()).filter(|&row| images == rows.len() || !rows[row].normalizer).collect();
    ensure!(
        listed.len() == images,
        "{} holds {images} images and the stimulus table lists {}; an array is [repetition, image, site] or \
         [image, site], with its images in the table's order",
        path.display(),
        rows.len()
    );
    Ok(listed)
}

pub fn stimulus_row(stimuli: &Stimuli, name: &str) -> Result<usize> {
    let by_file = || stimuli.identify(&StimulusId { file: Some(name.to_owned()), ..StimulusId::default() });
    let row = stimuli.index_of(name).or_else(by_file);
    row.with_context(|| {
        format!("stimulus `{name}` is not in the stimulus table; add it, or use the right table")
    })
}

fn read_array(path: &Path, condition: &str, stimuli: &Stimuli) -> Result<(Vec<String>, Vec<Response>)> {
    let (shape, values) = npy::read(path)?;
    let ([images, sites] | [_, images, sites]) = shape[..] else {
        bail!("{} has the shape {shape:?}; save [repetition, image, site] or [image, site]", path.display())
    };
    let listed = image_rows(path, images, stimuli)?;
    let mut rows = Vec::new();
    for (index, trial) in values.chunks_exact(sites).enumerate() {
        let (repetition, image) = (index / images, index % images);
        if trial.iter().all(|value| value.is_nan()) {
            continue;
        }
        if let Some(site) = trial.iter().position(|value| !value.is_finite()) {
            bail!(
                "{}, repetition {repetition}, image {image}, site {site}: {} is not a response; a missing trial \
                 is NaN at every site",
                path.display(),
                trial[site]
            );
        }
        rows.push(Response {
            stimulus: listed[image],
            condition: condition.to_owned(),
            block: Some(repetition as u32),
            values: Values::Reals(trial.to_vec()),
        });
    }
    Ok(((0..sites).map(|site| site.to_string()).collect(), rows))
}

fn read_table(
    path: &Path,
    stimuli: &Stimuli,
    warnings: &mut Vec<String>,
) -> Result<(Vec<String>, Vec<Response>)> {
    let (table, name) = (read_responses(path)?, path.display());
    // As a site, a copy of the image's position would decode perfectly.
    let mut describing: HashSet<&str> =
        stimuli.rows().iter().flat_map(|row| row.columns.keys().map(String::as_str)).collect();
    describing.extend(["x_deg", "y_deg", "x_px", "y_px", "observer", "repetition"]);
    let is_site = |&column: &usize| {
        !describing.contains(super::column(&table.sites[column]).unwrap_or_default().as_str())
    };
    let (columns, others): (Vec<usize>, Vec<usize>) = (0..table.sites.len()).partition(is_site);
    ensure!(
        !columns.is_empty(),
        "{name} has no site; if it holds people's position reports, name it with --reports"
    );
    if !others.is_empty() {
        let others: Vec<&str> = others.iter().map(|&column| table.sites[column].as_str()).collect();
        warnings.push(format!(
            "these columns of {name} describe the trial and are not used as sites: {}",
            others.join(", ")
        ));
    }

    let changes = table.rows.chunk_by(|a, b| a.condition == b.condition).count() - 1;
    if !table.timed && 4 * changes > table.rows.len() {
        warnings.push(format!(
            "the conditions of {name} alternate by row, and nothing in it shows that this was their order in \
             time; add a `time_s` column, since shuffled rows hide drift"
        ));
    }

    let all_in_blocks = table.rows.iter().all(|row| row.block.is_some());
    let mut blocks = HashMap::new();
    let mut rows = Vec::new();
    for (row, values) in table.rows.iter().zip(table.values.rows()) {
        let next = blocks.len() as u32;
        rows.push(Response {
            stimulus: stimulus_row(stimuli, &row.stimulus).with_context(|| name.to_string())?,
            condition: row.condition.clone(),
            block: all_in_blocks.then(|| *blocks.entry(&row.block).or_insert(next)),
            values: Values::Reals(columns.iter().map(|&column| values[column]).collect()),
        });
    }
    Ok((columns.iter().map(|&column| table.sites[column].clone()).collect(), rows))
}

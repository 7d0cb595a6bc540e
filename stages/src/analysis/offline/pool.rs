//! Pooling animals: their sites side by side, as if recorded together.

use super::whole::prepare;
use crate::analysis::study::{Study, UNADAPTED, unite_images};
use crate::analysis::{AnalysisSettings, Response, Responses, Values};
use crate::stimuli::Stimuli;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Joins each image's k-th presentation in a condition across the animals, for as long as all have
/// one. An input that names no subject is an animal of its own.
pub(super) fn pool(settings: &AnalysisSettings, days: Vec<Responses>) -> Result<Study> {
    let mut images = Vec::new();
    let numbers = unite_images(&days, &mut images)?;
    let stimuli = Arc::new(Stimuli::new(images)?);
    let mut animals: Vec<(String, Vec<Responses>)> = Vec::new();
    for (mut day, numbers) in days.into_iter().zip(numbers) {
        day.rows.iter_mut().for_each(|row| row.stimulus = numbers[row.stimulus]);
        day.stimuli = stimuli.clone();
        let name = day.subject.clone().unwrap_or_else(|| day.name.clone());
        match animals.iter_mut().find(|animal| animal.0 == name) {
            Some(animal) => animal.1.push(day),
            None => animals.push((name, vec![day])),
        }
    }
    if animals.len() < 2 {
        return prepare(settings, animals.pop().map_or(Vec::new(), |animal| animal.1));
    }

    let names: Vec<&str> = animals.iter().map(|animal| animal.0.as_str()).collect();
    let mut pooled = Responses { name: names.join(" + "), stimuli, ..Responses::default() };
    // By repetition, condition and image.
    let mut joined: BTreeMap<(u32, String, usize), Vec<f64>> = BTreeMap::new();
    let mut signed = false;
    for (name, days) in animals {
        let study = prepare(settings, days)?;
        signed |= study.signed;
        let sites = study.usable_sites();
        pooled.sites.extend(sites.iter().map(|&site| format!("{name}/{}", study.sites[site])));
        let mut showings = vec![vec![0; study.images.len()]; study.conditions.len()];
        for row in study.rows.iter().filter(|row| row.trains || row.condition != UNADAPTED) {
            let showing = &mut showings[row.condition][row.image];
            *showing += 1;
            let key = (*showing, study.conditions[row.condition].clone(), row.image);
            study.append_values(row, &sites, joined.entry(key).or_default());
        }
    }
    let complete = joined.into_iter().filter(|(_, values)| values.len() == pooled.sites.len());
    pooled.rows.extend(complete.map(|((block, condition, stimulus), values)| Response {
        stimulus,
        condition,
        block: Some(block),
        values: Values::Reals(values),
    }));
    ensure!(
        !pooled.rows.is_empty(),
        "{} have no image and condition in common, so they cannot be pooled",
        pooled.name
    );
    let mut study = prepare(settings, vec![pooled])?;
    // The daily correction can take a count below zero, which does not make counts signed.
    (study.pooled, study.signed) = (true, signed);
    Ok(study)
}

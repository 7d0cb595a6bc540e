//! Responses from anywhere: spike counts, or real numbers such as fMRI patterns.

use super::Day;
use crate::stimuli::Stimuli;
use crate::trials::Presentation;
use std::collections::HashMap;
use std::sync::Arc;

/// One session, table or array.
#[derive(Clone, Debug, Default)]
pub struct Responses {
    /// What messages call it: its file name.
    pub name: String,
    pub subject: Option<String>,
    pub sites: Vec<String>,
    /// The sites to leave out.
    pub excluded: Vec<String>,
    pub stimuli: Arc<Stimuli>,
    /// The valid presentations, in order of time.
    pub rows: Vec<Response>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    /// Its row in the stimulus table.
    pub stimulus: usize,
    pub condition: String,
    /// If unknown, an image's k-th presentation in a condition counts as block k.
    pub block: Option<u32>,
    pub values: Values,
}

/// One value per site.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Counts(Vec<u16>),
    Reals(Vec<f64>),
}

impl Values {
    pub(super) fn sites(&self) -> usize {
        match self {
            Self::Counts(counts) => counts.len(),
            Self::Reals(reals) => reals.len(),
        }
    }

    pub(super) fn append_to(&self, sites: &[usize], out: &mut Vec<f64>) {
        match self {
            Self::Counts(counts) => out.extend(sites.iter().map(|&site| f64::from(counts[site]))),
            Self::Reals(reals) => out.extend(sites.iter().map(|&site| reals[site])),
        }
    }

    /// In another order of sites, with zeros for those that are absent.
    pub(super) fn rearranged(&self, sources: &[Option<usize>]) -> Self {
        match self {
            Self::Counts(all) => Self::Counts(sources.iter().map(|at| at.map_or(0, |at| all[at])).collect()),
            Self::Reals(all) => Self::Reals(sources.iter().map(|at| at.map_or(0.0, |at| all[at])).collect()),
        }
    }

    pub(super) fn reals(&self) -> &[f64] {
        match self {
            Self::Counts(_) => &[],
            Self::Reals(reals) => reals,
        }
    }
}

impl Response {
    /// `None` unless it is valid, known and counted on every channel.
    pub(super) fn of(presentation: &Presentation, stimuli: &Stimuli, channels: usize) -> Option<Self> {
        let usable = presentation.is_valid() && presentation.counts.len() == channels;
        Some(Self {
            stimulus: stimuli.index_of(&presentation.stimulus).filter(|_| usable)?,
            condition: presentation.condition.clone(),
            block: Some(presentation.block),
            values: Values::Counts(presentation.counts.clone()),
        })
    }
}

impl Responses {
    /// Whether it has the first presentations of `day`, count for count, as a copy or an export does.
    pub fn holds(&self, day: &Self) -> bool {
        let places: HashMap<&String, usize> = self.sites.iter().zip(0..).collect();
        let (own_sites, sites): (Vec<usize>, Vec<usize>) =
            day.sites.iter().zip(0..).filter_map(|(name, site)| Some((*places.get(name)?, site))).unzip();
        let values = |row: &Response, sites: &[usize]| {
            let mut values = Vec::new();
            row.values.append_to(sites, &mut values);
            values
        };
        let is_held = |row: &Response| {
            let (stimulus, wanted) =
                (self.stimuli.index_of(&day.stimuli.rows()[row.stimulus].name), values(row, &sites));
            self.rows.iter().any(|own| Some(own.stimulus) == stimulus && values(own, &own_sites) == wanted)
        };
        !sites.is_empty() && !day.rows.is_empty() && day.rows.iter().take(20).all(is_held)
    }
}

impl From<&Day> for Responses {
    fn from(day: &Day) -> Self {
        let usable = |presentation| Response::of(presentation, &day.stimuli, day.channels.len());
        Self {
            name: day.name.clone(),
            subject: day.subject.clone(),
            sites: day.channels.clone(),
            excluded: day.excluded.clone(),
            stimuli: day.stimuli.clone(),
            rows: day.presentations.iter().filter_map(usable).collect(),
        }
    }
}

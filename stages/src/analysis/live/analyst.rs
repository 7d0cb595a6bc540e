//! The stage that turns a day's presentations into findings.

use super::advice::{Advice, forecast_interval, forecast_reliability, gain_drift};
use super::report::ShiftReport;
use crate::analysis::decoder::{AXIS_NAMES, Decoder};
use crate::analysis::math::Normalisation;
use crate::analysis::model::{MIN_IMAGES, Model};
use crate::analysis::responses::{Response, Responses};
use crate::analysis::settings::LARGE_SET;
use crate::analysis::shifts::{Comparison, Contrast, Shifts};
use crate::analysis::study::{Row, Study, UNADAPTED};
use crate::analysis::{AnalysisSettings, Day};
use crate::trials::{BlockEnd, Presentation};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::events::BASELINE;
use spikeloop_devices::notice::{Level, Notice};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Up to this many presentations, every baseline block brings a refit.
const ALWAYS_REFIT: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a few are made per block")]
pub enum Finding {
    /// It replaces the one before.
    Decoder(Arc<Decoder>),
    Shift(ShiftReport),
    Advice(Advice),
    Notice(Notice),
}

/// Findings rest only on blocks that have ended, so they are the same whether presentations arrive
/// one by one or all at once.
pub struct Analyst {
    settings: AnalysisSettings,
    study: Study,
    blank: Option<usize>,
    model: Option<Model>,
    /// Today's blocks that have ended, and whether each did so before the decoder froze.
    ended: BTreeMap<u32, bool>,
    adaptation_began: bool,
    frozen: bool,
    /// A revision or an exclusion has changed what the model was fitted to.
    stale: bool,
    /// How many normalizer presentations today's correction rests on.
    normalizers: usize,
    warnings: BTreeMap<&'static str, String>,
    findings: Vec<Finding>,
}

impl Analyst {
    /// Fails, saying why, if an `earlier` day does not fit `today`.
    pub fn new(settings: &AnalysisSettings, today: Day, earlier: Vec<Day>) -> Result<Self> {
        settings.validate()?;
        ensure!(
            settings.normalisation != Some(Normalisation::SiteOwn),
            "analysis.normalisation = \"site_own\" erases every shift; it is a control for `analyze` only"
        );
        let doubts = Vec::from_iter(earlier.iter().flat_map(|day| day.warnings.clone()));
        let mut days: Vec<Responses> = earlier.into_iter().map(|day| Responses::from(&day)).collect();
        days.push(Responses { rows: Vec::new(), ..Responses::from(&today) });
        let mut study = Study::new(days)?;
        let blank = study.blank(settings)?;
        if settings.normalizer_correction {
            (0..study.today()).try_for_each(|day| study.correct(day, blank))?;
        }
        study.choose_baseline(study.today(), settings.min_baseline_repetitions);
        let mut analyst = Self {
            settings: settings.clone(),
            study,
            blank,
            model: None,
            ended: BTreeMap::new(),
            adaptation_began: false,
            frozen: false,
            stale: false,
            normalizers: 0,
            warnings: BTreeMap::new(),
            findings: Vec::new(),
        };
        if !doubts.is_empty() {
            analyst.warn("analysis.earlier", doubts.join("; "));
        }
        today.presentations.iter().for_each(|presentation| analyst.observe(presentation));
        Ok(analyst)
    }

    /// Takes a new presentation, or the revision of one with the same id.
    pub fn observe(&mut self, presentation: &Presentation) {
        let (day, id) = (self.study.today(), presentation.id);
        let place = self.study.rows.binary_search_by_key(&(day, id), |row| (row.day, row.id));
        let old = place.ok().map(|index| self.study.rows.remove(index));
        let new = self.row(presentation);
        let unchanged = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| {
            (old.image, old.trains, &old.values) == (new.image, new.trains, &new.values)
        });
        self.stale |= !unchanged && old.iter().chain(&new).any(|row| row.trains);
        if let Some(row) = new {
            self.study.rows.insert(place.unwrap_or_else(|index| index), row);
        }
    }

    fn row(&mut self, presentation: &Presentation) -> Option<Row> {
        let response = Response::of(presentation, &self.study.stimuli, self.study.sites.len())?;
        let condition = self.study.condition(&response.condition);
        let condition =
            condition.map_err(|error| self.warn("analysis.conditions", error.to_string())).ok()?;
        let ended = self.ended.get(&presentation.block);
        Some(Row {
            day: self.study.today(),
            id: presentation.id,
            image: response.stimulus,
            condition,
            block: presentation.block,
            values: response.values,
            closed: ended.is_some(),
            trains: condition == UNADAPTED && ended == Some(&true),
            decoded: None,
        })
    }

    /// Takes effect when the next block ends. Even a frozen decoder is refitted, on the same baseline.
    pub fn exclude(&mut self, channel: &str, excluded: bool) {
        if let Some(site) = self.study.sites.iter().position(|name| name == channel) {
            self.stale |= std::mem::replace(&mut self.study.excluded[site], excluded) != excluded;
        }
    }

    /// The decoder that the earlier days give. If their baseline is sufficient, it is frozen at once.
    pub fn begin(&mut self) -> Vec<Finding> {
        self.start();
        std::mem::take(&mut self.findings)
    }

    fn start(&mut self) {
        if self.study.today() == 0 || self.model.is_some() || !self.ended.is_empty() {
            return;
        }
        let unmatched = self.study.unmatched.iter().filter(|&&unmatched| unmatched).count();
        if unmatched > 0 {
            let message = format!("{unmatched} channels are left out: an earlier day lacks or excludes them");
            self.findings.push(Finding::Notice(Notice::info("analysis.channels", message)));
        }
        if self.refit() {
            self.frozen = self.sufficient();
            self.announce_decoder();
            self.judge_signal();
        }
    }

    pub fn block_ended(&mut self, end: &BlockEnd) -> Vec<Finding> {
        self.start();
        let (today, trains) = (self.study.today(), *self.ended.entry(end.block).or_insert(!self.frozen));
        for row in self.study.rows.iter_mut().filter(|row| row.block == end.block && row.day == today) {
            (row.closed, row.trains) = (true, trains && row.condition == UNADAPTED);
            self.adaptation_began |= row.condition != UNADAPTED;
        }
        let adapted = end.condition != BASELINE;
        let mut changed = self.update_correction();
        if self.refit_is_due(adapted) {
            changed |= self.refit();
        }
        if !self.frozen && self.adaptation_began && self.sufficient() {
            changed |= self.refit_is_due(true) && self.refit();
            self.frozen = self.sufficient();
            changed |= self.frozen;
        }
        if changed {
            self.announce_decoder();
        }
        self.judge_signal();
        self.report(end, adapted);
        std::mem::take(&mut self.findings)
    }

    fn baseline_rows(&self) -> impl Iterator<Item = &Row> {
        self.study.rows.iter().filter(|row| self.study.belongs(row, UNADAPTED))
    }

    /// A long or large baseline is refitted only when it has grown by a fraction, which keeps a
    /// day's work linear. A shift report always has an `exact` fit.
    fn refit_is_due(&self, exact: bool) -> bool {
        let Some(model) = self.model.as_ref().filter(|_| !self.stale) else { return true };
        let (fitted, now) = (model.summary.trained_on.presentations, self.baseline_rows().count());
        let step = match model.images.len() > LARGE_SET {
            _ if exact => 0,
            true => fitted / 2,
            false if fitted > ALWAYS_REFIT => fitted / 10,
            false => 0,
        };
        now > fitted + step
    }

    /// Returns whether there is a new model.
    fn refit(&mut self) -> bool {
        let shown = self.study.repeats(UNADAPTED, &[]);
        if self.model.is_none() && (shown.ids.len() < MIN_IMAGES || shown.median_repetitions() < 2) {
            return false;
        }
        self.stale = false;
        match Model::fit(&self.settings, &self.study) {
            Ok(model) => {
                self.model = Some(model);
                self.study.rows.iter_mut().for_each(|row| row.decoded = None);
                self.clear("analysis.decoder", "the decoder has been fitted");
                true
            }
            Err(error) => {
                self.warn("analysis.decoder", format!("no decoder can be fitted: {error:#}"));
                false
            }
        }
    }

    /// Without signal the baseline is never sufficient, so that more of it can still help.
    fn sufficient(&self) -> bool {
        self.model.as_ref().is_some_and(|model| {
            let summary = &model.summary;
            summary.trained_on.repetitions >= self.settings.min_baseline_repetitions
                && summary.accuracy[summary.main_axis()].has_signal
        })
    }

    fn announce_decoder(&mut self) {
        if let Some(model) = &mut self.model {
            model.summary.frozen = self.frozen;
            self.findings.push(Finding::Decoder(Arc::new(model.decoder(&self.study))));
        }
    }

    /// Returns whether today's correction has changed.
    fn update_correction(&mut self) -> bool {
        let today = self.study.today();
        if !self.settings.normalizer_correction || today == 0 {
            return false;
        }
        let count =
            self.study.rows.iter().filter(|row| self.study.is_normalizer(row, today, self.blank)).count();
        if self.study.corrections[today].is_some() && count <= self.normalizers + self.normalizers / 10 {
            return false;
        }
        if let Err(error) = self.study.correct(today, self.blank) {
            self.warn("analysis.normalizers", format!("today is not yet corrected: {error}"));
            return false;
        }
        self.clear("analysis.normalizers", "today is now corrected by its normalizer images");
        self.normalizers = count;
        for row in self.study.rows.iter_mut().filter(|row| row.day == today) {
            row.decoded = None;
            self.stale |= row.trains;
        }
        true
    }

    fn judge_signal(&mut self) {
        let Some(summary) = self.model.as_ref().map(|model| &model.summary) else { return };
        let (axis, repetitions) = (summary.main_axis(), summary.trained_on.repetitions);
        if summary.accuracy[axis].has_signal {
            self.clear("analysis.signal", "the decoder now has signal");
        } else if self.adaptation_began || repetitions >= self.settings.min_baseline_repetitions {
            let message = format!(
                "the decoder has no signal in {}; record more baseline, and check the arrays, the counting \
                 window and the stimulus table",
                AXIS_NAMES[axis]
            );
            self.warn("analysis.signal", message);
        }
    }

    fn report(&mut self, end: &BlockEnd, adapted: bool) {
        let mut report =
            ShiftReport { condition: end.condition.clone(), block: end.block, ..Default::default() };
        let Some(model) = &self.model else {
            if adapted {
                report.conclusion = format!(
                    "There is no decoder yet: it needs two baseline repetitions of at least {MIN_IMAGES} images."
                );
                self.findings.push(Finding::Shift(report));
            }
            return;
        };
        let summary = &model.summary;
        let condition = self.study.conditions.iter().position(|name| *name == end.condition);
        let mut advice = Advice { block: end.block, ..Advice::default() };
        let mut shifts = Shifts::default();
        if self.frozen || self.adaptation_began || adapted {
            model.decode(&mut self.study);
            let comparison = Comparison::new(&self.study, summary, self.settings.method, false);
            shifts = comparison.shifts(condition.filter(|_| adapted));
            advice.drift = comparison.drift(self.study.today());
            report.images = comparison.positions();
        }
        if !self.frozen {
            let blocks: BTreeSet<_> = self.baseline_rows().map(|row| (row.day, row.block)).collect();
            let presentations = self.baseline_rows().count();
            advice.reliability =
                Some(forecast_reliability(&self.settings, model, presentations, blocks.len()));
        }
        let axis = summary.main_axis();
        advice.interval =
            forecast_interval(&self.settings, &shifts, axis).filter(|_| summary.accuracy[axis].has_signal);
        advice.contrast = advice.interval.as_ref().and(shifts.main.clone());
        let gains = condition.and_then(|condition| gain_drift(&self.study, &model.kept, condition));
        advice.gain_drift = gains.as_ref().map(|drift| drift.sd);
        if adapted {
            self.findings.push(Finding::Shift(ShiftReport {
                conclusion: shifts.conclusion(summary),
                shifts: shifts.contrasts,
                main_contrast: shifts.main,
                drift: advice.drift.clone(),
                sites_kept: summary.sites_kept,
                accuracy: summary.accuracy,
                gain: summary.gain,
                has_signal: summary.has_signal,
                frozen: self.frozen,
                ..report
            }));
        }

        match shifts.order_warning {
            Some(message) => self.warn("analysis.order", message),
            None => self
                .clear("analysis.order", "the order of the blocks no longer confounds direction with time"),
        }
        match gains {
            Some(drift) if drift.certain && drift.sd > self.settings.max_gain_drift => {
                let message = "site gains are drifting, which can pose as a shift against the baseline; \
                               rely on adjacent pairs of the two directions, and check the arrays";
                self.warn("analysis.gains", message.to_owned());
            }
            Some(drift) if drift.sd < self.settings.max_gain_drift / 2.0 => {
                self.clear("analysis.gains", "site gains are steady again");
            }
            _ => {}
        }
        self.judge_drift(advice.drift.as_ref(), axis);
        advice.warnings = self.warnings.values().cloned().collect();
        self.findings.push(Finding::Advice(advice));
    }

    fn judge_drift(&mut self, drift: Option<&Contrast>, axis: usize) {
        if drift.and_then(|drift| drift.axis(axis).interval).is_some_and(|interval| interval.excludes_zero())
        {
            let message = "unadapted images now decode away from the stored baseline, so shifts against it \
                           include drift; rely on adjacent pairs of the two directions";
            self.warn("analysis.drift", message.to_owned());
        } else {
            self.clear("analysis.drift", "unadapted images agree with the stored baseline again");
        }
    }

    /// Gives notice of a warning when it arises.
    fn warn(&mut self, key: &'static str, message: String) {
        if self.warnings.insert(key, message.clone()).is_none() {
            self.findings.push(Finding::Notice(Notice::new(Level::Warning, key, message)));
        }
    }

    fn clear(&mut self, key: &str, message: &str) {
        if self.warnings.remove(key).is_some() {
            self.findings.push(Finding::Notice(Notice::info(key, message)));
        }
    }
}

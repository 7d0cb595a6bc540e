//! Poisson counts with log-linear position tuning, and days recorded from them.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use rand_pcg::Pcg64Mcg;
use spikeloop_stages::analysis::{Advice, AnalysisSettings, Analyst, Day, Decoder, Finding, ShiftReport};
use spikeloop_stages::stimuli::{Stimuli, Stimulus};
use spikeloop_stages::trials::{BlockEnd, Presentation};
use std::sync::Arc;

pub struct Lab {
    pub rng: Pcg64Mcg,
    pub day: Day,
    /// `[stimulus][site]`
    pub rates: Vec<Vec<f64>>,
    /// The change in each site's log rate per degree in x.
    pub slopes: Vec<f64>,
    pub gains: Vec<f64>,
    /// The chance that a block misses an image, and half that of its repeating one.
    pub raggedness: f64,
    /// The stimuli that blocks show.
    pub shown: Vec<usize>,
}

impl Lab {
    /// A `strength` of 1 decodes about as well as the published recordings do, and 0 is pure noise.
    pub fn new(seed: u64, images: usize, normalizers: usize, sites: usize, strength: f64) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let depths: Vec<f64> = (0..sites)
            .map(|_| if rng.random_bool(0.53) { strength * rng.random_range(0.07..0.2) } else { 0.0 })
            .collect();
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let mut tuning = |scale: f64| depths.iter().map(|depth| scale * depth * normal()).collect::<Vec<_>>();
        let (slopes, y_slopes) = (tuning(0.25), tuning(0.12));
        let objects: Vec<Vec<f64>> = (0..8).map(|_| tuning(0.5)).collect();
        let own: Vec<Vec<f64>> = (0..images + normalizers).map(|_| tuning(0.7)).collect();
        let levels: Vec<f64> = (0..sites).map(|_| 4f64.ln() + 0.5 * normal()).collect();
        let (mut rows, mut rates) = (Vec::new(), Vec::new());
        for (image, own) in own.iter().enumerate() {
            let (x, y) = (1.3 * normal(), 2.4 * normal());
            let log = |s: usize| levels[s] + objects[image % 8][s] + own[s] + x * slopes[s] + y * y_slopes[s];
            rates.push((0..sites).map(|site| log(site).exp()).collect());
            rows.push(Stimulus {
                name: format!("im{image}"),
                position_deg: (image < images).then_some([x, y]),
                normalizer: image >= images,
                columns: [("object".to_owned(), format!("object{}", image % 8))].into(),
                ..Stimulus::default()
            });
        }
        let day = Day {
            name: "today".to_owned(),
            channels: (0..sites).map(|site| format!("A-{site:03}")).collect(),
            stimuli: Arc::new(Stimuli::new(rows).unwrap()),
            ..Day::default()
        };
        let shown = (0..images + normalizers).collect();
        Self { rng, day, rates, slopes, gains: vec![1.0; sites], raggedness: 0.0, shown }
    }

    /// Multiplies each site's gain by a log-normal factor.
    pub fn drift(&mut self, sd: f64) {
        for gain in &mut self.gains {
            *gain *= (sd * self.rng.sample::<f64, _>(StandardNormal)).exp();
        }
    }

    /// The expected counts had the object been `shift` degrees further right.
    pub fn expected(&self, image: usize, shift: f64) -> impl Iterator<Item = f64> {
        let sites = self.rates[image].iter().zip(&self.gains).zip(&self.slopes);
        sites.map(move |((rate, gain), slope)| rate * gain * (shift * slope).exp())
    }

    pub fn next_block(&self) -> u32 {
        self.day.presentations.iter().rev().take(200).map(|last| last.block + 1).max().unwrap_or(1)
    }

    pub fn present(&mut self, image: usize, condition: &str, shift: f64, block: u32) {
        let mut rng = self.rng.clone();
        let counts =
            self.expected(image, shift).map(|rate| rng.sample(Poisson::new(rate).unwrap()) as u16).collect();
        self.rng = rng;
        self.day.presentations.push(Presentation {
            id: self.day.presentations.len() as u32,
            stimulus: self.day.stimuli.rows()[image].name.clone(),
            condition: condition.to_owned(),
            block,
            counts,
            ..Presentation::default()
        });
    }

    pub fn blocks(&mut self, count: usize, condition: &str, shift: f64) {
        for _ in 0..count {
            let (block, mut images) = (self.next_block(), self.shown.clone());
            images.shuffle(&mut self.rng);
            for image in images {
                let showings = usize::from(!self.rng.random_bool(self.raggedness))
                    + usize::from(self.rng.random_bool(self.raggedness / 2.0));
                (0..showings).for_each(|_| self.present(image, condition, shift, block));
            }
        }
    }

    /// Adjacent blocks of each direction, a coin choosing the order. Gains `wander` between blocks.
    pub fn pairs(&mut self, count: usize, left: f64, right: f64, wander: f64) {
        for _ in 0..count {
            let mut order = [("left", left), ("right", right)];
            order.shuffle(&mut self.rng);
            for (condition, shift) in order {
                self.drift(wander);
                self.blocks(1, condition, shift);
            }
        }
    }

    /// Ends the day, and starts another with the same neurons.
    pub fn end_day(&mut self, name: &str) -> Day {
        let presentations = std::mem::take(&mut self.day.presentations);
        Day { name: name.to_owned(), presentations, ..self.day.clone() }
    }
}

pub fn reports(findings: &[Finding]) -> Vec<&ShiftReport> {
    findings
        .iter()
        .filter_map(|finding| if let Finding::Shift(report) = finding { Some(report) } else { None })
        .collect()
}

pub fn decoders(findings: &[Finding]) -> Vec<&Decoder> {
    findings
        .iter()
        .filter_map(|finding| if let Finding::Decoder(found) = finding { Some(&**found) } else { None })
        .collect()
}

pub fn advice(findings: &[Finding]) -> Vec<&Advice> {
    findings
        .iter()
        .filter_map(|finding| if let Finding::Advice(advice) = finding { Some(advice) } else { None })
        .collect()
}

/// Drives an analyst through a day as the engine does.
pub fn follow(settings: &AnalysisSettings, day: &Day, earlier: Vec<Day>) -> Vec<Finding> {
    let today = Day { presentations: Vec::new(), ..day.clone() };
    let mut analyst = Analyst::new(settings, today, earlier).unwrap();
    let mut findings = analyst.begin();
    let last: std::collections::HashMap<u32, u32> =
        day.presentations.iter().map(|p| (p.block, p.id)).collect();
    for presentation in &day.presentations {
        analyst.observe(presentation);
        if last[&presentation.block] == presentation.id {
            let end = BlockEnd { condition: presentation.condition.clone(), block: presentation.block };
            findings.extend(analyst.block_ended(&end));
        }
    }
    findings
}

//! The offline results as readable text.

use super::population::Spread;
use super::{Analysis, ColumnDecoding, HumanAnalysis, Network, ProfileAnalysis};
use crate::analysis::decoder::{AXIS_NAMES, Axes, describe_accuracy};
use crate::analysis::math::Tests;
use crate::analysis::text::{degrees, number, probability};
use std::fmt::{self, Display, Formatter};

impl Display for Tests {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "{:+.2} (SD {:.2})  t {:>6}, p {:<8} Wilcoxon p {:<8} Shapiro–Wilk p {}",
            self.mean,
            self.sd,
            number(self.t),
            probability(self.t_p),
            probability(self.wilcoxon_p),
            probability(self.shapiro_p)
        )
    }
}

fn both(values: &Axes<Option<f64>>) -> String {
    format!("{} / {}", number(values.x), number(values.y))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn heading(f: &mut Formatter, shown: bool, title: &str) -> fmt::Result {
    if shown { writeln!(f, "\n{title}") } else { Ok(()) }
}

fn tests_by_axis(f: &mut Formatter, name: &str, tests: [Option<&Tests>; 2]) -> fmt::Result {
    for (axis, tests) in AXIS_NAMES.iter().zip(tests) {
        if let Some(tests) = tests {
            writeln!(f, "  {name:<16} Δ{axis} {tests}")?;
        }
    }
    Ok(())
}

impl Display for Analysis {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let decoder = &self.decoder;
        writeln!(f, "{}", self.conclusion)?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}."))?;
        let counts = list(self.presentations.iter().map(|(name, count)| format!("{count} {name}")));
        writeln!(
            f,
            "\nPresentations: {counts}; normalisation {}; seed {}",
            decoder.normalisation.name(),
            decoder.seed
        )?;
        writeln!(f, "{decoder}")?;
        writeln!(
            f,
            "  corrected r (x / y)     {}",
            both(&Axes::from_fn(|axis| decoder.accuracy[axis].r_corrected))
        )?;
        writeln!(f, "  refit reliability       {}", both(&self.prediction_reliability.refit))?;
        let frozen = self
            .prediction_reliability
            .frozen
            .iter()
            .map(|(name, values)| format!("{name} {}", both(values)));
        writeln!(f, "  frozen reliability      {}", list(frozen))?;

        heading(
            f,
            !self.shifts.is_empty(),
            "Shifts in decoded degrees, with 95 % intervals that hold at every look",
        )?;
        for (name, contrast) in &self.shifts {
            writeln!(f, "  {name:<16} {contrast}")?;
        }
        heading(f, !self.drift.is_empty(), "Unadapted minus stored baseline")?;
        for (day, contrast) in &self.drift {
            writeln!(f, "  {day:<16} {contrast}")?;
        }
        heading(
            f,
            !self.shifts.is_empty(),
            "The published tests across images (one look only, and blind to drift)",
        )?;
        for (name, contrast) in &self.shifts {
            tests_by_axis(f, name, [contrast.x.tests.as_ref(), contrast.y.tests.as_ref()])?;
        }
        self.write_curves(f)?;
        self.write_population(f)?;
        self.write_columns(f)?;
        self.network.iter().try_for_each(|network| write!(f, "\n{network}"))
    }
}

impl Analysis {
    fn write_curves(&self, f: &mut Formatter) -> fmt::Result {
        let (axis, main) = (self.decoder.main_axis(), self.main_contrast.as_ref());
        let shift = main.map_or(String::new(), |name| format!(", {name} in {}", AXIS_NAMES[axis]));
        heading(
            f,
            !self.site_curve.is_empty(),
            &format!("By number of sites, over all blocks: r (x / y){shift}"),
        )?;
        for point in &self.site_curve {
            let spread = main.and_then(|name| point.shifts.get(name)).map(|shift| shift[axis]);
            let shift = spread.map_or(String::new(), |Spread { mean, sd }| {
                format!("   {} (SD {})", degrees(mean), number(sd))
            });
            writeln!(
                f,
                "  {:>4}   {}{shift}",
                point.sites,
                both(&Axes::from_fn(|axis| point.accuracy[axis].mean))
            )?;
        }
        heading(f, !self.over_time.is_empty(), &format!("By counting window: sites, r (x / y){shift}"))?;
        for point in &self.over_time {
            let [start, end] = point.window_ms;
            let r = both(&Axes::from_fn(|axis| point.accuracy[axis].r));
            let shift =
                main.and_then(|name| point.shifts.get(name)).map(|shift| degrees(shift.axis(axis).mean));
            let verdict = if point.accuracy[axis].has_signal { "" } else { "   no signal" };
            writeln!(
                f,
                "  {start:>5} to {end:>4} ms  {:>4}   {r}   {}{verdict}",
                point.sites_kept,
                shift.unwrap_or_default()
            )?;
        }
        Ok(())
    }

    fn write_population(&self, f: &mut Formatter) -> fmt::Result {
        heading(f, !self.geometry.is_empty(), "The population against its baseline (ceilings in brackets)")?;
        for (name, geometry) in &self.geometry {
            writeln!(
                f,
                "  {name:<16} median site stability {}, CKA {} ({}), debiased {} ({})",
                number(geometry.median_site_stability),
                number(geometry.cka),
                number(geometry.cka_ceiling),
                number(geometry.cka_debiased),
                number(geometry.cka_debiased_ceiling)
            )?;
        }
        heading(f, !self.decay.is_empty(), "Decay during the adapter")?;
        for (name, decay) in &self.decay {
            let ms = |tau: Option<f64>| tau.map_or("n/a".to_owned(), |tau| format!("{tau:.0} ms"));
            writeln!(
                f,
                "  {name:<16} population τ {} (R² {}), median τ {} over {} well-fitted sites",
                ms(decay.population.tau_ms),
                number(decay.population.r2),
                ms(decay.median_tau_ms),
                decay.sites.len()
            )?;
        }
        for (across, tolerance) in &self.tolerance {
            writeln!(f, "\nRDM tolerance across {across}, on {} sites", tolerance.sites)?;
            for (name, pair) in &tolerance.pairs {
                let [corrected, raw, reliability] = [pair.corrected, pair.raw, pair.reliability].map(number);
                writeln!(f, "  {name:<16} {corrected} (raw {raw}, reliability {reliability})")?;
            }
        }
        Ok(())
    }

    fn write_columns(&self, f: &mut Formatter) -> fmt::Result {
        let verdict = |has_signal: bool| if has_signal { "decodable" } else { "no signal" };
        for (column, decoding) in &self.columns {
            match decoding {
                ColumnDecoding::Numeric { accuracy, gain, shifts, .. } => {
                    let (r, p) = (number(accuracy.r), probability(accuracy.p));
                    writeln!(
                        f,
                        "\nColumn {column}: {}; r {r}, gain {}, p {p}",
                        verdict(accuracy.has_signal),
                        number(*gain)
                    )?;
                    shifts.iter().try_for_each(|(name, tests)| writeln!(f, "  {name:<16} {tests}"))?;
                }
                ColumnDecoding::Categorical { classes, correct, chance, p, has_signal } => {
                    let (verdict, classes) = (verdict(*has_signal), classes.len());
                    writeln!(
                        f,
                        "\nColumn {column}: {verdict}; {classes} classes, chance {chance:.2}, p {p:.3}"
                    )?;
                    correct.iter().try_for_each(|(name, share)| {
                        writeln!(f, "  {name:<16} {} correct", number(*share))
                    })?;
                }
            }
        }
        Ok(())
    }
}

impl Display for Network {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let accuracy = describe_accuracy(&self.accuracy, &self.gain);
        writeln!(f, "Network: {} units, {} images; {accuracy}; seed {}", self.units, self.images, self.seed)?;
        if let Some(last) = self.suppression.last() {
            writeln!(f, "\nShifts after {} ms of suppression", last.t_ms)?;
            for (name, shift) in &last.shifts {
                let [x, y] = [shift.x, shift.y].map(|axis| format!("{:+.4}°", axis.mean.unwrap_or(f64::NAN)));
                writeln!(f, "  {name:<16} Δx {x}  Δy {y}")?;
            }
        }
        heading(f, !self.neuralization.is_empty(), "Shifts after neuralization")?;
        self.neuralization
            .iter()
            .try_for_each(|(name, tests)| tests_by_axis(f, name, [tests.x.as_ref(), tests.y.as_ref()]))
    }
}

impl Display for HumanAnalysis {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "Position reports (x / y); seed {}", self.seed)?;
        for (((name, count), steady), accuracy) in
            self.observers.iter().zip(self.reliability.values()).zip(self.accuracy.values())
        {
            writeln!(
                f,
                "  {name:<16} {count} observers, reliability {}, r with the truth {}",
                both(steady),
                both(accuracy)
            )?;
        }
        heading(f, !self.shifts.is_empty(), "Shifts in degrees, across images")?;
        for (name, shift) in &self.shifts {
            tests_by_axis(f, name, [Some(&shift.x.tests), Some(&shift.y.tests)])?;
            let r = both(&Axes::from_fn(|axis| shift[axis].agreement.r));
            let ceiling = both(&Axes::from_fn(|axis| shift[axis].agreement.ceiling));
            writeln!(f, "  {:<16} r between them {r}, ceiling {ceiling}", "")?;
        }
        Ok(())
    }
}

impl Display for ProfileAnalysis {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let profile =
            self.regions.iter().zip(&self.mean_profile).map(|(region, value)| format!("{region} {value:.2}"));
        writeln!(f, "Tolerance of {} subjects: {}", self.subjects, list(profile))?;
        writeln!(f, "  correlation with region rank {}", number(self.trend))?;
        writeln!(f, "  noise ceiling {} to {}", number(self.ceiling_lower), number(self.ceiling_upper))?;
        for (name, fit) in &self.models {
            let p = probability(fit.p_below_ceiling);
            writeln!(f, "  model {name}: ρ {}, p (below the ceiling) {p}", number(fit.mean))?;
        }
        Ok(())
    }
}

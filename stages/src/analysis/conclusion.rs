//! The shifts in plain words.

use super::decoder::{AXIS_NAMES, DecoderSummary};
use super::shifts::{Interval, Shifts};
use super::text::degrees;

impl Shifts {
    /// What may be concluded, in plain words.
    pub fn conclusion(&self, decoder: &DecoderSummary) -> String {
        let axis = decoder.main_axis();
        let along = AXIS_NAMES[axis];
        if decoder.gain[axis].is_none() {
            return "Every image has the same x_deg and y_deg, so there is no position to decode.".to_owned();
        }
        if !decoder.accuracy[axis].has_signal {
            return format!(
                "The decoder has no signal in {along}: it does not predict held-out positions better than \
                 chance, so no shift can be read from it."
            );
        }
        let Some((name, contrast)) = self.main.as_ref().and_then(|name| self.contrasts.get_key_value(name))
        else {
            return format!("Position is decodable in {along}. There is no adapted condition to compare.");
        };
        let shift = contrast.axis(axis);
        let days = contrast.sources().map_or(String::new(), |days| format!(" {days}"));
        let aside =
            self.left_out.as_ref().map_or(String::new(), |day| format!(" No block of {day} is part of it."));
        let Some(interval) = shift.interval else {
            let unit = if self.paired { "pairs of blocks" } else { "blocks" };
            return format!(
                "Too early to tell: {name} is {} in {along}{days}, and an interval needs 5 {unit} ({} so far).{aside}",
                degrees(shift.mean),
                contrast.pairs
            );
        };
        let Interval { mean, low, high } = interval;
        let finding =
            format!("{name} is {mean:+.2}° in {along} (95 % interval {low:+.2}° to {high:+.2}°){days}");
        if !interval.excludes_zero() {
            return format!("No shift has been shown: {finding}.{aside}");
        }
        let predicted = match name.as_str() {
            "left-right" | "left-baseline" if axis == 0 => Some(mean > 0.0),
            "right-baseline" if axis == 0 => Some(mean < 0.0),
            _ => None,
        };
        let direction = match predicted {
            Some(true) => ", opposite to the adapter's motion, as the aftereffect predicts",
            Some(false) => ", along the adapter's motion, against the aftereffect's prediction",
            None => "",
        };
        match contrast.controlled {
            true => format!("There is a shift: {finding}{direction}.{aside}"),
            false => {
                format!("There is a difference, but drift could have caused it: {finding}{direction}.{aside}")
            }
        }
    }
}

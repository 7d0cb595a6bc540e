//! The decoder, the shifts and the forecast, and how they have developed.

use crate::analysis::{Advice, DecoderSummary, ShiftReport};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Decoding {
    pub advice: Option<Advice>,
    decoder: Option<DecoderSummary>,
    /// By the number of presentations that trained the decoder.
    growth: BTreeMap<usize, Value>,
    report: Option<ShiftReport>,
    /// By block, so that a revised report replaces the one that it revises.
    history: BTreeMap<u32, Value>,
}

impl Decoding {
    pub fn decoder(&mut self, decoder: DecoderSummary) {
        let DecoderSummary { trained_on, accuracy, gain, .. } = &decoder;
        let repetitions = trained_on.presentations as f64 / trained_on.images.max(1) as f64;
        self.growth.insert(
            trained_on.presentations,
            json!({ "repetitions": repetitions, "accuracy": accuracy, "gain": gain }),
        );
        self.decoder = Some(decoder);
    }

    pub fn shift(&mut self, report: ShiftReport) {
        let shifts = report.shifts.iter().map(|(name, contrast)| {
            let [x, y] = [&contrast.x, &contrast.y]
                .map(|shift| json!({ "mean": shift.mean, "interval": shift.interval }));
            (name.clone(), json!({ "x": x, "y": y }))
        });
        self.history
            .insert(report.block, json!({ "block": report.block, "shifts": shifts.collect::<Map<_, _>>() }));
        self.report = Some(report);
    }

    pub fn show_decoder(&self) -> Value {
        json!({ "summary": self.decoder, "growth": self.growth.values().collect::<Vec<_>>() })
    }

    pub fn show_shifts(&self) -> Value {
        json!({ "report": self.report, "history": self.history.values().collect::<Vec<_>>() })
    }

    pub fn show_advice(&self) -> Value {
        let Some(advice) = &self.advice else { return Value::Null };
        let mut shown = json!(advice);
        shown["text"] = advice.to_string().into();
        shown
    }
}

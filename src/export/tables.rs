//! The CSV files.

use super::folder::Output;
use crate::analysis::Day;
use crate::stimuli::Stimuli;
use crate::tables::PRESENTATION_COLUMNS;
use anyhow::Result;
use std::collections::BTreeSet;

/// Users' text, kept from being run as a formula by a spreadsheet. Our table reader undoes it.
pub fn text(cell: &str) -> String {
    let bare = cell.trim_start();
    let is_number = bare.parse().is_ok_and(f64::is_finite);
    if bare.starts_with(['=', '+', '-', '@']) && !is_number { format!("'{bare}") } else { cell.to_owned() }
}

pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn presentations(file: &mut Output, day: &Day) -> Result<()> {
    let mut table = csv::Writer::from_writer(file);
    table.write_record(PRESENTATION_COLUMNS)?;
    for one in &day.presentations {
        let rejection = one.rejection.as_ref();
        let reason = serde_json::to_value(rejection.map(|rejection| rejection.kind))?;
        let row: [String; PRESENTATION_COLUMNS.len()] = [
            text(&one.stimulus),
            text(&one.condition),
            one.block.to_string(),
            optional(one.trial),
            one.position_in_trial.to_string(),
            optional(one.recording),
            optional(one.onset_sample),
            one.is_valid().to_string(),
            optional(reason.as_str()),
            one.id.to_string(),
            optional(one.block_name.as_deref().map(text)),
            one.time_s.to_string(),
            optional(one.pulse_sample),
            optional(one.adapter_sample),
            optional(rejection.map(|rejection| text(&rejection.detail))),
        ];
        table.write_record(row)?;
    }
    Ok(table.flush()?)
}

pub fn counts(file: &mut Output, day: &Day) -> Result<()> {
    let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
    let sites: Vec<_> = day.channels.iter().map(|name| text(name)).collect();
    table.serialize(("stimulus", "condition", "onset_sample", sites))?;
    for one in day.presentations.iter().filter(|one| one.is_valid()) {
        table.serialize((text(&one.stimulus), text(&one.condition), one.onset_sample, &one.counts))?;
    }
    Ok(table.flush()?)
}

pub fn stimuli(file: &mut Output, stimuli: &Stimuli) -> Result<()> {
    let others: BTreeSet<&String> = stimuli.rows().iter().flat_map(|row| row.columns.keys()).collect();
    let mut table = csv::Writer::from_writer(file);
    let own = ["stimulus", "x_deg", "y_deg", "role", "file", "sha1"];
    table.write_record(own.into_iter().chain(others.iter().map(|key| key.as_str())).map(text))?;
    for row in stimuli.rows() {
        let [x, y] = [0, 1].map(|axis| optional(row.position_deg.map(|position| position[axis])));
        let role = if row.normalizer { "normalizer" } else { "" };
        let own =
            [&row.name, &x, &y, role, row.file.as_deref().unwrap_or(""), row.sha1.as_deref().unwrap_or("")];
        let others = others.iter().map(|&key| row.columns.get(key).map_or("", String::as_str));
        table.write_record(own.into_iter().chain(others).map(text))?;
    }
    Ok(table.flush()?)
}

//! A table with one row per presentation and one column per site.

use super::{Table, numbers};
use crate::stimuli::name_key;
use anyhow::{Result, ensure};
use ndarray::{Array2, Axis};
use spikeloop_devices::events::BASELINE;
use std::path::Path;

/// The columns of an export's `presentations.csv`, which are never sites.
pub const PRESENTATION_COLUMNS: [&str; 15] = [
    "stimulus",
    "condition",
    "block",
    "trial",
    "position_in_trial",
    "recording",
    "onset_sample",
    "valid",
    "reason",
    "id",
    "block_name",
    "time_s",
    "pulse_sample",
    "adapter_sample",
    "detail",
];

pub struct Responses {
    pub sites: Vec<String>,
    pub rows: Vec<Response>,
    /// `[row, site]`.
    pub values: Array2<f64>,
}

pub struct Response {
    pub stimulus: String,
    pub condition: String,
    pub block: Option<String>,
}

/// Rows marked invalid are left out, and so are columns without a name or without any number.
pub fn read_responses(path: &Path) -> Result<Responses> {
    let table = Table::read(path, &["stimulus", "condition"])?;
    table.refuse_misspelt(&["valid"])?;
    let stimulus = table.require("stimulus")?;
    let [condition, block, valid] = ["condition", "block", "valid"].map(|name| table.column(name));
    let (mut kept, mut rows) = (Vec::new(), Vec::new());
    for row in 0..table.len() {
        if table.boolean(row, valid)? != Some(false) {
            kept.push(row);
            rows.push(Response {
                stimulus: table.required_text(row, stimulus)?.to_owned(),
                condition: table.optional_text(row, condition).unwrap_or(BASELINE).to_lowercase(),
                block: table.optional_text(row, block).map(name_key),
            });
        }
    }

    let is_site = |&column: &usize| {
        let key = table.key(column);
        let is_row_index = key.is_empty() || key == "index" || key.starts_with("unnamed_");
        let is_number = |&row: &usize| numbers::parse(table.text(row, column)).is_some();
        !is_row_index && !PRESENTATION_COLUMNS.contains(&key.as_str()) && kept.iter().any(is_number)
    };
    let columns: Vec<usize> = (0..table.headers().len()).filter(is_site).collect();
    ensure!(!columns.is_empty(), "{} has no valid row with a number for a site", path.display());
    let mut values = Array2::zeros((rows.len(), columns.len()));
    for (mut site, &column) in values.axis_iter_mut(Axis(1)).zip(&columns) {
        let numbers = table.numbers(column)?;
        for (value, &row) in site.iter_mut().zip(&kept) {
            *value = numbers[row].ok_or_else(|| table.empty_cell(row, column))?;
        }
    }
    Ok(Responses {
        sites: columns.iter().map(|&column| table.headers()[column].clone()).collect(),
        rows,
        values,
    })
}

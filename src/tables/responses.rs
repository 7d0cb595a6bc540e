//! A table with one row per presentation and one column per site.

use super::{Table, numbers};
use crate::stimuli::name_key;
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Axis};
use spikeloop_devices::events::{BASELINE, condition_key};
use std::collections::HashMap;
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
    /// In order of time, as far as the table tells it.
    pub rows: Vec<Response>,
    /// A column gave that order.
    pub timed: bool,
    /// `[row, site]`.
    pub values: Array2<f64>,
}

#[derive(Clone)]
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
            let response = Response {
                stimulus: table.required_text(row, stimulus)?.to_owned(),
                condition: table.condition(row, condition)?,
                block: table.optional_text(row, block).map(name_key),
            };
            kept.push(row);
            rows.push(response);
        }
    }
    let order = time_order(&table, &kept, &rows);
    if let Some(order) = &order {
        (kept, rows) = order.iter().map(|&index| (kept[index], rows[index].clone())).unzip();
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
        timed: order.is_some(),
        values,
    })
}

impl Table {
    /// Without the column every row is baseline. An empty cell is not: merged cells leave adapted rows so.
    pub fn condition(&self, row: usize, column: Option<usize>) -> Result<String> {
        let text = if column.is_some() { self.optional_text(row, column) } else { Some(BASELINE) };
        text.map(condition_key).with_context(|| {
            format!(
                "{}: `condition` has no value; write `baseline` or the adapter's name in every row, also where \
                 cells were merged",
                self.place(row)
            )
        })
    }
}

/// The indices of `rows`, which are the table's `kept` ones, by the first columns that tell their time.
fn time_order(table: &Table, kept: &[usize], rows: &[Response]) -> Option<Vec<usize>> {
    let numbers = |name: &str| {
        let all = table.numbers(table.column(name)?).ok()?;
        kept.iter().map(|&row| all[row]).collect::<Option<Vec<f64>>>()
    };
    let sorted_by = |names: &[&str]| {
        let columns: Vec<Vec<f64>> = names.iter().map(|name| numbers(name)).collect::<Option<_>>()?;
        let keys: Vec<Vec<f64>> =
            (0..rows.len()).map(|index| columns.iter().map(|column| column[index]).collect()).collect();
        let mut order: Vec<usize> = (0..rows.len()).collect();
        for column in columns.iter().rev() {
            order.sort_by(|&a, &b| column[a].total_cmp(&column[b]));
        }
        (keys.iter().any(|key| *key != keys[0]) && !restarts(&keys, &order, rows)).then_some(order)
    };
    // Blocks that each condition numbers for itself say nothing of which condition came first.
    let mut owners = HashMap::new();
    let numbered_once =
        rows.iter().all(|row| *owners.entry(&row.block).or_insert(&row.condition) == &row.condition);
    let clocks = [&["recording", "onset_sample"][..], &["time_s"], &["onset_sample"]];
    clocks.into_iter().chain(numbered_once.then_some(&["block"][..])).find_map(sorted_by)
}

/// Whether the table is several recordings end to end, each on a clock of its own: long stretches of
/// mixed images in order, which sorting would deal into one another like cards.
fn restarts(keys: &[Vec<f64>], order: &[usize], rows: &[Response]) -> bool {
    let mut stretches = vec![0; keys.len()];
    for index in 1..keys.len() {
        stretches[index] = stretches[index - 1] + usize::from(keys[index] < keys[index - 1]);
    }
    let long = stretches.last().is_some_and(|last| 20 * last < keys.len());
    let mixed = 2 * rows.chunk_by(|a, b| a.stimulus == b.stimulus).count() > rows.len();
    let switches = order.windows(2).filter(|pair| stretches[pair[0]] != stretches[pair[1]]).count();
    let longest = stretches.chunk_by(usize::eq).map(<[_]>::len).max().unwrap_or(0);
    // A short recording is dealt only into the first rows, since its clock starts from nothing too.
    let (others, starts_anew) =
        (rows.len() - longest, order[..=rows.len() / 10].iter().any(|&row| stretches[row] > 0));
    long && mixed && (8 * switches > rows.len() || (starts_anew && others >= 20 && 4 * switches > others))
}

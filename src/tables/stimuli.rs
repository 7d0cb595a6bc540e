//! The stimulus table.

use super::Table;
use crate::stimuli::{Stimuli, Stimulus};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

const MAX_STIMULI: usize = 100_000;
const OWN_COLUMNS: [&str; 6] = ["stimulus", "x_deg", "y_deg", "role", "file", "sha1"];

pub fn read_stimuli(path: &Path) -> Result<Stimuli> {
    let table = Table::read(path, &["stimulus"])?;
    ensure!(table.len() <= MAX_STIMULI, "{} is over the limit of {MAX_STIMULI} stimuli", path.display());
    let name = table.require("stimulus")?;
    let (x, y) = (degrees(&table, "x")?, degrees(&table, "y")?);
    let [role, file, sha1] = ["role", "file", "sha1"].map(|name| table.column(name));
    let others: Vec<(usize, String)> = (0..table.headers().len())
        .map(|column| (column, table.key(column)))
        .filter(|(_, key)| !key.is_empty() && !OWN_COLUMNS.contains(&key.as_str()))
        .collect();

    let rows = (0..table.len()).map(|row| {
        let text = |column| table.optional_text(row, column).map(str::to_owned);
        let normalizer =
            text(role).is_some_and(|role| matches!(&*role.to_lowercase(), "normalizer" | "normaliser"));
        let position_deg = match (x[row], y[row]) {
            _ if normalizer => None,
            (Some(x), Some(y)) => Some([x, y]),
            _ => bail!(
                "{}: the position is missing; fill it in, or set `role` to `normalizer`",
                table.place(row)
            ),
        };
        Ok(Stimulus {
            name: table.required_text(row, name)?.to_owned(),
            position_deg,
            normalizer,
            file: text(file),
            sha1: text(sha1),
            columns: others
                .iter()
                .filter_map(|(column, key)| Some((key.clone(), text(Some(*column))?)))
                .collect(),
        })
    });
    Stimuli::new(rows.collect::<Result<_>>()?).with_context(|| path.display().to_string())
}

/// Degrees as given, or from pixels with the image's size and span.
fn degrees(table: &Table, axis: &str) -> Result<Vec<Option<f64>>> {
    let in_degrees = format!("{axis}_deg");
    let (None, Some(pixels)) = (table.column(&in_degrees), table.column(&format!("{axis}_px"))) else {
        return table.numbers(table.require(&in_degrees)?);
    };
    let scale = |name| {
        let column =
            table.require(name).context("positions in pixels need the image's `size_px` and `span_deg`")?;
        table.numbers(column)
    };
    let (pixels, sizes, spans) = (table.numbers(pixels)?, scale("size_px")?, scale("span_deg")?);
    (0..table.len())
        .map(|row| match (pixels[row], sizes[row], spans[row]) {
            (None, ..) => Ok(None),
            (Some(pixel), Some(size), Some(span)) if size > 0.0 && span > 0.0 => {
                Ok(Some((pixel / size - 0.5) * span))
            }
            _ => bail!("{}: `size_px` and `span_deg` must be above zero", table.place(row)),
        })
        .collect()
}

//! The table of gaze. It may be far larger than memory, so it is read a row at a time.

use super::numbers::Column;
use super::reader::Reader;
use anyhow::{Result, ensure};
use spikeloop_devices::events::{Eye, GazeSample};
use std::path::Path;

/// Over two days at 2000 Hz.
const MAX_BYTES: u64 = 16 << 30;
const COLUMNS: [&str; 3] = ["time_s", "x_deg", "y_deg"];

/// An empty cell is a lost eye. Some faults show only in the last row, so nothing that `sink` was
/// given may be used unless this succeeds.
pub fn read_gaze(path: &Path, mut sink: impl FnMut(GazeSample) -> Result<()>) -> Result<()> {
    let (header, mut rows) = Reader::open(path, &COLUMNS, MAX_BYTES)?;
    let column = |name| Ok(Column::new(&header, header.require(name)?));
    let [time, x, y]: [Result<_>; 3] = COLUMNS.map(column);
    let mut columns = [time?, x?, y?];
    let (mut earlier_s, mut last_s, mut last_line) = (f64::NEG_INFINITY, f64::NEG_INFINITY, 0);
    while let Some(line) = rows.next(&header)? {
        let [time, x, y] = &mut columns;
        let read = |column: &mut Column| column.parse(rows.cell(column.index), line);
        let time_s = read(time)?.ok_or_else(|| header.empty_cell(line, time.index))?;
        let eye = read(x)?.zip(read(y)?).map_or(Eye::Lost, |(x, y)| Eye::At([x as f32, y as f32]));
        // A clock that restarts goes back once, and then forward again.
        ensure!(
            earlier_s <= last_s || last_s <= time_s,
            "{}: time runs backwards; sort the rows by `time_s`",
            header.place(last_line)
        );
        (earlier_s, last_s, last_line) = (last_s, time_s, line);
        sink(GazeSample { time_s, eyes: [eye, Eye::Untracked] })?;
    }
    columns.into_iter().try_for_each(Column::finish)
}

//! The table of task events.

use super::Table;
use crate::stimuli::name_key;
use anyhow::{Result, bail, ensure};
use spikeloop_devices::events::{
    Announcement, BASELINE, StimulusId, TaskEvent, TaskEventKind, condition_key,
};
use std::path::Path;

/// No display shows two images this close together.
const SHORTEST_INTERVAL_S: f64 = 0.004;

/// The events in time order, however the rows are sorted.
pub fn read_events(path: &Path) -> Result<Vec<TaskEvent>> {
    let table = Table::read(path, &["time_s", "stimulus"])?;
    table.refuse_misspelt(&["condition", "valid"])?;
    let times = table.required_numbers(table.require("time_s")?)?;
    let stimulus = table.require("stimulus")?;
    let [event, condition, block, valid, file, sha1] =
        ["event", "condition", "block", "valid", "file", "sha1"].map(|name| table.column(name));
    let trials = table.column("trial").map(|column| table.whole_numbers(column)).transpose()?;
    let kind_of = |row| table.optional_text(row, event).unwrap_or("presentation").to_lowercase();

    let mut order: Vec<usize> = (0..table.len()).collect();
    for epoch in order.split_mut(|&row| kind_of(row) == "clock_restart") {
        epoch.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let images: Vec<usize> =
            epoch.iter().copied().filter(|&row| kind_of(row) == "presentation").collect();
        if let Some(pair) =
            images.windows(2).find(|pair| times[pair[1]] - times[pair[0]] < SHORTEST_INTERVAL_S)
        {
            bail!(
                "{} and {} show two images at once. Remove a repeated row, save `time_s` with more decimals or, \
                 if the task's clock restarted, mark that with a row whose `event` is `clock_restart`",
                table.place(pair[0]),
                table.place(pair[1])
            );
        }
    }

    let mut events = Vec::with_capacity(table.len());
    let mut current_trial = None;
    for row in order {
        let mut push = |kind| events.push(TaskEvent { time_s: times[row], kind });
        let text = |column| table.optional_text(row, column).map(str::to_owned);
        let condition = text(condition).map_or(BASELINE.to_owned(), |name| condition_key(&name));
        let named_trial = trials.as_ref().and_then(|trials| trials[row]);
        let kind = kind_of(row);
        let starts_trial = kind == "trial_start" || (named_trial.is_some() && named_trial != current_trial);
        let trial = named_trial.unwrap_or(current_trial.unwrap_or(0) + i64::from(starts_trial));
        if starts_trial && kind != "trial_end" {
            current_trial = Some(trial);
            push(TaskEventKind::TrialStart { trial });
        }
        match kind.as_str() {
            "presentation" => push(TaskEventKind::Presentation(Announcement {
                stimulus: StimulusId {
                    name: Some(table.required_text(row, stimulus)?.to_owned()),
                    file: text(file),
                    sha1: text(sha1),
                },
                condition,
                block: text(block).as_deref().map(name_key),
                rejected: (table.boolean(row, valid)? == Some(false))
                    .then(|| "the events table marks it invalid".into()),
            })),
            "adapter" => {
                ensure!(condition != BASELINE, "{}: an adapter needs its `condition`", table.place(row));
                push(TaskEventKind::Adapter { condition });
            }
            "trial_start" => push(TaskEventKind::Arm { trial, centre_deg: [0.0; 2], acquired: true }),
            "trial_end" => {
                push(TaskEventKind::Disarm);
                push(TaskEventKind::TrialEnd { trial });
            }
            "clock_restart" => push(TaskEventKind::ClockRestart),
            other => bail!(
                "{}: `event` is `{other}`; use presentation, adapter, trial_start, trial_end or clock_restart, \
                 or give the column another name",
                table.place(row)
            ),
        }
    }
    Ok(events)
}

//! A session's final result, computed from what is stored and from nothing else.

use crate::analysis::Finding;
use crate::fixation::GazeByCondition;
use crate::record::Record;
use crate::recorded_gaze;
use crate::retrace::{History, retrace, setup_notice};
use crate::store::{Batch, Writer};
use crate::trials::Settling;
use anyhow::Result;
use spikeloop_devices::notice::Notice;

/// Replaces the provisional presentations with the final ones, and returns the records added.
/// Reports that were shown live stay as they were; the last is followed by its final form if
/// that differs.
pub fn conclude(writer: &mut Writer, was_live: bool) -> Result<Vec<Record>> {
    let session = writer.read()?;
    let setup = session.setup()?;
    let config = &setup.config;
    // First, so that the events are gone before the presentations take up memory.
    let mut by_condition = GazeByCondition::new(&config.gaze);
    recorded_gaze::feed(&session, &mut by_condition, |_| {})?;

    let mut settling = Settling::new(
        &config.trials,
        config.trial_context(),
        &setup.stimuli,
        &session.recording_evidence()?,
    )?;
    session.for_each_record(|_, record| {
        if let Record::Heard(heard) = record {
            settling.hear(heard);
        }
        Ok(())
    })?;
    let settled = settling.finish(&mut session.spikes()?)?;
    let mut records: Vec<Record> = settled.clocks.into_iter().map(Record::Clock).collect();
    records.extend(settled.notices.into_iter().map(Record::Notice));

    let mut presentations = Vec::new();
    if !settled.presentations.is_empty() {
        let unjudged = session.unjudged_fixation("this session", None)?;
        records.extend(unjudged.map(|message| Record::Notice(Notice::warning("fixation.unjudged", message))));
        let history = History {
            name: crate::store::day_name(writer.path()),
            recordings: &session.recordings()?,
            current: None,
            presentations: settled.presentations,
            block_ends: &settled.block_ends,
            actions: &session.actions()?,
        };
        let retraced = retrace(&setup, history);
        if retraced.analysis.is_err()
            && retraced.presentations.iter().any(|decoded| decoded.presentation.is_valid())
        {
            records.push(Record::Notice(setup_notice(&retraced.analysis)));
        }
        presentations = retraced.presentations;
        if was_live {
            let mut findings = retraced.findings.into_iter().flat_map(|(_, findings)| findings);
            let last = findings.rfind(|finding| matches!(finding, Finding::Shift(_))).map(Record::from);
            let shown = session.last_body("shift")?.map(Record::Shift);
            if serde_json::to_value(&last)? != serde_json::to_value(shown)? {
                records.extend(last);
            }
        } else {
            for (end, findings) in retraced.findings {
                records.extend(
                    end.map(Record::BlockEnd).into_iter().chain(findings.into_iter().map(Record::from)),
                );
            }
        }
    }
    records.extend(recorded_gaze::summary(&by_condition, &presentations));
    records.push(Record::Finished);
    drop(session);
    writer.write(&Batch { presentations, ..Batch::of(records.clone()) })?;
    Ok(records)
}

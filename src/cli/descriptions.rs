//! What `inspect` says in words about the task's and the tracker's files.

use spikeloop_devices::eyelink::AscSummary;
use spikeloop_devices::mworks::Summary;

pub fn gaze_file(summary: &AscSummary) -> String {
    let AscSummary { sample_count, missing, blocks, messages, fixations, saccades, blinks, .. } = summary;
    let samples = match summary.sample_rate_hz {
        Some(rate_hz) => format!(
            "{sample_count} samples at {rate_hz} Hz; missing: {} left, {} right",
            missing.left.unwrap_or(0),
            missing.right.unwrap_or(0)
        ),
        None => "no samples".to_owned(),
    };
    format!(
        "EyeLink text file\n  {samples}\n  {blocks} blocks, {messages} messages, {fixations} fixations, \
         {saccades} saccades, {blinks} blinks"
    )
}

pub fn task_file(summary: &Summary) -> String {
    let span_us =
        summary.max_time_us.zip(summary.min_time_us).map_or(0, |(last, first)| last.saturating_sub(first));
    let mut lines =
        vec![format!("MWorks data file\n  {} events over {:.1} s", summary.events, span_us as f64 / 1e6)];
    if summary.unreadable_rows > 0 {
        lines.push(format!("  {} rows cannot be read", summary.unreadable_rows));
    }
    let counts = summary.events_per_code.iter();
    lines.extend(
        counts.filter_map(|(code, count)| Some(format!("  {count:>9}  {}", summary.codec.get(code)?))),
    );
    lines.join("\n")
}

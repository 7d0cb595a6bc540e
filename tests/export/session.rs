//! A session of two recordings with different channels, and a restart of the task's clock between.

use spikeloop::arrays::Electrode;
use spikeloop::record::{Record, RecordingStart};
use spikeloop::signal::{Signal, Span, Spike};
use spikeloop::stimuli::{Stimuli, Stimulus};
use spikeloop::store::{Batch, Session, Setup, Stretch, Writer};
use spikeloop::trials::{Heard, Input};
use spikeloop_devices::amplifier::{Channel, RecordingInfo};
use spikeloop_devices::events::{Announcement, Eye, GazeSample, StimulusId, TaskEvent, TaskEventKind};
use std::path::Path;

pub const CHANNELS: [&[&str]; 2] = [&["A-000", "A-001", "A-002"], &["A-002", "A-000"]];
pub const STIMULI: [&str; 3] = ["=HYPERLINK(\"x\",1)", "-1", "@dog, \"brown\""];
pub const ODD_CONDITION: &str = "+../left";
/// In each recording. The first is baseline and the second [`ODD_CONDITION`].
pub const SHOWN: usize = 24;
pub const INVALID: usize = 4;
const RATE_HZ: f64 = 20_000.0;

/// The gaps grow, so that only one match of pulses to events fits.
pub fn onset(shown: usize) -> i64 {
    (20_000 + 12_000 * shown + 700 * shown * shown) as i64
}

/// Channel A-00n fires n + 1 times, from 105 ms after each onset.
pub fn spikes(recording: usize) -> Vec<Spike> {
    let mut spikes = Vec::new();
    for (channel, name) in (0..).zip(CHANNELS[recording]) {
        let number: i64 = name[2..].parse().unwrap();
        let burst = |shown| {
            (0..=number)
                .map(move |nth| Spike { sample: onset(shown) + 2100 + 20 * nth + 5 * number, channel })
        };
        spikes.extend((0..SHOWN).flat_map(burst));
    }
    spikes.sort();
    spikes
}

pub fn make(path: &Path) -> Session {
    let stimulus = |(name, x): (&str, i32)| Stimulus {
        name: name.to_owned(),
        position_deg: Some([x.into(), 0.5]),
        columns: [("object".to_owned(), "-2+3".to_owned())].into(),
        ..Stimulus::default()
    };
    let stimuli = Stimuli::new(STIMULI.into_iter().zip(-1..).map(stimulus).collect()).unwrap();
    let mut writer =
        Writer::draft(path, false, &Setup { stimuli: stimuli.into(), ..Setup::default() }).unwrap();
    writer.write(&Batch::of([Record::opened()])).unwrap();
    (0..2).for_each(|recording| writer.write(&record(recording)).unwrap());
    writer.close().unwrap();
    Session::open(path).unwrap()
}

fn record(recording: usize) -> Batch {
    let channel =
        |name: &&str| Channel { name: (*name).to_owned(), custom_name: "=1+1".into(), impedance_ohms: None };
    let channels: Vec<_> = CHANNELS[recording].iter().map(channel).collect();
    let electrodes = vec![Electrode { array: "@IT".into(), row: 0, column: 0 }; channels.len()];
    let info = RecordingInfo { sample_rate_hz: RATE_HZ, channels, ..RecordingInfo::default() };
    let mut batch = Batch::of([Record::RecordingStarted(RecordingStart {
        recording: recording as u16,
        info,
        electrodes,
    })]);

    let time_s = |sample: i64| 7.0 + 3.0 * recording as f64 + sample as f64 / RATE_HZ;
    let heard = |sample, kind| {
        let input = Input::Task(TaskEvent { time_s: time_s(sample), kind });
        Record::Heard(Heard { input, at: Some((recording as u16, sample)) })
    };
    batch.record(heard(0, TaskEventKind::ClockRestart));
    for shown in 0..SHOWN {
        let announcement = Announcement {
            stimulus: StimulusId { name: Some(STIMULI[shown % 3].to_owned()), ..StimulusId::default() },
            condition: ["baseline", ODD_CONDITION][recording].to_owned(),
            block: Some("=A1".to_owned()),
            rejected: (recording * SHOWN + shown == INVALID).then(|| "\t=2*2".to_owned()),
        };
        batch.record(heard(onset(shown), TaskEventKind::Presentation(announcement)));
        batch
            .gaze
            .push(GazeSample { time_s: time_s(onset(shown)), eyes: [Eye::Untracked, Eye::At([0.5, -0.5])] });
    }
    let end = onset(SHOWN);
    batch.gaze.push(GazeSample { time_s: time_s(end + 100), eyes: [Eye::Lost, Eye::Untracked] });

    let signal = Signal {
        span: Span { start: 0, end },
        spikes: spikes(recording),
        pulses: (0..SHOWN).map(onset).collect(),
        gaps: vec![Span { start: onset(0) + 5000, end: onset(0) + 5200 }],
        ..Signal::default()
    };
    batch.stretches.push(Stretch {
        recording: recording as u16,
        channels: CHANNELS[recording].len(),
        signal,
        tail: false,
    });
    batch
}

//! The trials stage's speed: closing one window at 1,024 channels, and settling 4 h of 288.
//!
//! `cargo run --release --example bench_trials`

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use spikeloop_devices::events::{Announcement, StimulusId, TaskEvent, TaskEventKind};
use spikeloop_stages::signal::{Signal, Span, Spike};
use spikeloop_stages::stimuli::Stimuli;
use spikeloop_stages::trials::*;
use std::time::Instant;

const RATE_HZ: f64 = 20_000.0;
const SPIKES_HZ: f64 = 50.0;
/// The spikes repeat after this many samples.
const PERIOD: i64 = 20_000;

struct Repeating(Vec<Spike>);

impl Repeating {
    fn new(channels: u16, rng: &mut Pcg64) -> Self {
        let all = (0..PERIOD).flat_map(|sample| (0..channels).map(move |channel| Spike { sample, channel }));
        Self(all.filter(|_| rng.random_bool(SPIKES_HZ / RATE_HZ)).collect())
    }
}

impl SpikeSource for Repeating {
    fn spikes(&mut self, _: u16, span: Span, into: &mut Vec<Spike>) -> Result<()> {
        for base in (span.start / PERIOD..=span.end / PERIOD).map(|period| period * PERIOD) {
            let [from, to] =
                [span.start, span.end].map(|edge| self.0.partition_point(|it| base + it.sample < edge));
            into.extend(self.0[from..to].iter().map(|it| Spike { sample: base + it.sample, ..*it }));
        }
        Ok(())
    }
}

/// Trials of 64 images with 2 % of pulses lost: announcements by sample, and the pulses.
fn schedule(images: usize, rng: &mut Pcg64) -> (Vec<(i64, Heard)>, Vec<i64>) {
    let (mut sample, mut heard, mut pulses) = (0, Vec::new(), Vec::new());
    for image in 0..images {
        sample += 3_800 + if image % 64 == 0 || image < 32 { rng.random_range(4_000..30_000) } else { 0 };
        let stimulus = StimulusId { name: Some((image % 640).to_string()), ..StimulusId::default() };
        let kind = TaskEventKind::Presentation(Announcement { stimulus, ..Announcement::default() });
        let time_s = sample as f64 / RATE_HZ * 1.0001 + rng.random_range(0.0..0.004);
        heard.push((sample, Heard { input: Input::Task(TaskEvent { time_s, kind }), at: Some((0, sample)) }));
        pulses.extend(rng.random_bool(0.98).then_some(sample));
    }
    (heard, pulses)
}

/// Microseconds in the calls that gave a valid presentation, and in the others, each sorted.
fn live(rng: &mut Pcg64) -> Result<[Vec<f64>; 2]> {
    let (heard, pulses) = schedule(3_000, rng);
    let mut spikes = Repeating::new(1_024, rng);
    let mut trials = Trials::new(&TrialSettings::default(), Context::default(), Default::default());
    trials.recording_started(0, RATE_HZ, 1_024);
    let (mut signal, mut times) = (Signal::default(), [Vec::new(), Vec::new()]);
    let (mut heard, mut pulses) = (heard.into_iter().peekable(), pulses.into_iter().peekable());
    while heard.peek().is_some() {
        signal.clear();
        signal.span.end += 128;
        spikes.spikes(0, signal.span, &mut signal.spikes)?;
        signal.pulses.extend(pulses.next_if(|&pulse| pulse < signal.span.end));
        if let Some((_, heard)) = heard.next_if(|heard| heard.0 < signal.span.end) {
            trials.hear(heard);
        }
        let start = Instant::now();
        trials.signal(&signal);
        let valid =
            trials.drain().filter(|it| matches!(it, Output::Presentation(it) if it.is_valid())).count();
        times[usize::from(valid == 0)].push(start.elapsed().as_secs_f64() * 1e6);
        trials.tick(signal.span.end as f64 / RATE_HZ);
    }
    ensure!(times[0].len() > 2_800, "the live stage did not lock");
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    Ok(times)
}

fn main() -> Result<()> {
    let rng = &mut Pcg64::seed_from_u64(1);
    let [closing, other] = live(rng)?;

    let (heard, pulses) = schedule(70_000, rng);
    let span = Span { start: 0, end: heard[heard.len() - 1].0 + 20_000 };
    let signal = Signal { span, pulses, ..Signal::default() };
    let evidence = Evidence {
        recordings: vec![RecordingEvidence { sample_rate_hz: RATE_HZ, channels: 288, signal }],
        heard: heard.into_iter().map(|heard| heard.1).collect(),
    };
    let mut spikes = Repeating::new(288, rng);
    let mut settle_s = f64::INFINITY;
    for _ in 0..3 {
        let start = Instant::now();
        let settled = settle(
            &TrialSettings::default(),
            Context::default(),
            &Stimuli::default(),
            &evidence,
            &mut spikes,
        )?;
        settle_s = settle_s.min(start.elapsed().as_secs_f64());
        ensure!(
            settled.presentations.iter().filter(|it| it.is_valid()).count() > 68_000,
            "the day did not lock"
        );
    }

    let percentile = |times: &[f64], percent: usize| times[times.len() * percent / 100];
    let report = serde_json::json!({
        "close_window_us": { "channels": 1_024, "p50": percentile(&closing, 50), "p99": percentile(&closing, 99) },
        "other_block_us": { "channels": 1_024, "p50": percentile(&other, 50), "p99": percentile(&other, 99) },
        "settle": { "channels": 288, "presentations": 70_000, "hours": span.end as f64 / RATE_HZ / 3_600.0, "seconds": settle_s },
    });
    println!("{report}");
    Ok(())
}

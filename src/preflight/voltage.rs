//! The amplifier's side of the preflight check.

use super::{Checklist, Request, Status};
use crate::arrays::{self, Arrays};
use crate::config::Config;
use crate::detection;
use crate::signal::{Extractor, Signal, channel_quality};
use anyhow::Result;
use spikeloop_devices::amplifier::{AmplifierEvent, AmplifierSource, Block, RecordingInfo};
use spikeloop_devices::intan::{
    AmplifierSettings, FolderSurvey, SourceKind, StartMode, TcpSource, survey_folder,
};
use spikeloop_devices::notice::{Level, Notice};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How much of the end of a recording is searched for pulses.
const LOOK_BACK_S: f64 = 30.0;
const QUALITY_S: f64 = 0.5;
/// What RHX's TCP output was measured to carry, in channel-samples a second.
const TCP_CAPACITY: f64 = 3.6e6;

/// Returns the number of channels, if it was learnt.
pub fn check(list: &mut Checklist, config: &Config, arrays: &Arrays, request: &Request) -> Option<usize> {
    let outcome = match config.amplifier.source {
        SourceKind::IntanFolder => from_folder(list, config, arrays, request.listen),
        SourceKind::IntanTcp if request.connect_rhx => from_stream(list, config, arrays, request.listen),
        SourceKind::IntanTcp => {
            let why = "not tried: RHX takes one command connection, and then needs Connect pressed again. \
                       Add --connect-rhx to try it.";
            list.warn("amplifier", why);
            Ok(None)
        }
    };
    let probe = list.passed("amplifier", outcome)??;
    let channels = probe.info.channels.len();
    probe.report(list, config);
    Some(channels)
}

fn from_folder(
    list: &mut Checklist,
    config: &Config,
    arrays: &Arrays,
    listen: Duration,
) -> Result<Option<Probe>> {
    let folder = config.amplifier.live_folder()?;
    // The voltage is read last, so that it holds the images that the task is heard to show.
    let until = Instant::now() + listen;
    let mut survey = survey_folder(folder, listen)?;
    if survey.as_ref().is_some_and(|survey| survey.growing) {
        std::thread::sleep(until.saturating_duration_since(Instant::now()));
        survey = survey_folder(folder, Duration::ZERO)?.map(|later| FolderSurvey { growing: true, ..later });
    }
    let Some(mut survey) = survey else {
        let remedy = "Record a few seconds in RHX while the task shows images, and check again.";
        list.warn("amplifier", format!("{} holds no recording. {remedy}", folder.display()));
        return Ok(None);
    };
    let recording = &mut survey.recording;
    let info = recording.info().clone();
    if survey.growing {
        list.ok("amplifier", format!("RHX is recording {}", info.origin));
    } else {
        list.warn(
            "amplifier",
            format!("RHX is not recording; what follows is from its last recording, {}", info.origin),
        );
    }
    let delay =
        format!("results lag by up to {:.1} s in the format \"{}\"", survey.delay_s, recording.format());
    match &survey.remedy {
        Some(remedy) => list.warn("delay", format!("{delay}. {remedy}")),
        None => list.ok("delay", delay),
    }
    list.room("recording disk", folder, 3600.0 * recording.bytes_per_second());
    if !recording.header().unsaved_inputs.is_empty() {
        list.ok("inputs", format!("present but not saved: {}", recording.header().unsaved_inputs.join(", ")));
    }

    recording.seek(recording.end_timestamp() - (LOOK_BACK_S * info.sample_rate_hz) as i64)?;
    let mut probe = Probe::new(list, config, arrays, info)?;
    let mut block = Block::default();
    while recording.read(&mut block)? {
        probe.take(&block);
    }
    Ok(Some(probe))
}

fn from_stream(
    list: &mut Checklist,
    config: &Config,
    arrays: &Arrays,
    listen: Duration,
) -> Result<Option<Probe>> {
    let mut source =
        TcpSource::new(&AmplifierSettings { start: StartMode::Wait, ..config.amplifier.clone() });
    let (mut probe, mut block, mut notices) = (None, Block::default(), BTreeMap::new());
    let deadline = (Instant::now() + listen).into();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        while let Ok(event) = tokio::time::timeout_at(deadline, source.next(&mut block)).await {
            match event? {
                AmplifierEvent::Started(info) => probe = Some(Probe::new(list, config, arrays, info)?),
                AmplifierEvent::Data => probe.iter_mut().for_each(|probe| probe.take(&block)),
                AmplifierEvent::Ended => {}
                AmplifierEvent::Notice(notice) => drop(notices.insert(notice.key.clone(), notice)),
            }
        }
        anyhow::Ok(())
    })?;
    for notice in notices.into_values() {
        let unreachable = probe.is_none() && notice.level == Level::Warning;
        list.add(if unreachable { Status::Failed } else { status(&notice) }, "amplifier", notice.message);
    }
    match &probe {
        None => list.warn("amplifier", "no voltage came. Start RHX, press Connect in it, and check again."),
        Some(Probe { info, .. }) => {
            let lag =
                format!("the stream was {:.2} s behind RHX", source.backlog() as f64 / info.sample_rate_hz);
            if info.channels.len() as f64 * info.sample_rate_hz > TCP_CAPACITY {
                list.warn(
                    "delay",
                    format!("{lag}. RHX may not stream this many channels; use source = \"intan-folder\"."),
                );
            } else {
                list.ok(
                    "delay",
                    format!("{lag}. One data block per write in RHX's TCP settings is the quickest."),
                );
            }
            list.warn("amplifier", "press Connect again in RHX (Network > Remote TCP Control) before `run`");
        }
    }
    Ok(probe)
}

pub fn status(notice: &Notice) -> Status {
    match notice.level {
        Level::Info => Status::Ok,
        Level::Warning => Status::Warning,
        Level::Alarm => Status::Failed,
    }
}

/// The real detector, run over a sample of the voltage.
struct Probe {
    info: RecordingInfo,
    groups: Vec<Vec<usize>>,
    extractor: Extractor,
    signal: Signal,
    excerpt: Block,
}

impl Probe {
    fn new(list: &mut Checklist, config: &Config, arrays: &Arrays, info: RecordingInfo) -> Result<Self> {
        let electrodes = arrays.electrodes(&info);
        let groups = arrays::groups(&electrodes);
        let sizes: Vec<_> =
            groups.iter().map(|group| format!("{} {}", electrodes[group[0]].array, group.len())).collect();
        list.ok(
            "channels",
            format!("{} at {} Hz: {}", info.channels.len(), info.sample_rate_hz, sizes.join(", ")),
        );
        let lines = info.digital_inputs.iter().map(|line| &*line.name);
        let inputs: Vec<&str> = lines.chain(info.analog_inputs.iter().map(String::as_str)).collect();
        list.ok(
            "inputs",
            format!("available: {}", if inputs.is_empty() { "none".into() } else { inputs.join(", ") }),
        );
        let (extractor, _, records) = detection::begin(config, arrays, 0, info.clone())?;
        for record in records {
            if let crate::record::Record::Notice(notice) = record {
                list.add(status(&notice), "detector", notice.message);
            }
        }
        Ok(Self { info, groups, extractor, signal: Signal::default(), excerpt: Block::default() })
    }

    fn take(&mut self, block: &Block) {
        self.extractor.process(block, &mut self.signal);
        self.signal.spikes.clear();
        if (self.excerpt.frames() as f64) < QUALITY_S * self.info.sample_rate_hz {
            self.excerpt.amplifier.extend(&block.amplifier);
            self.excerpt.digital.extend(&block.digital);
        }
    }

    fn report(mut self, list: &mut Checklist, config: &Config) {
        self.extractor.finish(&mut self.signal);
        let Signal { span, pulses, lights, .. } = &self.signal;
        let rate_hz = self.info.sample_rate_hz;
        let seconds = (span.end - span.start) as f64 / rate_hz;
        let line = &config.onsets.digital_line;
        if self.info.digital_inputs.iter().all(|input| input.name != *line) {
            list.fail(
                "pulses",
                format!("{line} is not there. Enable it in RHX, or set `onsets.digital_line`."),
            );
        } else if pulses.is_empty() {
            list.warn(
                "pulses",
                format!(
                    "none on {line} in {seconds:.0} s. Show images while checking, and look at the cable."
                ),
            );
        } else {
            list.ok("pulses", format!("{} on {line} in {seconds:.0} s", pulses.len()));
        }

        let lag_ms = |pulse: &i64| {
            let light = lights.get(lights.partition_point(|light| light < pulse))?;
            Some((light - pulse) as f64 * 1e3 / rate_hz).filter(|&ms| ms <= config.trials.light_search_ms)
        };
        let lags_ms: Vec<f64> = pulses.iter().filter_map(lag_ms).collect();
        match &config.onsets.photodiode {
            None => list.ok("photodiode", "none is set, so onsets are the pulses, which lead the light by 20 to 50 ms"),
            Some(input) if pulses.is_empty() => list.warn("photodiode", format!("{} flashes on {input}, but no pulse to compare with", lights.len())),
            Some(input) if 2 * lags_ms.len() < pulses.len() => list.fail(
                "photodiode",
                format!("light followed only {} of {} pulses on {input}. Look at its place on the screen and its cable.", lags_ms.len(), pulses.len()),
            ),
            Some(input) => {
                let mean_ms = lags_ms.iter().sum::<f64>() / lags_ms.len() as f64;
                list.ok("photodiode", format!("light followed {} of {} pulses on {input}, by {mean_ms:.1} ms", lags_ms.len(), pulses.len()));
            }
        }

        let qualities = channel_quality(&self.excerpt, rate_hz, &self.groups);
        let named = self.info.channels.iter().zip(&qualities);
        let faults: Vec<_> = named
            .filter_map(|(channel, quality)| Some(format!("{} {}", channel.name, quality.fault()?)))
            .collect();
        if faults.is_empty() {
            list.ok("electrodes", "none is dead, saturated, noisy, humming or bridged");
        } else {
            let first = faults[..faults.len().min(12)].join(", ");
            list.warn(
                "electrodes",
                format!("{} look bad: {first}. Look at the connectors and the ground.", faults.len()),
            );
        }
    }
}

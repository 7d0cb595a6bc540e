//! Wiring the threads together.

use super::analog_gaze::AnalogGaze;
use super::detector::Detector;
use super::guard::Watch;
use super::health::Monitor;
use super::hub::{Hub, News, Wires};
use super::ring::{Bell, ring};
use super::session_start::Stages;
use super::shared::{Mailbox, Shared};
use super::{Addresses, Engine, Inputs, Observer, Opening, Operator, Options, amplifier, task};
use crate::arrays::Arrays;
use crate::config::Config;
use crate::fixation::{GazeMapper, GazeSource, Guard};
use crate::publish::Publisher;
use crate::record::Record;
use crate::store::{BackgroundStore, Batch, Setup, Writer};
use crate::web;
use anyhow::Result;
use crossbeam_channel::{bounded, unbounded};
use spikeloop_devices::intan::{Follower, SourceKind, TcpSource};

/// Files wait for the detector. A socket cannot, so its ring holds three seconds of RHX's blocks.
const FILE_SLOTS: usize = 8;
const SOCKET_SLOTS: usize = 512;
const SIGNAL_SLOTS: usize = 32;
const NEWS_QUEUED: usize = 8192;
const RARE_QUEUED: usize = 64;
/// About ten minutes of 288 channels.
const UNSTORED_BYTES: usize = 128 << 20;

impl Engine {
    /// Everything that can be refused is tried before the session file is touched.
    pub fn start(config: Config, options: Options) -> Result<Self> {
        config.validate_live()?;
        let arrays = Arrays::load(&config.arrays)?;
        let (mut writer, stages) = if options.opening == Opening::Resume {
            let writer = Writer::resume(&options.out)?;
            let stages = Stages::resumed(&writer, &config, &options.earlier)?;
            (writer, stages)
        } else {
            let setup = Setup::read(config.clone(), &options.earlier)?;
            (
                Writer::draft(&options.out, options.opening == Opening::Overwrite, &setup)?,
                Stages::fresh(&options.out, setup)?,
            )
        };
        let shared = Shared::new(options.clock.clone());
        let (hub_bell, detector_bell) = (Bell::default(), Bell::default());
        let (news, news_out) = Mailbox::new(NEWS_QUEUED, hub_bell.clone());
        let (actions, actions_out) = Mailbox::new(RARE_QUEUED, hub_bell.clone());
        let (outcomes, outcomes_out) = Mailbox::new(RARE_QUEUED, hub_bell.clone());
        let operator = Operator { hub: actions, detector: config.detector.clone() };

        let from_files = config.amplifier.source == SourceKind::IntanFolder;
        let (voltage, voltage_out) =
            ring(if from_files { FILE_SLOTS } else { SOCKET_SLOTS }, detector_bell.clone());
        let (hub, stage) = (news.clone(), shared.clone());
        let acquire: Box<dyn FnOnce() -> Result<()> + Send> = if from_files {
            let source =
                Follower::new(config.amplifier.live_folder()?, options.clock.clone(), stages.resume_point())?;
            Box::new(move || amplifier::run(source, true, voltage, hub, &stage))
        } else {
            let source = TcpSource::new(&config.amplifier);
            Box::new(move || amplifier::run(source, false, voltage, hub, &stage))
        };
        let inputs = Inputs::open(&config, &options.clock)?;
        let publisher = Publisher::bind(&config.publish.address)?;
        let (guard, mapper) =
            (Guard::new(&config.fixation), GazeMapper::new(&config.gaze, stages.calibration.clone())?);
        let mut observers: Vec<Box<dyn Observer>> = vec![Box::new(publisher.clone())];
        observers.extend(options.observers);

        let mut opening = vec![Record::opened()];
        opening.extend(stages.calibration.map(Record::Calibration));
        let web::Live { dashboard, observer, tap } =
            web::start(&config.dashboard, &writer.read()?, operator.clone())?;
        observers.push(observer);
        let addresses = Addresses {
            task: inputs.task_address,
            gaze: inputs.gaze_address,
            publish: publisher.address().map(str::to_owned),
            dashboard: dashboard.as_ref().map(|dashboard| dashboard.url().to_owned()),
        };
        observers.iter_mut().for_each(|observer| opening.iter().for_each(|record| observer.record(record)));
        writer.write(&Batch::of(opening))?;
        if options.opening != Opening::Resume {
            writer = writer.publish()?;
        }

        stages.unwatched.into_iter().for_each(|broken| news.post(News::Break(broken, None)));
        let (background, store) = BackgroundStore::new(writer, UNSTORED_BYTES);
        let storing = shared.spawn("storage", || Ok(background.run()))?;
        let mut threads = vec![shared.spawn("amplifier", acquire)?];

        let (detected, detected_out) = ring(SIGNAL_SLOTS, hub_bell.clone());
        let (multipliers, multipliers_out) = bounded(RARE_QUEUED);
        let detector = Detector {
            config: config.clone(),
            arrays,
            next_recording: stages.worker.recordings.len() as u16,
            interrupted: stages.interrupted,
            can_continue: from_files,
            multiplier: stages.multiplier,
            multipliers: multipliers_out,
            output: detected,
            tap,
            troubles: Vec::new(),
        };
        threads.push(shared.spawn("detector", || detector.run(voltage_out, detector_bell))?);

        let (mut to_guard, mut analog_gaze) = (None, None);
        if let Some(source) = inputs.gaze {
            let (sender, task) = bounded(NEWS_QUEUED);
            to_guard = Some(sender);
            let watch = Watch {
                guard,
                mapper,
                publisher,
                outputs: inputs.aborts,
                present: Default::default(),
                task: inputs.task.is_some().then_some(task),
                hub: news.clone(),
                shared: shared.clone(),
            };
            threads.push(shared.spawn("fixation", || watch.run(source))?);
        } else if config.gaze.source == GazeSource::Analog {
            analog_gaze = Some(AnalogGaze::new(mapper, guard));
        }
        if let Some(source) = inputs.task {
            let stage = shared.clone();
            threads.push(shared.spawn("task", move || task::run(source, to_guard, news, &stage))?);
        }

        // The worker keeps every presentation anyway, so its queue needs no bound of its own.
        let (jobs, jobs_out) = unbounded();
        let (worker, worker_store) = (stages.worker, store.clone());
        threads.push(shared.spawn("analysis", || worker.run(jobs_out, worker_store, outcomes))?);

        let hub = Hub {
            shared: shared.clone(),
            trials: stages.trials,
            analog_gaze,
            monitor: Monitor::new(&config),
            observers,
            store: store.clone(),
            jobs: Some(jobs),
            multipliers,
            state: Default::default(),
        };
        let wires = Wires {
            bell: hub_bell,
            detected: detected_out,
            news: news_out,
            actions: actions_out,
            outcomes: outcomes_out,
        };
        let hub = shared.spawn("trials", || Ok(hub.run(wires)))?;
        Ok(Self { shared, addresses, operator, dashboard, stages: threads, hub, store, storing })
    }
}

//! Opening the task, gaze and abort connections that the rig file names.

use crate::config::{Config, TaskSource};
use crate::fixation::GazeSource;
use anyhow::{Context, Result};
use spikeloop_devices::clock::Clock;
use spikeloop_devices::events::{AbortOutput, EventSource};
use spikeloop_devices::mworks::{self, Wanted};
use spikeloop_devices::{eyelink, messages, serial};

const TASK_ADDRESS: &str = "tcp://127.0.0.1:5550";
const GAZE_ADDRESS: &str = "tcp://127.0.0.1:5551";

#[derive(Default)]
pub struct Inputs {
    /// `None` too where the task's events come with its gaze.
    pub task: Option<Box<dyn EventSource>>,
    pub gaze: Option<Box<dyn EventSource>>,
    pub aborts: Vec<AbortLine>,
    /// The ZeroMQ endpoints that were bound.
    pub task_address: Option<String>,
    pub gaze_address: Option<String>,
}

pub struct AbortLine {
    pub output: Box<dyn AbortOutput>,
    /// Without the trial's number, an abort hits whichever trial is running.
    pub names_trial: bool,
}

impl Inputs {
    pub fn open(config: &Config, clock: &Clock) -> Result<Self> {
        let mut inputs = Self::default();
        let task_address = config.task.address.as_deref();
        match config.task.source {
            TaskSource::None => {}
            TaskSource::Zmq => {
                let receiver =
                    messages::Receiver::bind(task_address.unwrap_or(TASK_ADDRESS)).context("[task]")?;
                inputs.task_address = Some(receiver.address().to_owned());
                inputs.task = Some(Box::new(receiver));
            }
            TaskSource::Mworks => {
                let wanted = Wanted { task: true, gaze: config.gaze.source == GazeSource::Mworks };
                let address = task_address.context("[task] needs an `address`")?;
                let mut client = mworks::Client::connect(address, &config.task.mworks, wanted, clock.clone())
                    .context("[task]")?;
                if let Some(variable) = &config.abort.mworks_variable {
                    let output = client.abort_output(variable).context("[abort]")?;
                    inputs.aborts.push(AbortLine { output, names_trial: true });
                }
                *if wanted.gaze { &mut inputs.gaze } else { &mut inputs.task } = Some(Box::new(client));
            }
        }
        match config.gaze.source {
            GazeSource::None | GazeSource::Mworks | GazeSource::Analog => {}
            GazeSource::Zmq => {
                let address = config.gaze.address.as_deref().unwrap_or(GAZE_ADDRESS);
                let receiver = messages::Receiver::bind(address).context("[gaze]")?;
                inputs.gaze_address = Some(receiver.address().to_owned());
                inputs.gaze = Some(Box::new(receiver));
            }
            GazeSource::Eyelink => {
                inputs.gaze = Some(Box::new(eyelink::Link::open(&config.gaze.link()?).context("[gaze]")?))
            }
        }
        if let Some(settings) = &config.abort.serial {
            inputs
                .aborts
                .push(AbortLine { output: Box::new(serial::SerialAbort::new(settings)), names_trial: false });
        }
        Ok(inputs)
    }
}

//! The virtual rig's options, which `demo` and `simulate` share.

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::HumanBytes;
use serde::de::{DeserializeOwned, value};
use spikeloop_devices::rig::{
    AmplifierLink, Design, Direction, Faults, GazeLink, Keep, Links, Settings, TaskLink,
};
use std::path::Path;

fn usual() -> Settings {
    Settings::default()
}

/// One of an enum's names.
fn choice<T>(names: &'static [&str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names)
        .try_map(|name| T::deserialize(value::StringDeserializer::<value::Error>::new(name)))
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Virtual rig", allow_negative_numbers = true, args_override_self = true)]
pub struct RigOptions {
    /// How voltage is delivered: in one of RHX's file formats, or over TCP
    #[arg(long, default_value = "traditional", value_parser = choice::<AmplifierLink>(&["traditional", "per-signal", "per-channel", "tcp"]))]
    amplifier: AmplifierLink,
    /// How task events are delivered
    #[arg(long, default_value = "zmq", value_parser = choice::<TaskLink>(&["zmq", "mworks"]))]
    task: TaskLink,
    /// How gaze is delivered; csv and asc only offline [default: with the task]
    #[arg(long, value_parser = choice::<GazeLink>(&["zmq", "mworks", "analog", "csv", "asc", "none"]))]
    gaze: Option<GazeLink>,
    #[arg(long = "fault", value_name = "NAME[=CHANCE]", value_delimiter = ',', help = fault_help())]
    faults: Vec<String>,
    /// Seeds the images, the neurons and the electrodes
    #[arg(long, default_value_t = usual().animal)]
    animal: u64,
    /// Seeds everything else
    #[arg(long, default_value_t = usual().day)]
    day: u64,
    /// Amplifier channels
    #[arg(long, default_value_t = usual().channels)]
    channels: usize,
    /// The amplifier's sample rate
    #[arg(long, default_value_t = usual().sample_rate_hz)]
    sample_rate_hz: u32,
    /// No dead, noisy, saturated or bridged channels
    #[arg(long)]
    no_bad_channels: bool,
    /// Images with a position
    #[arg(long, default_value_t = usual().images)]
    images: usize,
    /// How many different objects they show
    #[arg(long, default_value_t = usual().objects)]
    objects: usize,
    /// Normalizer images, shown in each baseline block
    #[arg(long, default_value_t = usual().normalizers)]
    normalizers: usize,
    /// Targets of the calibration that starts the day
    #[arg(long, default_value_t = usual().calibration_targets)]
    calibration_targets: usize,
    /// Passes through the images without an adapter
    #[arg(long, default_value_t = usual().baseline_blocks)]
    baseline_blocks: u32,
    /// Passes through the images after each adapter
    #[arg(long, default_value_t = usual().adapter_blocks)]
    adapter_blocks: u32,
    /// Left and right blocks in pairs, one direction only, or the two alternating by trial
    #[arg(long, default_value = "pairs", value_parser = ["pairs", "left", "right", "alternating"])]
    design: String,
    /// The task does not tell its block numbers
    #[arg(long)]
    unnamed_blocks: bool,
    /// End the day after this much simulated time
    #[arg(long)]
    duration_s: Option<f64>,
    /// Images in a baseline trial
    #[arg(long, default_value_t = usual().images_per_trial)]
    images_per_trial: usize,
    /// How long an image is shown
    #[arg(long, default_value_t = usual().image_ms)]
    image_ms: u32,
    /// The blank after an image
    #[arg(long, default_value_t = usual().between_images_ms)]
    between_images_ms: u32,
    /// How long the adapter drifts
    #[arg(long, default_value_t = usual().adapter_ms)]
    adapter_ms: u32,
    /// The blank after the adapter
    #[arg(long, default_value_t = usual().blank_ms)]
    blank_ms: u32,
    /// The mean gap between trials
    #[arg(long, default_value_t = usual().between_trials_ms)]
    between_trials_ms: u32,
    /// The adapter pulses the sync line too
    #[arg(long)]
    adapter_pulses: bool,
    /// The planted shift in x after a leftward adapter
    #[arg(long, default_value_t = usual().shift_left_deg)]
    shift_left_deg: f64,
    /// The planted shift in x after a rightward adapter
    #[arg(long, default_value_t = usual().shift_right_deg)]
    shift_right_deg: f64,
    /// The share of the response that either adapter takes away
    #[arg(long, default_value_t = usual().suppression)]
    suppression: f64,
    /// The SD of site gains from day to day
    #[arg(long, default_value_t = usual().gain_drift)]
    gain_drift: f64,
    /// The share of trials in which fixation breaks
    #[arg(long, default_value_t = usual().break_rate)]
    break_rate: f64,
    /// The task ends broken trials itself, without waiting for an abort
    #[arg(long)]
    task_aborts: bool,
    /// The tracker's rate: 250, 500 or 1000
    #[arg(long, default_value_t = usual().gaze_rate_hz)]
    gaze_rate_hz: u32,
    /// What the task's clock reads at the start
    #[arg(long, default_value_t = usual().clock_offset_s)]
    clock_offset_s: f64,
    /// How much faster it runs than the amplifier's
    #[arg(long, default_value_t = usual().clock_drift_ppm)]
    clock_drift_ppm: f64,
}

fn fault_help() -> String {
    format!("Inject a fault: all, {}", Vec::from_iter(Faults::names()).join(", "))
}

impl RigOptions {
    pub fn settings(&self) -> Result<Settings> {
        let settings = Settings {
            animal: self.animal,
            day: self.day,
            channels: self.channels,
            sample_rate_hz: self.sample_rate_hz,
            bad_channels: !self.no_bad_channels,
            images: self.images,
            objects: self.objects,
            normalizers: self.normalizers,
            calibration_targets: self.calibration_targets,
            baseline_blocks: self.baseline_blocks,
            adapter_blocks: self.adapter_blocks,
            design: match self.design.as_str() {
                "left" => Design::Only(Direction::Left),
                "right" => Design::Only(Direction::Right),
                "alternating" => Design::Alternating,
                _ => Design::Pairs,
            },
            named_blocks: !self.unnamed_blocks,
            duration_s: self.duration_s,
            images_per_trial: self.images_per_trial,
            image_ms: self.image_ms,
            between_images_ms: self.between_images_ms,
            adapter_ms: self.adapter_ms,
            blank_ms: self.blank_ms,
            between_trials_ms: self.between_trials_ms,
            adapter_pulses: self.adapter_pulses,
            shift_left_deg: self.shift_left_deg,
            shift_right_deg: self.shift_right_deg,
            suppression: self.suppression,
            gain_drift: self.gain_drift,
            break_rate: self.break_rate,
            task_aborts: self.task_aborts,
            gaze_rate_hz: self.gaze_rate_hz,
            clock_offset_s: self.clock_offset_s,
            clock_drift_ppm: self.clock_drift_ppm,
            faults: Faults::parse(self.faults.iter().map(String::as_str))?,
        };
        settings.validate()?;
        Ok(settings)
    }

    pub fn links(&self, folder: &Path, offline: bool, keep: Keep) -> Links {
        let with_task = match self.task {
            TaskLink::Mworks => GazeLink::Mworks,
            TaskLink::Zmq if offline => GazeLink::Csv,
            TaskLink::Zmq => GazeLink::Zmq,
        };
        let gaze = self.gaze.unwrap_or(with_task);
        Links { folder: folder.to_owned(), amplifier: self.amplifier, task: self.task, gaze, offline, keep }
    }
}

pub fn parse_speed(text: &str) -> Result<f64> {
    let speed: f64 = text.parse()?;
    ensure!(speed >= 0.01, "give 0.01 or more, or inf for as fast as possible");
    Ok(speed)
}

/// Refuses a folder that is in use, and a day whose voltage would fill the disk.
pub fn check_folder(settings: &Settings, links: &Links) -> Result<()> {
    ensure!(
        !links.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
        "{} is not empty; choose a new or empty folder",
        links.folder.display()
    );
    let needed = links.disk_bytes(settings);
    let folder = std::path::absolute(&links.folder)?;
    let free = fs4::available_space(folder.ancestors().find(|path| path.exists()).unwrap_or(&folder))?;
    ensure!(
        needed < free / 10 * 9,
        "the day's voltage needs about {} in {}, which has {} free; use fewer --channels or a shorter --duration-s",
        HumanBytes(needed),
        folder.display(),
        HumanBytes(free)
    );
    Ok(())
}

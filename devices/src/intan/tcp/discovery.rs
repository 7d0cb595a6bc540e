//! Asking RHX what is connected. It changes nothing.

use super::CommandPort;
use crate::amplifier::{Channel, DigitalLine, MAX_CHANNELS, RecordingInfo};
use crate::intan::header::{CONTROLLER_SCALE, USB_BOARD_SCALE};
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    #[default]
    Stop,
    Run,
    Record,
    Trigger,
}

impl RunMode {
    pub(in crate::intan) fn parse(text: &str) -> Option<Self> {
        let modes = [Self::Stop, Self::Run, Self::Record, Self::Trigger];
        modes.into_iter().find(|mode| text.eq_ignore_ascii_case(&format!("{mode:?}")))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Discovery {
    pub run_mode: RunMode,
    /// RHX is in demonstration or playback mode: the signals are not from a headstage.
    pub synthetic: bool,
    /// Every amplifier channel and input that exists.
    pub info: RecordingInfo,
    /// Those of them that RHX does not save to disk.
    pub unsaved: Vec<String>,
}

impl Discovery {
    pub async fn ask(port: &mut CommandPort, address: &str) -> Result<Self> {
        let usb_board = port.get_one("type").await? == "ControllerRecordUSB2";
        let sample_rate_hz = match port.get_one("sampleratehertz").await?.parse::<u32>() {
            Ok(3333) => 10_000.0 / 3.0,
            Ok(rate @ 100..=1_000_000) => rate.into(),
            _ => bail!("RHX at {address} reports an impossible sample rate"),
        };
        let run_mode =
            RunMode::parse(&port.get_one("runmode").await?).context("RHX's run mode is unknown")?;
        let synthetic = port.get(&["synthetic", "playback"]).await?.iter().flatten().any(|is| is == "True");

        let mut names = Vec::new();
        let letters: Vec<_> = ('A'..='H').map(String::from).collect();
        let counts = ask_each(port, &letters, "numberamplifierchannels").await?;
        for (letter, count) in letters.iter().zip(counts) {
            let count: usize =
                count.map_or(Ok(0), |count| count.parse()).context("a channel count is unreadable")?;
            ensure!(count <= MAX_CHANNELS - names.len(), "RHX reports more than {MAX_CHANNELS} channels");
            names.extend((0..count).map(|number| format!("{letter}-{number:03}")));
        }
        let custom_names = ask_each(port, &names, "customchannelname").await?;
        let channel = |(name, custom): (&String, Option<String>)| Channel {
            name: name.clone(),
            custom_name: custom.unwrap_or_else(|| name.clone()),
            impedance_ohms: None,
        };
        let channels = names.iter().zip(custom_names).map(channel).collect();

        let first = usize::from(!usb_board);
        let digits = 1 + usize::from(usb_board);
        let analog = present(port, (0..8).map(|k| format!("ANALOG-IN-{:0digits$}", first + k))).await?;
        let digital = present(port, (0..16).map(|bit| format!("DIGITAL-IN-{:02}", first + bit))).await?;
        names.extend(analog.iter().chain(&digital).map(|(_, name)| name.clone()));
        let saved = ask_each(port, &names, "enabled").await?;
        let unsaved = names.into_iter().zip(saved).filter(|(_, saved)| saved.as_deref() == Some("False"));
        let info = RecordingInfo {
            origin: address.to_owned(),
            sample_rate_hz,
            channels,
            analog_inputs: analog.into_iter().map(|(_, name)| name).collect(),
            analog_scale: if usb_board { USB_BOARD_SCALE } else { CONTROLLER_SCALE },
            digital_inputs: digital.into_iter().map(|(bit, name)| DigitalLine { name, bit }).collect(),
        };
        let unsaved = unsaved.map(|(name, _)| name).collect();
        Ok(Self { run_mode, synthetic, info, unsaved })
    }

    /// What is streamed if `wanted` names channels or ports; if it is empty, the channels that RHX saves.
    pub fn select(&self, wanted: &[String]) -> Result<RecordingInfo> {
        let names = |wish: &String, channel: &Channel| {
            [&channel.name, &channel.name[..1]].iter().any(|name| wish.eq_ignore_ascii_case(name))
        };
        let mut info = self.info.clone();
        if let Some(wish) =
            wanted.iter().find(|wish| !info.channels.iter().any(|channel| names(wish, channel)))
        {
            bail!(
                "amplifier.channels names {wish:?}, which RHX does not have; use names such as A-003, or A for a port"
            );
        }
        info.channels.retain(|channel| match wanted {
            [] => !self.unsaved.contains(&channel.name),
            _ => wanted.iter().any(|wish| names(wish, channel)),
        });
        ensure!(
            !info.channels.is_empty(),
            "RHX has no enabled amplifier channel; connect a headstage and rescan the ports"
        );
        Ok(info)
    }
}

async fn ask_each(port: &mut CommandPort, owners: &[String], name: &str) -> Result<Vec<Option<String>>> {
    port.get(&owners.iter().map(|owner| format!("{}.{name}", owner.to_lowercase())).collect::<Vec<_>>()).await
}

/// The candidates that exist, with their positions.
async fn present(port: &mut CommandPort, names: impl Iterator<Item = String>) -> Result<Vec<(u8, String)>> {
    let names: Vec<_> = names.collect();
    let answers = ask_each(port, &names, "nativechannelname").await?;
    Ok((0..).zip(names).zip(answers).filter_map(|(input, answer)| answer.and(Some(input))).collect())
}

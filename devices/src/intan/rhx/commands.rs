//! The stand-in's answers to commands: those about discovery, streaming and run modes.

use super::listen;
use super::state::{Link, State};
use crate::intan::RunMode;
use crate::intan::header::USB_BOARD_SCALE;
use crate::intan::header_writer::port;

const UNKNOWN: &str = "Unrecognized parameter";

impl State {
    /// Runs the commands of one read, and returns their replies.
    pub(super) fn interpret(&mut self, read: &str) -> Vec<String> {
        let read = read.to_lowercase();
        let mut commands = read.split(';').filter(|command| !command.trim().is_empty());
        let mut replies = Vec::new();
        while let Some(command) = commands.next() {
            let words = command.split(' ').map(|word| word.trim_matches(['\r', '\n']));
            let error = |text: &str| format!("Error - Command {}: {text}", replies.len() + 1);
            let was_stopped = self.mode == RunMode::Stop;
            let reply = match words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
                ["get", name] => self.get(name).map_or(UNKNOWN.into(), |answer| format!("Return: {answer}")),
                ["get", ..] => error("Get commands require a parameter"),
                ["set", name, value] => self.set(name, value).err().unwrap_or_default(),
                ["set", ..] => error("Set commands require a parameter and a value"),
                ["execute", action] | ["execute", action, _] => self.execute(action).into(),
                ["execute", ..] => error("Execute commands require an action"),
                _ => error("Unrecognized command"),
            };
            replies.push(reply);
            if was_stopped && self.mode != RunMode::Stop {
                self.deferred = commands.by_ref().collect::<Vec<_>>().join(";");
            }
        }
        replies
    }

    /// Each output's native and custom name, in the order of `outputs`.
    fn find(&self, wanted: &str) -> Option<(usize, (&String, &String))> {
        let info = &self.info;
        let inputs = info.analog_inputs.iter().chain(info.digital_inputs.iter().map(|line| &line.name));
        let channels = info.channels.iter().map(|channel| (&channel.name, &channel.custom_name));
        let mut names = channels.chain(inputs.map(|name| (name, name))).enumerate();
        names.find(|(_, (name, _))| name.eq_ignore_ascii_case(wanted))
    }

    fn get(&self, name: &str) -> Option<String> {
        let running = self.mode != RunMode::Stop;
        Some(match name.split_once('.').unwrap_or(("", name)) {
            ("", "version") => "Version 3.4.0".into(),
            ("", "type") if self.info.analog_scale == USB_BOARD_SCALE => "Type ControllerRecordUSB2".into(),
            ("", "type") => "Type ControllerRecordUSB3".into(),
            ("", "sampleratehertz") => format!("SampleRateHertz {}", self.info.sample_rate_hz as u32),
            ("", "runmode") => format!("RunMode {:?}", self.mode),
            ("", "synthetic") => "Synthetic True".into(),
            ("", "playback") => "Playback False".into(),
            ("", "currenttimestamp") => (if running { self.timestamp as i32 } else { -1 }).to_string(),
            ("", "tcpnumberdatablocksperwrite") => {
                format!("TCPNumberDataBlocksPerWrite {}", self.blocks_per_write)
            }
            ("", "tcpwaveformdataoutputhost") => "TCPWaveformDataOutputHost 127.0.0.1".into(),
            ("", "tcpwaveformdataoutputport") => format!("TCPWaveformDataOutputPort {}", self.data_port),
            ("", "tcpwaveformdataoutputconnectionstatus") => {
                let status = match self.link {
                    Link::Disconnected => "Disconnected",
                    Link::Pending(_) => "Pending",
                    Link::Connected(_) => "Connected",
                };
                format!("TCPWaveformDataOutputConnectionStatus {status}")
            }
            (letter, "numberamplifierchannels") if letter.len() == 1 && ("a"..="h").contains(&letter) => {
                let on_port = self
                    .info
                    .channels
                    .iter()
                    .filter(|channel| port(&channel.name).eq_ignore_ascii_case(letter));
                format!("NumberAmplifierChannels {}", on_port.count())
            }
            (channel, property) => {
                let (output, (native, custom)) = self.find(channel)?;
                match property {
                    "nativechannelname" => format!("NativeChannelName {native}"),
                    "customchannelname" => format!("CustomChannelName {custom}"),
                    "enabled" => "Enabled True".into(),
                    "tcpdataoutputenabled" if self.outputs[output] => "TCPDataOutputEnabled True".into(),
                    "tcpdataoutputenabled" => "TCPDataOutputEnabled False".into(),
                    _ => return None,
                }
            }
        })
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let running = self.mode != RunMode::Stop;
        let locked = |name: &str| Err(format!("{name} cannot be set while controller is running."));
        match name.split_once('.').unwrap_or(("", name)) {
            ("", "runmode") => {
                self.run_mode_commands += 1;
                match (RunMode::parse(value).ok_or("Invalid value for SetRunMode command")?, running) {
                    (RunMode::Stop, false) => Err("Board must be running in order to stop")?,
                    (RunMode::Run, true) => Err("Board must be stopped in order to start running")?,
                    (RunMode::Record | RunMode::Trigger, true) => {
                        Err("Board must be stopped in order to start recording")?
                    }
                    (mode, _) => self.set_mode(mode),
                }
            }
            ("", "tcpnumberdatablocksperwrite") if running => return locked("TCPNumberDataBlocksPerWrite"),
            ("", "tcpnumberdatablocksperwrite") => {
                let blocks = value.parse().ok().filter(|blocks| (1..=100).contains(blocks));
                self.blocks_per_write = blocks.ok_or(
                    "Invalid value for TCPNumberDataBlocksPerWrite command. Acceptable: [ 1 , 100 ]",
                )?;
            }
            ("", "tcpwaveformdataoutputport") if running => return locked("TCPWaveformDataOutputPort"),
            ("", "tcpwaveformdataoutputport") => {
                let number = value.parse().ok().filter(|&number| number <= 9999);
                self.data_port = number.ok_or("Invalid value for TCPWaveformDataOutputPort command")?;
                self.options.data_port = self.data_port;
            }
            (channel, "tcpdataoutputenabled") => {
                let (output, _) = self.find(channel).ok_or(UNKNOWN)?;
                self.outputs[output] = value
                    .parse()
                    .or(Err("Invalid value for TCPDataOutputEnabled command. Acceptable: True;False"))?;
            }
            _ => Err(UNKNOWN)?,
        }
        Ok(())
    }

    fn execute(&mut self, action: &str) -> &'static str {
        match action {
            "clearalldataoutputs" => self.outputs.fill(false),
            "connecttcpwaveformdataoutput" if matches!(self.link, Link::Disconnected) => {
                let listener = listen(self.options.data_port).ok();
                if let Some(Ok(address)) = listener.as_ref().map(|listener| listener.local_addr()) {
                    self.data_port = address.port();
                }
                self.set_link(Link::Pending(listener));
            }
            "connecttcpwaveformdataoutput" => {}
            "disconnecttcpwaveformdataoutput" => self.set_link(Link::Disconnected),
            _ => return "Unrecognized action",
        }
        ""
    }
}

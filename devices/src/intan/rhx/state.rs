//! What the stand-in acquires, formats and queues.

use super::{Fault, ServerOptions};
use crate::amplifier::{Block, RecordingInfo};
use crate::intan::header::AMPLIFIER_ZERO;
use crate::intan::tcp::MAGIC;
use crate::intan::{BLOCK_FRAMES, RunMode};
use std::collections::VecDeque;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

pub(super) enum Link {
    Disconnected,
    /// RHX says so even if it could not bind.
    Pending(Option<TcpListener>),
    Connected(Arc<TcpStream>),
}

pub(super) struct State {
    pub info: RecordingInfo,
    pub options: ServerOptions,
    pub shut_down: bool,
    pub mode: RunMode,
    pub run_mode_commands: usize,
    pub has_overrun: bool,
    /// The last sample acquired in this run.
    pub timestamp: i64,

    pub command_listener: Option<TcpListener>,
    pub command_socket: Option<Arc<TcpStream>>,
    /// Commands that came in the same write as a start, and wait for the stop.
    pub deferred: String,
    pub unasked: String,

    pub link: Link,
    /// Left open, as RHX does.
    abandoned: Option<Arc<TcpStream>>,
    pub data_port: u16,
    pub blocks_per_write: usize,
    /// Amplifier channels, then analog inputs, then digital inputs.
    pub outputs: Vec<bool>,
    frames_to_drop: u64,
    share: f64,
    /// Blocks that may be released while it is falling behind.
    credit: f64,
    forming: Vec<u16>,
    forming_frames: usize,
    /// Whole blocks with their end samples. The first `released` may be sent.
    pub queue: VecDeque<(Vec<u16>, i64)>,
    pub released: usize,
    pub released_end: Option<i64>,
}

impl State {
    pub fn new(info: RecordingInfo, options: ServerOptions, listener: TcpListener) -> Self {
        Self {
            outputs: vec![false; info.channels.len() + info.analog_inputs.len() + info.digital_inputs.len()],
            data_port: options.data_port,
            info,
            options,
            shut_down: false,
            mode: RunMode::Stop,
            run_mode_commands: 0,
            has_overrun: false,
            timestamp: 0,
            command_listener: Some(listener),
            command_socket: None,
            deferred: String::new(),
            unasked: String::new(),
            link: Link::Disconnected,
            abandoned: None,
            blocks_per_write: 10,
            frames_to_drop: 0,
            share: 1.0,
            credit: 0.0,
            forming: Vec::new(),
            forming_frames: 0,
            queue: VecDeque::new(),
            released: 0,
            released_end: None,
        }
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.link, Link::Connected(_))
    }

    pub fn set_mode(&mut self, mode: RunMode) {
        (self.mode, self.timestamp) = (mode, 0);
        self.discard();
    }

    pub fn set_link(&mut self, link: Link) {
        if let Link::Connected(socket) = std::mem::replace(&mut self.link, link)
            && let Some(older) = self.abandoned.replace(socket)
        {
            let _ = older.shutdown(Shutdown::Both);
        }
        self.discard();
    }

    fn discard(&mut self) {
        self.forming.clear();
        self.queue.clear();
        (self.forming_frames, self.released, self.released_end) = (0, 0, None);
    }

    pub fn inject(&mut self, fault: Fault) {
        let close = |socket: Option<Arc<TcpStream>>| _ = socket.map(|socket| socket.shutdown(Shutdown::Both));
        match fault {
            Fault::DropFrames(frames) => self.frames_to_drop += frames,
            Fault::DropDataConnection => {
                self.set_link(Link::Disconnected);
                close(self.abandoned.take());
            }
            Fault::AbandonDataConnection => self.set_link(Link::Disconnected),
            Fault::DropCommandConnection => close(self.command_socket.take()),
            Fault::ChangeLayout => self.outputs.iter_mut().take(1).for_each(|output| *output = !*output),
            Fault::FallBehind(share) => (self.share, self.credit) = (share, 0.0),
        }
    }

    pub fn acquire(&mut self, block: &Block) {
        if self.mode == RunMode::Stop {
            return;
        }
        self.timestamp = block.end() - 1;
        let dropped = self.frames_to_drop.min(block.frames() as u64);
        self.frames_to_drop -= dropped;
        if !self.is_streaming() || !self.outputs.contains(&true) {
            return;
        }
        (dropped as usize..block.frames()).for_each(|frame| self.format(block, frame));
        self.release();
        if (self.queue.len() * BLOCK_FRAMES) as f64 > self.options.stall_limit_s * self.info.sample_rate_hz {
            self.set_mode(RunMode::Stop);
            self.has_overrun = true;
            self.unasked += &"Board must be running in order to stop".repeat(3);
        }
    }

    fn format(&mut self, block: &Block, frame: usize) {
        let (channels, inputs) = (self.info.channels.len(), self.info.analog_inputs.len());
        let (words, sample) = (&mut self.forming, block.first_sample + frame as i64);
        if self.forming_frames == 0 {
            words.reserve(2 + BLOCK_FRAMES * (2 + self.outputs.len()));
            words.extend(bytemuck::cast::<_, [u16; 2]>(MAGIC));
        }
        words.extend(bytemuck::cast::<_, [u16; 2]>(sample as u32));
        let (amplifier, others) = self.outputs.split_at(channels);
        let (analog, digital) = others.split_at(inputs);
        let voltage =
            block.amplifier[frame * channels..][..channels].iter().map(|&word| word as u16 ^ AMPLIFIER_ZERO);
        if amplifier.iter().fold(true, |all, on| all & on) {
            words.extend(voltage);
        } else {
            words.extend(voltage.zip(amplifier).filter_map(|(word, on)| on.then_some(word)));
        }
        words.extend(
            block.analog[frame * inputs..].iter().zip(analog).filter_map(|(word, on)| on.then_some(word)),
        );
        words.extend(digital.contains(&true).then_some(block.digital[frame]));
        self.forming_frames = (self.forming_frames + 1) % BLOCK_FRAMES;
        if self.forming_frames == 0 {
            self.queue.push_back((std::mem::take(words), sample + 1));
            self.credit += self.share;
        }
    }

    fn release(&mut self) {
        let usual = (self.info.sample_rate_hz * 0.032 / BLOCK_FRAMES as f64).round() as usize;
        let burst = self.options.burst_blocks.unwrap_or(usual).max(self.blocks_per_write);
        let mut blocks = self.queue.len() - self.released;
        if self.share < 1.0 {
            blocks = blocks.min(self.credit as usize);
        }
        blocks -= blocks % burst;
        if blocks > 0 {
            self.credit -= blocks as f64;
            self.released += blocks;
            self.released_end = Some(self.queue[self.released - 1].1);
        }
    }
}

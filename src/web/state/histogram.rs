//! Spike counts by channel and time after an onset.

/// A spike of a cut, at a sample counted from the cut's start.
#[derive(Clone, Copy)]
pub struct Tick {
    pub offset: u32,
    pub channel: u16,
}

#[derive(Clone, Copy)]
pub struct Bins {
    pub start_ms: f64,
    pub width_ms: f64,
    pub count: usize,
}

impl Bins {
    pub fn window_ms(self) -> [f64; 2] {
        [self.start_ms, self.start_ms + self.width_ms * self.count as f64]
    }
}

pub struct Histogram {
    /// `[bin][channel]`, so that spikes in time order stay in one row.
    sums: Vec<i32>,
    channels: usize,
    /// How many cuts reached each bin.
    pub cuts: Vec<i32>,
    /// The offset at which each bin ends.
    ends: Vec<u32>,
}

impl Histogram {
    pub fn new(bins: Bins, channels: usize, rate_hz: f64) -> Self {
        let edge = |bin: usize| {
            crate::trials::window_span(
                0,
                [bins.start_ms, bins.start_ms + bins.width_ms * bin as f64],
                rate_hz,
            )
        };
        let ends = (1..=bins.count).map(edge).map(|span| (span.end - span.start) as u32).collect();
        Self { sums: vec![0; bins.count * channels], channels, cuts: vec![0; bins.count], ends }
    }

    /// Adds a cut of `length` samples or, with a `sign` of -1, takes it out again.
    pub fn add(&mut self, mut ticks: &[Tick], length: u32, sign: i32) {
        let rows = self.sums.chunks_exact_mut(self.channels.max(1)).zip(&mut self.cuts);
        for ((row, cuts), &end) in rows.zip(&self.ends).take_while(|(_, end)| **end <= length) {
            let inside;
            (inside, ticks) = ticks.split_at(ticks.partition_point(|tick| tick.offset < end));
            inside.iter().for_each(|tick| row[usize::from(tick.channel)] += sign);
            *cuts += sign;
        }
    }

    /// For each bin, the spikes of these channels and the number of channel-cuts that they come from.
    pub fn totals(&self, channels: &[usize]) -> impl Iterator<Item = [f64; 2]> {
        self.sums.chunks_exact(self.channels.max(1)).zip(&self.cuts).map(|(row, &cuts)| {
            let spikes: i64 = channels.iter().map(|&channel| i64::from(row[channel])).sum();
            [spikes as f64, f64::from(cuts) * channels.len() as f64]
        })
    }
}

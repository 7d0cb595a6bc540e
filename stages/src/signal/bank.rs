//! The band-pass of every channel: a block of voltage in, rows of below-threshold bits out.

use super::BLOCK;
use super::filter::{Band, NEGLIGIBLE};
use super::kernel::{Backward, CountWithin, Forward, SumSquares, Tally, put_bits};
use super::lanes::{Lanes, SimdLevel, Strip, TILE};
use super::settings::NoiseRule;
use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// What is kept for 32 channels, in the units of the filter's output. The lanes past the last
/// channel filter whatever lies next in memory, and have a threshold that nothing is below.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tile {
    pub forward: [Lanes; 4],
    pub threshold: Lanes,
    /// The running mean of the input. The lab subtracts what the filter leaves of it, and
    /// moving the threshold by as much costs nothing for each sample.
    pub offset: Lanes,
    /// The size below which the median rule counts samples.
    pub level: Lanes,
    /// That count, or the sum of squares.
    pub tally: Lanes,
}

/// One block's work. Positions count samples from the start of the run.
pub(super) struct Job<'a> {
    pub raw: &'a [i16],
    /// What to filter instead of `raw`, in rows of whole tiles.
    pub conditioned: Option<&'a [f32]>,
    /// The position of the first frame.
    pub position: u64,
    /// From here on the forward output stands still, as it does past the end of an offline filter.
    pub hold_from: u64,
    /// The positions that become final.
    pub output: Range<u64>,
    /// This block's share in the running mean.
    pub offset_weight: f32,
}

#[derive(Clone, Copy)]
struct Plan {
    band: Band,
    channels: usize,
    /// Zero for the causal filter.
    look_ahead: usize,
    /// The part of the look-ahead that the low-pass remembers.
    near: usize,
    noise: Option<NoiseRule>,
    row_bytes: usize,
    /// What both passes leave of an offset. The causal filter is left plain: it passes a hundred
    /// times more, so a mean that lagged behind an artefact would do more harm than good.
    leak: f32,
    /// The high-pass's weights for that offset, which is all that is known beyond the look-ahead.
    beyond: [f32; 2],
}

pub(super) struct Bank {
    simd: SimdLevel,
    plan: Plan,
    /// The high-pass's weights for the rest of the look-ahead.
    far: Vec<[f32; 2]>,
    pub tiles: Vec<Tile>,
    /// For each tile, a ring of the forward output: a block and the look-ahead.
    rings: Vec<Lanes>,
    /// A copy of the last strip where it is only partly filled, so that no read leaves the block.
    ragged: Vec<i16>,
    /// Channels whose raw words did not change during the last block, a bit each.
    pub flat: Vec<u64>,
    /// Channels that touched a rail during the last block.
    pub railed: Vec<u64>,
}

impl Bank {
    pub fn new(
        simd: SimdLevel,
        band: Band,
        channels: usize,
        look_ahead: usize,
        noise: Option<NoiseRule>,
    ) -> Self {
        let near = band.sections[1].decay(8.0).min(look_ahead);
        let leak = if look_ahead > 0 { band.leak() * band.leak() } else { 0.0 };

        let beyond = band.sections[0].older_memory(look_ahead - near).map(|weight| weight * band.leak());
        let (tiles, words) = (channels.div_ceil(TILE), channels.div_ceil(64));
        Self {
            simd,
            plan: Plan { band, channels, look_ahead, near, noise, row_bytes: 8 * words, leak, beyond },
            far: band.sections[0].memory(look_ahead - near),
            tiles: vec![Tile { threshold: Lanes([f32::NEG_INFINITY; TILE]), ..Tile::default() }; tiles],
            rings: vec![Lanes::default(); tiles * (BLOCK + look_ahead)],
            ragged: vec![0; BLOCK * TILE],
            flat: vec![0; words],
            railed: vec![0; words],
        }
    }

    /// Readies the filters for a run that begins with this job.
    pub fn prime(&mut self, job: &Job, reach: usize) {
        let (channels, padded) = (self.plan.channels, self.tiles.len() * TILE);
        for channel in 0..channels {
            let z = self.plan.band.primed(reach, |frame| match job.conditioned {
                Some(values) => values[frame * padded + channel],
                None => f32::from(job.raw[frame * channels + channel]),
            });
            for (state, &value) in self.tiles[channel / TILE].forward.iter_mut().zip(z.as_flattened()) {
                state.0[channel % TILE] = value;
            }
        }
    }

    /// Where the rings keep the look-ahead that ends at `position`: all that the next block needs.
    pub fn awaiting(&self, position: u64) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, length) = (self.plan.look_ahead, BLOCK + self.plan.look_ahead);
        let parts = wrap(length, position + BLOCK as u64, count);
        (0..self.tiles.len()).flat_map(move |tile| {
            parts.clone().map(|part| tile * length + part.start..tile * length + part.end)
        })
    }

    /// Whether saved tiles are as many as its own, and can find no spike past the last channel.
    pub fn can_take(&self, tiles: &[Tile]) -> bool {
        let mut spare = tiles.iter().flat_map(|tile| tile.threshold.0).skip(self.plan.channels);
        tiles.len() == self.tiles.len() && spare.all(|threshold| threshold == f32::NEG_INFINITY)
    }

    pub fn rings(&self) -> &[Lanes] {
        &self.rings
    }

    pub fn rings_mut(&mut self) -> &mut [Lanes] {
        &mut self.rings
    }

    /// Fills a row of `below` for each position of the job's output.
    pub fn run(&mut self, job: &Job, below: &mut [u64]) {
        dispatch!(self.simd.level, simd => self.run_with(simd, job, bytemuck::cast_slice_mut(below)));
        let spare = 64 * self.flat.len() - self.plan.channels;
        for row in [&mut self.flat, &mut self.railed] {
            if let Some(last) = row.last_mut() {
                *last &= u64::MAX >> spare;
            }
        }
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, job: &Job, below: &mut [u8]) {
        let (plan, width) = (self.plan, Strip::<S>::WIDTH);
        let (length, padded) = (BLOCK + plan.look_ahead, self.tiles.len() * TILE);
        let fused = plan.look_ahead == 0 && plan.noise.is_none() && job.conditioned.is_none();
        for first in (0..plan.channels).step_by(width) {
            let (raw, stride) = if first + width <= plan.channels {
                (&job.raw[first..], plan.channels)
            } else {
                gather(&job.raw[first..], plan.channels, width, &mut self.ragged);
                (&self.ragged[..], width)
            };
            let (tile, lane) = (&mut self.tiles[first / TILE], first % TILE / width * width);
            let ring = &mut self.rings[first / TILE * length..][..length];
            let below = &mut below[first / 8..];
            let threshold = Strip::load(simd, &tile.threshold.0[lane..]);

            let mut forward = Forward::resume(simd, plan.band, &tile.forward, lane);
            if fused {
                for (words, row) in raw.chunks(stride).zip(below.chunks_mut(plan.row_bytes)) {
                    let x = forward.read(words);
                    put_bits::<S>(row, 0, forward.step(x).below(threshold));
                }
            } else {
                let mut frame = 0;
                for part in wrap(length, job.position, BLOCK) {
                    let rows = raw
                        .get(frame * stride..)
                        .unwrap_or_default()
                        .chunks(stride)
                        .zip(&mut ring[part.clone()]);
                    if let Some(values) = job.conditioned {
                        for ((words, slot), values) in rows.zip(values[frame * padded..].chunks_exact(padded))
                        {
                            forward.read(words);
                            forward.step(Strip::load(simd, &values[first..])).store(&mut slot.0[lane..]);
                        }
                    } else {
                        for (words, slot) in rows {
                            let x = forward.read(words);
                            forward.step(x).store(&mut slot.0[lane..]);
                        }
                    }
                    frame += part.len();
                }
            }
            let (flat, railed) = forward.suspend(&mut tile.forward, lane);
            put_bits::<S>(bytemuck::cast_slice_mut(&mut self.flat), first / 8, flat);
            put_bits::<S>(bytemuck::cast_slice_mut(&mut self.railed), first / 8, railed);
            if fused {
                continue;
            }

            for position in job.hold_from.max(job.position)..job.position + BLOCK as u64 {
                let [from, to] = [position - 1, position].map(|at| (at % length as u64) as usize);
                Strip::load(simd, &ring[from].0[lane..]).store(&mut ring[to].0[lane..]);
            }
            let input = match job.conditioned {
                Some(values) => Strip::load(simd, &values[first..]),
                None => Strip::from_words(S::i16s::from_slice(simd, &raw[..width])),
            };
            let offset = Strip::load(simd, &tile.offset.0[lane..]);
            let offset = (offset + (input - offset) * job.offset_weight).flushed(NEGLIGIBLE);
            offset.store(&mut tile.offset.0[lane..]);
            let threshold = threshold + offset * plan.leak;
            let pass = SecondPass { simd, plan, far: &self.far, ring, lane, threshold, offset };
            let total = if plan.noise == Some(NoiseRule::Sd) {
                pass.run(&job.output, SumSquares(Strip::zero(simd)), below)
            } else {
                pass.run(&job.output, CountWithin::new(simd, Strip::load(simd, &tile.level.0[lane..])), below)
            };
            (Strip::load(simd, &tile.tally.0[lane..]) + total).store(&mut tile.tally.0[lane..]);
        }
    }
}

/// From one strip's forward output to its bits and its tally.
struct SecondPass<'a, S: Simd> {
    simd: S,
    plan: Plan,
    far: &'a [[f32; 2]],
    ring: &'a [Lanes],
    lane: usize,
    threshold: Strip<S>,
    offset: Strip<S>,
}

impl<S: Simd> SecondPass<'_, S> {
    #[inline(always)]
    fn run(self, output: &Range<u64>, mut tally: impl Tally<S>, below: &mut [u8]) -> Strip<S> {
        let Self { simd, plan, far, ring, lane, threshold, offset } = self;
        let mut backward = Backward::new(simd, plan.band);

        backward.foresee(offset, &plan.beyond);
        let mut weights = far;
        for part in wrap(ring.len(), output.end + plan.near as u64, far.len()) {
            for (slot, weights) in ring[part.clone()].iter().zip(weights) {
                backward.foresee(Strip::load(simd, &slot.0[lane..]), weights);
            }
            weights = &weights[part.len()..];
        }
        for part in wrap(ring.len(), output.end, plan.near).into_iter().rev() {
            for slot in ring[part].iter().rev() {
                backward.step(Strip::load(simd, &slot.0[lane..]));
            }
        }
        let mut row = (output.end - output.start) as usize;
        for part in wrap(ring.len(), output.start, row).into_iter().rev() {
            for slot in ring[part].iter().rev() {
                let mut y = Strip::load(simd, &slot.0[lane..]);
                if plan.look_ahead > 0 {
                    y = backward.step(y);
                }
                row -= 1;
                tally.add(y);
                put_bits::<S>(below, row * plan.row_bytes, y.below(threshold));
            }
        }
        tally.total()
    }
}

/// The slots of `count` positions in a ring, before and after it wraps.
#[inline(always)]
fn wrap(length: usize, position: u64, count: usize) -> [Range<usize>; 2] {
    let start = (position % length as u64) as usize;
    let before = count.min(length - start);
    [start..start + before, 0..count - before]
}

/// Copies `width` words from each frame, or as many as the block still has.
#[inline(always)]
fn gather(raw: &[i16], stride: usize, width: usize, copy: &mut [i16]) {
    for (frame, row) in copy.chunks_exact_mut(width).take(BLOCK).enumerate() {
        let rest = &raw[frame * stride..];
        match rest.get(..width) {
            Some(words) => row.copy_from_slice(words),
            None => row[..rest.len()].copy_from_slice(rest),
        }
    }
}

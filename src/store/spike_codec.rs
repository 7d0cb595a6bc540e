//! Spikes in about two bytes each.
//!
//! A spike's key is its sample from the start of the stretch, shifted left, plus its channel. After
//! one word that gives the shift come the steps between keys, as little-endian 16-bit words. A step
//! that does not fit is `ESCAPE` followed by its four words.

use crate::signal::Spike;
use anyhow::{Context, Result, ensure};

const ESCAPE: u16 = u16::MAX;

pub fn encode(spikes: &[Spike], start: i64, channels: usize, into: &mut Vec<u8>) {
    let shift = channels.next_power_of_two().trailing_zeros();
    into.clear();
    into.reserve(2 * spikes.len() + 2);
    into.extend((shift as u16).to_le_bytes());
    let mut previous = 0;
    for spike in spikes {
        let key = ((spike.sample - start) << shift) | i64::from(spike.channel);
        let step = key - previous;
        previous = key;
        if (0..i64::from(ESCAPE)).contains(&step) {
            into.extend_from_slice(&(step as u16).to_le_bytes());
        } else {
            into.extend_from_slice(&ESCAPE.to_le_bytes());
            into.extend_from_slice(&step.to_le_bytes());
        }
    }
}

pub fn decode(data: &[u8], start: i64, channels: usize, into: &mut Vec<Spike>) -> Result<()> {
    const DAMAGED: &str = "stored spikes are damaged";
    let (&shift, mut words) = data.as_chunks::<2>().0.split_first().context(DAMAGED)?;
    let shift = u32::from(u16::from_le_bytes(shift));
    ensure!(shift <= 16, DAMAGED);
    let mask = (1 << shift) - 1;
    let (mut key, mut highest) = (0_i64, 0);
    let mut advance = |step: i64| {
        key = key.wrapping_add(step);
        highest = highest.max(key & mask);
        Spike { sample: start.wrapping_add(key >> shift), channel: (key & mask) as u16 }
    };
    loop {
        let plain = words.iter().position(|&word| word == ESCAPE.to_le_bytes()).unwrap_or(words.len());
        into.extend(words[..plain].iter().map(|&word| advance(u16::from_le_bytes(word).into())));
        let Some(escaped) = words.get(plain + 1..) else { break };
        let (step, rest) = escaped.split_at_checked(4).context(DAMAGED)?;
        into.push(advance(i64::from_le_bytes(step.as_flattened().try_into()?)));
        words = rest;
    }
    ensure!(highest < channels.max(1) as i64, DAMAGED);
    Ok(())
}

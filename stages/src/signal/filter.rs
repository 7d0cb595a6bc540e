//! The elliptic band-pass and the notch: their design, and one step of each.

use super::settings::DetectorSettings;
use num_complex::Complex64;
use spikeloop_devices::amplifier::MICROVOLTS_PER_STEP;
use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

const RIPPLE_DB: f64 = 0.1;
const STOP_DB: f64 = 40.0;
const NOTCH_WIDTH_HZ: f64 = 10.0;

/// Samples of odd reflection at each end of a recording, as in the lab's pipeline.
pub(super) const REFLECTION: usize = 12;

/// Filter state below this is set to zero between blocks, long before it turns subnormal and slow.
pub(super) const NEGLIGIBLE: f32 = 1e-9;

/// One channel's value, or several channels' side by side.
pub(super) trait Sample:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<f32, Output = Self>
{
}
impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>> Sample for T {}

/// `(1 + b1/z + 1/z²) / (1 + a1/z + a2/z²)`. All our zeros lie on the unit circle, so leaving the
/// gain to the thresholds saves two multiplications in five.
#[derive(Clone, Copy, Debug)]
pub(super) struct Section {
    b1: f32,
    a1: f32,
    a2: f32,
}

impl Section {
    fn new([b0, b1, _, _, a1, a2]: [f64; 6]) -> Self {
        Self { b1: (b1 / b0) as f32, a1: a1 as f32, a2: a2 as f32 }
    }

    /// Transposed direct form II, which stays accurate under large field potentials.
    #[inline(always)]
    pub fn step<T: Sample>(self, x: T, z: &mut [T; 2]) -> T {
        let y = x + z[0];
        *z = [(x * self.b1 + z[1]) - y * self.a1, x - y * self.a2];
        y
    }

    /// One step of many channels, in place, with a slice for each of the two delays.
    #[inline(always)]
    pub fn step_row(self, row: &mut [f32], first: &mut [f32], second: &mut [f32]) {
        for ((value, first), second) in row.iter_mut().zip(first).zip(second) {
            let mut z = [*first, *second];
            *value = self.step(*value, &mut z);
            [*first, *second] = z;
        }
    }

    /// Direct form II, whose state is a plain weighted sum of the input: see [`Self::memory`].
    #[inline(always)]
    pub fn step_direct<T: Sample>(self, x: T, w: &mut [T; 2]) -> T {
        let next = (x - w[1] * self.a2) - w[0] * self.a1;
        let y = (w[0] * self.b1 + w[1]) + next;
        *w = [next, w[0]];
        y
    }

    /// What each of the last `count` inputs, newest first, adds to the direct form's state.
    pub fn memory(self, count: usize) -> Vec<[f32; 2]> {
        let (a1, a2) = (f64::from(self.a1), f64::from(self.a2));
        std::iter::successors(Some([1.0, 0.0]), |&[w0, w1]| Some([-a1 * w0 - a2 * w1, w0]))
            .map(|weights| weights.map(|weight| if weight.abs() < 1e-12 { 0.0 } else { weight as f32 }))
            .take(count)
            .collect()
    }

    /// What a constant 1 before the inputs of [`Self::memory`] adds to the same state.
    pub fn older_memory(self, count: usize) -> [f32; 2] {
        let all = 1.0 / (1.0 + f64::from(self.a1) + f64::from(self.a2));
        let recent = self.memory(count);
        [0, 1].map(|at| (all - recent.iter().map(|weights| f64::from(weights[at])).sum::<f64>()) as f32)
    }

    /// The state of [`Self::step`] after an endless run of `x`.
    pub fn settled(self, x: f32) -> [f32; 2] {
        let y = x * (2.0 + self.b1) / (1.0 + self.a1 + self.a2);
        [y - x, x - y * self.a2]
    }

    /// How many samples its ringing takes to fall by so many factors of e.
    pub fn decay(self, time_constants: f64) -> usize {
        (-2.0 * time_constants / f64::from(self.a2).ln()).ceil() as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    /// The high-pass, then the low-pass.
    pub sections: [Section; 2],
    pub gain: f64,
}

impl Band {
    pub fn new(band_hz: [f64; 2], rate_hz: f64) -> Self {
        let [low_pass, high_pass] = band_pass_sos(band_hz, rate_hz);
        Self { sections: [high_pass, low_pass].map(Section::new), gain: low_pass[0] }
    }

    #[inline(always)]
    pub fn step<T: Sample>(self, x: T, z: &mut [[T; 2]; 2]) -> T {
        self.sections[1].step(self.sections[0].step(x, &mut z[0]), &mut z[1])
    }

    /// The state in which to meet `x(0)`, had the next `reach` samples been mirrored before it.
    pub fn primed(self, reach: usize, x: impl Fn(usize) -> f32) -> [[f32; 2]; 2] {
        let mirrored = |index| 2.0 * x(0) - x(index);
        let first = self.sections[0].settled(mirrored(reach));
        let mut z = [first, self.sections[1].settled(mirrored(reach) + first[0])];
        for index in (1..=reach).rev() {
            self.step(mirrored(index), &mut z);
        }
        z
    }

    /// What one pass makes of a constant 1: the stop band's level, not zero.
    pub fn leak(self) -> f32 {
        self.step(1.0, &mut self.primed(0, |_| 1.0))
    }

    /// Samples after which 0.4 % of a disturbance is left: 8 ms for the default band.
    pub fn settling(self) -> usize {
        self.sections[0].decay(5.47).max(self.sections[1].decay(5.47))
    }
}

/// The band with its upper edge kept clear of half the sample rate.
pub(super) fn capped([low, high]: [f64; 2], rate_hz: f64) -> [f64; 2] {
    [low, high.min(0.45 * rate_hz)]
}

/// The second-order elliptic band-pass (0.1 dB ripple, 40 dB stop band) as SciPy's rows of
/// `b0, b1, b2, 1, a1, a2`: the low-pass section with the gain, then the high-pass. The upper edge
/// is capped at 0.45 times the rate.
pub fn band_pass_sos(band_hz: [f64; 2], rate_hz: f64) -> [[f64; 6]; 2] {
    // At order 2 the elliptic rational function is ((t + 1)x² - 1) / ((t - 1)x² + 1). The
    // prototype has zeros where that is infinite, and poles where it is i / ripple.
    let [ripple, stop] = [RIPPLE_DB, STOP_DB].map(|db| (10f64.powf(db / 10.0) - 1.0).sqrt());
    let t = (stop - ripple) / (stop + ripple);
    let at_pole = Complex64::i() / ripple;
    let pole = -(-(1.0 + at_pole) / (t + 1.0 - at_pole * (t - 1.0))).sqrt();
    let zero = Complex64::i() / (1.0 - t).sqrt();

    // Each root splits into one for either edge, which the bilinear transform makes digital.
    let [low, high] = capped(band_hz, rate_hz).map(|hz| (PI * hz / rate_hz).tan());
    let split = |root: Complex64| {
        let middle = root * (high - low) / 2.0;
        let offset = (middle * middle - low * high).sqrt();
        let mut roots = [middle + offset, middle - offset];
        roots.sort_by(|a, b| b.norm().total_cmp(&a.norm()));
        roots.map(|s| (1.0 + s) / (1.0 - s))
    };
    let (zeros, poles) = (split(zero), split(pole));

    // An even order passes DC at exactly the stop band's level.
    let at_dc = |roots: [Complex64; 2]| ((1.0 - roots[0]) * (1.0 - roots[1])).norm_sqr();
    let gain = 10f64.powf(-STOP_DB / 20.0) * at_dc(poles) / at_dc(zeros);
    [(0, gain), (1, 1.0)].map(|(edge, b0)| {
        [b0, -2.0 * zeros[edge].re * b0, b0, 1.0, -2.0 * poles[edge].re, poles[edge].norm_sqr()]
    })
}

/// The lab's notch, and its gain.
pub(super) fn notch(hz: f64, rate_hz: f64) -> (Section, f64) {
    let radius_squared = (-2.0 * PI * NOTCH_WIDTH_HZ / rate_hz).exp();
    let gain = (1.0 + radius_squared) / 2.0;
    let middle = -2.0 * gain * (2.0 * PI * hz / rate_hz).cos();
    (Section::new([gain, middle, gain, 1.0, middle, radius_squared]), gain)
}

/// One channel in microvolts, filtered as the detector filters it (forwards only if
/// `settings.causal`), but without the common reference.
pub fn zero_phase(settings: &DetectorSettings, rate_hz: f64, words: &[i16]) -> Vec<f32> {
    let mut trace: Vec<f32> = words.iter().copied().map(f32::from).collect();
    let Some(&first) = trace.first() else { return trace };
    let band = Band::new(settings.band_hz, rate_hz);
    let mut gain = MICROVOLTS_PER_STEP * band.gain;
    if let Some((section, notch_gain)) = settings.notch_hz.map(|hz| notch(hz, rate_hz)) {
        let mut z = section.settled(first);
        trace.iter_mut().for_each(|x| *x = section.step(*x, &mut z));
        gain *= notch_gain;
    }
    let pass = |trace: &mut [f32], reach| {
        let mut z = band.primed(reach, |index| trace[index]);
        trace.iter_mut().for_each(|x| *x = band.step(*x, &mut z));
    };
    if settings.causal {
        pass(&mut trace, 0);
    } else {
        let last = trace.len() - 1;
        let reach = REFLECTION.min(last);
        for back in 1..=reach {
            trace.push(2.0 * trace[last] - trace[last - back]);
        }
        for reach in [reach, 0] {
            pass(&mut trace, reach);
            trace.reverse();
        }
        gain *= band.gain;
    }
    trace[..words.len()].iter().map(|x| x * gain as f32).collect()
}

//! A running least-squares fit of one clock against another.

/// The drift expected of two crystals. It steadies the slope while the fit is young.
const USUAL_DRIFT: f64 = 200e-6;
const MOST_DRIFT: f64 = 1_000e-6;
/// The jitter assumed until there are enough pairs to measure it.
const USUAL_JITTER_S: f64 = 5e-3;

/// Fits the offset, amplifier seconds minus task seconds, as a line in task time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Line {
    weight: f64,
    time_s: f64,
    offset_s: f64,
    time_squares: f64,
    products: f64,
    offset_squares: f64,
}

impl Line {
    /// From pairs of task and amplifier seconds.
    pub fn through(pairs: &[(f64, f64)]) -> Self {
        let mut line = Self::default();
        pairs.iter().for_each(|&(time_s, pulse_s)| line.add(time_s, pulse_s));
        line
    }

    pub fn add(&mut self, time_s: f64, pulse_s: f64) {
        let offset_s = pulse_s - time_s;
        let (later, higher) = (time_s - self.time_s, offset_s - self.offset_s);
        self.weight += 1.0;
        self.time_s += later / self.weight;
        self.offset_s += higher / self.weight;
        self.time_squares += later * (time_s - self.time_s);
        self.products += later * (offset_s - self.offset_s);
        self.offset_squares += higher * (offset_s - self.offset_s);
    }

    /// Scales the weight of the pairs so far.
    pub fn fade(&mut self, kept: f64) {
        for sum in [&mut self.weight, &mut self.time_squares, &mut self.products, &mut self.offset_squares] {
            *sum *= kept;
        }
    }

    pub fn drift(&self) -> f64 {
        if self.time_squares <= 0.0 {
            return 0.0;
        }
        let unexplained = (self.offset_squares - self.products.powi(2) / self.time_squares).max(0.0);
        let variance =
            if self.weight < 8.0 { USUAL_JITTER_S.powi(2) } else { unexplained / (self.weight - 2.0) };
        (self.products / (self.time_squares + variance / USUAL_DRIFT.powi(2))).clamp(-MOST_DRIFT, MOST_DRIFT)
    }

    pub fn offset_at(&self, time_s: f64) -> f64 {
        self.offset_s + self.drift() * (time_s - self.time_s)
    }

    pub fn pulse_at(&self, time_s: f64) -> f64 {
        time_s + self.offset_at(time_s)
    }

    pub fn time_at(&self, pulse_s: f64) -> f64 {
        self.time_s + (pulse_s - self.offset_s - self.time_s) / (1.0 + self.drift())
    }

    /// The root mean square distance of the pairs from the line.
    pub fn residual_s(&self) -> f64 {
        let drift = self.drift();
        let squares = self.offset_squares - 2.0 * drift * self.products + drift * drift * self.time_squares;
        (squares.max(0.0) / self.weight.max(1.0)).sqrt()
    }
}

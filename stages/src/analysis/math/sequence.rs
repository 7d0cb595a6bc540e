//! An interval that may be looked at after every block: the Gaussian-mixture t confidence sequence
//! (Lai 1976; Wang and Ramdas 2023).

const ERROR_RATE: f64 = 0.05;

/// The half-width after `n` differences of this SD (divisor n); infinite while there are too few.
pub fn half_width(n: usize, sd: f64) -> f64 {
    let m = n as f64 + 1.0;
    let q = (ERROR_RATE * ERROR_RATE / m).powf((n as f64).recip());
    if m * q > 1.0 && sd > 0.0 { sd * (m * (1.0 - q) / (m * q - 1.0)).sqrt() } else { f64::INFINITY }
}

/// The mean and half-width after each difference. All hold together at 95 %.
pub fn confidence_sequence(differences: &[f64]) -> Vec<(f64, f64)> {
    let (mut mean, mut squares) = (0.0, 0.0);
    (1..)
        .zip(differences)
        .map(|(n, difference)| {
            let step = difference - mean;
            mean += step / n as f64;
            squares += step * (difference - mean);
            (mean, half_width(n, (squares / n as f64).sqrt()))
        })
        .collect()
}

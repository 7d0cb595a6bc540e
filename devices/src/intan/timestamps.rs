//! Intan's 32-bit sample counter.

/// The sample number nearest to `near` that the counter shows as `timestamp`.
pub(super) fn unwrap(timestamp: i32, near: i64) -> i64 {
    near + i64::from(timestamp.wrapping_sub(near as i32))
}

/// How many timestamps at the start count up by one.
pub(super) fn run_length(timestamps: &[i32]) -> usize {
    let Some(&first) = timestamps.first() else { return 0 };
    let errors = timestamps.iter().zip(0..).map(|(&timestamp, k)| timestamp ^ first.wrapping_add(k));
    // Without an early exit, the usual case is vectorised.
    if errors.clone().fold(0, |any, error| any | error) == 0 {
        return timestamps.len();
    }
    errors.take_while(|&error| error == 0).count()
}

/// The first index below `length` that is `past` the point sought, or `length`.
pub(super) fn bisect(length: u64, past: impl Fn(u64) -> anyhow::Result<bool>) -> anyhow::Result<u64> {
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low + (high - low) / 2;
        if past(middle)? {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Ok(low)
}

//! Keeps the allocator from holding on to what a live session has freed. Only glibc needs telling.

use std::time::{Duration, Instant};

const TRIM_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Heap {
    trimmed: Instant,
}

impl Heap {
    /// From here on, a large block that is freed goes back to the system.
    ///
    /// glibc does that only until the first such block is freed. It then serves blocks of up to 32 MB from a heap for
    /// each thread, where stretches, checkpoints and each new recording's buffers touch fresh pages all day.
    pub fn new() -> Self {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        glibc::mallopt(glibc::M_MMAP_THRESHOLD, 256 << 10);
        Self { trimmed: Instant::now() }
    }

    /// Now and then gives back the pages that lie free between small blocks, as after an analysis.
    pub fn tend(&mut self) {
        if self.trimmed.elapsed() >= TRIM_EVERY {
            self.trimmed = Instant::now();
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            glibc::malloc_trim(0);
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::c_int;

    pub const M_MMAP_THRESHOLD: c_int = -3;

    // SAFETY: these are glibc's signatures. Both take any values, and lock what they change.
    unsafe extern "C" {
        pub safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(pad: usize) -> c_int;
    }
}

//! Keeps the allocator from holding on to a live session's bulk.

/// From here on, a large block that is freed goes back to the system.
///
/// glibc does that only until the first such block is freed. It then serves blocks of up to 32 MB from a heap for
/// each thread, where stretches, checkpoints and each new recording's buffers touch fresh pages all day.
pub(super) fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;
        const M_MMAP_THRESHOLD: c_int = -3;
        const LARGE_BYTES: c_int = 256 << 10;
        // SAFETY: this is glibc's signature, and it checks its arguments and locks what it changes.
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_MMAP_THRESHOLD, LARGE_BYTES);
    }
}

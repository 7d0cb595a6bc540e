//! Recorded gaze, for `replay`.

//! Task events and gaze as JSON messages over ZeroMQ.

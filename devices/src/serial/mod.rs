//! Trial aborts over a serial port.

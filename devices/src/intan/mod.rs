//! Intan RHX: its recordings and its TCP interface.

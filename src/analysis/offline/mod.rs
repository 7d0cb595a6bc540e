//! The whole analysis of finished days.

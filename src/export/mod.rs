//! A session as plain files.

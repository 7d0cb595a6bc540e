//! MWorks: its network protocol and its data files.

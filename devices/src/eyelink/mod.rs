//! The EyeLink tracker: its link library and its `.asc` files.

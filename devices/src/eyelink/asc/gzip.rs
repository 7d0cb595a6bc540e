//! Unpacking a gzipped file, unless it grows out of all proportion.

use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{self, Read, Take};

/// Each sample has its own time, which keeps a real file far below this.
const MAX_INFLATION: u64 = 200;

pub(super) struct Unpacker {
    /// The `Take` only counts.
    decoder: MultiGzDecoder<Take<File>>,
    unpacked: u64,
}

impl Unpacker {
    pub fn new(file: File) -> Self {
        Self { decoder: MultiGzDecoder::new(file.take(u64::MAX)), unpacked: 0 }
    }
}

impl Read for Unpacker {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(into)?;
        self.unpacked += count as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked > MAX_INFLATION * packed {
            return Err(io::Error::other(format!(
                "it unpacks past the limit of {MAX_INFLATION} times its size"
            )));
        }
        Ok(count)
    }
}

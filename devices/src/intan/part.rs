//! One file or directory of a recording, and whether it continues another.

use super::header::Header;
use super::names::Entry;
use super::reader::Reader;
use super::timestamps::unwrap;
use crate::amplifier::RecordingInfo;
use anyhow::Result;

/// The longest jump between split files that counts as a gap: about two hours at 20 kHz. A restart
/// of the counter after 30 hours also looks like a jump, but a longer one.
const MAX_GAP: i64 = 1 << 27;

pub(super) struct Part {
    pub entry: Entry,
    pub header: Header,
    pub reader: Reader,
}

impl Part {
    /// `None` while it has no whole header and frame.
    pub fn open(entry: &Entry) -> Result<Option<Self>> {
        let Some(header) = Header::read(&entry.path)? else { return Ok(None) };
        Ok(Reader::open(&entry.path, &header)?.map(|reader| Self { entry: entry.clone(), header, reader }))
    }

    /// The information of a recording that starts with this part.
    pub fn info(&self) -> RecordingInfo {
        RecordingInfo { origin: self.entry.origin().display().to_string(), ..self.header.info.clone() }
    }

    /// Its first sample number, if it continues the file `entry` whose data end at `end`.
    pub fn continues(&self, entry: &Entry, header: &Header, end: i64) -> Option<i64> {
        let first = unwrap(self.reader.first_sample() as i32, end);
        let follows =
            first == end || ((end..end + MAX_GAP).contains(&first) && self.entry.day() == entry.day());
        (follows && self.entry.is_sibling_of(entry) && self.header.matches(header)).then_some(first)
    }
}

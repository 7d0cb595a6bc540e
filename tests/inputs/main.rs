//! Tables, array maps and rig files, as users type and save them.

mod arrays;
mod rig_file;
mod tables;

use std::io::Write;
use tempfile::NamedTempFile;

fn file(suffix: &str, contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = tempfile::Builder::new().prefix("données du jour ").suffix(suffix).tempfile().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

#[track_caller]
fn assert_refused<T>(outcome: anyhow::Result<T>, words: &[&str]) {
    let said = format!("{:#}", outcome.err().expect("it was accepted"));
    for word in words {
        assert!(said.contains(word), "`{word}` is not in: {said}");
    }
}

/// Seeded damage of every kind: changed, dropped and repeated bytes, and a cut end.
fn mutations(text: &str, count: usize) -> impl Iterator<Item = Vec<u8>> {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand_pcg::Pcg64::seed_from_u64(7);
    (0..count).map(move |_| {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..rng.random_range(1..6) {
            let at = rng.random_range(0..bytes.len());
            match rng.random_range(0..8) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at] = rng.random(),
                2 | 3 if bytes.len() > 1 => drop(bytes.remove(at)),
                _ => bytes.insert(at, b"\",;\t\n-.e9[]= "[rng.random_range(0..13)]),
            }
        }
        bytes
    })
}

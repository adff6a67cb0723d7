//! Files that are checked against a checksum each time that they are used.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crc32fast::Hasher;
use memmap2::Mmap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::arrays::map;
use crate::files::damaged;

/// It finds damage, not forgery, and is fast enough to take at every search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checksum {
    pub bytes: usize,
    pub crc32: u32,
}

/// An open file, which stays readable when a writer deletes it.
pub struct SealedFile {
    pub path: PathBuf,
    file: File,
    expected: Option<Checksum>,
}

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        let of_piece = |piece: &[u8]| {
            let mut hasher = Hasher::new();
            hasher.update(piece);
            hasher
        };
        let joined = |mut front: Hasher, back: Hasher| {
            front.combine(&back);
            front
        };
        let whole = bytes.par_chunks(4 << 20).map(of_piece).reduce(Hasher::new, joined);
        Self { bytes: bytes.len(), crc32: whole.finalize() }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of(&SealedFile::open(path, None)?.bytes()?))
    }
}

impl SealedFile {
    /// `expected` is `None` for a file that its caller has just written or checked.
    pub fn open(path: &Path, expected: Option<Checksum>) -> Result<Self> {
        let file = File::open(path).map_err(|cause| damaged(path, cause))?;
        Ok(Self { path: path.into(), file, expected })
    }

    /// The contents, if they are what was saved.
    pub fn bytes(&self) -> Result<Mmap> {
        let bytes = self.unchecked()?;
        let is_whole = self.expected.is_none_or(|expected| expected == Checksum::of(&bytes));
        if is_whole { Ok(bytes) } else { Err(Self::changed(&self.path)) }
    }

    /// The contents, if they are of the right length, for a caller that checks the parts that it reads.
    pub(super) fn unchecked(&self) -> Result<Mmap> {
        let bytes = map(&self.file).map_err(|cause| damaged(&self.path, cause))?;
        match self.expected.map(|expected| expected.bytes).filter(|&expected| expected != bytes.len()) {
            Some(expected) => {
                Err(damaged(&self.path, format!("it has {} bytes, and was saved with {expected}", bytes.len())))
            }
            None => Ok(bytes),
        }
    }

    pub(super) fn changed(path: &Path) -> anyhow::Error {
        damaged(path, "it has changed since it was saved")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_add_up_to_the_checksum_of_the_whole() {
        let bytes: Vec<u8> = (0..9_000_001u32).map(|at| (at % 251) as u8).collect();
        assert_eq!(Checksum::of(&bytes).crc32, crc32fast::hash(&bytes));
    }
}

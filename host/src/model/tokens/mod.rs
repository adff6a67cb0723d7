//! The hidden state of each unit's every token, kept from the pass that embeds the unit.

mod code;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memmap2::Mmap;
use rayon::prelude::*;

pub use code::{QueryTokens, bytes_a_token};

use super::SealedFile;
use super::embed::Pass;
use crate::arrays::{Array, ArrayFile, Contents};
use crate::ranks;

/// The units' codes, end to end.
pub const TOKENS: &str = "tokens.bin";
pub const TOKEN_PLACES: &str = "tokens.safetensors";

pub struct Tokens {
    codes: Mmap,
    path: PathBuf,
    /// Unit `i` has the bytes `starts[i]..starts[i + 1]`.
    starts: Array<u64>,
    /// A search reads a few units of a very large file, so each has a CRC-32 of its own.
    checksums: Array<u32>,
}

/// Each rank writes one stretch of the units, in the ranks' order.
pub struct TokenWriter<'a> {
    folder: &'a Path,
    file: BufWriter<File>,
    /// Each unit's length and checksum.
    written: Vec<(u64, u32)>,
}

impl Tokens {
    pub(super) fn open([codes, places]: &[SealedFile; 2], units: usize) -> Result<Self> {
        let file = ArrayFile::of(&places.path, places.bytes()?)?;
        let (starts, checksums) = (file.array("starts")?, file.array("checksums")?);
        let tokens = Self { codes: codes.unchecked()?, path: codes.path.clone(), starts, checksums };
        file.check(tokens.starts.len() == units + 1 && tokens.checksums.len() == units)?;
        Ok(tokens)
    }

    /// See [`QueryTokens::cosine`].
    pub fn cosine(&self, query: &QueryTokens, unit: usize) -> Result<f32> {
        Ok(query.cosine(self.of(unit)?))
    }

    pub(super) fn of(&self, unit: usize) -> Result<&[u8]> {
        let codes = self.codes.get(self.starts[unit] as usize..self.starts[unit + 1] as usize);
        codes
            .filter(|codes| crc32fast::hash(codes) == self.checksums[unit])
            .ok_or_else(|| SealedFile::changed(&self.path))
    }
}

impl<'a> TokenWriter<'a> {
    pub(super) fn create(folder: &'a Path) -> Result<Self> {
        let file = File::create(stretch(folder, ranks::index())).with_context(|| cannot_write(folder))?;
        Ok(Self { folder, file: BufWriter::new(file), written: Vec::new() })
    }

    /// Adds a unit for each of the pass's inputs.
    pub(super) fn add(&mut self, pass: &Pass) -> Result<()> {
        let (states, width) = pass.states()?;
        let pack = |rows: &Range<usize>| code::pack(&states[rows.start * width..rows.end * width], width);
        pass.inputs.par_iter().map(pack).collect::<Vec<_>>().iter().try_for_each(|codes| self.push(codes))
    }

    pub(super) fn push(&mut self, codes: &[u8]) -> Result<()> {
        self.written.push((codes.len() as u64, crc32fast::hash(codes)));
        self.file.write_all(codes).with_context(|| cannot_write(self.folder))
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let folder = self.folder;
        // Other machines see a file only once it has reached the disk.
        self.file.flush().and_then(|()| self.file.get_ref().sync_all()).with_context(|| cannot_write(folder))?;
        let by_rank = ranks::gather(self.written)?;
        ranks::lead(|| {
            let append = |rank| {
                io::copy(&mut File::open(stretch(folder, rank))?, self.file.get_mut())?;
                fs::remove_file(stretch(folder, rank))
            };
            (1..by_rank.len()).try_for_each(append).with_context(|| cannot_write(folder))?;
            let (mut starts, mut checksums) = (vec![0], Vec::new());
            for &(length, checksum) in by_rank.iter().flatten() {
                starts.push(starts[checksums.len()] + length);
                checksums.push(checksum);
            }
            Contents::default().array("starts", &starts).array("checksums", &checksums).save(&folder.join(TOKEN_PLACES))
        })
    }
}

/// The leader's file becomes the whole one.
fn stretch(folder: &Path, rank: usize) -> PathBuf {
    folder.join(if rank == 0 { TOKENS.into() } else { format!("{TOKENS}.{rank}") })
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write {}", folder.join(TOKENS).display())
}

//! Rows that are too many to hold: JSONL files that are written as rows come, and read in any order.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memmap2::Mmap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::arrays::map;
use crate::files::damaged;

/// A memory-mapped file. A row takes 8 bytes of memory until it is asked for.
pub struct Records<T> {
    place: PathBuf,
    bytes: Mmap,
    /// Where each row starts.
    starts: Vec<usize>,
    row: PhantomData<fn() -> T>,
}

/// A file that is being written.
pub struct Spool<T> {
    place: PathBuf,
    file: BufWriter<File>,
    row: PhantomData<fn(T)>,
}

impl<T: DeserializeOwned> Records<T> {
    pub fn open(path: &Path) -> Result<Self> {
        Self::map(&File::open(path).map_err(|cause| damaged(path, cause))?, path.into())
    }

    fn map(file: &File, place: PathBuf) -> Result<Self> {
        let bytes = map(file).map_err(|cause| damaged(&place, cause))?;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let starts = lines.scan(0, |end, line| Some(std::mem::replace(end, *end + line.len()))).collect();
        Ok(Self { place, bytes, starts, row: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Result<T> {
        let start = self.starts[index];
        T::deserialize(&mut serde_json::Deserializer::from_slice(&self.bytes[start..]))
            .map_err(|cause| damaged(&self.place, format!("in the row at byte {start}, {cause}")))
    }

    pub fn pick(&self, indices: impl IntoIterator<Item = usize>) -> Result<Vec<T>> {
        indices.into_iter().map(|index| self.get(index)).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<T>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The SHA-256 of the rows.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for &start in &self.starts {
            hash.update(self.bytes[start..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default());
        }
        hex::encode(hash.finalize())
    }

    /// Leaves these rows alone, in this order. The file stays as it is.
    pub fn select(&mut self, indices: &[usize]) {
        self.starts = indices.iter().map(|&index| self.starts[index]).collect();
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(T) -> bool) -> Result<()> {
        let kept =
            (0..self.len()).filter_map(|index| self.get(index).map(|row| is_kept(row).then_some(index)).transpose());
        let kept = kept.collect::<Result<Vec<_>>>()?;
        self.select(&kept);
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn create(path: &Path) -> Result<Self> {
        Self::new(File::options().read(true).write(true).create_new(true).open(path), path)
    }

    /// A file with no name, which goes away with its last reader however the process ends.
    pub fn scratch(folder: &Path) -> Result<Self> {
        Self::new(tempfile::tempfile_in(folder), folder)
    }

    fn new(file: std::io::Result<File>, place: &Path) -> Result<Self> {
        let file = file.with_context(|| format!("cannot write {}", place.display()))?;
        Ok(Self { place: place.into(), file: BufWriter::new(file), row: PhantomData })
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = T>) -> Result<()> {
        let write = |row: T| {
            serde_json::to_writer(&mut self.file, &row)?;
            self.file.write_all(b"\n")
        };
        rows.into_iter().try_for_each(write).with_context(|| format!("cannot write {}", self.place.display()))
    }

    pub fn finish(mut self) -> Result<Records<T>> {
        self.file.flush().with_context(|| format!("cannot write {}", self.place.display()))?;
        Records::map(self.file.get_ref(), self.place)
    }
}

//! Named arrays in a safetensors file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::{Array, Element, Held, Lists};
use crate::files::damaged;

/// What a file is to hold.
#[derive(Default)]
pub struct Contents<'a>(Vec<(String, Dtype, &'a [u8])>);

/// A mapped file. It checks that each array is of the shape asked for, and no checksum.
pub struct ArrayFile {
    path: PathBuf,
    bytes: Arc<Mmap>,
    header: Metadata,
    header_bytes: usize,
}

pub fn map(file: &File) -> std::io::Result<Mmap> {
    // SAFETY: the hub's cache and a retriever's stages replace files, and never write into them.
    unsafe { Mmap::map(file) }
}

impl<'a> Contents<'a> {
    pub fn array<T: Element>(mut self, name: &str, items: &'a [T]) -> Self {
        self.0.push((name.into(), T::DTYPE, bytemuck::cast_slice(items)));
        self
    }

    pub fn lists<T: Element>(self, name: &str, lists: &'a Lists<T>) -> Self {
        self.array(name, &lists.items).array(&format!("{name}.starts"), &lists.starts)
    }

    /// The SHA-256 of all the arrays.
    pub fn digest(&self) -> String {
        let with = |hash: Sha256, (_, _, bytes): &(_, _, &[u8])| {
            hash.chain_update((bytes.len() as u64).to_le_bytes()).chain_update(bytes)
        };
        hex::encode(self.0.iter().fold(Sha256::new(), with).finalize())
    }

    pub fn save(self, path: &Path) -> Result<()> {
        let view = |(name, dtype, bytes): (_, Dtype, &'a [u8])| {
            Ok((name, TensorView::new(dtype, vec![8 * bytes.len() / dtype.bitsize()], bytes)?))
        };
        let views = self.0.into_iter().map(view).collect::<Result<Vec<_>>>()?;
        safetensors::serialize_to_file(views, None, path).with_context(|| format!("cannot write {}", path.display()))
    }
}

impl ArrayFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(path, File::open(path).and_then(|file| map(&file)).map_err(|cause| damaged(path, cause))?)
    }

    pub fn of(path: &Path, bytes: Mmap) -> Result<Self> {
        let (length, header) = SafeTensors::read_metadata(&bytes).map_err(|cause| damaged(path, cause))?;
        Ok(Self { path: path.into(), bytes: Arc::new(bytes), header, header_bytes: size_of::<u64>() + length })
    }

    pub fn array<T: Element>(&self, name: &str) -> Result<Array<T>> {
        let place = self.header.info(name).filter(|info| info.dtype == T::DTYPE).map(|info| info.data_offsets);
        let bytes = place.map(|(start, end)| self.header_bytes + start..self.header_bytes + end);
        let bytes = bytes.filter(|bytes| bytes.start.is_multiple_of(align_of::<T>()));
        let bytes = bytes.ok_or_else(|| damaged(&self.path, format!("it has no array {name}")))?;
        Ok(Array(Held::Mapped(self.bytes.clone(), bytes)))
    }

    pub fn lists<T: Element>(&self, name: &str) -> Result<Lists<T>> {
        let (starts, items) = (self.array::<u64>(&format!("{name}.starts"))?, self.array(name)?);
        self.check(starts.is_sorted() && starts.last() == Some(&(items.len() as u64)))?;
        Ok(Lists { starts, items })
    }

    /// Refuses the file unless its arrays `fit` each other.
    pub fn check(&self, fit: bool) -> Result<()> {
        if fit { Ok(()) } else { Err(damaged(&self.path, "its arrays do not fit together")) }
    }
}

//! The files in which a stage keeps a model's weights.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};

use super::table::{CODES, ROWS};
use super::{Atomic, Checksum, SealedFile, Table};
use crate::files::damaged;
use crate::nn::{Checkpoint, Parameter, Precision, save_parameters};

pub(super) const TRANSFORMER: &str = "model.safetensors";

/// They are held open, and checked as they are loaded.
pub struct Weights {
    pub(super) transformer: SealedFile,
    /// Atomic identifiers' rows and codes.
    table: Option<[SealedFile; 2]>,
}

impl Weights {
    pub const FILES: [&str; 3] = [TRANSFORMER, ROWS, CODES];

    /// `checksums` is `None` for a folder that the caller has just written or checked.
    pub fn open(folder: &Path, checksums: Option<&BTreeMap<String, Checksum>>) -> Result<Self> {
        let open = |name: &str| {
            let path = folder.join(name);
            let expected = checksums.map(|all| all.get(name).ok_or_else(|| damaged(&path, "it has no checksum")));
            SealedFile::open(&path, expected.transpose()?.copied())
        };
        let has_table = checksums.map_or_else(|| folder.join(ROWS).exists(), |all| all.contains_key(ROWS));
        let table = if has_table { Some([open(ROWS)?, open(CODES)?]) } else { None };
        Ok(Self { transformer: open(TRANSFORMER)?, table })
    }

    pub(super) fn save<'a>(
        transformer: impl IntoIterator<Item = &'a mut Parameter>,
        rows: Option<&Parameter>,
        folder: &Path,
    ) -> Result<()> {
        save_parameters(transformer.into_iter().map(|parameter| &*parameter), &folder.join(TRANSFORMER))?;
        rows.map_or(Ok(()), |rows| Table::save(rows, folder))
    }

    /// All of them, read into memory.
    pub(super) fn rows(&self, device: &Device) -> Result<Tensor> {
        let [rows, _] = self.table_files()?;
        Checkpoint::mapped(vec![(rows.path.clone(), rows.bytes()?)], device, Precision::F32)?.tensor(Atomic::ROWS)
    }

    pub(super) fn table(&self, units: usize, width: usize) -> Result<Table> {
        let [rows, codes] = self.table_files()?;
        Table::open(rows, codes, units, width)
    }

    fn table_files(&self) -> Result<&[SealedFile; 2]> {
        self.table.as_ref().with_context(|| format!("{} has no {ROWS} beside it", self.transformer.path.display()))
    }
}

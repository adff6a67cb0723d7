//! The files in which a stage keeps a model's weights.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};

use super::table::{CODES, ROWS};
use super::tokens::{TOKEN_PLACES, TOKENS};
use super::{Atomic, Checksum, SealedFile, Table, Tokens};
use crate::files::damaged;
use crate::nn::{Checkpoint, Parameter, Precision, save_parameters};

pub(super) const TRANSFORMER: &str = "model.safetensors";

/// They are held open, and checked as they are loaded.
pub struct Weights {
    pub(super) transformer: SealedFile,
    /// Atomic identifiers' rows and codes.
    table: Option<[SealedFile; 2]>,
    /// The units' token states and their places, in an untrained model that keeps them.
    tokens: Option<[SealedFile; 2]>,
}

impl Weights {
    pub const FILES: [&str; 5] = [TRANSFORMER, ROWS, CODES, TOKENS, TOKEN_PLACES];

    /// `checksums` is `None` for a folder that the caller has just written or checked.
    pub fn open(folder: &Path, checksums: Option<&BTreeMap<String, Checksum>>) -> Result<Self> {
        let open = |name: &str| {
            let path = folder.join(name);
            let expected = checksums.map(|all| all.get(name).ok_or_else(|| damaged(&path, "it has no checksum")));
            SealedFile::open(&path, expected.transpose()?.copied())
        };
        let has = |name| checksums.map_or_else(|| folder.join(name).exists(), |all| all.contains_key(name));
        let pair = |first, second| has(first).then(|| anyhow::Ok([open(first)?, open(second)?])).transpose();
        Ok(Self { transformer: open(TRANSFORMER)?, table: pair(ROWS, CODES)?, tokens: pair(TOKENS, TOKEN_PLACES)? })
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

    pub(super) fn tokens(&self, units: usize) -> Result<Option<Tokens>> {
        self.tokens.as_ref().map(|files| Tokens::open(files, units)).transpose()
    }

    fn table_files(&self) -> Result<&[SealedFile; 2]> {
        self.table.as_ref().with_context(|| format!("{} has no {ROWS} beside it", self.transformer.path.display()))
    }
}

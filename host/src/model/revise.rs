//! Rewrites a saved model for a corpus that has lost or gained units.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::create::first_rows;
use super::identifiers::tokenise;
use super::{Atomic, Blueprint, CONFIG, IDENTIFIERS, Identifier, SPEC, SealedFile, TOKENIZER, Template, WEIGHTS};
use crate::corpus::Corpus;
use crate::files::write_jsonl;
use crate::nn::{Backend, Checkpoint, Precision};

/// The step from one corpus to the next.
pub struct Revision<'a> {
    /// The units that stay, by their old numbers, in order. They come first in `corpus`.
    pub kept: &'a [usize],
    pub corpus: &'a Corpus,
    pub backend: &'a Backend,
    pub seed: u64,
}

impl Revision<'_> {
    /// A unit's new number, unless it has gone.
    pub fn renumbered(&self, unit: usize) -> Option<usize> {
        self.kept.binary_search(&unit).ok()
    }

    /// Writes into `folder` the untrained model that is in `old`. `texts` are the new units'
    /// identifiers, unless those are atomic.
    pub fn untrained(&self, old: &Path, weights: &SealedFile, texts: &[Vec<String>], folder: &Path) -> Result<()> {
        for file in [CONFIG, TOKENIZER, SPEC] {
            copy(&SealedFile::open(&old.join(file), None)?, &folder.join(file))?;
        }
        let (blueprint, template) = (Blueprint::open(old)?, Template::open(old)?);
        if let Some(identifiers) = blueprint.identifiers {
            let kept = identifiers
                .into_iter()
                .filter_map(|identifier| Some(Identifier { unit: self.renumbered(identifier.unit)?, ..identifier }));
            let all = tokenise(kept.collect(), self.kept.len(), texts, &template, &blueprint.config)?;
            write_jsonl(&folder.join(IDENTIFIERS), all)?;
            return copy(weights, &folder.join(WEIGHTS));
        }
        let (old_rows, new_units) = (Self::rows(weights)?, self.kept.len()..self.corpus.unit_count());
        let mut rows = self.kept_of(&old_rows)?;
        if !new_units.is_empty() {
            let model = blueprint.load(weights, None, old_rows.dim(0)?, self.backend)?;
            let new = first_rows(&model.transformer, &template, self.corpus, new_units, self.seed)?;
            rows = Tensor::cat(&[rows, new.to_device(&Device::Cpu)?], 0)?;
        }
        write_with_rows(weights, &rows, folder)
    }

    /// Writes into `folder` an atomic model's `trained` weights, with the rows that stay. The new
    /// units' rows come from the end of `source`, and move as far as the others' differ on average.
    pub fn trained(&self, trained: &SealedFile, source: &Path, folder: &Path) -> Result<()> {
        let (kept, source) = (self.kept.len(), Self::rows(&SealedFile::open(&source.join(WEIGHTS), None)?)?);
        let new = source.narrow(0, kept, self.corpus.unit_count() - kept)?;
        if kept == 0 {
            return write_with_rows(trained, &new, folder);
        }
        let mut rows = self.kept_of(&Self::rows(trained)?)?;
        if new.dim(0)? > 0 {
            let drift = (&rows - source.narrow(0, 0, kept)?)?.mean_keepdim(0)?;
            rows = Tensor::cat(&[rows, new.broadcast_add(&drift)?], 0)?;
        }
        write_with_rows(trained, &rows, folder)
    }

    fn rows(weights: &SealedFile) -> Result<Tensor> {
        Checkpoint::mapped(vec![(weights.path.clone(), weights.bytes()?)], &Device::Cpu, Precision::F32)?
            .tensor(Atomic::ROWS)
    }

    fn kept_of(&self, rows: &Tensor) -> Result<Tensor> {
        let kept = Tensor::from_iter(self.kept.iter().map(|&unit| unit as u32), &Device::Cpu)?;
        Ok(rows.index_select(&kept, 0)?)
    }
}

fn copy(file: &SealedFile, to: &Path) -> Result<()> {
    std::fs::write(to, file.bytes()?).with_context(|| format!("cannot write {}", to.display()))
}

/// Every other tensor keeps its bytes, whatever device trained it.
fn write_with_rows(weights: &SealedFile, rows: &Tensor, folder: &Path) -> Result<()> {
    let (bytes, values, path) = (weights.bytes()?, rows.flatten_all()?.to_vec1::<f32>()?, folder.join(WEIGHTS));
    let mut tensors = SafeTensors::deserialize(&bytes)?.tensors();
    tensors.retain(|(name, _)| name != Atomic::ROWS);
    tensors
        .push((Atomic::ROWS.into(), TensorView::new(Dtype::F32, rows.dims().into(), bytemuck::cast_slice(&values))?));
    safetensors::serialize_to_file(tensors, None, &path).with_context(|| format!("cannot write {}", path.display()))
}

//! Rewrites a saved model for a corpus that has lost or gained units.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};

use super::create::{first_rows, tokens};
use super::identifiers::tokenise;
use super::tokens::TokenWriter;
use super::weights::TRANSFORMER;
use super::{Atomic, Blueprint, CONFIG, Identifier, SPEC, SealedFile, TOKENIZER, Table, Template, Weights};
use crate::corpus::Corpus;
use crate::nn::{Backend, Parameter};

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
    pub fn untrained(&self, old: &Path, weights: &Weights, texts: &[Vec<String>], folder: &Path) -> Result<()> {
        for file in [CONFIG, TOKENIZER, SPEC] {
            copy(&SealedFile::open(&old.join(file), None)?, &folder.join(file))?;
        }
        let (blueprint, template) = (Blueprint::open(old)?, Template::open(old)?);
        if let Some(trie) = &blueprint.trie {
            let kept = trie
                .identifiers()
                .filter_map(|identifier| Some(Identifier { unit: self.renumbered(identifier.unit)?, ..identifier }));
            tokenise(kept.collect(), self.kept.len(), texts, &template, &blueprint.config)?.save(folder)?;
            return copy(&weights.transformer, &folder.join(TRANSFORMER));
        }
        let new_units = self.kept.len()..self.corpus.unit_count();
        let (old_rows, mut tokens) = (weights.rows(&Device::Cpu)?, tokens(&template, folder)?);
        if let (Some(old), Some(tokens)) = (weights.tokens(old_rows.dim(0)?)?, &mut tokens) {
            self.kept.iter().try_for_each(|&unit| tokens.push(old.of(unit)?))?;
        }
        let mut rows = self.kept_of(&old_rows)?;
        drop(old_rows);
        if new_units.is_empty() {
            tokens.map_or(Ok(()), TokenWriter::finish)?;
        } else {
            let transformer = blueprint.transformer(weights, None, self.backend)?;
            let new = first_rows(&transformer, &template, self.corpus, new_units, self.seed, tokens)?;
            rows = Tensor::cat(&[rows, new.to_device(&Device::Cpu)?], 0)?;
        }
        write_with_rows(weights, rows, folder)
    }

    /// Writes into `folder` an atomic model's `trained` weights, with the rows that stay. The new
    /// units' rows come from the end of `source`, and move as far as the others' differ on average.
    pub fn trained(&self, trained: &Weights, source: &Path, folder: &Path) -> Result<()> {
        let (kept, source) = (self.kept.len(), Weights::open(source, None)?.rows(&Device::Cpu)?);
        let new = source.narrow(0, kept, self.corpus.unit_count() - kept)?;
        if kept == 0 {
            return write_with_rows(trained, new, folder);
        }
        let mut rows = self.kept_of(&trained.rows(&Device::Cpu)?)?;
        if new.dim(0)? > 0 {
            let drift = (&rows - source.narrow(0, 0, kept)?)?.mean_keepdim(0)?;
            rows = Tensor::cat(&[rows, new.broadcast_add(&drift)?], 0)?;
        }
        write_with_rows(trained, rows, folder)
    }

    fn kept_of(&self, rows: &Tensor) -> Result<Tensor> {
        let kept = Tensor::from_iter(self.kept.iter().map(|&unit| unit as u32), &Device::Cpu)?;
        Ok(rows.index_select(&kept, 0)?)
    }
}

fn copy(file: &SealedFile, to: &Path) -> Result<()> {
    std::fs::write(to, file.bytes()?).with_context(|| format!("cannot write {}", to.display()))
}

/// The transformer keeps its bytes, whatever device trained it.
fn write_with_rows(weights: &Weights, rows: Tensor, folder: &Path) -> Result<()> {
    copy(&weights.transformer, &folder.join(TRANSFORMER))?;
    Table::save(&Parameter::new(Atomic::ROWS, rows), folder)
}

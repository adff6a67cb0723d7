//! Loads a saved model.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Atomic, CONFIG, Head, Index, Model, SPEC, Spec, Trie, Weights, load};
use crate::files::read_json;
use crate::nn::{Backend, Checkpoint, Config, Transformer};

/// All of a saved model but its weights. It needs nothing more from its folder.
pub struct Blueprint {
    pub(super) config: Config,
    spec: Spec,
    /// `None` where identifiers are atomic.
    pub(super) trie: Option<Trie>,
}

impl Blueprint {
    pub fn open(untrained: &Path) -> Result<Self> {
        let (config, spec): (_, Spec) = (Config::read(&untrained.join(CONFIG))?, read_json(&untrained.join(SPEC))?);
        Ok(Self { trie: Trie::open(untrained, spec.softmax)?, config, spec })
    }

    pub fn is_atomic(&self) -> bool {
        self.trie.is_none()
    }

    /// The identifier as people read it.
    pub fn text(&self, identifier: usize) -> String {
        self.trie.as_ref().map_or_else(|| format!("<{identifier}>"), |trie| trie.text(identifier).into())
    }

    /// The model with `trained` laid over `untrained`.
    pub fn load(
        &self,
        untrained: &Weights,
        trained: Option<&Weights>,
        units: usize,
        backend: &Backend,
    ) -> Result<Model> {
        let head = match &self.trie {
            None => {
                let rows = trained.unwrap_or(untrained).rows(&backend.device)?;
                Head::Atomic(Atomic::new(
                    rows.reshape((units, self.config.hidden_size))?,
                    self.spec.pooling,
                    self.spec.scale,
                )?)
            }
            Some(trie) => {
                ensure!(trie.names_each_of(units), "the model's identifiers do not fit the corpus");
                Head::Text(trie.clone())
            }
        };
        Ok(Model::new(self.transformer(untrained, trained, backend)?, head))
    }

    /// The same, with atomic identifiers whose rows stay on disk.
    pub fn index(
        &self,
        untrained: &Weights,
        trained: Option<&Weights>,
        units: usize,
        backend: &Backend,
    ) -> Result<Index> {
        let own = trained.unwrap_or(untrained);
        let (table, tokens) = (own.table(units, self.config.hidden_size)?, own.tokens(units)?);
        Ok(Index { transformer: self.transformer(untrained, trained, backend)?, table, tokens })
    }

    pub(super) fn transformer(
        &self,
        untrained: &Weights,
        trained: Option<&Weights>,
        backend: &Backend,
    ) -> Result<Transformer> {
        // Without adapters, training changes every weight.
        let base = (trained.is_none() || self.spec.lora.is_some()).then_some(untrained);
        let files = base.into_iter().chain(trained).map(|weights| &weights.transformer);
        let shards = files.map(|file| Ok((file.path.clone(), file.bytes()?))).collect::<Result<_>>()?;
        let checkpoint = Checkpoint::mapped(shards, &backend.device, self.spec.precision_on(backend))?;
        load(self.config.clone(), &checkpoint, &self.spec, backend, 0)
    }
}

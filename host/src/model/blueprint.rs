//! Loads a saved model.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Atomic, CONFIG, Head, IDENTIFIERS, Identifier, Model, SPEC, SealedFile, Spec, Trie, load};
use crate::files::{read_json, read_jsonl};
use crate::nn::{Backend, Checkpoint, Config};

/// All of a saved model but its weights. It reads nothing more from its folder.
pub struct Blueprint {
    pub(super) config: Config,
    spec: Spec,
    /// `None` where they are atomic.
    pub(super) identifiers: Option<Vec<Identifier>>,
}

impl Blueprint {
    pub fn open(untrained: &Path) -> Result<Self> {
        let identifiers = untrained.join(IDENTIFIERS);
        Ok(Self {
            config: Config::read(&untrained.join(CONFIG))?,
            spec: read_json(&untrained.join(SPEC))?,
            identifiers: identifiers.exists().then(|| read_jsonl(&identifiers)).transpose()?,
        })
    }

    pub fn is_atomic(&self) -> bool {
        self.identifiers.is_none()
    }

    /// The model with `trained` laid over `untrained`.
    pub fn load(
        &self,
        untrained: &SealedFile,
        trained: Option<&SealedFile>,
        units: usize,
        backend: &Backend,
    ) -> Result<Model> {
        let Self { config, spec, identifiers } = self;
        // Without adapters, training changes every weight.
        let base = (trained.is_none() || spec.lora.is_some()).then_some(untrained);
        let shards = base.into_iter().chain(trained).map(|file| Ok((file.path.clone(), file.bytes()?)));
        let checkpoint =
            Checkpoint::mapped(shards.collect::<Result<_>>()?, &backend.device, spec.precision_on(backend))?;
        let head = if checkpoint.has(Atomic::ROWS) {
            let rows = checkpoint.tensor(Atomic::ROWS)?.reshape((units, config.hidden_size))?;
            Head::Atomic(Atomic::new(rows, spec.pooling, spec.scale)?)
        } else {
            let identifiers = identifiers.clone().with_context(|| format!("the model has no {IDENTIFIERS}"))?;
            Head::Text(Trie::new(identifiers, units, spec.softmax)?)
        };
        Ok(Model::new(load(config.clone(), &checkpoint, spec, backend, 0)?, head))
    }
}

//! How likely is an identifier, given a text?

mod atomic;
mod blueprint;
mod contrast;
mod create;
mod embed;
mod identifiers;
mod index;
mod neighbourhoods;
mod revise;
mod sample;
mod score;
mod sealed;
mod softmax;
mod spec;
mod table;
mod template;
mod tokens;
mod trie;
mod weights;

use std::path::Path;

use anyhow::Result;
use rand::Rng;

pub use atomic::Atomic;
pub use blueprint::Blueprint;
pub use create::{Pretrained, create};
pub use embed::embed_all;
pub use index::{Encoding, Index};
pub use revise::Revision;
pub use score::{Example, Scored, micro_batches};
pub use sealed::{Checksum, SealedFile};
pub use softmax::next_log_probs;
pub use spec::{ModelSettings, RowStart, Softmax, Spec};
pub use table::Table;
pub use template::Template;
pub use tokens::{QueryTokens, Tokens, bytes_a_token};
pub use trie::{Identifier, Node, Trie};
pub use weights::Weights;

use crate::nn::{Backend, Checkpoint, Config, Parameter, Precision, Transformer};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const SPEC: &str = "spec.json";

pub struct Model {
    pub transformer: Transformer,
    pub head: Head,
    /// Tokens in one forward pass. A step's gradient is accumulated over as many as it needs.
    pub tokens_at_once: usize,
    /// Whether the backward pass computes activations again instead of keeping them.
    pub checkpointing: bool,
    /// Whether training changes only the rows of atomic identifiers.
    pub frozen_encoder: bool,
}

/// Identifiers are numbered from 0.
#[expect(clippy::large_enum_variant, reason = "a model has one head")]
pub enum Head {
    /// Identifier `i` names unit `i`, and is decoded in one step.
    Atomic(Atomic),
    /// Identifiers are generated token by token.
    Text(Trie),
}

impl Model {
    pub fn new(transformer: Transformer, head: Head) -> Self {
        let tokens_at_once = transformer.backend.tokens_at_once();
        Self { tokens_at_once, checkpointing: false, frozen_encoder: false, transformer, head }
    }

    /// Opens the model that [`create`] left in `untrained`, with what [`Self::save_trained`] left
    /// in `trained` laid over it.
    pub fn open(untrained: &Path, trained: Option<&Path>, units: usize, backend: &Backend) -> Result<Self> {
        let weights = |folder: &Path| Weights::open(folder, None);
        Blueprint::open(untrained)?.load(
            &weights(untrained)?,
            trained.map(weights).transpose()?.as_ref(),
            units,
            backend,
        )
    }

    /// Saves the parameters that any training changes.
    pub fn save_trained(&mut self, folder: &Path) -> Result<()> {
        Weights::save(self.transformer.trainable(), self.head.rows().map(|rows| &*rows), folder)
    }

    pub fn trainable(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let encoder = if self.frozen_encoder { Vec::new() } else { self.transformer.trainable() };
        encoder.into_iter().chain(self.head.rows())
    }

    /// Where there are over `size` atomic identifiers, samples the softmax for these examples. No
    /// others can be scored until the next call, or [`Self::freeze`].
    pub fn sample_for(&mut self, examples: &[Example], size: usize, random: &mut impl Rng) -> Result<()> {
        let Head::Atomic(atomic) = &mut self.head else { return Ok(()) };
        atomic.sample(examples.iter().flat_map(|example| example.identifiers.iter().copied()), size, random)
    }

    /// Drops the gradients, and goes back to the whole softmax.
    pub fn freeze(&mut self) {
        self.trainable().for_each(|parameter| parameter.gradient = None);
        if let Head::Atomic(atomic) = &mut self.head {
            atomic.stop_sampling();
        }
    }
}

impl Head {
    /// One of the unit's identifiers; `choice` picks among several.
    pub fn identifier(&self, unit: usize, choice: u64) -> usize {
        match self {
            Self::Atomic(_) => unit,
            Self::Text(trie) => trie.of_unit(unit)[(choice % trie.of_unit(unit).len() as u64) as usize],
        }
    }

    pub fn unit(&self, identifier: usize) -> usize {
        match self {
            Self::Atomic(_) => identifier,
            Self::Text(trie) => trie.units()[identifier] as usize,
        }
    }

    /// How many decoding steps the identifier takes.
    pub fn length(&self, identifier: usize) -> usize {
        match self {
            Self::Atomic(_) => 1,
            Self::Text(trie) => trie.lengths()[identifier].into(),
        }
    }

    fn rows(&mut self) -> Option<&mut Parameter> {
        match self {
            Self::Atomic(atomic) => Some(atomic.rows()),
            Self::Text(_) => None,
        }
    }
}

/// `seed` starts the adapters that the checkpoint lacks.
fn load(config: Config, checkpoint: &Checkpoint, spec: &Spec, backend: &Backend, seed: u64) -> Result<Transformer> {
    let mut transformer = Transformer::load(config, checkpoint, backend)?;
    spec.lora.map_or(Ok(()), |lora| transformer.adapt(checkpoint, lora, seed))?;
    Ok(transformer)
}

impl Spec {
    /// The CPU's ops read f32 weights, whatever a GPU trained them in.
    pub fn precision_on(&self, backend: &Backend) -> Precision {
        if backend.device.is_cpu() { Precision::F32 } else { self.precision }
    }
}

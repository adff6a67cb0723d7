//! The whole model: embeddings, layers and the closing norm.

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use rayon::prelude::*;

use super::layer::{Activations, Layer, Pass, norm_before};
use super::ops::Norm;
use super::{Backend, Batch, Checkpoint, Config, Family, Lora, Parameter};

pub struct Transformer {
    pub config: Config,
    pub backend: Backend,
    words: Parameter,
    positions: Positions,
    layers: Vec<Layer>,
    closing_norm: Norm,
    /// The output embeddings, where they are not the input's.
    lm_head: Option<Parameter>,
}

enum Positions {
    /// BERT's table of positions, and its table of segments, of which only the first is used.
    Learned(Box<[Parameter; 2]>),
    /// (positions, head width): cosines, then sines.
    Rotary(Tensor),
}

/// What a forward pass keeps for its backward pass.
pub struct Tape {
    layers: Vec<Saved>,
    stream: Tensor,
}

enum Saved {
    All(Activations),
    /// With checkpointing, the rest is computed again.
    Input(Tensor),
}

/// Each layer's keys and values, (slots, 2 × key width). Callers decide which token has which slot.
pub struct Cache(Vec<Tensor>);

impl Transformer {
    /// Loads a frozen model.
    pub fn load(config: Config, checkpoint: &Checkpoint, backend: &Backend) -> Result<Self> {
        let table = |name: &str, rows| checkpoint.parameter(name, rows, Some(config.hidden_size));
        let (words, positions) = match config.family {
            Family::Bert => {
                let positions = table("embeddings.position_embeddings.weight", config.max_tokens)?;
                let segments = table("embeddings.token_type_embeddings.weight", config.type_vocab_size)?;
                ("embeddings.word_embeddings.weight", Positions::Learned(Box::new([positions, segments])))
            }
            Family::Llama => ("model.embed_tokens.weight", Positions::Rotary(rotary_table(&config, backend)?)),
        };
        let layers = (0..config.layers).into_par_iter().map(|index| Layer::load(checkpoint, &config, index));
        let (words, layers) = rayon::join(|| table(words, config.vocab_size), || layers.collect::<Result<_>>());
        Ok(Self {
            words: words?,
            positions,
            layers: layers?,
            closing_norm: norm_before(checkpoint, &config, config.layers)?,
            lm_head: (!config.tied).then(|| table("lm_head.weight", config.vocab_size)).transpose()?,
            backend: backend.clone(),
            config,
        })
    }

    /// Adds the checkpoint's low-rank adapters, or new ones.
    pub fn adapt(&mut self, checkpoint: &Checkpoint, lora: Lora, seed: u64) -> Result<()> {
        self.layers.iter_mut().flat_map(Layer::linears).try_for_each(|linear| linear.adapt(checkpoint, lora, seed))
    }

    /// The parameters that training changes: the adapters if there are any, or else all.
    pub fn trainable(&mut self) -> Vec<&mut Parameter> {
        let (adapters, weights): (Vec<_>, Vec<_>) = self.parameters().partition(|parameter| parameter.is_adapter());
        if adapters.is_empty() { weights } else { adapters }
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let positions = match &mut self.positions {
            Positions::Learned(tables) => &mut tables[..],
            Positions::Rotary(_) => &mut [],
        };
        let layers = self.layers.iter_mut().flat_map(Layer::parameters);
        [&mut self.words]
            .into_iter()
            .chain(positions)
            .chain(layers)
            .chain(self.closing_norm.parameters())
            .chain(&mut self.lm_head)
    }

    /// Whether the trainable parameters have gradients.
    pub fn is_training(&self) -> bool {
        self.words.gradient.is_some() || self.layers.iter().any(Layer::trains_adapters)
    }

    /// (vocabulary, hidden): what hidden states are multiplied by to give the next token's logits.
    pub fn lm_head(&self) -> &Parameter {
        self.lm_head.as_ref().unwrap_or(&self.words)
    }

    /// Room for the keys and values of `slots` tokens.
    pub fn cache(&self, slots: usize) -> Result<Cache> {
        let layer =
            |_| Tensor::zeros((slots, 2 * self.config.heads.key_width()), self.backend.dtype, &self.backend.device);
        Ok(Cache(self.layers.iter().map(layer).collect::<candle_core::Result<_>>()?))
    }

    /// Hidden states, (tokens, hidden). A batch of cached sequences needs its `cache`, and adds to it.
    pub fn forward(&self, batch: &Batch, cache: Option<&mut Cache>) -> Result<Tensor> {
        let pass = self.pass(batch)?;
        let mut stream = self.embed(batch)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let cache = cache.as_ref().map(|cache| &cache.0[index]);
            stream = layer.output(&pass, &layer.activations(&pass, stream, cache)?)?;
        }
        Ok(pass.ops.norm(&stream, &self.closing_norm)?)
    }

    /// Hidden states, and the tape for [`Self::backward`]. `checkpointing` trades time for memory.
    pub fn forward_taped(&self, batch: &Batch, checkpointing: bool) -> Result<(Tensor, Tape)> {
        let pass = self.pass(batch)?;
        let mut stream = self.embed(batch)?;
        let mut layers = Vec::new();
        for layer in &self.layers {
            let activations = layer.activations(&pass, stream.clone(), None)?;
            let input = std::mem::replace(&mut stream, layer.output(&pass, &activations)?);
            layers.push(if checkpointing { Saved::Input(input) } else { Saved::All(activations) });
        }
        Ok((pass.ops.norm(&stream, &self.closing_norm)?, Tape { layers, stream }))
    }

    /// Adds to the gradient of every parameter that has one.
    pub fn backward(&self, batch: &Batch, tape: Tape, d_hidden: &Tensor) -> Result<()> {
        let pass = self.pass(batch)?;
        let mut d_stream = pass.ops.norm_backward(&tape.stream, &self.closing_norm, d_hidden, None)?;
        for (layer, saved) in self.layers.iter().zip(tape.layers).rev() {
            let activations = match saved {
                Saved::All(activations) => activations,
                Saved::Input(input) => layer.activations(&pass, input, None)?,
            };
            d_stream = layer.backward(&pass, activations, &d_stream)?;
        }
        for (table, rows) in self.lookups(batch) {
            if let Some(gradient) = &table.gradient {
                pass.ops.scatter_add(gradient, &rows, &d_stream)?;
            }
        }
        Ok(())
    }

    fn embed(&self, batch: &Batch) -> Result<Tensor> {
        let mut sum: Option<Tensor> = None;
        for (table, rows) in self.lookups(batch) {
            let found = self.backend.ops.gather(&table.value, &rows)?;
            sum = Some(sum.map_or(Ok(found.clone()), |sum| sum + found)?);
        }
        Ok(sum.expect("words are always looked up").to_dtype(self.backend.dtype)?)
    }

    /// The tables whose rows are summed into each token's embedding.
    fn lookups(&self, batch: &Batch) -> Vec<(&Parameter, Vec<u32>)> {
        let mut lookups = vec![(&self.words, batch.tokens.clone())];
        if let Positions::Learned(tables) = &self.positions {
            lookups.extend(tables.iter().zip([batch.positions.clone(), vec![0; batch.len()]]));
        }
        lookups
    }

    fn pass<'a>(&'a self, batch: &'a Batch) -> Result<Pass<'a>> {
        let Config { max_tokens, vocab_size, .. } = self.config;
        ensure!(batch.positions.iter().all(|&at| (at as usize) < max_tokens), "a sequence is over {max_tokens} tokens");
        ensure!(batch.tokens.iter().all(|&token| (token as usize) < vocab_size), "a token is outside the vocabulary");
        let turns = match &self.positions {
            Positions::Rotary(table) => Some(self.backend.ops.gather(table, &batch.positions)?),
            Positions::Learned(_) => None,
        };
        Ok(Pass { ops: self.backend.ops, config: &self.config, batch, turns })
    }
}

fn rotary_table(config: &Config, backend: &Backend) -> Result<Tensor> {
    let positions = Tensor::arange(0, config.max_tokens as u32, &backend.device)?.to_dtype(DType::F32)?;
    let frequencies = Tensor::from_iter(config.frequencies.iter().map(|&frequency| frequency as f32), &backend.device)?;
    let angles = positions.unsqueeze(1)?.broadcast_mul(&frequencies)?;
    Ok(Tensor::cat(&[angles.cos()?, angles.sin()?], 1)?.contiguous()?)
}

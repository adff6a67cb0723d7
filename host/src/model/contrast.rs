//! The encoder as a dense retriever: queries choose among the passages of their batch, encoded afresh.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use candle_core::Tensor;

use super::embed::{embed, pooled_batch};
use super::softmax::Choices;
use super::{Atomic, Head, Model, Template, embed_all, micro_batches};
use crate::corpus::Corpus;
use crate::nn::Pooling;

impl Model {
    /// Returns the summed `−log P` of each query's target among `passages`, and adds `weight` times its gradient.
    pub fn contrast(&self, queries: &[&[u32]], passages: &[&[u32]], targets: Vec<u32>, weight: f32) -> Result<f32> {
        let Head::Atomic(atomic) = &self.head else { bail!("only a model with atomic identifiers can be contrasted") };
        let vectors = |inputs| embed(&self.transformer, inputs, atomic.pooling, |_| Ok(()));
        let mut batch = Atomic::new(vectors(passages)?, atomic.pooling, atomic.scale)?;
        batch.rows().unfreeze()?;
        let Choices { log_probs, backward } = batch.choose(self.transformer.backend.ops, vectors(queries)?, targets)?;
        let d_queries = backward(&vec![-weight; queries.len()])?;
        let d_passages = batch.rows().gradient.take().context("the passages have a gradient")?;
        self.backward_from(queries, atomic.pooling, &d_queries)?;
        self.backward_from(passages, atomic.pooling, &d_passages)?;
        Ok(-log_probs.to_vec1::<f32>()?.iter().sum::<f32>())
    }

    /// Makes each atomic identifier's row what the encoder now gives for its unit.
    pub fn embed_units(&mut self, template: &Template, corpus: &Corpus) -> Result<()> {
        let Head::Atomic(atomic) = &mut self.head else { return Ok(()) };
        let inputs = |units: Range<usize>| template.passages(units.map(|unit| corpus.context(unit)));
        let rows =
            embed_all(&self.transformer, atomic.pooling, "embed units", corpus.unit_count(), inputs, |_| Ok(()))?;
        *atomic = Atomic::new(rows, atomic.pooling, atomic.scale)?;
        Ok(())
    }

    /// Encodes a few inputs at a time once more, since a whole batch's activations would not fit.
    fn backward_from(&self, inputs: &[&[u32]], pooling: Pooling, d_vectors: &Tensor) -> Result<()> {
        let (transformer, mut done) = (&self.transformer, 0);
        for inputs in micro_batches(inputs, transformer.backend.tokens_at_once(), |input| input.len()) {
            let (batch, _, pool) = pooled_batch(inputs, pooling);
            let (hidden, tape) = transformer.forward_taped(&batch, self.checkpointing)?;
            let (d_hidden, d_own) =
                (hidden.zeros_like()?, d_vectors.narrow(0, done, inputs.len())?.force_contiguous()?);
            pool.backward(transformer.backend.ops, &d_own, &d_hidden)?;
            transformer.backward(&batch, tape, &d_hidden)?;
            done += inputs.len();
        }
        Ok(())
    }
}

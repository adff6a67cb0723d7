//! Stage 1's loss for the rows of new atomic identifiers, with all else frozen.

use anyhow::{Result, bail};
use candle_core::Tensor;

use super::Objective;
use crate::model::{Example, Head, Model, embed_all};
use crate::records::Records;

pub struct NewRows {
    examples: Records<Example>,
    /// One for each example. The encoder is frozen, so it runs once however many epochs there are.
    vectors: Tensor,
    first_new: usize,
}

impl NewRows {
    /// Freezes the encoder of `model`, and its rows before `first_new`.
    pub fn new(model: &mut Model, examples: Records<Example>, first_new: usize) -> Result<Self> {
        let Head::Atomic(atomic) = &model.head else { bail!("only atomic identifiers have rows") };
        let inputs = |piece| Ok(examples.pick(piece)?.into_iter().map(|example| example.input).collect());
        let vectors =
            embed_all(&model.transformer, atomic.pooling, "embed queries", examples.len(), inputs, |_| Ok(()))?;
        model.frozen_encoder = true;
        Ok(Self { examples, vectors, first_new })
    }
}

impl Objective for NewRows {
    fn examples(&self) -> &Records<Example> {
        &self.examples
    }

    fn terms(&self, example: &Example) -> usize {
        example.identifiers.len()
    }

    fn backward(&self, model: &Model, indices: &[usize], examples: &[Example], weight: f32) -> Result<f32> {
        let Head::Atomic(atomic) = &model.head else { bail!("only atomic identifiers have rows") };
        let ops = model.transformer.backend.ops;
        let pairs = indices
            .iter()
            .zip(examples)
            .flat_map(|(&index, example)| example.identifiers.iter().map(move |&target| (index as u32, target as u32)));
        let (examples, targets): (Vec<u32>, Vec<u32>) = pairs.unzip();
        atomic.backward_to_rows(ops, ops.gather(&self.vectors, &examples)?, targets, weight, self.first_new)
    }
}

//! Stage 1's loss for the rows of new atomic identifiers, with all else frozen.

use anyhow::{Result, bail};
use candle_core::Tensor;

use super::{Objective, Supervised};
use crate::model::{Example, Head, Model};

pub struct NewRows {
    supervised: Supervised,
    /// One for each example. The encoder is frozen, so it runs once however many epochs there are.
    vectors: Tensor,
    first_new: usize,
}

impl NewRows {
    /// Freezes the encoder of `model`, and its rows before `first_new`.
    pub fn new(model: &mut Model, examples: Vec<Example>, first_new: usize) -> Result<Self> {
        let Head::Atomic(atomic) = &model.head else { bail!("only atomic identifiers have rows") };
        let inputs: Vec<_> = examples.iter().map(|example| &example.input).collect();
        let vectors = atomic.embed(&model.transformer, &inputs, "embed queries")?;
        model.frozen_encoder = true;
        Ok(Self { supervised: Supervised { examples, input_loss: false }, vectors, first_new })
    }
}

impl Objective for NewRows {
    fn len(&self) -> usize {
        self.supervised.len()
    }

    fn example(&self, index: usize) -> &Example {
        self.supervised.example(index)
    }

    fn terms(&self, index: usize) -> usize {
        self.example(index).identifiers.len()
    }

    fn backward(&self, model: &Model, indices: &[usize], weight: f32) -> Result<f32> {
        let Head::Atomic(atomic) = &model.head else { bail!("only atomic identifiers have rows") };
        let ops = model.transformer.backend.ops;
        let of_example =
            |&index: &usize| self.example(index).identifiers.iter().map(move |&target| (index as u32, target as u32));
        let (examples, targets): (Vec<u32>, Vec<u32>) = indices.iter().flat_map(of_example).unzip();
        atomic.backward_to_rows(ops, ops.gather(&self.vectors, &examples)?, targets, weight, self.first_new)
    }
}

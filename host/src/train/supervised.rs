//! Stage 1: raise the probability of each example's identifiers.

use anyhow::Result;

use super::Objective;
use crate::model::{Example, Model};
use crate::records::Records;

/// An example's loss is the mean of `−log P(d | x)` over its identifiers, plus `−log P(x)` with
/// `input_loss`.
pub struct Supervised {
    pub examples: Records<Example>,
    pub input_loss: bool,
}

impl Objective for Supervised {
    fn examples(&self) -> &Records<Example> {
        &self.examples
    }

    fn terms(&self, _: &Example) -> usize {
        1
    }

    fn backward(&self, model: &Model, _: &[usize], examples: &[Example], weight: f32) -> Result<f32> {
        let counts = examples.iter().map(|example| example.identifiers.len());
        let of_identifiers = counts.flat_map(|count| std::iter::repeat_n(1.0 / count as f32, count));
        let shares: Vec<f32> = of_identifiers.chain(examples.iter().filter(|_| self.input_loss).map(|_| 1.0)).collect();
        let d_scores: Vec<f32> = shares.iter().map(|share| -weight * share).collect();
        let scores = model.score(examples, self.input_loss)?.backward(&d_scores)?;
        Ok(-shares.iter().zip(scores).map(|(share, score)| share * score).sum::<f32>())
    }
}

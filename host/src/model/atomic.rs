//! Atomic identifiers: a row of weights for each, and logits that are scaled cosines.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::micro_batches;
use super::softmax::{Choices, choose, normalised};
use crate::nn::{Batch, Norm, Ops, Parameter, Pooling, Transformer};
use crate::terminal::Progress;

pub struct Atomic {
    /// (identifiers, hidden), always f32: bf16 logits could not tell close cosines apart.
    rows: Parameter,
    pub(super) pooling: Pooling,
    /// RMS norms whose gains make them give vectors of length `scale` and of length 1.
    query_norm: Norm,
    row_norm: Norm,
    /// The rows at length 1, made once for each update.
    directions: OnceLock<Parameter>,
}

impl Atomic {
    pub const ROWS: &str = "identifier_rows";

    pub fn new(rows: Tensor, pooling: Pooling, scale: f32) -> Result<Self> {
        let width = rows.dim(1)?;
        let to_length = |length: f32| -> Result<Norm> {
            let gain = Tensor::full(length / (width as f32).sqrt(), width, rows.device())?.contiguous()?;
            Ok(Norm { gain: Parameter::new("gain", gain), bias: None, epsilon: 1e-12 })
        };
        let (query_norm, row_norm) = (to_length(scale)?, to_length(1.0)?);
        Ok(Self { rows: Parameter::new(Self::ROWS, rows), pooling, query_norm, row_norm, directions: OnceLock::new() })
    }

    /// Every identifier's log-probability, for each input.
    pub fn log_probs(&self, transformer: &Transformer, inputs: &[impl AsRef<[u32]>]) -> Result<Vec<Vec<f32>>> {
        let ops = transformer.backend.ops;
        let queries = ops.norm(&embed(transformer, inputs, self.pooling, |_| ())?, &self.query_norm)?;
        let logits = ops.linear(&queries, self.directions(ops)?, None, None)?;
        Ok(normalised(logits.to_vec2()?, ops.log_probs(&logits, &vec![0; inputs.len()])?.to_vec1()?))
    }

    /// The vector with which each input chooses an identifier.
    pub fn embed(&self, transformer: &Transformer, inputs: &[impl AsRef<[u32]>], label: &str) -> Result<Tensor> {
        let progress = Progress::new(label, inputs.len());
        embed(transformer, inputs, self.pooling, |done| progress.advance(done))
    }

    /// Returns the targets' summed `−log P`, and adds `weight` times its gradient to the rows from `first` on.
    pub fn backward_to_rows(
        &self,
        ops: &dyn Ops,
        vectors: Tensor,
        targets: Vec<u32>,
        weight: f32,
        first: usize,
    ) -> Result<f32> {
        let d_log_probs = vec![-weight; targets.len()];
        let Choices { log_probs, backward } = self.choose(ops, vectors, targets)?;
        backward(&d_log_probs)?;
        if let Some(d_rows) = self.rows.gradient.as_ref().filter(|_| first > 0) {
            d_rows.slice_set(&d_rows.narrow(0, 0, first)?.zeros_like()?, 0, 0)?;
        }
        Ok(-log_probs.to_vec1::<f32>()?.iter().sum::<f32>())
    }

    /// Each of `vectors` chooses its target.
    pub(super) fn choose<'a>(&'a self, ops: &'a dyn Ops, vectors: Tensor, targets: Vec<u32>) -> Result<Choices<'a>> {
        let directions = self.directions(ops)?;
        let Choices { log_probs, backward } =
            choose(ops, ops.norm(&vectors, &self.query_norm)?, directions, None, targets)?;
        let backward = Box::new(move |d_log_probs: &[f32]| {
            let d_queries = backward(d_log_probs)?;
            if let (Some(d_directions), Some(d_rows)) = (&directions.gradient, &self.rows.gradient) {
                d_rows.slice_set(
                    &ops.norm_backward(&self.rows.value, &self.row_norm, d_directions, Some(d_rows))?,
                    0,
                    0,
                )?;
                d_directions.zero_set()?;
            }
            Ok(ops.norm_backward(&vectors, &self.query_norm, &d_queries, None)?)
        });
        Ok(Choices { log_probs, backward })
    }

    pub(super) fn rows(&mut self) -> &mut Parameter {
        self.directions.take();
        &mut self.rows
    }

    fn directions(&self, ops: &dyn Ops) -> Result<&Parameter> {
        if let Some(directions) = self.directions.get() {
            return Ok(directions);
        }
        let directions = self.rows.derived(ops.norm(&self.rows.value, &self.row_norm)?)?;
        Ok(self.directions.get_or_init(|| directions))
    }
}

/// A vector for each input, in f32. `done` is told how many each pass has finished.
pub(super) fn embed(
    transformer: &Transformer,
    inputs: &[impl AsRef<[u32]>],
    pooling: Pooling,
    done: impl Fn(usize),
) -> Result<Tensor> {
    let mut vectors = Vec::new();
    for inputs in micro_batches(inputs, transformer.backend.tokens_at_once(), |input| input.as_ref().len()) {
        let mut batch = Batch::default();
        let spans: Vec<_> = inputs.iter().map(|input| pooling.rows(batch.push(input.as_ref()))).collect();
        vectors.push(Pool::new(&spans).forward(transformer.backend.ops, &transformer.forward(&batch, None)?)?);
        done(inputs.len());
    }
    Ok(Tensor::cat(&vectors, 0)?)
}

/// Sums spans of hidden states into vectors. Only a vector's direction is used, so the sum
/// serves as the mean.
pub(super) struct Pool {
    rows: Vec<u32>,
    vector_of_row: Vec<u32>,
    vectors: usize,
}

impl Pool {
    pub fn new(spans: &[Range<usize>]) -> Self {
        let pairs = (0..).zip(spans).flat_map(|(vector, span)| span.clone().map(move |row| (row as u32, vector)));
        let (rows, vector_of_row) = pairs.unzip();
        Self { rows, vector_of_row, vectors: spans.len() }
    }

    pub fn forward(&self, ops: &dyn Ops, hidden: &Tensor) -> Result<Tensor> {
        let vectors = Tensor::zeros((self.vectors, hidden.dim(1)?), DType::F32, hidden.device())?;
        ops.scatter_add(&vectors, &self.vector_of_row, &ops.gather(hidden, &self.rows)?)?;
        Ok(vectors)
    }

    /// Adds to `d_hidden`.
    pub fn backward(&self, ops: &dyn Ops, d_vectors: &Tensor, d_hidden: &Tensor) -> Result<()> {
        Ok(ops.scatter_add(d_hidden, &self.rows, &ops.gather(d_vectors, &self.vector_of_row)?)?)
    }
}

//! From inputs to vectors.

use std::ops::Range;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::micro_batches;
use crate::nn::{Batch, Ops, Pooling, Transformer};
use crate::ranks;
use crate::terminal::Progress;

/// One forward pass's hidden states, and the rows of each of its inputs.
pub struct Pass<'a> {
    hidden: &'a Tensor,
    pub inputs: &'a [Range<usize>],
}

impl Pass<'_> {
    /// The states end to end, and how wide each is.
    pub fn states(&self) -> Result<(Vec<f32>, usize)> {
        Ok((self.hidden.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?, self.hidden.dim(1)?))
    }
}

/// A vector of length 1 for each of `count` inputs. Each rank takes one stretch of them, asks `inputs`
/// for a piece at a time, and shows `see` its passes in order.
pub fn embed_all(
    transformer: &Transformer,
    pooling: Pooling,
    label: &str,
    count: usize,
    inputs: impl Fn(Range<usize>) -> Result<Vec<Vec<u32>>>,
    mut see: impl FnMut(Pass) -> Result<()>,
) -> Result<Tensor> {
    const PIECE: usize = 4096;
    // Each rank fills in its own rows, so that the sum has them all.
    let vectors = Tensor::zeros((count, transformer.config.hidden_size), DType::F32, &transformer.backend.device)?;
    let (progress, own) = (Progress::new(label, count), ranks::share(0..count));
    for start in own.clone().step_by(PIECE) {
        let found = embed(transformer, &inputs(start..own.end.min(start + PIECE))?, pooling, |pass| {
            progress.advance_together(pass.inputs.len());
            see(pass)
        })?;
        vectors.slice_set(&to_length_1(&found)?, 0, start)?;
    }
    ranks::sum(&vectors)?;
    Ok(vectors)
}

pub(super) fn to_length_1(rows: &Tensor) -> Result<Tensor> {
    Ok(rows.broadcast_div(&(rows.sqr()?.sum_keepdim(1)? + 1e-24)?.sqrt()?)?)
}

/// A vector for each input, in f32.
pub(super) fn embed(
    transformer: &Transformer,
    inputs: &[impl AsRef<[u32]>],
    pooling: Pooling,
    mut see: impl FnMut(Pass) -> Result<()>,
) -> Result<Tensor> {
    let mut vectors = Vec::new();
    for inputs in micro_batches(inputs, transformer.backend.tokens_at_once(), |input| input.as_ref().len()) {
        let (batch, inputs, pool) = pooled_batch(inputs, pooling);
        let hidden = transformer.forward(&batch, None)?;
        vectors.push(pool.forward(transformer.backend.ops, &hidden)?);
        see(Pass { hidden: &hidden, inputs: &inputs })?;
    }
    Ok(Tensor::cat(&vectors, 0)?)
}

/// The inputs as a batch, the rows of each, and what pools those.
pub(super) fn pooled_batch(inputs: &[impl AsRef<[u32]>], pooling: Pooling) -> (Batch, Vec<Range<usize>>, Pool) {
    let mut batch = Batch::default();
    let rows: Vec<_> = inputs.iter().map(|input| batch.push(input.as_ref())).collect();
    let pool = Pool::new(&Vec::from_iter(rows.iter().map(|rows| pooling.rows(rows.clone()))));
    (batch, rows, pool)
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

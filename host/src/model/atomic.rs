//! Atomic identifiers: a row of weights for each, and logits that are scaled cosines.

use std::sync::OnceLock;

use anyhow::Result;
use candle_core::Tensor;
use rand::Rng;

use super::embed::embed;
use super::neighbourhoods::neighbourhoods;
use super::sample::Sample;
use super::softmax::{Choices, choose, normalised};
use crate::nn::{Norm, Ops, Parameter, Pooling, Transformer};

pub struct Atomic {
    /// (identifiers, hidden), always f32: bf16 logits could not tell close cosines apart.
    rows: Parameter,
    pub pooling: Pooling,
    pub(super) scale: f32,
    /// RMS norms whose gains make them give vectors of length `scale` and of length 1.
    query_norm: Norm,
    row_norm: Norm,
    /// The rows in play at length 1, made once for each update.
    directions: OnceLock<Parameter>,
    /// While the softmax is sampled, the [`Sample`]'s corrections. Its rows are the touched ones.
    corrections: Option<Tensor>,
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
        let rows = Parameter::new(Self::ROWS, rows);
        Ok(Self { rows, pooling, scale, query_norm, row_norm, directions: OnceLock::new(), corrections: None })
    }

    /// Groups of at most `most` identifiers whose rows are alike. Each identifier is in one.
    pub fn neighbourhoods(&self, ops: &dyn Ops, most: usize) -> Result<Vec<Vec<u32>>> {
        neighbourhoods(ops, &self.rows.value, most)
    }

    /// Leaves only these sorted identifiers in play. [`Self::log_probs`] then has one for each, in order.
    pub fn restrict(&mut self, identifiers: Vec<u32>) -> Result<()> {
        Ok(self.rows().touch(identifiers)?)
    }

    /// Until the next call, scores are over `targets` and `size` rows at random, unless that is all of them.
    pub(super) fn sample(
        &mut self,
        targets: impl Iterator<Item = usize>,
        size: usize,
        random: &mut impl Rng,
    ) -> Result<()> {
        let table = self.rows.value.dim(0)?;
        if table <= size {
            return Ok(());
        }
        let Sample { rows, corrections } = Sample::draw(table, targets, size, random);
        self.corrections = Some(Tensor::new(corrections, self.rows.value.device())?);
        self.restrict(rows)
    }

    pub(super) fn stop_sampling(&mut self) {
        (self.rows().touched, self.corrections) = (None, None);
    }

    /// Every identifier's log-probability, for each input.
    pub fn log_probs(&self, transformer: &Transformer, inputs: &[impl AsRef<[u32]>]) -> Result<Vec<Vec<f32>>> {
        let ops = transformer.backend.ops;
        let queries = ops.norm(&embed(transformer, inputs, self.pooling, |_| Ok(()))?, &self.query_norm)?;
        let logits = ops.linear(&queries, self.directions(ops)?, None, None)?;
        Ok(normalised(logits.to_vec2()?, ops.log_probs(&logits, &vec![0; inputs.len()])?.to_vec1()?))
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
        let frozen = self.place(first as u32) as usize;
        if let Some(d_rows) = self.rows.gradient.as_ref().filter(|_| frozen > 0) {
            d_rows.slice_set(&d_rows.narrow(0, 0, frozen)?.zeros_like()?, 0, 0)?;
        }
        Ok(-log_probs.to_vec1::<f32>()?.iter().sum::<f32>())
    }

    /// Each of `vectors` chooses its target.
    pub(super) fn choose<'a>(&'a self, ops: &'a dyn Ops, vectors: Tensor, targets: Vec<u32>) -> Result<Choices<'a>> {
        let directions = self.directions(ops)?;
        let for_each_target = |corrections: &Tensor| corrections.broadcast_left(targets.len())?.contiguous();
        let corrections = self.corrections.as_ref().map(for_each_target).transpose()?;
        let targets = targets.into_iter().map(|target| self.place(target)).collect();
        let Choices { log_probs, backward } =
            choose(ops, ops.norm(&vectors, &self.query_norm)?, directions, corrections.as_ref(), targets)?;
        let backward = Box::new(move |d_log_probs: &[f32]| {
            let d_queries = backward(d_log_probs)?;
            if let (Some(d_directions), Some(d_rows)) = (&directions.gradient, &self.rows.gradient) {
                d_rows.slice_set(
                    &ops.norm_backward(&self.in_play(ops)?, &self.row_norm, d_directions, Some(d_rows))?,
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

    /// The rows that the softmax is over.
    fn in_play(&self, ops: &dyn Ops) -> Result<Tensor> {
        let Parameter { value, touched, .. } = &self.rows;
        Ok(touched.as_ref().map_or_else(|| Ok(value.clone()), |rows| ops.gather(value, rows))?)
    }

    /// How many of the rows in play come before this identifier's.
    fn place(&self, identifier: u32) -> u32 {
        self.rows.touched.as_ref().map_or(identifier, |rows| rows.partition_point(|&row| row < identifier) as u32)
    }

    fn directions(&self, ops: &dyn Ops) -> Result<&Parameter> {
        if let Some(directions) = self.directions.get() {
            return Ok(directions);
        }
        let directions = self.rows.derived(ops.norm(&self.in_play(ops)?, &self.row_norm)?)?;
        Ok(self.directions.get_or_init(|| directions))
    }
}

//! The few operations that the model is made of, each with its backward.
//!
//! A method's default body is its portable form, in plain candle operations. It runs on any
//! device, and is the oracle for the fused forms that override it. Activations are contiguous
//! matrices with a row for each token, and a result has the type of its input.

mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod portable;
#[cfg(test)]
mod tests;

use candle_core::{DType, Result, Tensor};

pub use cpu::{Cpu, math};

use super::{Batch, Parameter};

pub trait Ops: Sync {
    fn name(&self) -> &'static str;

    /// `x · weightᵀ + bias + residual`.
    fn linear(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let y = x.matmul(&portable::cast(weight, x.dtype())?.t()?)?;
        let y = bias.map_or(Ok(y.clone()), |bias| y.broadcast_add(portable::cast(bias, x.dtype())?))?;
        portable::plus(y, residual)
    }

    /// Adds to the parameters' gradients. Returns the gradient of `x`, plus `residual`.
    fn linear_backward(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        dy: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        weight.accumulate(|| dy.t()?.matmul(x))?;
        bias.map_or(Ok(()), |bias| bias.accumulate(|| dy.to_dtype(DType::F32)?.sum(0)))?;
        portable::plus(dy.matmul(portable::cast(weight, dy.dtype())?)?, residual)
    }

    fn norm(&self, x: &Tensor, norm: &Norm) -> Result<Tensor> {
        let y = portable::standardise(&x.to_dtype(DType::F32)?, norm)?.broadcast_mul(&norm.gain.value)?;
        norm.bias.as_ref().map_or(Ok(y.clone()), |bias| y.broadcast_add(&bias.value))?.to_dtype(x.dtype())
    }

    /// Adds to the parameters' gradients. Returns the gradient of `x`, plus `residual`.
    fn norm_backward(&self, x: &Tensor, norm: &Norm, dy: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let dy = dy.to_dtype(DType::F32)?;
        norm.gain.accumulate(|| (portable::standardise(&x.to_dtype(DType::F32)?, norm)? * &dy)?.sum(0))?;
        norm.bias.as_ref().map_or(Ok(()), |bias| bias.accumulate(|| dy.sum(0)))?;
        let dx = portable::gradient(x, &dy.broadcast_mul(&norm.gain.value)?, |x| portable::standardise(x, norm))?;
        portable::plus(dx, residual)
    }

    /// Turns each query and key head by its token's `turns` (f32 cosines, then sines), or turns
    /// a gradient `backward`. May overwrite `qkv`.
    fn rotate(&self, qkv: Tensor, turns: &Tensor, heads: Heads, backward: bool) -> Result<Tensor> {
        portable::rotate(&qkv.to_dtype(DType::F32)?, turns, heads, backward)?.to_dtype(qkv.dtype())
    }

    /// Each row of `qkv` holds a token's queries, keys and values. With a `cache`, the keys and
    /// values are first stored there, and the batch's key rows are the cache's.
    fn attention(&self, qkv: &Tensor, cache: Option<&Tensor>, batch: &Batch, heads: Heads) -> Result<Attended> {
        let own = qkv.narrow(1, heads.query_width(), 2 * heads.key_width())?.contiguous()?;
        if let Some(cache) = cache {
            cache.scatter_set(&portable::row_index(&batch.slots(), &own)?, &own, 0)?;
        }
        let output = portable::attend(qkv, cache.unwrap_or(&own), batch, heads)?.to_dtype(qkv.dtype())?;
        Ok(Attended { output, log_sums: None })
    }

    fn attention_backward(
        &self,
        qkv: &Tensor,
        _attended: &Attended,
        batch: &Batch,
        heads: Heads,
        dy: &Tensor,
    ) -> Result<Tensor> {
        portable::gradient(qkv, dy, |qkv| {
            portable::attend(qkv, &qkv.narrow(1, heads.query_width(), 2 * heads.key_width())?, batch, heads)
        })
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        portable::activate(&x.to_dtype(DType::F32)?, activation)?.to_dtype(x.dtype())
    }

    fn activate_backward(&self, x: &Tensor, activation: Activation, dy: &Tensor) -> Result<Tensor> {
        portable::gradient(x, dy, |x| portable::activate(x, activation))
    }

    /// Each row's log-softmax at its target, in f32: the negative of its cross-entropy.
    fn log_probs(&self, logits: &Tensor, targets: &[u32]) -> Result<Tensor> {
        portable::log_probs(&logits.to_dtype(DType::F32)?, targets)
    }

    /// The gradient of the logits, given that of each log-probability. May overwrite `logits`.
    fn log_probs_backward(&self, logits: Tensor, targets: &[u32], d_log_probs: &[f32]) -> Result<Tensor> {
        let dy = Tensor::new(d_log_probs, logits.device())?;
        portable::gradient(&logits, &dy, |logits| portable::log_probs(logits, targets))
    }

    fn gather(&self, table: &Tensor, rows: &[u32]) -> Result<Tensor> {
        table.index_select(&Tensor::new(rows, table.device())?, 0)
    }

    /// Copies each row of `source` over its row of `table`. No two `rows` are the same.
    fn scatter(&self, table: &Tensor, rows: &[u32], source: &Tensor) -> Result<()> {
        table.scatter_set(&portable::row_index(rows, source)?, source, 0)
    }

    /// Adds each row of `delta` to its row of `table`, in place: the backward of [`Self::gather`].
    fn scatter_add(&self, table: &Tensor, rows: &[u32], delta: &Tensor) -> Result<()> {
        table.scatter_add_set(&portable::row_index(rows, delta)?, &delta.to_dtype(table.dtype())?, 0)
    }

    /// An f32 scalar, which stays on the device.
    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<Tensor> {
        let sums = tensors.iter().map(|tensor| tensor.to_dtype(DType::F32)?.sqr()?.sum_all());
        Tensor::stack(&sums.collect::<Result<Vec<_>>>()?, 0)?.sum_all()
    }

    /// Updates the parameter and its moments in place, and zeroes its gradient. Whatever is
    /// stored in bf16 is rounded stochastically.
    fn adamw(&self, parameter: &mut Parameter, moments: &[Tensor; 2], update: &Update) -> Result<()> {
        portable::adamw(parameter, moments, update)
    }
}

/// The portable form of every op.
pub struct Portable;

impl Ops for Portable {
    fn name(&self) -> &'static str {
        "portable ops"
    }
}

/// Layer norm when it has a bias, and RMS norm when it has none.
pub struct Norm {
    pub gain: Parameter,
    pub bias: Option<Parameter>,
    pub epsilon: f32,
}

impl Norm {
    pub(super) fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        [&mut self.gain].into_iter().chain(&mut self.bias)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    /// Each key head, with its value head, serves `queries / keys` query heads in a row.
    pub keys: usize,
    pub width: usize,
    /// Whether a token sees only the keys up to its own.
    pub causal: bool,
}

impl Heads {
    pub fn query_width(self) -> usize {
        self.queries * self.width
    }

    pub fn key_width(self) -> usize {
        self.keys * self.width
    }

    pub fn scale(self) -> f32 {
        (self.width as f32).sqrt().recip()
    }
}

pub struct Attended {
    /// (tokens, query width).
    pub output: Tensor,
    /// The softmax's normalisers, where a fused backward wants them.
    pub log_sums: Option<Tensor>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Gelu,
    /// SiLU of a row's first half, times its second half.
    SwiGlu,
}

impl Activation {
    /// Inputs for each output.
    pub fn inputs(self) -> usize {
        if self == Self::SwiGlu { 2 } else { 1 }
    }
}

/// One AdamW step: `value = kept · value − step_size · m / (√(variance_scale · v) + ε)`.
pub struct Update<'a> {
    /// An f32 scalar that clips the gradient.
    pub gradient_scale: &'a Tensor,
    pub kept: f32,
    pub step_size: f32,
    pub variance_scale: f32,
    /// For stochastic rounding.
    pub seed: u64,
}

impl Update<'_> {
    pub const BETAS: [f32; 2] = [0.9, 0.999];
    pub const EPSILON: f32 = 1e-8;
}

//! The fused CPU forms: f32 activations, and work shared out over rayon's threads.

mod attention;
#[cfg(target_arch = "x86_64")]
mod bf16;
pub mod math;
mod memory;
mod rows;

use std::ops::Range;
use std::sync::LazyLock;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use self::memory::{fill_blocks, fill_rows, read, write};
use super::{Activation, Attended, Heads, Norm, Ops, Portable, Update};
use crate::nn::batch::Sequence;
use crate::nn::{Batch, Parameter};

/// Elements that one task takes of a flat buffer.
const CHUNK: usize = 1 << 15;

#[derive(Default)]
pub struct Cpu {
    /// Without them, matrix products are candle's, in f32.
    #[cfg(target_arch = "x86_64")]
    products: Option<bf16::Products>,
}

impl Cpu {
    pub fn fastest() -> &'static Self {
        static FASTEST: LazyLock<Cpu> = LazyLock::new(|| Cpu {
            #[cfg(target_arch = "x86_64")]
            products: bf16::Products::detect(),
        });
        &FASTEST
    }

    pub fn exact() -> &'static Self {
        static EXACT: LazyLock<Cpu> = LazyLock::new(Cpu::default);
        &EXACT
    }
}

impl Ops for Cpu {
    fn name(&self) -> &'static str {
        #[cfg(target_arch = "x86_64")]
        if self.products.is_some() {
            return "bf16 products";
        }
        "f32 products"
    }

    fn linear(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        #[cfg(target_arch = "x86_64")]
        if let Some(products) = self.products {
            let (bias, residual) = (bias.map(|bias| read(&bias.value)).transpose()?, residual.map(read).transpose()?);
            return products.multiply(x, weight, crate::nn::parameter::Direction::Forward, bias, residual);
        }
        Portable.linear(x, weight, bias, residual)
    }

    fn linear_backward(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        dy: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        bias.map_or(Ok(()), |bias| add_rows_to_gradient(bias, read(dy)?))?;
        #[cfg(target_arch = "x86_64")]
        if let Some(products) = self.products {
            weight.gradient.as_ref().map_or(Ok(()), |gradient| products.add_weight_gradient(gradient, x, dy))?;
            let residual = residual.map(read).transpose()?;
            return products.multiply(dy, weight, crate::nn::parameter::Direction::Backward, None, residual);
        }
        Portable.linear_backward(x, weight, None, dy, residual)
    }

    fn norm(&self, x: &Tensor, norm: &Norm) -> Result<Tensor> {
        let (shape, x, gain) = (x.dims2()?, Rows::of(x)?, read(&norm.gain.value)?);
        let bias = norm.bias.as_ref().map(|bias| read(&bias.value)).transpose()?;
        matrix(shape, |block, out| rows::norm(out, x.get(block), gain, bias, norm.epsilon))
    }

    fn norm_backward(&self, x: &Tensor, norm: &Norm, dy: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let (shape, x, dy, gain) = (x.dims2()?, Rows::of(x)?, Rows::of(dy)?, read(&norm.gain.value)?);
        let residual = residual.map(Rows::of).transpose()?;
        let (dx, d_gains) = fill_rows(shape.0, shape.1, |block, dx| {
            if let Some(residual) = &residual {
                dx.copy_from_slice(residual.get(block.clone()));
            }
            rows::norm_backward(dx, x.get(block.clone()), dy.get(block), gain, norm.bias.is_some(), norm.epsilon)
        });
        add_rows_to_gradient(&norm.gain, &d_gains.concat())?;
        norm.bias.as_ref().map_or(Ok(()), |bias| add_rows_to_gradient(bias, dy.data))?;
        Tensor::from_vec(dx, shape, &Device::Cpu)
    }

    fn rotate(&self, qkv: Tensor, turns: &Tensor, heads: Heads, backward: bool) -> Result<Tensor> {
        // SAFETY: the caller gave the tensor up.
        let tokens = unsafe { write(&qkv)? }.par_chunks_mut(qkv.dim(1)?).zip(read(turns)?.par_chunks(heads.width));
        let sign = if backward { -1.0 } else { 1.0 };
        tokens.with_min_len(64).for_each(|(qkv, turns)| rows::rotate(qkv, turns, heads, sign));
        Ok(qkv)
    }

    fn attention(&self, qkv: &Tensor, cache: Option<&Tensor>, batch: &Batch, heads: Heads) -> Result<Attended> {
        let qkv = Rows::of(qkv)?;
        if let Some(cache) = cache {
            // SAFETY: a forward pass borrows its cache mutably.
            let (stored, width) = (unsafe { write(cache)? }, cache.dim(1)?);
            for (slot, row) in batch.slots().into_iter().zip(qkv.data.chunks(qkv.width)) {
                stored[slot as usize * width..][..width].copy_from_slice(&row[heads.query_width()..]);
            }
        }
        let cache = cache.map(Rows::of).transpose()?;
        let lengths = batch.sequences.iter().map(|sequence| sequence.rows.len() * heads.query_width());
        let (output, _) = fill_blocks(lengths, |index, out| {
            attention::forward(out, &attention_inputs(qkv, cache, batch, &batch.sequences[index], heads));
        });
        Ok(Attended {
            output: Tensor::from_vec(output, (batch.len(), heads.query_width()), &Device::Cpu)?,
            log_sums: None,
        })
    }

    fn attention_backward(
        &self,
        qkv: &Tensor,
        _: &Attended,
        batch: &Batch,
        heads: Heads,
        dy: &Tensor,
    ) -> Result<Tensor> {
        let (qkv, dy, families) = (Rows::of(qkv)?, Rows::of(dy)?, batch.families().collect::<Vec<_>>());
        let lengths =
            families.iter().map(|family| (family[family.len() - 1].rows.end - family[0].rows.start) * qkv.width);
        let (d_qkv, _) = fill_blocks(lengths, |index, d_qkv| {
            for sequence in families[index] {
                let inputs = attention_inputs(qkv, None, batch, sequence, heads);
                attention::backward(d_qkv, families[index][0].rows.start, &inputs, dy.get(sequence.rows.clone()));
            }
        });
        Tensor::from_vec(d_qkv, (batch.len(), qkv.width), &Device::Cpu)
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let (tokens, x) = (x.dim(0)?, Rows::of(x)?);
        let width = x.width / activation.inputs();
        matrix((tokens, width), |block, out| rows::activate(out, x.get(block), width, activation))
    }

    fn activate_backward(&self, x: &Tensor, activation: Activation, dy: &Tensor) -> Result<Tensor> {
        let (shape, x, dy) = (x.dims2()?, Rows::of(x)?, Rows::of(dy)?);
        matrix(shape, |block, dx| {
            rows::activate_backward(dx, x.get(block.clone()), dy.get(block), dy.width, activation)
        })
    }

    fn log_probs(&self, logits: &Tensor, targets: &[u32]) -> Result<Tensor> {
        let rows = read(logits)?.par_chunks(logits.dim(1)?).zip(targets);
        let log_probs =
            rows.map_init(Vec::new, |scratch, (logits, &target)| rows::log_prob(logits, target as usize, scratch));
        Tensor::new(log_probs.collect::<Vec<_>>(), &Device::Cpu)
    }

    fn log_probs_backward(&self, logits: Tensor, targets: &[u32], d_log_probs: &[f32]) -> Result<Tensor> {
        // SAFETY: the caller gave the tensor up.
        let rows = (unsafe { write(&logits)? }.par_chunks_mut(logits.dim(1)?), targets, d_log_probs).into_par_iter();
        rows.for_each(|(logits, &target, &d_log_prob)| rows::log_prob_backward(logits, target as usize, d_log_prob));
        Ok(logits)
    }

    fn scatter(&self, table: &Tensor, rows: &[u32], source: &Tensor) -> Result<()> {
        // SAFETY: only the optimiser overwrites rows, between passes.
        let (table, width) = (unsafe { write(table)? }, table.dim(1)?);
        for (&row, source) in rows.iter().zip(read(source)?.chunks(width)) {
            table[row as usize * width..][..width].copy_from_slice(source);
        }
        Ok(())
    }

    fn scatter_add(&self, table: &Tensor, rows: &[u32], delta: &Tensor) -> Result<()> {
        // SAFETY: only one pass adds to a table at a time.
        let (table, width) = (unsafe { write(table)? }, table.dim(1)?);
        for (&row, delta) in rows.iter().zip(read(delta)?.chunks(width)) {
            rows::add_rows(&mut table[row as usize * width..][..width], delta);
        }
        Ok(())
    }

    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<Tensor> {
        let buffers = tensors.iter().map(|tensor| read(tensor)).collect::<Result<Vec<_>>>()?;
        let sums: Vec<f32> =
            buffers.par_iter().flat_map(|buffer| buffer.par_chunks(CHUNK).map(rows::sum_of_squares)).collect();
        Tensor::new(sums.iter().sum::<f32>(), &Device::Cpu)
    }

    fn adamw(&self, parameter: &mut Parameter, [mean, variance]: &[Tensor; 2], update: &Update) -> Result<()> {
        let Some(gradient) = &parameter.gradient else { return Ok(()) };
        let scale = update.gradient_scale.to_scalar()?;
        // SAFETY: the parameter is borrowed mutably, and the moments are the optimiser's own.
        let chunks = |tensor| Ok::<_, candle_core::Error>(unsafe { write(tensor)? }.par_chunks_mut(CHUNK));
        (chunks(&parameter.value)?, chunks(gradient)?, chunks(mean)?, chunks(variance)?)
            .into_par_iter()
            .for_each(|(value, gradient, mean, variance)| rows::adamw(value, gradient, mean, variance, scale, update));
        parameter.changed();
        Ok(())
    }
}

/// A matrix's elements.
#[derive(Clone, Copy)]
struct Rows<'a> {
    data: &'a [f32],
    width: usize,
}

impl<'a> Rows<'a> {
    fn of(tensor: &'a Tensor) -> Result<Self> {
        Ok(Self { data: read(tensor)?, width: tensor.dim(1)? })
    }

    fn get(self, rows: Range<usize>) -> &'a [f32] {
        &self.data[rows.start * self.width..rows.end * self.width]
    }
}

fn matrix(shape: (usize, usize), fill: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Result<Tensor> {
    Tensor::from_vec(fill_rows(shape.0, shape.1, fill).0, shape, &Device::Cpu)
}

fn add_rows_to_gradient(vector: &Parameter, rows: &[f32]) -> Result<()> {
    let Some(gradient) = &vector.gradient else { return Ok(()) };
    let width = gradient.elem_count();
    let blocks: Vec<&[f32]> = rows.chunks(128 * width).collect();
    let (sums, _) = fill_blocks(blocks.iter().map(|_| width), |index, sums| rows::add_rows(sums, blocks[index]));
    // SAFETY: only one backward pass adds to a gradient at a time.
    rows::add_rows(unsafe { write(gradient)? }, &sums);
    Ok(())
}

fn attention_inputs<'a>(
    qkv: Rows<'a>,
    cache: Option<Rows<'a>>,
    batch: &'a Batch,
    sequence: &Sequence,
    heads: Heads,
) -> attention::Inputs<'a> {
    let source = cache.unwrap_or(Rows { data: &qkv.data[heads.query_width()..], width: qkv.width });
    let (qkv, key_rows) = (qkv.get(sequence.rows.clone()), batch.keys_of(sequence));
    attention::Inputs { heads, qkv, source: source.data, stride: source.width, key_rows }
}
